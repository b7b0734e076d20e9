"""Which commits were made here, and which texts were only fetched, without git."""

import pytest

from livectx.review.commits import LogEntry, derived_here
from livectx.review.origins import FileCommit, FileHistory, Foreign, Question, find_foreign


def history(*fetched, own=(), trusted=("a\nguard",)):
    """The trusted texts come newest first."""
    return FileHistory(fetched, own, trusted[:1], trusted[0], lambda: trusted)


@pytest.mark.parametrize(
    ("message", "is_made_here"),
    [
        ("rebase (pick): Fix it", True),
        ("pull --rebase origin main (continue): Fix it", True),
        ("merge pr: Merge made by the 'ort' strategy.", True),
        ("cherry-pick: fast-forward", False),
        ("fetch origin fix(edit): storing head", False),
        ("pull origin fix(merge): forced-update", False),
    ],
)
def test_the_name_of_a_branch_does_not_make_its_commit_the_users(message, is_made_here):
    assert bool(derived_here([LogEntry("HEAD", "1", 1, message)])) == is_made_here


@pytest.mark.parametrize(("theirs", "added", "removed"), [("a", set(), {"guard"}), ("a\nguard\nevil", {"evil"}, set())])
def test_copies_of_several_commits_are_held_for_what_they_do_together(theirs, added, removed):
    draft = f"{theirs}\ndraft"
    fetched = history(FileCommit("2", 2, draft, theirs), FileCommit("1", 1, "a\nguard", draft))
    assert find_foreign(Question("mine\na\nguard", f"mine\n{theirs}"), fetched) == Foreign("2", added, removed)


def test_a_change_that_a_trusted_branch_once_made_is_not_foreign_but_its_reverse_is():
    trusted = ("a\nstrict", "a\nweak", "a")
    merged, reverse = FileCommit("1", 1, "a", "a\nweak"), FileCommit("2", 2, "a\nstrict", "a\nweak")
    assert not find_foreign(Question("a\nstrict", "a\nstrict\nweak"), history(merged, trusted=trusted))
    assert find_foreign(Question("mine\na\nstrict", "mine\na\nweak"), history(reverse, trusted=trusted))


@pytest.mark.parametrize(("text", "is_held"), [("mine\na\nnew", False), ("mine\na\nnew\nevil", True)])
def test_a_forges_merge_into_the_users_branch_is_held_only_for_lines_of_its_own(text, is_held):
    merge = FileCommit("2", 2, "mine\na", text, is_in_head=True, is_merge=True)
    known = history(merge, own=[FileCommit("1", 1, "a", "mine\na", is_in_head=True)], trusted=("a\nnew", "a"))
    assert bool(find_foreign(Question("mine\na", text), known)) == is_held


@pytest.mark.parametrize(("base", "is_held"), [("a", False), ("a\nguard", True)])
def test_a_held_removal_does_not_follow_the_user_to_a_branch_that_never_had_the_line(base, is_held):
    question = Question("a\nguard", "mine\na", held=Foreign("1", frozenset(), frozenset({"guard"})))
    assert bool(find_foreign(question, history(trusted=("a\nguard", "a"))._replace(base=base))) == is_held


@pytest.mark.parametrize(("own", "removed"), [("a\nmine", set()), ("a\nevil", {"guard"})])
def test_a_line_that_the_user_has_removed_too_keeps_nothing_held(own, removed):
    theirs, elsewhere = FileCommit("1", 1, "a\nguard", "a\nevil", True), FileCommit("2", 2, "a\nguard", own)
    found = find_foreign(Question("a\nguard", "a\nevil"), history(theirs, own=[elsewhere]))
    assert found == Foreign("1", {"evil"}, removed)
