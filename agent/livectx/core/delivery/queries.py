"""What commands ask about a project. The daemon answers, or else the sources and a copy of what it has stored do.

The modules that read a project take most of a command's time, so they are loaded only where no daemon runs.
"""

from contextlib import suppress

from livectx.plumbing import connection
from livectx.plumbing.errors import NotRunningError
from livectx.plumbing.home import Home
from livectx.text.json_text import Json


def current_rules(home: Home, folder: str, client: str | None) -> Json:
    with suppress(NotRunningError):
        return dict(connection.get(home, "/v1/rules", project=folder, client=client))
    from livectx.core.project.report import rules_without_daemon

    return rules_without_daemon(home, folder, client)


def current_guards(home: Home, folder: str) -> Json:
    with suppress(NotRunningError):
        return dict(connection.get(home, "/v1/guards", project=folder))
    from livectx.core.project.guard_report import guards_without_daemon

    return guards_without_daemon(home, folder)


def recent_refusals(home: Home, folder: str) -> list[Json]:
    with suppress(NotRunningError):
        return list(connection.get(home, "/v1/guards/log", project=folder))
    from livectx.core.project.refusals import refusal_log
    from livectx.core.store.database import Database

    return refusal_log(folder, Database.copy_of(home.state))


def allow_last_call(home: Home, folder: str, seconds: int | None) -> Json:
    with suppress(NotRunningError):
        return dict(connection.post(home, "/v1/guards/allow", {"project": folder, "seconds": seconds}))
    from livectx.core.project.refusals import allow_last_refusal
    from livectx.core.store.database import Database

    return allow_last_refusal(folder, Database(home.state if home.state.exists() else None), seconds)


def end_allowing(home: Home, folder: str) -> Json:
    with suppress(NotRunningError):
        return dict(connection.post(home, "/v1/guards/allow/end", {"project": folder}))
    from livectx.core.project.refusals import end_allowances
    from livectx.core.store.database import Database

    return end_allowances(folder, Database(home.state if home.state.exists() else None))


def try_call(home: Home, trial: Json) -> Json:
    """`trial` has the fields of a `Trial`."""
    with suppress(NotRunningError):
        return dict(connection.post(home, "/v1/guards/try", trial))
    from livectx.core.delivery.trial import Trial, trial_without_daemon

    return trial_without_daemon(home, Trial(**trial))
