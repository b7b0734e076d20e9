"""The stored forms of a chat's records. They are written out, so that renaming a field changes no stored chat."""

from collections.abc import Sequence
from typing import Any

from livectx.chat.extraction import CodeBlock
from livectx.chat.records import Action, AuditEntry
from livectx.chat.references import FileReference


def encode_action(action: Action) -> list[Any]:
    return [action.id, action.name, action.arguments]


def decode_action(stored: Sequence[Any]) -> Action:
    action_id, name, arguments = stored
    return Action(id=action_id, name=name, arguments=arguments)


def encode_file(file: FileReference) -> tuple[str, int | None, int | None]:
    return file.path, file.start_line, file.end_line


def decode_file(stored: Sequence[Any]) -> FileReference:
    path, start_line, end_line = stored
    return FileReference(path=path, start_line=start_line, end_line=end_line)


def encode_code_block(block: CodeBlock) -> dict[str, Any]:
    return {
        "language": block.language,
        "code": block.code,
        "line_count": block.line_count,
        "tokens": block.tokens,
        "file": block.file,
        "message": block.message,
    }


def decode_code_block(stored: dict[str, Any]) -> CodeBlock:
    return CodeBlock(
        language=stored["language"],
        code=stored["code"],
        line_count=stored["line_count"],
        tokens=stored["tokens"],
        file=stored["file"],
        message=stored["message"],
    )


def encode_audit_entry(entry: AuditEntry) -> list[Any]:
    return [entry.time, entry.role, entry.user, entry.operation, entry.found]


def decode_audit_entry(stored: Sequence[Any]) -> AuditEntry:
    time, role, user, operation, found = stored
    return AuditEntry(time=time, role=role, user=user, operation=operation, found=found)
