"""Changing a list in `config.yaml` for a command, and having the daemon take it up."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from livectx.plumbing import connection
from livectx.plumbing.errors import LivectxError, NotRunningError
from livectx.plumbing.home import Home


def change_list(home: Home, key: str, dropped: Collection[int], added: Sequence[str | dict[str, str]]) -> None:
    """Take out the entries at `dropped`, and put `added` at the end. The rest of the file stays as it is."""
    from livectx.setup.edits import SettingsEdit, read_if_present
    from livectx.text.yaml_text import with_list_changed

    before = read_if_present(home.config)
    if (after := with_list_changed(before or "", key, dropped, added)) is None:
        raise LivectxError(f"{home.config} is laid out too unusually to be edited; change `{key}` there by hand.")
    SettingsEdit(home.config, before, after).apply()
    reload_daemon(home)


def reload_daemon(home: Home) -> None:
    """Once this returns, the next hook goes by the file as it is now."""
    with suppress(NotRunningError):
        connection.post(home, "/v1/reload")
