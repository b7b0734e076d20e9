"""The last good reading of the rule store, which is kept in a file for restarts and outages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from livectx.core.rules.model import STORE_PREFIX
from livectx.core.settings.config import QdrantConfig
from livectx.core.sources.qdrant.access import Reading
from livectx.core.sources.qdrant.layouts import MalformedPointError, StoredRule, read_payload
from livectx.plumbing.cached import cached_property
from livectx.plumbing.errors import Problem
from livectx.plumbing.home import read_versioned, write_versioned

_FORMAT = 1


@dataclass(frozen=True)
class Snapshot:
    location: str
    signature: str = ""
    points: Mapping[str, Mapping[str, StoredRule]] = field(default_factory=dict)
    """By collection, then by point id."""
    problems: tuple[Problem, ...] = ()

    @cached_property
    def rules(self) -> tuple[StoredRule, ...]:
        """Each rule once. Different rules that share a name are numbered, so that none hides another."""
        variants: dict[tuple[str | None, str], dict[StoredRule, None]] = {}
        for rule in (rule for points in self.points.values() for rule in points.values()):
            variants.setdefault((rule.project, rule.name), {})[rule] = None
        return tuple(
            rule._replace(name=f"{rule.name} ({number})") if number > 1 else rule
            for same_name in variants.values()
            for number, rule in enumerate(same_name, 1)
        )

    def lacks_some_of(self, earlier: Self) -> bool:
        return not {(r.project, r.name) for r in earlier.rules} <= {(r.project, r.name) for r in self.rules}

    def updated(self, reading: Reading, collections: tuple[str, ...]) -> "Snapshot":
        """The snapshot after a reading. Whatever has turned unreadable keeps its last good rules."""
        points, problems = dict[str, Mapping[str, StoredRule]](), list[Problem]()
        for name in collections:
            before = self.points.get(name, {})
            # The user never asked for a default collection, so a key that is not for it is no news.
            if name in reading.refused and (before or collections != QdrantConfig.model_fields["collections"].default):
                points[name] = before
                fault = f"the API key may not read the collection (HTTP 403){', and its rules stay' if before else ''}"
                advice = "give the key access to it, or take it out of `qdrant.collections`"
                problems.append(Problem(STORE_PREFIX + name, f"{fault}; {advice}"))
                continue
            if name not in reading.collections and before:
                points[name] = before
                advice = "create it again, even empty, or take it out of `qdrant.collections`"
                problems.append(Problem(STORE_PREFIX + name, f"the collection is gone, and its rules stay; {advice}"))
                continue
            found = points[name] = {}
            for point, payload in reading.collections.get(name, ()):
                try:
                    rule = read_payload(str(point), payload)
                except MalformedPointError as error:
                    rule = before.get(str(point))
                    label = payload.get("label") or payload.get("name")
                    called = f" {label[:80]!a}" if isinstance(label, str) else ""
                    problems.append(Problem(f"{STORE_PREFIX}{name}/{point}", f"the point{called} {error}"))
                if rule:
                    found[str(point)] = rule
        return Snapshot(self.location, reading.signature, points, tuple(problems))

    def save(self, path: Path) -> None:
        points = {name: {point: _encode_rule(rule) for point, rule in own.items()} for name, own in self.points.items()}
        problems = [[problem.source, problem.message] for problem in self.problems]
        content = {"location": self.location, "signature": self.signature, "problems": problems}
        write_versioned(path, _FORMAT, content | {"points": points})

    @classmethod
    def load(cls, path: Path | None, location: str) -> "Snapshot":
        """What was saved for this location. It is only a copy, so a damaged file counts as none."""
        try:
            content = read_versioned(path, _FORMAT) if path else {}
            if content.get("location") == location:
                points = {
                    name: {point: _decode_rule(rule) for point, rule in own.items()}
                    for name, own in content["points"].items()
                }
                problems = tuple(Problem(source=source, message=message) for source, message in content["problems"])
                return cls(location=location, signature=content["signature"], points=points, problems=problems)
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return cls(location)


def _encode_rule(rule: StoredRule) -> dict[str, Any]:
    return {
        "name": rule.name,
        "text": rule.text,
        "project": rule.project,
        "authority": rule.authority,
        "priority": rule.priority,
        "globs": rule.globs,
    }


def _decode_rule(stored: dict[str, Any]) -> StoredRule:
    return StoredRule(
        name=stored["name"],
        text=stored["text"],
        project=stored["project"],
        authority=stored["authority"],
        priority=stored["priority"],
        globs=tuple(stored["globs"]),
    )
