import shlex

import pytest

from livectx.guards.commands import Invocation, invocations, is_run, only_describes


def invocation(text):
    return invocations(shlex.split(text))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/usr/bin/git push", ["git push"]),
        ("sudo -Eu git A=1 nice -n5 a b", ["nice -n5 a b", "a b"]),
        ("env -u A -- B=1 a", ["a"]),
        ("timeout -s KILL --preserve-status 5m a", ["a"]),
        ("xargs -0 -I {} -P4 a {}", ["a {}"]),
        ("find . -exec a {} + -o -execdir b + ';'", ["a {}", "b +"]),
        ("uv --directory api run --with x python3.12 -X dev -m a b", ["python3.12 -X dev -m a b", "a b"]),
        ("npx -y @scope/a@latest b", ["a b"]),
        ("pnpm --filter web exec a", ["a"]),
    ],
)
def test_what_a_command_runs(text, expected):
    found = [" ".join((program, *arguments)) for program, arguments in invocations(shlex.split(text))]
    assert found[-len(expected) :] == expected
    assert len(found) == len(expected) + (not text.startswith("/"))


@pytest.mark.parametrize(
    "text",
    ["command -v a", "which a", "sudo -l a", "env", "timeout 5", "uv add a", "python x.py -m a", "python -c x -m a"],
)
def test_a_command_that_runs_nothing_else(text):
    assert len(invocations(shlex.split(text))) == 1


def test_no_words_run_nothing():
    assert invocations(()) == ()


@pytest.mark.parametrize(
    ("wanted", "actual"),
    [
        ("git push --force", "git -C web push --force"),
        ("git push --force", "git push origin main --force"),
        ("git push --force", "git --no-pager push --force"),
        ("git push --force", "git push --force --dry-run"),
        ("git push --force origin", "git push origin --force"),
        ("git checkout -- .", "git checkout -q -- ."),
        ("rm -rf", "rm -fr x"),
        ("rm -rf", "rm -r -f x"),
        ("rm -rf", "rm -rfv x"),
        ("rm -rf /", "rm -fr /"),
        ("deploy --env prod", "deploy web --env=prod"),
        ("deploy --env=prod", "deploy --env prod web"),
        ("deploy --env prod web", "deploy web --env prod"),
        ("deploy --env", "deploy --env=prod"),
        ("make -j 4", "make -j4"),
        ("npm --help", "npm --help"),
    ],
)
def test_a_run_of_the_wanted_command(wanted, actual):
    assert is_run(invocation(wanted), invocation(actual))


@pytest.mark.parametrize(
    ("wanted", "actual"),
    [
        ("git push --force", "git push --force-with-lease"),
        ("git push --force", "git commit -m push --force"),
        ("git push --force", "git commit -m 'git push --force'"),
        ("git push --force", "git log --grep push --force"),
        ("git push --force", "git stash push --force"),
        ("git push --force", "git --no-pager stash push --force"),
        ("git push --force", "git push -- --force"),
        ("git push --force", "git push --force --help"),
        ("git push", "hg push"),
        ("git commit -n", "git commit -m '-n is gone'"),
        ("npm install", "npm run install"),
        ("npm install", "npm"),
        ("rm -rf", "rm -r x"),
        ("rm -rf", "rm -- -rf"),
        ("find -delete", "find . -depth -ls"),
        ("deploy --env=prod", "deploy --env dev prod"),
        ("make test", "make -C test"),
    ],
)
def test_another_command(wanted, actual):
    assert not is_run(invocation(wanted), invocation(actual))


@pytest.mark.parametrize(
    "text",
    [
        *("pytest --help", "pytest --version", "pytest --collect-only -q", "make -n test", "make -sn test"),
        *("make test --dry-run", "uv run make -n test", "npm test -- --listTests", "cargo test --no-run"),
    ],
)
def test_a_command_that_only_describes(text):
    assert only_describes(invocation(text))


@pytest.mark.parametrize(
    "text", ["make test", "pytest -n 4 -v", "make -Cnative test", "pytest -k hash", "helm test --version 1.2"]
)
def test_a_command_that_does_the_work(text):
    assert not only_describes(invocation(text))


def test_a_program_without_arguments_is_wanted_with_any():
    assert is_run(Invocation("npm", ()), Invocation("npm", ("-g", "ls")))
