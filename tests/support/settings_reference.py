"""Prints docs/configuration.md, from the settings' models."""

import ast
import inspect
import json
from itertools import pairwise
from typing import get_args

from pydantic import BaseModel

from livectx.core.settings.config import Config

INTRODUCTION = """# Configuration

<!-- `make docs` writes this page from the settings' models. -->

livectx needs no settings. To change one, write only that key into `~/.livectx/config.yaml`:

```yaml
exclude: [~/clients/*]
budget:
  tokens_per_session: 30000
projects:
  - path: ~/code/shop
    output: .claude/context.md
```

A save takes effect at once. If the file is wrong, livectx keeps the old settings and tells you, but an `exclude` or
`review: all` in it holds all the same. With no old settings to keep, it reads no project until the file is right.

## Every key

`a.b` is the key `b` under `a`, and `a[].b` is a key of each entry in the list `a`. A relative path counts from the
[home folder](#the-home-folder).

| Key | Default | Meaning |
|---|---|---|
"""

HOME_FOLDER = """
## The home folder

It is `~/.livectx`, or the path in `LIVECTX_HOME`. Your clients need that variable too, to find the daemon.

| Path | What it holds |
|---|---|
| `config.yaml` | The settings above |
| `rules/`, `repositories/` | Your own [rules](rules.md#sources), for every project and for single repositories |
| `bin/hook`, `bin/livectx`, `bin/bytecode/` | The launchers of the hook and the MCP server, and the compiled hook |
| `livectx.sock`, `mcp.sock` | The Unix sockets of the daemon, and of the process that runs the MCP tools |
| `data/` | The [stored state](architecture.md#stored-formats) |
| `data/logs/livectx.log` | The log. A new file is begun at 2 MB. |
"""


def docstrings(model):
    """The docstring under each key, in the model and in the sections that it inherits from."""
    bodies = [ast.parse(inspect.getsource(one)).body[0].body for one in model.__mro__[: model.__mro__.index(BaseModel)]]
    return {
        key.target.id: after.value.value
        for body in bodies
        for key, after in pairwise(body)
        if isinstance(key, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def is_section(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def rows(model=Config, prefix=""):
    """Each key's name, default and meaning. The meaning is empty if the key has no docstring."""
    meanings = docstrings(model)
    for name, field in model.model_fields.items():
        if is_section(field.annotation):
            yield from rows(field.annotation, f"{prefix}{name}.")
            continue
        default = (
            "required" if field.is_required() else "" if field.default_factory else f"`{json.dumps(field.default)}`"
        )
        yield prefix + name, default, meanings.get(name, "")
        for entry in filter(is_section, get_args(field.annotation)):
            yield from rows(entry, f"{prefix}{name}[].")


def page():
    lines = (f"| `{name}` | {default} | {meaning} |\n" for name, default, meaning in rows())
    return INTRODUCTION + "".join(lines) + HOME_FOLDER


if __name__ == "__main__":
    print(page(), end="")
