"""The payload layouts that rules have in Qdrant, and the ids by which they name a project. Pure.

Layout A keeps its text in `rule` and layout B in `content`; `docs/qdrant.md` describes both.
"""

import hashlib
import math
import re
import uuid
from typing import Any, NamedTuple

from livectx.core.rules.front_matter import DEFAULT_PRIORITY, Authority, usable_globs
from livectx.core.rules.globs import Scope, count_patterns
from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import MOST_RULE_BYTES, STORE_PREFIX, Rule, describe_scope
from livectx.text.blocks import split_blocks
from livectx.text.controls import without_surrogates
from livectx.text.limits import ELEMENTS, PATTERNS
from livectx.text.markdown import count_elements, with_line_feeds
from livectx.text.measure import one_line, size

Payload = dict[str, Any]
GLOBAL = "global"

_SCHEME = re.compile(r"^(https?|ssh|git)://", re.IGNORECASE)


class MalformedPointError(ValueError):
    """A point holds no usable rule. The message completes "the point ..."."""


class StoredRule(NamedTuple):
    """A stored rule is what one point says, whichever layout it has."""

    name: str
    text: str
    project: str | None = None
    """The id of the project that it is for, or None for all."""
    authority: Authority = "default"
    priority: int = DEFAULT_PRIORITY
    globs: tuple[str, ...] = ()

    def to_rule(self, root: str) -> Rule:
        return Rule(
            STORE_PREFIX + ("project/" if self.project else "") + self.name,
            self.name,
            self.text,
            split_blocks(without_marks(self.text)),
            personal=self.project is None,
            authority=self.authority,
            priority=self.priority,
            scope=Scope(root, self.globs) if self.globs else None,
            scope_words=describe_scope("", self.globs) if self.globs else "",
        )


def read_payload(point: str, payload: Payload) -> StoredRule | None:
    """The rule in a point, or None if it is disabled."""
    if "rule" in payload:
        fields = _layout_a(payload)
    elif "content" in payload:
        fields = _layout_b(payload)
    else:
        raise MalformedPointError("has neither `rule` nor `content`")
    if payload.get("enabled") is False:
        return None
    name, text, project, priority = fields
    if not isinstance(text, str) or not text.strip():
        raise MalformedPointError("has no text")
    text = without_surrogates(text)
    if size(text) > MOST_RULE_BYTES:
        raise MalformedPointError("is larger than the limit of 1 MB for a rule")
    given = payload.get("globs") or []
    listed = given if isinstance(given, list) else [given]
    if not all(isinstance(pattern, str) for pattern in listed):
        raise MalformedPointError("has `globs` that are not text")
    globs, faults = usable_globs([without_surrogates(pattern) for pattern in listed])
    # A point that is refused here keeps its last good rule in the snapshot, and so across a restart.
    if fault := PATTERNS.fault(count_patterns(globs)) or ELEMENTS.fault(count_elements(with_line_feeds(text))):
        raise MalformedPointError(fault)
    if faults:
        raise MalformedPointError(f"cannot be scoped: {faults[0]}")
    authority: Authority = "absolute" if str(payload.get("authority")).lower() == "absolute" else "default"
    priority = max(0, min(100, round(priority)))
    name = one_line(without_surrogates(str(name or point)), 200)
    return StoredRule(name, text, project and without_surrogates(project), authority, priority, globs)


def write_payload(rule: StoredRule, now: str) -> tuple[str, Payload]:
    """A point's id and payload, in layout B. Its priority is 1 to 10, so the exact one goes beside it."""
    tenant = rule.project or GLOBAL
    payload = {
        "label": rule.name,
        "content": rule.text,
        "scope": "project" if rule.project else GLOBAL,
        "tenant_id": tenant,
        "priority": _coarse(rule.priority),
        "livectx_priority": rule.priority,
        "authority": rule.authority,
        "globs": list(rule.globs),
        "created_at": now,
        "updated_at": now,
    }
    point = str(uuid.uuid5(uuid.NAMESPACE_URL, f"livectx:{tenant}/{rule.name}"))
    return point, payload | ({"project_id": rule.project} if rule.project else {})


def project_ids(root: str, remote: str | None, configured: str | None = None) -> tuple[str, ...]:
    """Every id by which a stored rule may name the project. The first is the one to write."""
    ids = [configured] if configured else []
    if remote:
        address = _address(remote)
        # Layout B's writer lower-cases first, so it also drops a final `.GIT`.
        ids += [_hash(_address(remote.lower())), address, re.sub(r"\W", "_", address.lower())]
    return (*ids, f"local_{_hash(root)}", root)


def _address(remote: str) -> str:
    rest, schemes = _SCHEME.subn("", remote)
    host, slash, path = rest.partition("/")
    if "@" in host:
        rest = host.rpartition("@")[2] + slash + path
        rest = rest if schemes else rest.replace(":", "/", 1)
    return rest.removesuffix(".git").rstrip("/")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def _layout_a(payload: Payload) -> tuple[object, object, str | None, float]:
    metadata = payload.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    project = metadata.get("project_id")
    priority = _number(metadata.get("priority"), DEFAULT_PRIORITY)
    return payload.get("name"), payload["rule"], str(project) if project else None, priority


def _layout_b(payload: Payload) -> tuple[object, object, str | None, float]:
    fields = payload | _inline_fields(payload["content"])
    scope, _, named = str(fields.get("scope") or "").partition(":")
    project = named or fields.get("project_id") or fields.get("tenant_id")
    if scope == "project" and project in (None, "", GLOBAL):
        raise MalformedPointError("is for a project, but names none")
    coarse = _number(fields.get("priority"), DEFAULT_PRIORITY / 10)
    exact = _number(fields.get("livectx_priority"), -1)
    priority = exact if exact >= 0 and _coarse(exact) == coarse else coarse * 10 if coarse <= 10 else coarse
    everywhere = scope == GLOBAL or project in (None, "", GLOBAL)
    return (
        fields.get("label") or fields.get("title"),
        fields["content"],
        None if everywhere else str(project),
        priority,
    )


def _inline_fields(content: object) -> Payload:
    """Old points keep their fields at the top of `content`."""
    if not isinstance(content, str):
        return {}
    head, rule, text = content.replace("\r\n", "\n").partition("\n---\n")
    first, *lines = head.split("\n")
    if first != "RULE" or not rule:
        return {}
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)} | {"content": text}


def _number(value: Any, default: float) -> float:
    try:
        number = default if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise MalformedPointError("has a priority that is not a number")
    return number


def _coarse(priority: float) -> int:
    return max(1, round(priority / 10))
