"""What is written to `state.db` has fixed keys, comes back whole, and a row that makes no sense costs only itself."""

import json
from dataclasses import fields, is_dataclass

import pytest

from livectx.core.clients.events import Sent
from livectx.core.delta.answer import Answer
from livectx.core.rules.globs import Scope
from livectx.core.rules.items import Item
from livectx.core.rules.model import SHARED, Launch, Pause, Rule, RuleSet
from livectx.core.rules.trail import Trail
from livectx.core.sessions.state import Anchor, Checkpoint, Context, Offer, Phase, Session, SessionKey, Told
from livectx.core.store import codec
from livectx.core.store.database import Database
from livectx.core.store.projects import LAUNCHES, PAUSE, ProjectRecord, prune_projects, roots_to_serve
from livectx.core.store.sessions import SessionStore
from livectx.core.store.versions import VersionStore
from livectx.text.blocks import split_blocks

LAUNCH, SENT = Launch("codex", "/p/web", "/u/.codex"), Sent(3.0, "prompt", "/t", 7, "hash")
ITEM = Item("a.md", split_blocks("# A\n\n1. One.\n   - Two."), 7, False, True, False, "src/", "memory", True, True)
RULE = Rule(
    *("a.md", "A", "Text.", split_blocks("Text."), "/p/a.md", "/r/a.md", "About.", "absolute", 7),
    *(Scope("/p", ("*.py",), any_depth=True), "*.py", ("codex",), SHARED, "live", True, True, ("key: value",)),
    *(True, "last good", (3,)),
)


def items(name):
    return {name: Item(name, split_blocks(f"Text of {name}."), unknown=True, personal=True, replaced_by=("id",))}


def full_session(name, phase=Phase.WILL_LOAD):
    """No field has its default, so that one which the codec leaves out is noticed."""
    context = Context(
        *({"a.md": ITEM} | items(name), items("b"), True, Trail(["/p/r"]), frozenset("l"), True),
        *(items("o"), items("w"), items("u"), (Checkpoint(SENT, items("c"), items("d")),), 5, frozenset("n")),
        *(frozenset("k"), items("k"), items("r")),
    )
    answer = Answer("Text", "", items("e"), tuple(items("f").values()), ("g",), ("h",), outdated=items("i"))
    return Session(
        *(SessionKey("codex", name, "agent"), f"/{name}", LAUNCH, Anchor("1:2", "/p/.git"), "Plan", phase, context),
        *(
            Trail(["/p/t"]),
            Offer("id", "v1", answer, True, SENT),
            items("s"),
            "v0",
            Told("v2", frozenset("x"), frozenset("y")),
        ),
        *(9, 1.0, 2.0, 4.0, None),
    )


def plain(value):
    """The value, in a form that compares by content."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return value.paths if isinstance(value, Trail) else value


@pytest.mark.parametrize("phase", Phase)
def test_a_session_comes_back_whole(phase):
    session, database = full_session("one", phase), Database()
    SessionStore(database).save(session)
    assert plain(SessionStore(database).load(session.key)) == plain(session)


def test_no_field_of_the_samples_has_its_default():
    session = full_session("one")
    default = Session(SessionKey("", ""), "", Launch("", "", ""))
    for full, empty in ((session, default), (session.context, Context()), (RULE, Rule("", "", "", ()))):
        # A file's whole text is not stored.
        assert {name for name, value in plain(full).items() if value == plain(empty)[name]} <= {"file_text"}


def test_only_the_skills_of_sessions_that_go_on_are_kept():
    store = SessionStore(Database())
    for session in (full_session("one"), full_session("two", Phase.ENDED)):
        store.save(session).result()
    assert store.skills(seen_since=0) == {"/one": {"k"}}
    assert store.skills(seen_since=10) == {}


def test_a_rule_comes_back_whole():
    assert plain(codec.decode_rule(json.loads(json.dumps(codec.encode_rule(RULE))), RULE.blocks)) == plain(RULE)


def test_the_stored_keys_are_these():
    session = codec.encode_session(full_session("one"), lambda items: "list")
    assert " ".join(sorted(session)) == (
        "agent_type baseline began_at checkpoints compacted_at ended folder_id invoked launch ledger lifetime_tokens "
        "loaded missed_loads named offer outdated reached repository reread shown skills skills_repeated tokens_used "
        "told_of_hold told_unreadable told_waiting touched transcript_offset unsure version withdrawn without_native"
    )
    assert (session["launch"], session["reread"]) == (["codex", "/p/web", "/u/.codex"], "replace")
    assert session["checkpoints"] == [[[3.0, "prompt", "/t", 7, "hash"], "list", "list"]]
    assert " ".join(sorted(codec.encode_item(ITEM))) == (
        "absolute announced budgeted key live native personal priority replaced_by scope topic unknown"
    )
    assert " ".join(sorted(codec.encode_rule(RULE))) == (
        "authority clients description imported live mark_lines mirror name native on_request origin "
        "other_front_matter path personal priority real_path scope scope_words self_loaded shared state text"
    )


def fill(database, name):
    rule = Rule("a.md", "a", f"Rule of {name}.", split_blocks(f"Rule of {name}."), path=f"/{name}/a.md")
    entry = codec.HistoryEntry(f"version {name}", 1.0, 1, 3, ["a.md"], 3)
    VersionStore(database, f"/{name}").add(entry, RuleSet({}, (rule,)), keep=None, replacing=False)
    record = ProjectRecord(database, f"/{name}")
    record.set(PAUSE, Pause("rolled-back", entry.version, {}))
    record.set(LAUNCHES, frozenset([LAUNCH]))
    SessionStore(database).save(full_session(name)).result()


def read_all(database, name):
    sessions, versions = SessionStore(database), VersionStore(database, f"/{name}")
    record = ProjectRecord(database, f"/{name}")
    listed = (sessions.keys(with_ended=False), sessions.launches(seen_since=0), roots_to_serve(database, seen_since=0))
    found = (sessions.load(full_session(name).key), versions.entries(), versions.load(f"version {name}"))
    return all((*found, record.get(PAUSE), record.get(LAUNCHES), *listed))


@pytest.mark.parametrize("nonsense", ["'{'", "'[]'", "'{}'", "'7'", "'[[1]]'", "CAST(x'ff' AS TEXT)", "x'00'"])
@pytest.mark.parametrize(
    "rows",
    [
        "sessions SET state = {} WHERE project = '/bad'",
        "versions SET entry = {} WHERE root = '/bad'",
        "versions SET layout = {} WHERE root = '/bad'",
        "projects SET value = {} WHERE root = '/bad' AND name = 'hold'",
        "rules SET content = {} WHERE content LIKE '%of bad%'",
        "items SET settings = {} WHERE settings LIKE '%\"bad\"%'",
        "runs SET blocks = '[' || {} || ']' WHERE blocks LIKE '%of bad%'",
    ],
)
def test_a_row_that_makes_no_sense_costs_only_itself(rows, nonsense):
    database = Database()
    for name in ("good", "bad"):
        fill(database, name)
    database.write(lambda connection: connection.execute("UPDATE " + rows.format(nonsense)))
    assert not read_all(database, "bad")
    SessionStore(database).prune(seen_before=0)
    prune_projects(database, ["/good"], changed_before=0)
    assert read_all(database, "good")
    (problem,) = database.problems
    assert "unreadable_rows" in problem.message
    assert database.query("SELECT count(*) FROM unreadable_rows")[0][0] > 0
