"""The library's server, changed to offer one set of tools and to be easy on a model's arguments."""

from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool
from pydantic import ValidationError

from livectx.mcp.arguments import in_a_sentence, unknown_arguments, without_blanks

CORE_TOOLS = ("memory_note", "memory_handoff", "memory_search", "memory_whereami", "propose_rule")


class ToolServer(MCPServer):
    """This server drops blank arguments, and answers a wrong call with a sentence."""

    is_core_only = False

    async def list_tools(self) -> list[Tool]:
        return [tool for tool in await super().list_tools() if tool.name in CORE_TOOLS or not self.is_core_only]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        schemas = {tool.name: tool.input_schema for tool in await self.list_tools()}
        if name not in schemas:
            raise ToolError(f"There is no such tool here; use one of {', '.join(schemas)}.")
        arguments = without_blanks(arguments, schemas[name])
        if refusal := unknown_arguments(arguments, schemas[name]):
            raise ToolError(refusal)
        try:
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            if isinstance(error.__cause__, ValidationError) and not isinstance(error, UnexpectedToolError):
                raise ToolError(in_a_sentence(error.__cause__, schemas[name])) from None
            raise
