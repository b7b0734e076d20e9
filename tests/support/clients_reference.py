"""Prints docs/client-tables.md, from the clients' modules and the table of tested versions."""

import json

from livectx.core.clients import CLIENTS
from livectx.core.clients.tools import ToolKind
from support.pages import ROOT

PAGE = """# Client tables

<!-- `make docs` writes this page from the clients' modules. -->

[Clients](clients.md) says which files each client loads, and when a change reaches it.

## What `install` edits

The paths follow the variables that move a client's folder: `CLAUDE_CONFIG_DIR`, `CODEX_HOME`, `COPILOT_HOME`,
`QWEN_HOME` and `PI_CODING_AGENT_DIR`.

| Client | Name | Tested version | The hooks go in | The MCP server goes in | Left for you |
|---|---|---|---|---|---|
{installed}
## What guards see

Guards see the tools of MCP servers too. Where a client has no prompt that a hook can open, `ask` refuses the call.

| Client | Shell tools | Tools that read | Tools that change files | `ask` |
|---|---|---|---|---|
{guarded}"""

# Nothing is there, so the page does not depend on whose machine writes it.
NO_HOME = "/no/such/home"
TESTED = json.loads((ROOT / "agent/livectx/setup/tested_clients.json").read_text())
TOOL_COLUMNS = (
    {ToolKind.SHELL, ToolKind.POWERSHELL},
    {ToolKind.READ},
    {ToolKind.EDIT, ToolKind.PATCH, ToolKind.DELETE},
)


def row(*cells):
    return f"| {' | '.join(cells)} |\n"


def installed(client):
    installer, environment = client.installer, {"HOME": NO_HOME}
    files = installer.hook_file(environment), installer.mcp_place(environment, "livectx").path
    versions = ", ".join(TESTED.get(client.name, {}).values()) or "[never run](limits.md#never-run)"
    places = (f"`{file}`".replace(NO_HOME, "~") for file in files)
    return row(client.title, f"`{client.name}`", versions, *places, installer.advice)


def guarded(client):
    tools = client.conversation.tools.items()
    names = (", ".join(f"`{name}`" for name, tool in tools if tool.kind in kinds) for kinds in TOOL_COLUMNS)
    return row(client.title, *names, "its own prompt" if client.conversation.can_ask else "refuses")


def page():
    clients = CLIENTS.values()
    return PAGE.format(installed="".join(map(installed, clients)), guarded="".join(map(guarded, clients)))


if __name__ == "__main__":
    print(page(), end="")
