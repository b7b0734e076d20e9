"""The readers of the clients' transcripts."""

from collections.abc import Mapping

from livectx.audit.histories import claude_code
from livectx.audit.history import History

HISTORIES: Mapping[str, History] = {
    "claude-code": claude_code,
}
