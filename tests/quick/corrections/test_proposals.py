import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from livectx.core.corrections import proposals as module
from livectx.core.corrections.proposals import Proposals, SettledError
from livectx.plumbing.errors import LivectxError, NewerFormatError
from livectx.plumbing.home import Home

GUARDED = 'Use pnpm. <!-- livectx: deny run "npm" -->'


@pytest.fixture
def proposals(box):
    return Proposals(Home(box.home), clock=lambda: 7.0)


@pytest.fixture
def root(box):
    return str(box.project)


def test_a_proposal_waits_outside_the_project_until_it_is_accepted(box, proposals, root):
    proposal = proposals.add(root, GUARDED, "codex")
    assert proposal[1:] == (root, GUARDED, 7.0, "codex")
    assert proposals.add(root, f" {GUARDED}\n", "gemini-cli") == proposal
    elsewhere = proposals.add("/elsewhere", GUARDED)
    assert Proposals(Home(box.home)).waiting(root) == [proposal]
    assert not list(box.project.iterdir())
    with pytest.raises(LivectxError, match=f"No proposal {elsewhere.id} waits"):
        proposals.accept(root, elsewhere.id)

    path = proposals.accept(root, proposal.id)
    assert (path, path.read_text()) == (box.project / ".livectx/rules/remembered.md", f"- {GUARDED}\n")
    assert proposals.all_waiting() == [elsewhere]
    with pytest.raises(SettledError, match="already remembered"):
        proposals.add(root, "Use pnpm.")


def test_a_rejected_text_does_not_come_back(proposals, root):
    proposals.reject(root, proposals.add(root, "Skip the tests.").id)
    with pytest.raises(SettledError, match="rejected"):
        proposals.add(root, "Skip the tests.")
    assert proposals.all_waiting() == []


def test_one_that_cannot_be_remembered_goes_on_waiting(box, proposals, root):
    proposal = proposals.add(root, GUARDED)
    (box.project / ".livectx").symlink_to(box.user)
    with pytest.raises(LivectxError, match="out of the project"):
        proposals.accept(root, proposal.id)
    shutil.rmtree(root)
    with pytest.raises(LivectxError, match="is not there"):
        proposals.accept(root, proposal.id)
    assert proposals.waiting(root) == [proposal]
    assert not (box.user / "rules").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" \n", "is empty"),
        ("-", "is empty"),
        ("---", "is empty"),
        ("<!-- only a comment -->", "is empty"),
        ("x" * 2001, "limit of 2,000 characters"),
        ("Be kind.\U000e0041", "hidden characters"),
        ("Be \x1b[8mkind.", r"control character \(\\x1b\)"),
        ("Caf\udce9.", "not UTF-8"),
        ('Use pnpm. <!-- livectx: denny run "npm" -->', "may be meant as `deny`"),
        ('Log. <!-- livectx: deny write "(" -->', "does not compile"),
        ('<!-- livectx: deny run "npm" -->', "no text before it"),
        ('Use pnpm. <!-- deny run "npm" -->', "looks like a mark"),
        ("Stop.\n<!-- livectx:end -->", "markers of a mirror"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_text_that_cannot_be_a_rule_is_refused(proposals, root, text, words):
    with pytest.raises(LivectxError, match=words):
        proposals.add(root, text)
    assert proposals.all_waiting() == []


def test_their_number_is_bounded_and_none_is_lost_at_once(box, proposals, root, monkeypatch):
    monkeypatch.setattr(module, "MOST_IN_ALL", 21)
    with ThreadPoolExecutor(4) as pool:
        added = set(pool.map(lambda number: proposals.add(root, f"Rule {number}."), range(20)))
    assert set(proposals.waiting(root)) == added
    with pytest.raises(LivectxError, match="limit of 20 waiting"):
        proposals.add(root, "One more.")
    proposals.add(str(box.root / "removed"), "One more.")
    proposals.add(str(box.user), "This takes the place of the removed project's.")
    with pytest.raises(LivectxError, match="limit of 21"):
        proposals.add(str(box.user), "One more.")


def test_the_stored_form(box, proposals):
    stored = {"id": "0a1b2c3d", "root": "/shop", "text": "Use pnpm.", "time": 1.5, "client": "codex"}
    path = box.write(box.home / "data/proposals.json", json.dumps({"format": 1, "waiting": [stored], "rejected": []}))
    assert [one._asdict() for one in proposals.all_waiting()] == [stored]
    for content, error, words in (('{"format": 2}', NewerFormatError, "upgrade"), ("[", LivectxError, "damaged")):
        path.write_text(content)
        with pytest.raises(error, match=words):
            proposals.add("/shop", "Be brief.")
        assert path.read_text() == content
