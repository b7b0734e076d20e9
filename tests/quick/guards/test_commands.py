import random
import shlex

import pytest

from livectx.text.shell.invocations import Invocation, invocations, is_run, only_describes
from livectx.text.shell.wrappers import MOST_WRAPPERS
from support import needs
from support.guard_samples import corpus_samples, labelled, matches, script_of, wrongly_judged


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
        ("uv --directory api run --with x python3.12 -X dev -m a b", ["python -X dev -m a b", "a b"]),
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
    [
        "command -v a",
        "which a",
        "sudo -l a",
        "env",
        "timeout 5",
        "uv add a",
        "pnpm rm a",
        "python x.py -m a",
        "python -c x -m a",
    ],
)
def test_a_command_that_runs_nothing_else(text):
    assert len(invocations(shlex.split(text))) == 1


@pytest.mark.parametrize(
    "script",
    [
        *("mise exec node@22 -- @", "mise x -c '@'", "dotenv -e .env -- @", "dotenv run @", "rtk @", "rtk proxy @"),
        *("wsl -d Ubuntu -- @", "wsl '@'", "npx -c '@'", "env -S '@'", "su app -c '@'", "flock /l -c '@'", "watch '@'"),
        *("sudo --new-flag value @", "sudo --new-flag @", "uv run --new-flag 1 @", "cmd.exe /c @", "pwsh -Command '@'"),
    ],
)
def test_a_wrapper_is_looked_through(script):
    assert matches("pip install", script_of(script.replace("node@", "node=").replace("@", "python3 -m pip install x")))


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
        ("git commit -m", "git commit -am fix"),
        ("npm --help", "npm --help"),
        *(("pnpm test", one) for one in ("pnpm run test", "pnpm --filter web test", "pnpm -F web run test", "pnpm t")),
        *(("npm install", one) for one in ("npm i", "npm add zod", "npm.cmd install", "npm --loglevel warn i")),
        *(("rm -rf", one) for one in ("rm -Rf x", "rm --recursive --force x")),
        ("pnpm run test", "pnpm test"),
        ("pnpm test*", "pnpm run test:unit"),
        ("npm run test:*", "npm test"),
        ("bun verify", "bun run verify"),
        ("yarn test", "yarn workspace web test"),
        ("yarn install", "yarn"),
        ("git push --force", "git.exe push -f"),
        ("git commit --no-verify", "git commit -nm x"),
        ("Npm install", "npm install"),
        ("pip install", "pip3.12 install x"),
        ("git push * main", "git push origin main"),
        ("helm", "helm install --version 1.2 x"),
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
        ("gradlew test", "./gradlew build -x test"),
        *(("yarn", one) for one in ("yarn --version", "yarn -v", "yarn --help", "yarn help")),
        ("git commit -n", "git commit -uno"),
        ("npm run install", "npm install"),
        ("bun test", "bun run test"),
        ("bun run test*", "bun test"),
        ("pnpm test*", "pnpm run lint"),
    ],
)
def test_another_command(wanted, actual):
    assert not is_run(invocation(wanted), invocation(actual))


@pytest.mark.parametrize(
    "text",
    [
        *("pytest --help", "pytest --version", "pytest --collect-only -q", "make -n test", "make -sn test"),
        *("make test --dry-run", "uv run make -n test", "npm test -- --listTests", "cargo test --no-run"),
        "git push -n",
    ],
)
def test_a_command_that_only_describes(text):
    assert only_describes(invocation(text))


@pytest.mark.parametrize(
    "text",
    [
        "make test",
        "pytest -n 4 -v",
        "make -Cnative test",
        "pytest -k hash",
        "psql -h db -f check.sql",
        "gradle test -Pmode",
        "helm test --version 1.2",
    ],
)
def test_a_command_that_does_the_work(text):
    assert not only_describes(invocation(text))


def test_a_program_without_arguments_is_wanted_with_any():
    assert is_run(Invocation("npm", ()), Invocation("npm", ("-g", "ls")))


def test_wrappers_are_followed_only_so_deep():
    assert len(invocations(["sudo"] * 2000)) == MOST_WRAPPERS + 1


def test_no_labelled_mention_matches():
    mentions = [sample for sample in labelled() if not sample.runs]
    assert len(mentions) >= 75
    assert all(script_of(sample.command) for sample in mentions)
    assert wrongly_judged(mentions) == []


def test_nearly_every_labelled_run_matches():
    runs = [sample for sample in labelled() if sample.runs]
    missed = [sample.command for sample in wrongly_judged(runs)]
    assert missed == ["PY=.venv/bin/python; $PY -m pytest -q"]
    assert len(missed) <= 0.02 * len(runs)


def test_the_commands_of_the_corpus_match_only_what_they_run():
    samples = corpus_samples(needs.shared("corpus"))
    assert sum(sample.runs for sample in samples) > 20
    # A line with a placeholder such as `<pattern>` is no shell command.
    assert [sample for sample in wrongly_judged(samples) if script_of(sample.command)] == []


WRAPPERS = [
    *("sudo -u git", "env -i A=1", "timeout -k 1 5", "nice -n 5", "nohup", "xargs -n 1", "command", "time -p"),
    *("uv run --with x", "npx -y", "docker compose -f a.yml exec -T web"),
]
CHAINS = [
    *("cd web && @", "@ || true", "x; @", "x | y | z\n@", "@ 2>&1 | tail", "( @ )", "{ @; } > log", "x $( @ )"),
    *("if x; then @; fi", "for i in 1; do @; done", "{ @ & }", "x <<E\ntext\nE\n@"),
]


def surrounded(chance, command):
    for wrapper in chance.choices(WRAPPERS, k=chance.randrange(4)):
        command = f"{wrapper} {command}"
    for chain in chance.choices([*CHAINS, "bash -c", "eval"], k=chance.randrange(4)):
        command = chain.replace("@", command) if "@" in chain else f"{chain} {shlex.quote(command)}"
    return command


def test_a_run_matches_inside_any_wrappers_and_chains():
    chance = random.Random(1)
    for _ in range(300):
        command = surrounded(chance, "git push origin --force")
        assert matches("git push --force", script_of(command)), command


def test_a_run_that_is_quoted_as_an_argument_never_matches():
    chance = random.Random(2)
    for _ in range(300):
        quoted = shlex.quote(surrounded(chance, "git push --force"))
        command = surrounded(chance, f"{chance.choice(['echo', 'git commit -m', 'grep -e', 'echo sh -c'])} {quoted}")
        assert script_of(command), command
        assert not matches("git push --force", script_of(command)), command


def test_any_words_are_a_run_of_themselves():
    chance = random.Random(3)
    words = [*" ".join(WRAPPERS).split(), "find", "-exec", "{}", "+", ";", "python", "-m", "yarn", "commit"]
    words += ["", "-", "--", "=", "--a=", "--a=b", "-rf", "-j4", "/", "é", "--help", "--dry-run"]
    for _ in range(1000):
        for found in invocations(chance.choices(words, k=chance.randrange(8))):
            assert is_run(found, found), found
            assert only_describes(found) in (True, False)
