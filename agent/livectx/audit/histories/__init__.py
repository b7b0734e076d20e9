"""The readers of the clients' transcripts."""

from collections.abc import Mapping

from livectx.audit.histories import claude_code, codex, copilot, gemini_cli, opencode, pi, qwen_code
from livectx.audit.history import History

HISTORIES: Mapping[str, History] = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini-cli": gemini_cli,
    "opencode": opencode,
    "copilot": copilot,
    "qwen-code": qwen_code,
    "pi": pi,
}
