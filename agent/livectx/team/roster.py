"""What nodes tell each other about themselves. Pure.

Each node reads every report once a second, so 100 nodes would put 200 requests and 3 MB a second on etcd.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

_JSON_OBJECT = TypeAdapter(dict[str, Any])


class NodeReport(BaseModel, frozen=True):
    node: str = Field(max_length=300)
    rule_version: str | None = Field(default=None, max_length=64)
    position: int | None = None
    outbox: int | None = None
    checksum: str | None = Field(default=None, pattern=r"^[0-9a-f]{16}$")
    online: bool | None = None
    """None while that cannot be told."""


def write_report(report: NodeReport) -> bytes:
    stored = {
        "node": report.node,
        "rule_version": report.rule_version,
        "position": report.position,
        "outbox": report.outbox,
        "checksum": report.checksum,
        "online": report.online,
    }
    return json.dumps(stored, separators=(",", ":"), ensure_ascii=False).encode()


def read_report(data: bytes) -> NodeReport | None:
    try:
        stored = _JSON_OBJECT.validate_json(data)
        return NodeReport(
            node=stored["node"],
            rule_version=stored.get("rule_version"),
            position=stored.get("position"),
            outbox=stored.get("outbox"),
            checksum=stored.get("checksum"),
            online=stored.get("online"),
        )
    except (ValidationError, KeyError):
        return None


def differences(own: NodeReport, others: Iterable[NodeReport]) -> Iterator[int]:
    """How each checksum differs from ours, where they ought to be equal. Later writes leave that as it is."""
    for other in others:
        settled = other.online and other.position == own.position and other.outbox == own.outbox == 0
        if settled and other.checksum and own.checksum and other.checksum != own.checksum:
            yield int(own.checksum, 16) ^ int(other.checksum, 16)
