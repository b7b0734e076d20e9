"""Prints `agent/livectx/mcp/catalog.json`, from which a session lists the tools without loading them."""

import json

from livectx.mcp.tools import TOOLS


def catalog():
    tools = ",\n".join(json.dumps(tool.described()) for tool in TOOLS.values())
    return f'{{"tools": [\n{tools}\n]}}\n'


if __name__ == "__main__":
    print(catalog(), end="")
