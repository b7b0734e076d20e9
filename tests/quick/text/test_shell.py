import itertools
import random
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.text.shell import script as shell
from livectx.text.shell.parsing import MOST_BYTES, MOST_PIPES
from livectx.text.shell.script import FARTHEST_NEED, MOST_NODES, Command
from support import needs


def parse_script(text):
    return shell.parse_script(text, clock=lambda: 0)


def run_in(text):
    return [(" ".join(command.words), command.folder) for command in parse_script(text).commands if command.words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd web && cat a; ls", [("cd web", "."), ("cat a", "web"), ("ls", "web")]),
        ("(cd web && a); b", [("cd web", "."), ("a", "web"), ("b", ".")]),
        ("{ cd web; a; }; b", [("cd web", "."), ("a", "web"), ("b", "web")]),
        ("cd web | a; cd api & b", [("cd web", "."), ("a", "."), ("cd api", "."), ("b", ".")]),
        ("cd web && a 2>&1 | b; c", [("cd web", "."), ("a", "web"), ("b", "web"), ("c", "web")]),
        ("a $(cd web; b) c", [("cd web", "."), ("b", "web"), ("a $(cd web; b) c", ".")]),
        ("f() { cd web; }; a", [("cd web", "."), ("a", ".")]),
        ("if a; then b; else c; fi", [("a", "."), ("b", "."), ("c", ".")]),
        ("CI=1 git -C web push --force | tee log", [("git -C web push --force", "."), ("tee log", ".")]),
        ('echo "git push" # git pull', [("echo git push", ".")]),
        ("cat <<'E' && cd web\n$(git push)\nE\nb", [("cat", "."), ("cd web", "."), ("b", "web")]),
        ("cat <<E | b\n$(a)\nE", [("a", "."), ("cat", "."), ("b", ".")]),
        ("sudo sh -ec 'cd web; a'; b", [("sudo sh -ec cd web; a", "."), ("cd web", "."), ("a", "web"), ("b", ".")]),
        ("echo bash -c a", [("echo bash -c a", ".")]),
        ("sudo echo bash -c a", [("sudo echo bash -c a", ".")]),
        ("eval 'cd web'; a", [("eval cd web", "."), ("cd web", "."), ("a", "web")]),
    ],
)
def test_the_commands_that_would_run_and_where(text, expected):
    assert run_in(text) == expected


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ("cd a; cd ../b/", "b"),
        ("cd -P -- 'My Docs'", "My Docs"),
        ("cd a; cd /srv", "/srv"),
        ("cd", "~"),
        ("cd ~/a; cd ../..", "~/.."),
        ('cd "$HOME/a"', "~/a"),
        ("cd a; cd b; cd -", "a"),
        ("pushd a; pushd b; popd", "a"),
        ("cd $WEB; cd a", None),
        ("cd -", None),
        ("popd", None),
        pytest.param("cd " + "a/" * 300, None, id="too long"),
    ],
)
def test_the_folder_that_a_script_ends_in(text, folder):
    assert parse_script(text).last_folder == folder


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("cd web && a <in >out b 2>&1 >>log", Command(("a", "b"), "web", ("in",), ("out", "log"))),
        ("A=x/y a <<< 'some text'", Command(("a",), data=("x/y", "some text"))),
        ("cat <<E > 'a b'\ntext\nE", Command(("cat",), writes=("a b",), data=("text\n",))),
        ("> a", Command((), writes=("a",))),
        ("[ -f 'a b' ]", Command((), data=("a b",))),
        (r"""a My\ Docs "b\"c\d"'e' $'f\tg'""", Command(("a", "My Docs", 'b"c\\de', "f\tg"))),
    ],
)
def test_arguments_are_told_from_redirections_and_data(text, last):
    assert parse_script(text).commands[-1]._replace(needs=frozenset(), status="own", given=None, appends=False) == last


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a \\\n  b\nc", ["a b", "c"]),
        ("a \\\r\n  b\r\nc\r\n", ["a b", "c"]),
        ("time { a; }; time for i in 1; do b; done", ["a", "b"]),
        ("a 'time for b'; c time if d", ["a time for b", "c time if d"]),
        ("a 'é 中' 😀", ["a é 中 😀"]),
        ("a\n\\b c", ["a", "b c"]),
        ("a | b | c\nX=1 d e > f", ["a", "b", "c", "d e"]),
        ("a <<'E'\r\nx\r\nE\r\nb\r\n", ["a", "b"]),
        ("a <<'E' 2>&1 | b\nx\nE", ["a", "b"]),
        ("a <<'E'\n\\begin x\nE\nb", ["a", "b"]),
        ("a <<E\n  E\nEx\nx\nE\nb", ["a", "b"]),
        ("a <<-E\n\tx\n\tE\nb", ["a", "b"]),
        ("X=\"$(cat <<'EOF'\nIt's 1) \"a\n\nEOF is text\nEOF\n)\" a", ["cat", "a"]),
    ],
)
def test_lines_and_here_documents_end_where_a_shell_ends_them(text, expected):
    assert [words for words, _ in run_in(text)] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a <<A <<B\nx\nA\ny\nB\nb", [("a", "y\n"), ("b", None)]),
        ("a <<A && b <<-'B'\nx\nA\nit's $(y)\n\tB\nc", [("a", "x\n"), ("b", "it's $(y)\n"), ("c", None)]),
        ("a >f <<E x; b\r\ny\r\nE\r\nc", [("a x", "y\r\n"), ("b", None), ("c", None)]),
        ("a <<E &\nx\nE\nb", [("a", "x\n"), ("b", None)]),
        ("a <<E >f | b\nx\nE", [("a", "x\n"), ("b", None)]),
        ("a <<E |\nx\nE\nb", [("a", "x\n"), ("b", None)]),
        ('a <<E; b\n"$(c "d")" \\"\nE', [("c d", None), ("a", '"$(c "d")" \\"\n'), ("b", None)]),
        ("sh <<E; b\na\nE", [("sh", "a\n"), ("a", None), ("b", None)]),
        ('X="$(a <<E; b\n)\nE\n)"; c', [("a", ")\n"), ("b", None), ("c", None)]),
        ("a '<<A' \"<<B\" $((1<<C)) <<E; b # <<D\nx\nE\nc", [("a <<A <<B $((1<<C))", "x\n"), ("b", None), ("c", None)]),
        ("a <<-E\n\t$(b) `c` \\`d\\`\n\tE", [("b", None), ("c", None), ("a", "$(b) `c` `d`\n")]),
        ("a $[1<<2] <<E\nEx\nE", [("a $[1<<2]", "Ex\n")]),
        ("""x="`a "it's"`" b <<'E'\nEx\nE""", [("a it's", None), ("b", "Ex\n")]),
        ("""a "${x:-"it's"}" <<'E'\nEx (\nE\nb""", [('a ${x:-"it\'s"}', "Ex (\n"), ("b", None)]),
        ("a <<P\nPx Py\nP\nb <<E\nEx\nc\nE", [("a", "Px Py\n"), ("b", "Ex\nc\n")]),
        ("a -f - <<E\nx\nE", [("a -f -", "x\n")]),
        ("a 2>&1 <<< x | b", [("a", "x"), ("b", None)]),
        ("a x/!(y|z) *.@(c|h) && !(b)", [("a x/!(y|z) *.@(c|h)", None), ("b", None)]),
        ("a x$|b $|c", [("a x$", None), ("b $", None), ("c", None)]),
    ],
)
def test_scripts_that_the_grammar_does_not_know_are_read_with_each_commands_input(text, expected):
    assert [(" ".join(one.words), one.given) for one in parse_script(text).commands if one.words] == expected


def only(program, text):
    [command] = (command for command in parse_script(text).commands if command.words[:1] == (program,))
    return command


def b_needs_a(text):
    commands = parse_script(text).commands
    return ("a",) in [commands[at].words for at in only("b", text).needs]


@pytest.mark.parametrize(
    "text",
    [
        "a && b",
        "a && cd x && b",
        "(a) && b",
        "{ x; a; } && b",
        "if a; then b; fi",
        "if x; then y; elif a; then b; fi",
        "if ! a; then exit 1; fi; b",
        "if ! { x; a; }; then exit 1; fi; b",
        "a || exit 1; b",
        "a || { echo failed; exit; }; b",
        "set -e; a; b",
        "set -euo pipefail\na | tail\nb",
        "set -o pipefail; a 2>&1 | tail && b",
        "bash -c 'a' && b",
        "bash -ec 'a; b'",
        "a && bash -c b",
        "eval a && b",
        "a && b 2>&1 | tail",
        "a && x $(b)",
        "a && cat <<E | b\ntext\nE",
        "a <<E && b\ntext\nE",
        "a && for i in 1 2; do b; done",
    ],
)
def test_a_command_needs_one_that_must_have_succeeded(text):
    assert b_needs_a(text)


@pytest.mark.parametrize(
    "text",
    [
        "a; b",
        "a || b",
        "a | b",
        "a | tail && b",
        "x && a 2>&1 | tail && b",
        "! a && b",
        "! { a; } && b",
        "! if x; then a; fi && b",
        "a & b",
        "x || a && b",
        "a && x || b",
        "x $(a) && b",
        "if a; then x; else b; fi",
        "a || (exit 1); b",
        "set -e; a && x; b",
        "set -e; set +e; a; b",
        "(set -e); a; b",
        "x && set -e; a; b",
        "set -e; { a; b; } || x",
        "set -e; bash -c 'a; b'",
        "set -e; until a; do b; done",
        "f() { a; } && b",
        "xargs sh -c a && b",
    ],
)
def test_a_command_does_not_need_one_that_may_have_failed(text):
    assert not b_needs_a(text)


STATUSES = {
    "own": [
        *(
            "a",
            "x; a",
            "a && b",
            "cd x && a 2>&1",
            "a > log",
            "x | a",
            "a # note",
            "a\n",
            "time (a)",
        ),
        *("set -o pipefail; a | tail", "bash -c a", "sudo bash <<E\na\nE", "set -e; a; b", "a; exit $?"),
    ],
    "piped": ["a | tail", "cd x && a 2>&1 | tail -5", "(x && a) |& tee log", "bash -c a | tail"],
    "background": ["a &", "a && b &", "a | tail & wait", "(a &)", "nohup sh -c a &"],
    "hidden": [
        *("a; echo done", "a || true", "x || a", "$(a)", "! a", "f() { a; }", "if x; then a; fi", "a; exit 1"),
        *("for i in $x; do a; done", "case $x in y) a;; esac", "x && exit 0; a", "trap 'exit 0' EXIT; a"),
        *("f() { exit 0; }; f; a", "exec sh -c x; a", "trap a EXIT", "find . -exec sh -c a ';'"),
    ],
}


@pytest.mark.parametrize(("text", "status"), [(text, name) for name, texts in STATUSES.items() for text in texts])
def test_what_the_status_of_a_script_says_of_a_command(text, status):
    assert only("a", text).status == status


def test_needs_reach_back_only_so_far():
    last = parse_script("set -e\n" + "a\n" * 1000).commands[-1]
    assert last.needs == frozenset(range(1000 - FARTHEST_NEED, 1000))


FORMS = [
    *("@ && @", "@ && @", "@ || @", "@; @", "@\n@", "@ | @", "( @ )", "{ @; }", "{ ! ( @ ); }", "{ @ & }"),
    *("{ ! { @; }; }", "{ ! if @; then @; fi; }", "{ : <<E; :\nstep 0 0\nE\n@; }"),
    *("if @; then @; fi", "if @; then @; elif @; then @; else @; fi", "for i in 1; do @; done", ": $( @ )"),
    *("case x in x) @;; esac", "{ set -e; @; }", "{ set +e; @; }", "{ set -o pipefail; @; }", "{ @ || exit 1; }"),
    *("{ @ && exit 0; }", "{ @ || exit; }", "{ @; } 2>&1", "eval", "bash -c"),
]
# Each step reports its number and its status, and then ends with that status.
STEP = 'step() { echo "$1 $2" >&3; return "$2"; }; export -f step; exec 3>&1 >/dev/null\n'


def generated_script(chance, numbers, depth):
    if depth == 0 or chance.random() < 0.15:
        return f"step {next(numbers)} {chance.choice('001')}{chance.choice(['', '', ' 2>&1'])}"
    first, *rest = (form := chance.choice(FORMS)).split("@")
    if not rest:
        return f"{form} {shlex.quote(generated_script(chance, numbers, depth - 1))}"
    return first + "".join(generated_script(chance, numbers, depth - 1) + text for text in rest)


def test_needs_and_status_hold_in_a_real_shell():
    chance, numbers = random.Random(1), itertools.count()
    starts = ["", "", "set -e; ", "set -eo pipefail; "]
    texts = [chance.choice(starts) + generated_script(chance, numbers, 3) for _ in range(250)]
    program = STEP + "".join(f'( {text}\n)\necho "script{at} $?" >&3\n' for at, text in enumerate(texts))
    done = subprocess.run([needs.program("bash")], input=program, env={}, capture_output=True, text=True, check=True)
    ended = dict(map(str.split, done.stdout.splitlines()))
    claims = []
    for at, text in enumerate(texts):
        commands = parse_script(text).commands
        steps = {place: command for place, command in enumerate(commands) if command.words[:1] == ("step",)}
        for step in steps.values():
            if step.words[1] in ended:
                claims += [(text, steps[place].words[1]) for place in step.needs if place in steps]
            if step.status == "own" and ended[f"script{at}"] == "0":
                claims.append((text, step.words[1]))
    assert len(claims) > 100
    assert [(text, number) for text, number in claims if ended.get(number) != "0"] == []


@pytest.mark.parametrize(
    "text",
    [
        "cat 'a",
        "a | ",
        "bash -c 'if'",
        "a <<E; if\nx\nE",
        "a " + "b" * MOST_BYTES,
        "a|" * (MOST_PIPES + 1) + "a",
        "a " * MOST_NODES,
        "(a; " * 900 + ")" * 900,
        "a ) b ;; " * 500,
        "$[" * 500,
    ],
    ids=lambda text: text[:12],
)
def test_a_script_that_is_faulty_or_past_a_limit_is_refused(text):
    assert parse_script(text) is None


@pytest.mark.parametrize("text", ["a; " * 1000, ")" * MOST_BYTES, "[a;\n" * 15_000], ids=lambda text: text[:12])
def test_the_parser_is_stopped_when_its_time_is_up(text):
    ticks = itertools.count()
    assert shell.parse_script(text, clock=lambda: next(ticks) * shell.MOST_SECONDS / 10) is None
    assert next(ticks) < 100


def test_a_script_just_within_the_limits_is_read():
    assert len(parse_script("a|" * MOST_PIPES + "a").commands) == MOST_PIPES + 1
    assert parse_script("a " + "é" * (MOST_BYTES // 2 - 1)).commands[0].words[1] == "é" * (MOST_BYTES // 2 - 1)


@given(st.lists(st.text("ab/. '\"\\$`()[]{}*#;&|<>=\n中😀", max_size=8), max_size=4))
def test_quoted_arguments_come_back_as_they_were(arguments):
    assert parse_script(shlex.join(["cat", *arguments])).commands == (Command(("cat", *arguments)),)


STEPS = st.recursive(
    st.sampled_from(["pwd", "pwd 2>&1", "cd a", "cd b", "cd ..", "cd 'a'/b"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{}; {}", "{} && {}", "( {} ); {}", "{{ {}; }} | cat; {}"]), inner, inner
    ),
    max_leaves=5,
)


@given(STEPS)
def test_the_folders_are_those_of_a_real_shell(tmp_path_factory, steps):
    start = tmp_path_factory.getbasetemp().resolve() / "shell/1/2/3/4/5"
    start.mkdir(parents=True, exist_ok=True)
    script = f'cd() {{ mkdir -p "$1" && builtin cd "$1"; }}; {steps}'
    done = subprocess.run([needs.program("bash"), "-c", script], cwd=start, capture_output=True, text=True, check=True)
    folders = [folder for words, folder in run_in(steps) if words == "pwd"]
    assert [str((start / folder).resolve()) for folder in folders] == done.stdout.splitlines()


@given(
    st.lists(st.sampled_from([*"a |&;()<>{}[]$`'\"\\\n#=-\0😀\udcff", "cd ", "<<E", "\nE\n", "sh -c "])).map("".join)
)
def test_any_text_gives_commands_or_nothing(text):
    script = parse_script(text)
    assert script is None or all(isinstance(word, str) for command in script.commands for word in command.words)


def test_no_character_after_a_brace_crashes_the_process():
    for character in map(chr, range(0x10FFFF, 0xFFFF, -0x1000)):
        assert parse_script(f"echo {{{character}}}").commands == (Command(("echo", f"{{{character}}}")),)


def test_the_parser_is_loaded_only_for_the_first_script():
    code = """if True:
        import sys, livectx.daemon.server
        from livectx.core.clients.mentions import PathFinder
        for given in {"file_path": "a"}, {"command": "ls"}:
            PathFinder("/", "/").in_tool_input(given)
            print("tree_sitter" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\nTrue\n"


def test_a_here_document_has_the_text_that_a_real_shell_gives():
    bodies = [
        "x\n",
        "  x\n y\n",
        "\tx\n\t\ty\n",
        "\n\nx\n",
        "a \\$b \\\\ \\n\n",
        "a\\\nb\n",
        "\\b\nEx\n",
        "\\$b\n",
        "x\n E\nEx\n",
        'it\'s "a"\n',
        "",
    ]
    texts = [f"cat <<{opening}\n{body}E\n" for opening in ("E", "'E'", "-E", '-"E"') for body in bodies]
    program = "printf '\\0'\n".join(texts)
    done = subprocess.run([needs.program("bash")], input=program, env={}, capture_output=True, text=True, check=True)
    assert [only("cat", text).given or "" for text in texts] == done.stdout.split("\0")


@pytest.mark.parametrize("opening", ["E", "'E'"])
def test_a_long_here_document_is_not_past_the_limit_of_nodes(opening):
    text = "\n" + "a('b');\n" * MOST_NODES
    assert only("cat", f"cat <<{opening}\n{text}E").given == text
