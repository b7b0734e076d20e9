"""What nodes tell each other about themselves. Pure."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel, Field, ValidationError


class NodeReport(BaseModel, frozen=True):
    node: str = Field(max_length=300)
    rule_version: str | None = Field(default=None, max_length=64)
    position: int | None = None
    outbox: int | None = None
    checksum: str | None = Field(default=None, pattern=r"^[0-9a-f]{16}$")
    online: bool | None = None
    """None while that cannot be told."""


def read_report(data: bytes) -> NodeReport | None:
    try:
        return NodeReport.model_validate_json(data)
    except ValidationError:
        return None


def differences(own: NodeReport, others: Iterable[NodeReport]) -> Iterator[int]:
    """How each checksum differs from ours, where they ought to be equal. Later writes leave that as it is."""
    for other in others:
        settled = other.online and other.position == own.position and other.outbox == own.outbox == 0
        if settled and other.checksum and own.checksum and other.checksum != own.checksum:
            yield int(own.checksum, 16) ^ int(other.checksum, 16)
