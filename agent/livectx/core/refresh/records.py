"""What the Python API reports."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from livectx.text.measure import timestamp


class RefreshMode(StrEnum):
    """What set a refresh off."""

    AUTOMATIC = "automatic"
    PERIODIC = "periodic"
    MANUAL = "manual"


@dataclass(frozen=True)
class RefreshResult:
    """The outcome of one refresh."""

    success: bool
    mode: RefreshMode
    execution_time_ms: float = 0.0
    changes_detected: list[str] = field(default_factory=list)
    """The rules that were added, edited or removed: paths relative to the project, or `qdrant:NAME`."""
    rules_updated: int = 0
    tokens_used: int = 0
    """The estimated size of the whole rule set."""
    error: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    triggers: list[str] = field(default_factory=list)
    version: str | None = None


@dataclass
class RefreshState:
    """What a manager has published so far, and what is waiting."""

    last_refresh_at: datetime | None = None
    last_file_hash: str | None = None
    """A hash of the rules from files, as last published."""
    last_rules_hash: str | None = None
    """The same for the rules from Qdrant."""
    pending_changes: set[str] = field(default_factory=set)
    refresh_count: int = 0
    refresh_history: list[datetime] = field(default_factory=list)
    """When each refresh of the last hour took place."""
    is_refreshing: bool = False


def refresh_stats(state: RefreshState) -> dict[str, Any]:
    last, minute_ago = state.last_refresh_at, datetime.now(UTC) - timedelta(minutes=1)
    return {
        "total_refreshes": state.refresh_count,
        "last_refresh_at": timestamp(last.timestamp()) if last else None,
        "refreshes_last_minute": sum(moment > minute_ago for moment in state.refresh_history),
        "pending_changes": sorted(state.pending_changes),
    }
