"""The part of a file or of a stored rule that review is about. Pure."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from livectx.core.rules.document import is_generated
from livectx.core.rules.mirrors import split_mirrors
from livectx.core.rules.model import Rule
from livectx.core.sources.building import pointer
from livectx.core.sources.client_settings import rule_settings
from livectx.core.sources.disk import Content
from livectx.core.store import codec
from livectx.text.blocks import split_blocks
from livectx.text.markdown import split_lines


def reviewed_text(path: str, text: str, *, is_settings: bool) -> str | None:
    """Leave out what livectx wrote itself, and the settings that have no say in which rules load."""
    if is_settings:
        return json.dumps(found, indent=2) if (found := rule_settings(path, text)) else None
    if is_generated(text):
        return None
    copies, own = split_mirrors(text)
    return own if own.strip() or not copies else None


def comparable_content(content: Content | None) -> str | None:
    """Return a form that is the same however git or an editor has ended the lines."""
    return "\n".join(split_lines(content.text)).strip("\n") if content else None


def text_of(content: Content | None) -> str | None:
    return content and content.text


def is_same(one: Content | None, other: Content | None) -> bool:
    return one == other or comparable_content(one) == comparable_content(other)


def is_file(key: str) -> bool:
    """A file is known by its path, and a stored rule by its origin."""
    return key.startswith("/")


def name_of(key: str, root: str) -> str:
    """Return the name by which all the worktrees of a repository know a file or a stored rule."""
    return key.removeprefix(f"{root}/")


def stored_content(rule: Rule) -> Content:
    """A rule from Qdrant or a followed repository has no file, so its fields stand for one."""
    return Content(json.dumps(codec.encode_rule(rule)), rule.origin)


def with_stored_stand_ins(managed: dict[str, Rule], stand_ins: Mapping[str, Content | None]) -> dict[str, Rule]:
    own = {origin: content and _stored_rule(content) for origin, content in stand_ins.items() if not is_file(origin)}
    return {origin: rule for origin, rule in (managed | own).items() if rule} if own else managed


# Each scan then gives the same rule, and no session's view needs to be made again.
@lru_cache(maxsize=256)
def _stored_rule(content: Content) -> Rule:
    rule = codec.decode_rule(json.loads(content.text), ())
    text = pointer(rule.name, rule.description, None) if rule.on_request else rule.sent_text
    return replace(rule, blocks=split_blocks(text))


def shown_text(key: str, content: Content | None) -> str | None:
    """Return the text as a person would read it."""
    if content is None or is_file(key):
        return content and content.text
    fields = json.loads(content.text)
    settings = (
        f"{name}: {fields[name]}" for name in ("description", "authority", "priority", "scope_words") if fields[name]
    )
    return "\n".join(("---", *settings, "---", fields["text"]))
