"""The readers of the clients' transcripts."""

from collections.abc import Mapping

from livectx.audit.history import History

HISTORIES: Mapping[str, History] = {}
