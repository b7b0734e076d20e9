"""The parts of `status` that come from the clients' settings."""

from typing import Any

from livectx.core.clients.values import Environment
from livectx.plumbing.home import Home
from livectx.setup.enforcement import unenforced_guards
from livectx.setup.tool_sets import COSTS, installed_sets

Json = dict[str, Any]


def with_client_settings(report: Json, home: Home, environment: Environment) -> Json:
    """`environment` is that of the user's shell, which decides where the clients keep their settings."""
    projects = [
        project | {"unenforced_guards": [one._asdict() for one in unenforced_guards(project, report, environment)]}
        for project in report["projects"]
    ]
    installed = installed_sets(home, environment)
    tools = [
        {"tools": name, "clients": clients, "tokens": cost.tokens} | cost._asdict()
        for name, cost in COSTS.items()
        if (clients := [client for client in installed if installed[client] == name])
    ]
    return report | {"projects": projects, "mcp_tools": tools}
