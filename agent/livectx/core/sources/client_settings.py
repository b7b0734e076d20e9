"""The lists in clients' settings files that make work for every scan, and their limits."""

from livectx.core.clients.values import Json
from livectx.core.rules.globs import count_patterns
from livectx.core.sources.disk import read_settings
from livectx.text.limits import PATTERNS, PastLimitError

_MOST_FILE_NAMES = 100


def checked_settings(path: str, text: str) -> Json:
    """Return what a settings file holds. Raise `PastLimitError` if a list in it is too long."""
    settings = read_settings(path, text) or {}
    if count_patterns(_texts(settings.get("claudeMdExcludes"))) > PATTERNS.rule:
        raise PastLimitError(f"has `claudeMdExcludes` past the limit of {PATTERNS.rule:,} {PATTERNS.unit}")
    context = settings.get("context")
    # Each of these names is looked for in each folder that may hold native files.
    file_names = {
        "context.fileName": context.get("fileName") if isinstance(context, dict) else None,
        "project_doc_fallback_filenames": settings.get("project_doc_fallback_filenames"),
    }
    for key, names in file_names.items():
        if len(_texts(names)) > _MOST_FILE_NAMES:
            raise PastLimitError(f"has `{key}` past the limit of {_MOST_FILE_NAMES} names")
    return settings


def rule_settings(path: str, text: str) -> Json:
    """Return only those of a project's settings that decide which files a client loads."""
    settings = read_settings(path, text) or {}
    excluded, context = settings.get("claudeMdExcludes"), settings.get("context")
    names = context.get("fileName") if isinstance(context, dict) else None
    return ({"claudeMdExcludes": excluded} if excluded else {}) | ({"context": {"fileName": names}} if names else {})


def _texts(value: object) -> list[str]:
    return [entry for entry in value if isinstance(entry, str)] if isinstance(value, list) else []
