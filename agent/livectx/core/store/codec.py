"""The form in which values are kept in `state.db`.

Every stored key and position is written out here, so that renaming a field of a class changes no user's data.
A decoder raises `ValueError`, `LookupError` or `TypeError` for a value that makes no sense.
"""

import json
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from livectx.core.clients.events import Sent
from livectx.core.delta.answer import Answer
from livectx.core.rules.globs import Scope
from livectx.core.rules.items import Item, Items
from livectx.core.rules.model import MANAGED, MIRROR, NATIVE, SHARED, Kind, Launch, Pause, Rule
from livectx.core.rules.trail import Trail
from livectx.core.sessions.state import Anchor, Checkpoint, Context, Offer, Phase, Session, SessionKey, Told
from livectx.text.blocks import Block
from livectx.text.json_text import Json
from livectx.text.paths import is_within

T = TypeVar("T")
NameItems = Callable[[Collection[Item]], str]
"""Stores a list of items, and returns the name that it has in the database."""
FindItems = Callable[[str | list[str]], Items]
"""Loads a list by that name. Before format 3, a session had the items' hashes in its place."""

_REREAD = {Phase.WILL_LOAD: "replace", Phase.WILL_LOAD_MORE: "add", Phase.WILL_COMPACT: "if-compacted"}
_PHASES = {"": Phase.RUNNING} | {word: phase for phase, word in _REREAD.items()}


class HistoryEntry(NamedTuple):
    version: str
    time: float
    rules: int
    tokens: int
    changes: list[str]
    cost: int
    """The tokens that it takes to tell a session of the changes."""


def encode_key(key: SessionKey) -> str:
    return json.dumps([key.client, key.id, key.agent])


def decode_key(stored: str) -> SessionKey:
    client, session, agent = decode_texts(json.loads(stored))
    return SessionKey(client=client, id=session, agent=agent)


def encode_launch(launch: Launch) -> list[str]:
    return [launch.client, launch.folder, launch.settings, *launch.extras]


def decode_launch(stored: list[str]) -> Launch:
    client, folder, settings, *extras = decode_texts(stored)
    return Launch(client=client, folder=folder, settings=settings, extras=tuple(extras))


def encode_block(block: Block) -> list[object]:
    place = [block.path, block.headings, block.leads]
    return [block.id, block.kind, block.text, block.body, *place, block.numbered, block.part, block.parts]


def decode_block(stored: list[Any]) -> Block:
    identity, kind, text, body, path, headings, leads, numbered, part, parts = stored
    return Block(
        id=_checked(identity, str),
        kind=kind,
        text=_checked(text, str),
        body=_checked(body, str),
        path=decode_texts(path),
        headings=decode_texts(headings),
        leads=decode_texts(leads),
        numbered=bool(numbered),
        part=int(part),
        parts=int(parts),
    )


def encode_item(item: Item) -> Json:
    """Its blocks are stored apart from this."""
    return {
        "key": item.key,
        "priority": item.priority,
        "announced": item.announced,
        "absolute": item.absolute,
        "budgeted": item.budgeted,
        "scope": item.scope,
        "topic": item.topic,
        "native": item.native,
        "live": item.live,
        "unknown": item.unknown,
        "personal": item.personal,
        "replaced_by": item.replaced_by,
    }


def decode_item(stored: Json, blocks: tuple[Block, ...]) -> Item:
    return Item(
        key=_checked(stored["key"], str),
        blocks=blocks,
        priority=int(stored["priority"]),
        announced=_optional(stored, "announced", True),
        absolute=_optional(stored, "absolute", False),
        budgeted=_optional(stored, "budgeted", True),
        scope=_optional(stored, "scope", ""),
        topic=_optional(stored, "topic", "rules"),
        native=_optional(stored, "native", False),
        live=_optional(stored, "live", False),
        unknown=_optional(stored, "unknown", False),
        personal=_optional(stored, "personal", False),
        replaced_by=decode_texts(stored.get("replaced_by", [])),
    )


def encode_rule(rule: Rule) -> Json:
    """Its blocks are stored with its item. Review compares this form, so an unchanged rule must keep its keys."""
    later_kind = {} if rule.kind in (MANAGED, NATIVE, SHARED, MIRROR) else {"kind": rule.kind.name}
    return later_kind | {
        "origin": rule.origin,
        "name": rule.name,
        "text": rule.text,
        "path": rule.path,
        "real_path": rule.real_path,
        "description": rule.description,
        "authority": rule.authority,
        "priority": rule.priority,
        "scope": rule.scope and [rule.scope.folder, rule.scope.globs, rule.scope.any_depth],
        "scope_words": rule.scope_words,
        "clients": rule.clients,
        "native": rule.native,
        "personal": rule.personal,
        "on_request": rule.on_request,
        "other_front_matter": rule.other_front_matter,
        "imported": rule.imported,
        "live": rule.loads == "live",
        "mirror": rule.kind is MIRROR,
        "self_loaded": rule.self_loaded,
        "shared": rule.kind is SHARED,
        "state": rule.state,
        "mark_lines": rule.mark_lines,
    }


def decode_rule(stored: Json, blocks: tuple[Block, ...]) -> Rule:
    scope, is_self_loaded = stored["scope"], _optional(stored, "self_loaded", False)
    return Rule(
        origin=_checked(stored["origin"], str),
        name=_checked(stored["name"], str),
        text=_checked(stored["text"], str),
        blocks=blocks,
        path=stored["path"] and _checked(stored["path"], str),
        real_path=stored["real_path"] and _checked(stored["real_path"], str),
        description=_optional(stored, "description", ""),
        authority=stored["authority"],
        priority=int(stored["priority"]),
        scope=scope and Scope(folder=scope[0], globs=decode_texts(scope[1]), any_depth=scope[2]),
        scope_words=_optional(stored, "scope_words", ""),
        clients=decode_texts(stored["clients"]),
        kind=_decode_kind(stored),
        loads="live" if _optional(stored, "live", False) else "once" if is_self_loaded else "never",
        personal=_optional(stored, "personal", False),
        on_request=_optional(stored, "on_request", False),
        other_front_matter=decode_texts(stored["other_front_matter"]),
        imported=_optional(stored, "imported", False),
        state=stored.get("state", "current"),
        mark_lines=tuple(map(int, stored.get("mark_lines", ()))),
    )


def encode_entry(entry: HistoryEntry) -> Json:
    return {
        "version": entry.version,
        "time": entry.time,
        "rules": entry.rules,
        "tokens": entry.tokens,
        "changes": entry.changes,
        "cost": entry.cost,
    }


def decode_entry(stored: Json) -> HistoryEntry:
    return HistoryEntry(
        version=_checked(stored["version"], str),
        time=float(stored["time"]),
        rules=int(stored["rules"]),
        tokens=int(stored["tokens"]),
        changes=list(decode_texts(stored["changes"])),
        cost=int(stored["cost"]),
    )


def encode_pause(pause: Pause | None) -> Json | None:
    return pause and {"state": pause.state, "version": pause.version, "disk_hashes": pause.disk_hashes}


def decode_pause(stored: Json | None) -> Pause | None:
    if stored is None:
        return None
    version, hashes = _checked(stored["version"], str), decode_hashes(stored["disk_hashes"])
    return Pause(state=stored["state"], version=version, disk_hashes=hashes)


def encode_session(session: Session, name_items: NameItems) -> Json:
    """Its key, its project and the time at which it was last seen have columns of their own."""
    return _encode_context(session.context, name_items) | {
        "launch": encode_launch(session.launch),
        "folder_id": session.anchor.folder_id,
        "repository": session.anchor.repository,
        "agent_type": session.agent_type,
        "ended": session.has_ended,
        "reread": _REREAD.get(session.phase, ""),
        "touched": session.touched.paths,
        "offer": session.offer and _encode_offer(session.offer, name_items),
        "shown": name_items(session.shown.values()),
        "version": session.version,
        "told_of_hold": session.told.pause,
        "told_unreadable": sorted(session.told.faults),
        "told_waiting": sorted(session.told.waiting),
        "lifetime_tokens": session.lifetime_tokens,
        "began_at": session.began_at,
        "compacted_at": session.compacted_at,
        "transcript_offset": session.transcript_offset,
    }


def decode_session(key: SessionKey, project: str, last_seen: float, stored: Json, find_items: FindItems) -> Session:
    unreadable = frozenset(decode_texts(_checked(stored, dict).get("told_unreadable", [])))
    waiting = frozenset(decode_texts(stored.get("told_waiting", [])))
    offset = stored.get("transcript_offset", 0)
    return Session(
        key=key,
        project=_checked(project, str),
        launch=decode_launch(stored["launch"]),
        anchor=Anchor(folder_id=_optional(stored, "folder_id", ""), repository=_optional(stored, "repository", "")),
        agent_type=_optional(stored, "agent_type", ""),
        phase=Phase.ENDED if stored["ended"] else _PHASES[stored.get("reread", "")],
        context=_decode_context(stored, find_items),
        touched=Trail(decode_texts(stored["touched"])),
        offer=stored["offer"] and _decode_offer(stored["offer"], find_items),
        shown=find_items(stored.get("shown", [])),
        version=_optional(stored, "version", ""),
        told=Told(pause=_optional(stored, "told_of_hold", ""), faults=unreadable, waiting=waiting),
        lifetime_tokens=int(stored.get("lifetime_tokens", 0)),
        began_at=float(stored.get("began_at", 0)),
        last_seen=float(last_seen),
        compacted_at=float(stored.get("compacted_at", 0)),
        transcript_offset=None if offset is None else int(offset),
    )


def with_moved_paths(stored: Any, old: str, new: str) -> Any:
    """Return a stored value as it would be had the project in the folder `old` been in `new`."""
    if isinstance(stored, dict):
        return {key: with_moved_paths(value, old, new) for key, value in stored.items()}
    if isinstance(stored, list):
        return [with_moved_paths(value, old, new) for value in stored]
    is_path = isinstance(stored, str) and "\n" not in stored and is_within(stored, old)
    return new + stored.removeprefix(old) if is_path else stored


def decode_texts(stored: object) -> tuple[str, ...]:
    return tuple(_checked(text, str) for text in _checked(stored, list))


def decode_hashes(stored: object) -> dict[str, str]:
    return {origin: _checked(value, str) for origin, value in _checked(stored, dict).items()}


def _decode_kind(stored: Json) -> Kind:
    """The first kinds each have a key of their name, and any later one is named under `kind`."""
    if "kind" in stored:
        return Kind(_checked(stored["kind"], str), _optional(stored, "native", False))
    return next((kind for kind in (MIRROR, SHARED, NATIVE) if _optional(stored, kind.name, False)), MANAGED)


def _encode_context(context: Context, name_items: NameItems) -> Json:
    return {
        "ledger": name_items(context.ledger.values()),
        "baseline": name_items(context.baseline.values()),
        "without_native": context.without_native,
        "reached": context.reached.paths,
        "loaded": sorted(context.loaded),
        "missed_loads": context.missed_loads,
        "outdated": name_items(context.outdated.values()),
        "withdrawn": name_items(context.withdrawn.values()),
        "unsure": name_items(context.unsure.values()),
        "checkpoints": [
            [_encode_sent(one.sent), name_items(one.ledger.values()), name_items(one.outdated.values())]
            for one in context.checkpoints
        ],
        "tokens_used": context.tokens_used,
        "named": sorted(context.named),
        "skills": sorted(context.skills),
        "invoked": name_items(context.invoked.values()),
        "skills_repeated": name_items(context.repeated.values()),
    }


def _decode_context(stored: Json, find_items: FindItems) -> Context:
    ledger, outdated = find_items(stored["ledger"]), find_items(stored.get("outdated", []))
    if ids := stored.get("doubted"):
        ledger, outdated = _split_off(ledger, set(ids))
    return Context(
        ledger=ledger,
        baseline=find_items(stored["baseline"]),
        without_native=_optional(stored, "without_native", False),
        reached=Trail(decode_texts(stored["reached"])),
        loaded=frozenset(decode_texts(stored.get("loaded", []))),
        missed_loads=_optional(stored, "missed_loads", False),
        skills=frozenset(decode_texts(stored.get("skills", []))),
        invoked=find_items(stored.get("invoked", [])),
        repeated=find_items(stored.get("skills_repeated", [])),
        outdated=outdated,
        withdrawn=find_items(stored.get("withdrawn", [])),
        unsure=find_items(stored.get("unsure", [])),
        checkpoints=tuple(
            Checkpoint(sent=_decode_sent(sent), ledger=find_items(held), outdated=find_items(old))
            for sent, held, old in stored.get("checkpoints", ())
        ),
        tokens_used=int(stored.get("tokens_used", 0)),
        named=frozenset(decode_texts(stored.get("named", []))),
    )


def _split_off(ledger: Items, ids: set[str]) -> tuple[Items, Items]:
    """Before format 4, outdated blocks stood in the ledger, and their ids were listed."""
    held = {key: item.with_blocks(b for b in item.blocks if b.id not in ids) for key, item in ledger.items()}
    outdated = {key: item.with_blocks(b for b in item.blocks if b.id in ids) for key, item in ledger.items()}
    return held, {key: item for key, item in outdated.items() if item.blocks}


def _encode_offer(offer: Offer, name_items: NameItems) -> Json:
    return {
        "id": offer.id,
        "version": offer.version,
        "uncertain": offer.uncertain,
        "sent": offer.sent and _encode_sent(offer.sent),
        "text": offer.answer.text,
        "ledger": name_items(offer.answer.ledger.values()),
        "withdrawn": name_items(offer.answer.withdrawn),
        "outdated": name_items(offer.answer.outdated.values()),
        "named": offer.answer.named,
        "changed": offer.answer.changed,
    }


def _decode_offer(stored: Json, find_items: FindItems) -> Offer:
    answer = Answer(
        text=_checked(stored["text"], str),
        receipt="",
        ledger=find_items(stored["ledger"]),
        withdrawn=tuple(find_items(stored["withdrawn"]).values()),
        named=decode_texts(stored["named"]),
        changed=decode_texts(stored["changed"]),
        outdated=find_items(stored.get("outdated", [])),
    )
    return Offer(
        id=_checked(stored["id"], str),
        version=_checked(stored["version"], str),
        answer=answer,
        uncertain=bool(stored["uncertain"]),
        sent=_decode_sent(stored["sent"]) if stored.get("sent") else None,
    )


def _encode_sent(sent: Sent) -> list[object]:
    return [sent.time, sent.moment, sent.transcript, sent.size, sent.text_hash]


def _decode_sent(stored: list[Any]) -> Sent:
    time, moment, path, size, text_hash = stored
    return Sent(time=float(time), moment=moment, transcript=_checked(path, str), size=int(size), text_hash=text_hash)


def _optional(stored: Json, key: str, default: T) -> T:
    """Read a key that earlier formats may lack. Its value must be of the default's type."""
    return _checked(stored.get(key, default), type(default))


def _checked(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"a stored value is no {kind.__name__}")
    return value
