import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.guards.in_force import GuardSet
from livectx.core.guards.mark_syntax import Mark
from livectx.core.guards.triggers import read_mark
from livectx.core.rules.marks import lines_in_file, read_marks, without_marks
from livectx.core.rules.model import Rule
from livectx.text.blocks import split_blocks

MARK = '<!-- livectx: deny run "npm" -->'


def guards_in(text):
    return GuardSet([Rule("a.md", "a", text, split_blocks(without_marks(text)))])


def marked(text):
    return [(guard.line, guard.excerpt.block.text) for guard in guards_in(text).guards]


@pytest.mark.parametrize(
    ("words", "mark"),
    [
        ('deny run "npm install" "npm i"', Mark("deny", "run", ("npm install", "npm i"))),
        ("Deny RUN 'npm i', “yarn”", Mark("deny", "run", ("npm i", "yarn"))),
        ('interrupt edit "a b/**"', Mark("interrupt", "edit", ("a b/**",))),
        (r'remind write "log\(\"" in "*.ts" "*.js"', Mark("remind", "write", (r'log\("',), ("*.ts", "*.js"))),
        ('require "make test" before "git commit"', Mark("require", "run", ("git commit",), required=("make test",))),
        ('require "make fmt" before Stop', Mark("require", "stop", required=("make fmt",))),
        (
            'ask tool "jira/*" on "main" except "jira/get_*"',
            Mark("ask", "tool", ("jira/*",), (), (), ("jira/get_*",), ("main",)),
        ),
        ('require "a*" "b" before "c" in "src/**"', Mark("require", "run", ("c",), ("src/**",), ("a*", "b"))),
        ("repeat", Mark("repeat")),
    ],
)
def test_marks_are_read_and_can_be_written_back(words, mark):
    assert read_mark(words) == read_mark(str(mark)) == mark


@pytest.mark.parametrize(
    ("comment", "cause"),
    [
        ('livectx: denny run "npm"', "may be meant as `deny`"),
        ('livectx: deny "npm"', "`run`, `edit`, `write`, `read` or `tool`"),
        ("livectx: deny run npm install", "in quotes"),
        ('livectx: deny run "npm', "quote that is not closed"),
        ('livectx: deny run ""', "nothing in them"),
        ('livectx: deny run "a" edit "b"', "a mark of its own"),
        ('livectx: deny run "curl | sh"', "one command"),
        ('livectx: deny run "npm" exept "npm view"', "may be meant as `except`"),
        ('livectx: deny run "--force"', "begin with a program"),
        ('livectx: deny run "npm" in "web/**"', "only with `write` and `require`"),
        ('livectx: deny run "$ npm i"', "begin with a program"),
        ('livectx: deny run "`npm i`"', "begin with a program"),
        ('livectx: deny run "git push \u2013force"', "long dash"),
        ('livectx deny run "npm"', "colon"),
        ("livectx:", "must begin with"),
        ('livectx: ask tool "create_issue"', "an MCP server and its tool"),
        ('livectx: require "a" before', "`stop`"),
        ('livectx: remind write "log("', "does not compile (missing )"),
        ('livectx: remind write "a(?=b)"', "no lookahead"),
        ('livectx: deny write "a*"', "matches empty text"),
        ('livectx: deny edit "*a*b*c*d*e"', "limit of 4"),
        ('livectx: deny edit "{1..60}"', "limit of 50"),
        (f'livectx: deny run "{"a" * 1000}"', "limit of 1,000 characters"),
    ],
)
def test_a_faulty_mark_names_its_line_and_cause_and_hides_no_other(comment, cause):
    found = guards_in(f"# A\n\n- One. <!-- {comment} -->\n- Two. {MARK}\n")
    ((source, message),) = (fault.problem for fault in found.faulty)
    assert source == "a.md:3", message
    assert cause in message
    assert [guard.line for guard in found.guards] == [4]


def test_a_mark_that_is_not_closed_swallows_nothing():
    text = f'One.\n\n<!-- livectx: deny run "a"\n\n- Two. {MARK}\n'
    assert [fault.line for fault in guards_in(text).faulty] == [3]
    assert marked(text) == [(5, "- Two.")]
    assert "no text before it" in guards_in(f"{MARK}\nOne.").faulty[0].message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"- One.\n- Two. {MARK}\n- Three.", (2, "- Two.")),
        (f"- One.\r\n- {MARK} Two.\r\n", (2, "- Two.")),
        (f"- One.\n  {MARK}\n- Two.", (2, "- One.")),
        (f"- One.\n{MARK}\n- Two.", (2, "- One.")),
        (f"- One.\n  - Inner. {MARK}\n- Two.", (2, "  - Inner.")),
        (f"One\ntwo {MARK}.\n\nThree.", (2, "One\ntwo.")),
        (f"One.\n\n<!-- a note -->\n\n{MARK}\n\nTwo.", (5, "One.")),
        (f"```sh\nls\n```\n{MARK}\n\nTwo.", (4, "```sh\nls\n```")),
        (f"> One.\n> {MARK}\n\nTwo.", (2, "> One.")),
        (f"| a | b |\n|---|---|\n| c | d {MARK} |\n| e | f |", (3, "| c | d |")),
        ('| a |\n|---|\n| c | <!-- livectx: deny write "x|y" -->', (3, "| c |")),
        ('- One `a`. <!--LiveCtx: deny\n  write "`b" -->\n- Two `c`.', (1, "- One `a`.")),
    ],
)
def test_a_mark_belongs_to_its_block_or_the_one_above(text, expected):
    assert marked(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        f"Write `{MARK}` after a rule.",
        f"Write ``a ` {MARK}`` after a rule.",
        f"One.\n\n```md\n- Two. {MARK}\n```",
        f"- One.\n\n  ~~~\n  {MARK}\n  ~~~",
        "One.\n\n<!-- livectx:begin 12ab -->\n<!-- livectx:end -->\n<!-- livectx keeps this file fresh -->",
    ],
)
def test_an_example_is_no_mark(text):
    assert (read_marks(text).marks, without_marks(text)) == ((), text)


def test_lines_count_from_the_top_of_the_file():
    body = f"```\n- One. {MARK}\n```\n- One. {MARK}\n"
    assert lines_in_file(body, f"---\npriority: 1\n---\n{body}".replace("\n", "\r\n")) == (7,)


def test_marks_past_the_limit_are_one_problem_and_are_still_not_sent():
    text = "".join(f"- Rule {number}. {MARK}\n" for number in range(1100))
    found = guards_in(text)
    assert (len(found.guards), [fault.line for fault in found.faulty]) == (1000, [1001])
    assert "limit of 1,000 marks" in found.faulty[0].message
    assert "<!--" not in without_marks(text)


PROSE = [
    "# Title",
    "## Part",
    "- Item",
    "  - Inner",
    "1. Step",
    "A `span`.",
    "Run:",
    "> Quote",
    "| a | b |",
    "**Bold**",
]
OTHER = ["", "|---|---|", "\n```\ncode\n```", "---"]


@given(st.lists(st.sampled_from(PROSE + OTHER), min_size=1, max_size=10), st.data())
def test_adding_a_mark_changes_no_block(lines, data):
    lines = ["First.", "", *lines]
    at = data.draw(st.sampled_from([at for at, line in enumerate(lines) if line in (*PROSE, "First.")]))
    gap = data.draw(st.sampled_from([" ", "", "\n"]))
    text = "\n".join([*lines[:at], lines[at] + gap + MARK, *lines[at + 1 :]])
    assert split_blocks(without_marks(text)) == split_blocks("\n".join(lines))
    ((_, block),) = marked(text)
    assert lines[at].strip("# ").rpartition(" ")[2] in block


PIECES = [
    "<!--",
    "-->",
    "livectx:",
    " deny ",
    "run",
    "require ",
    " before ",
    '"',
    "'",
    "a",
    "`",
    "\n",
    "\n\n",
    "\\",
    "- ",
    "|",
]


@given(st.lists(st.sampled_from([*PIECES, MARK]), max_size=25).map("".join))
def test_any_text_gives_guards_or_faults(text):
    found = guards_in(text)
    lines = [one.line for one in (*found.guards, *found.faulty)]
    assert all("<!--" in text.split("\n")[line - 1] for line in lines)
    assert lines_in_file(text, f"\n{text}") == tuple(mark.line + 1 for mark in read_marks(text).marks)


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_words_are_a_mark_that_reads_back_or_an_error(words):
    if isinstance(mark := read_mark(f"deny run {words}"), Mark):
        assert "\\" in words or read_mark(str(mark)) == mark


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"```sh\nls\n- Use pnpm. {MARK}", "code fence that is not closed"),
        (f"<!-- A note\n\n- Use pnpm. {MARK}", "another comment"),
        (f"One.\n\nUse `pnpm. {MARK} Not `npm`.", "backtick"),
        (f"One.\nUse `pnpm\nalways. {MARK} Not `npm`.", "backtick"),
        (f"One.\n\n\t- Use pnpm. {MARK}", "indented"),
        *(
            (f"One.\n\nUse pnpm. {opening}{MARK[4:]}", "must begin with `<!--`")
            for opening in ("\\<!--", "&lt;!--", "<!-", "<--", "<!\u2014")
        ),
    ],
)
def test_an_attempt_at_a_mark_that_does_not_work_is_reported(text, cause):
    (fault,) = guards_in(text).faulty
    assert fault.line == 3
    assert cause in fault.message
    assert lines_in_file(text, f"---\nname: a\n---\n{text}") == (6,)
