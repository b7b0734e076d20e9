import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.chat.extraction import CodeBlock, extract_code_blocks, extract_symbols
from livectx.chat.references import FileReference, extract_file_references
from livectx.chat.symbols import defined_symbols
from livectx.text.markdown import find_fences, parse, split_lines
from livectx.text.measure import estimate_tokens
from support.labelled import scores
from support.needs import shared

PIECES = [
    "```",
    "````",
    "~~~",
    "py",
    "\n",
    "\n",
    "\n\n",
    "> ",
    "- ",
    "  ",
    "a.py",
    ":3",
    "def f():",
    "`Foo`",
    "字",
    "/",
]
MESSAGES = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def everything(text):
    return extract_code_blocks(text), extract_file_references(text), extract_symbols(text), defined_symbols(text)


@pytest.mark.parametrize(
    ("text", "blocks"),
    [
        ("```Python\na = 1  \n\n\tb\n```", [("python", "a = 1  \n\n\tb")]),
        ("~~~\n```\n~~~\n```c++\nx\n```", [("", "```"), ("c++", "x")]),
        ("````md\n```py\nx\n```\n````", [("md", "```py\nx\n```")]),
        ("Look:\n```js\nnever\nclosed", [("js", "never\nclosed")]),
        ("1. Run\n   ```sh\n   a\n     b\n   ```", [("sh", "a\n  b")]),
        ("> ```\n> quoted\nprose", [("", "quoted")]),
        ("<file>\n```go\nx\n```\n</file>", [("go", "x")]),
        ("- " * 15 + "deep\n\n```\nafter\n```", [("", "after")]),
        ("```{.rust}\nx\n```", [("rust", "x")]),
        ("```src/a.py\nx\n```", [("", "x")]),
        ("```inline``` and\n\n    indented", []),
    ],
)
def test_fences(text, blocks):
    assert [(block.language, block.code) for block in extract_code_blocks(text)] == blocks


def test_a_block_is_measured_with_the_callers_counter():
    blocks = extract_code_blocks("```\nab\nc\n```\n```\n```", count_tokens=len)
    assert blocks == [CodeBlock("", "ab\nc", 2, 4), CodeBlock("", "", 0, 0)]


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ('Not b.py:\n```python title="a.py"\nx', "a.py"),
        ("```python:src/a.py\nx", "src/a.py"),
        ("```12:20:src/a.py\nx", "src/a.py"),
        ("Not b.js:\n```js\n// file: src/a.js\nx", "src/a.js"),
        ("In **`src/a.py:3`**:\n\n```\nx", "src/a.py"),
        ("Compare a.py and b.py:\n```\nx", None),
        ("```c\n#include <a.h>", None),
        ("```\n# copied, unlike a.py", None),
        ("a.py:\n```\nx\n```\n```\ny", None),
    ],
)
def test_the_file_that_a_block_is_from(text, file):
    assert extract_code_blocks(text)[-1].file == file


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("See file.py:10-20.", ("file.py", 10, 20)),
        ("a.py:10", ("a.py", 10, 10)),
        ("a.py:10:5: error", ("a.py", 10, 10)),
        ("[there](src/a.py#L10-L20)", ("src/a.py", 10, 20)),
        ("`a.py`, lines 4-2", ("a.py", 2, 4)),
        ("A.cs(7,12): warning", ("A.cs", 7, 7)),
        ('  File "/my app/a.py", line 3, in f\n  File "<stdin>", line 1', ("/my app/a.py", 3, 3)),
        (r"Open C:\Users\me\a.cs:4", (r"C:\Users\me\a.cs", 4, 4)),
        (r'"C:\Program Files\App\a.ini"', (r"C:\Program Files\App\a.ini",)),
        (r"\\server\share\a.txt", (r"\\server\share\a.txt",)),
        ("(../a/b.unusual)", ("../a/b.unusual",)),
        ("app/(shop)/[id]/page.tsx", ("app/(shop)/[id]/page.tsx",)),
        ("**process.py** and process.py", ("process.py",)),
        ("请看src/a.py文件", ("src/a.py",)),
        ("@docs/a.md", ("docs/a.md",)),
        ("the Makefile.", ("Makefile",)),
        ("in .env.local", (".env.local",)),
        ("diff --git a/x.py b/x.py\n--- a/x.py\n+++ b/x.py", ("x.py",)),
        ("a.py:" + "9" * 50, ("a.py",)),
    ],
)
def test_file_references(text, reference):
    assert extract_file_references(text) == [FileReference(*reference)]


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com/a.py:10 www.example.com/a.html example.com/a.html git@example.com:a/b.git me@example.sh",
        "1.2.3 v2.0 python3.12 python/3.x lib/net8.0 127.0.0.1:80",
        "2024-01-02 1/2/2024 02.01.2024 12:30",
        "and/or TCP/IP e.g. i.e. application/json",
        "Node.js React/Next.js ASP.NET",
        "console.log this.props response.json() process.env get().lock",
        "*.py src/**/a.ts src/lib/ .py packages/<name>/a.md docs/{name}.md",
    ],
)
def test_what_is_not_a_file(text):
    assert extract_file_references(text) == []


def test_references_keep_their_order_and_each_range():
    found = extract_file_references("b.py a.py:1 b.py a.py:2 a.py:1")
    assert found == [FileReference("b.py"), FileReference("a.py", 1, 1), FileReference("a.py", 2, 2)]


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("LIMIT = 3\nclass A(B):\n    async def go(self):\n        LOCAL = call()", "LIMIT A go"),
        ("export const a = 1\nexport default function b() {\n  const c = 2\n}\ninterface D {}\ntype E = 1", "a b D E"),
        ("pub(crate) async fn a<T>() {}\npub struct B;\nenum C {}\ntrait D {}", "a B C D"),
        ("func (s *S) A() {}\ntype B struct {}", "A B"),
        ("public final class A {\n  private static List<B> c(int d) {\n    return e(d);", "A c"),
        ("#define A 1\nstatic int *b(void)\n{\nif (c) {\nstruct d e;", "A b"),
        ("# def a():\nclass of things that\ntype the word", ""),
    ],
)
def test_defined_symbols(code, names):
    assert defined_symbols(code) == names.split()


def test_symbols_come_from_marked_prose_and_from_definitions():
    text = "`like_this`, `Foo.bar`, `a.py`, `npm`, `None`, file(s)\n```\ndef made(): used()\n```\nname() `go(x)` made()"
    assert extract_symbols(text) == ["like_this", "Foo.bar", "made", "name", "go"]


@given(MESSAGES)
def test_crlf_and_a_bom_change_nothing(text):
    assert everything("\ufeff" + text.replace("\n", "\r\n")) == everything(text)


@given(st.text(st.characters(exclude_characters="\r\0")), st.sampled_from("`~"), st.sampled_from(["", "> "]))
def test_fenced_code_comes_back_exactly(code, mark, quote):
    code = code.replace("\t", " ") if quote else code
    fence = mark * (code.count(mark) + 3)
    text = "\n".join(quote + line for line in [fence, *code.split("\n"), fence])
    assert [block.code for block in extract_code_blocks(text)] == [code]


@given(MESSAGES | st.text())
def test_what_is_found_stands_in_the_text_once(text):
    _, references, symbols, _ = everything(text)
    assert all(word in text for word in [*symbols, *(reference.path for reference in references)])
    assert (len(set(references)), len(set(symbols))) == (len(references), len(symbols))


@given(st.text(st.characters()), st.text(st.characters()))
def test_an_estimate_never_falls_as_the_text_grows(start, rest):
    assert bool(start) <= estimate_tokens(start) <= estimate_tokens(start + rest)


def test_estimates_of_nothing_and_of_a_lone_surrogate():
    assert estimate_tokens("") == 0 < estimate_tokens("\ud800")


@pytest.mark.parametrize(
    ("text", "counted"),  # By the tokenizer of SmolLM2.
    [
        ("Keep the decisions in pure functions, and pass the clock in.", 13),
        ("if (user.isActive && items[0] !== null) {\n\treturn 1024;\n}", 28),
        ("提交之前请先运行所有的测试。", 22),
        ("コミットする前にテストを実行してください。", 33),
        ("커밋하기 전에 테스트를 실행하세요.", 44),
    ],
)
def test_estimates_err_high(text, counted):
    assert counted <= estimate_tokens(text) <= counted * 1.7


def test_the_fences_of_the_corpus_are_those_that_the_rules_see():
    total = 0
    for path in (shared("corpus") / "files").rglob("*.sample"):
        lines = split_lines(path.read_text(encoding="utf-8-sig"))
        seen = {(node.start, node.end) for node in parse(lines).walk() if node.type == "fence"}
        assert seen <= {(fence.start, fence.end) for fence in find_fences("\n".join(lines))}, path
        total += len(seen)
    assert total > 100


@pytest.mark.parametrize("half", ["tuning", "held-out"])
def test_precision_and_recall_on_the_model_labelled_corpus(half):
    files, fences = scores(shared("corpus"), half)
    assert files.precision >= 0.8
    assert files.recall >= 0.9
    assert fences.precision == fences.recall == 1


def test_a_fence_is_found_after_more_list_items_than_are_parsed():
    text = "- a\n" * 50_001 + "    ```py\n    x = 1\n    ```"
    assert [(block.language, block.code) for block in extract_code_blocks(text)] == [("py", "x = 1")]
