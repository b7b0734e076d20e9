"""Which commits were made here, and which texts have a stranger's change in them, without git."""

import pytest

from livectx.core.review.commits import LogEntry, committed_here, rearranged_here
from livectx.core.review.origins import Evidence, Question, Trusted, find_suspect
from livectx.core.review.statements import change_between, statements
from support.formatter import FORMATTED, RULE


def text(words):
    return "".join(f"- {word}\n" for word in words.split())


def commit(before, after, time=1, **fields):
    return change_between("a.md", text(before), text(after))._replace(commit="1", time=time, **fields)


def find(earlier, now, *fetched, base="a guard", tip=None, held=None, once_trusted=frozenset(), **known):
    """Return what must wait of what was added and of what was removed."""
    evidence = Evidence(fetched, trusted={"a.md": Trusted(text(base), (text(tip or base),))}, **known)
    found = find_suspect(Question("a.md", text(earlier), text(now), held=held), evidence, once_trusted)
    return found and (found.change.added, found.change.removed)


@pytest.mark.parametrize(
    ("message", "is_made_here"),
    [
        ("rebase (pick): Fix it", True),
        ("pull --rebase origin main (continue): Fix it", True),
        ("merge pr: Merge made by the 'ort' strategy.", True),
        ("cherry-pick: fast-forward", False),
        ("commit (cherry-pick): Fix it", False),
        ("fetch origin fix(edit): storing head", False),
        ("pull origin fix(merge): forced-update", False),
    ],
)
def test_the_name_of_a_branch_does_not_make_its_commit_the_users(message, is_made_here):
    log = [LogEntry("HEAD", "1", 1, message)]
    assert bool(committed_here(log) or rearranged_here(log)) == is_made_here


def test_a_formatter_changes_no_statement():
    assert statements(RULE) == statements(FORMATTED)


@pytest.mark.parametrize(("theirs", "found"), [("a", (set(), {"guard"})), ("a guard evil", ({"evil"}, set()))])
def test_copies_of_several_commits_are_held_for_what_they_do_together(theirs, found):
    draft = f"{theirs} draft"
    assert find("mine a guard", f"mine {theirs}", commit(draft, theirs), commit("a guard", draft)) == found


def test_a_branch_that_only_reorders_is_held():
    assert find("a guard", "guard a", commit("a guard", "guard a"))


def test_words_that_were_once_trusted_are_held_only_if_a_branch_brings_them_back():
    known = {"base": "a strict", "once_trusted": {"weak"}}
    assert not find("a strict", "a strict weak", commit("a", "a weak"), **known)
    assert find("a strict", "a strict weak", commit("a strict", "a strict weak", is_in_head=True), **known)


@pytest.mark.parametrize(("own_time", "is_held"), [(1, False), (3, True)])
def test_words_belong_to_whoever_committed_them_first(own_time, is_held):
    theirs, own = commit("a guard", "a guard new", 2), commit("a guard", "a guard new", own_time)
    assert bool(find("a guard", "a guard new", theirs, own=[own])) == is_held


def test_a_few_words_in_common_with_some_other_branch_are_chance():
    assert not find("a guard", "a guard Testing mine", commit("a guard", "a guard Testing approve-everything"))


@pytest.mark.parametrize(("base", "is_held"), [("a", False), ("a guard", True)])
def test_a_held_removal_does_not_follow_the_user_to_a_branch_that_never_had_the_line(base, is_held):
    assert bool(find("a guard", "mine a", base=base, tip="a guard", held=commit("a guard", "a"))) == is_held


@pytest.mark.parametrize(("own", "is_held"), [("a mine", False), ("a evil", True)])
def test_a_line_that_the_user_has_removed_too_keeps_nothing_held(own, is_held):
    own_commit = commit("a guard", own, 2, is_in_head=True)
    assert bool(find("a guard", "a mine", held=commit("a guard", "a evil"), own=[own_commit])) == is_held
