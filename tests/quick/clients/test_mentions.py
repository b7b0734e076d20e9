"""Which paths a prompt or a command names."""

import os

import pytest

from livectx.core.clients.mentions import PathFinder

FILES = ("web/src/a.ts", "src/b.ts", "app/(shop)/page.tsx", "My Docs/a.txt", "文档/说明.md", "Makefile", "a&b/c")


@pytest.fixture
def root(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return str(tmp_path.resolve())


def within(root, paths):
    return [os.path.relpath(path, root) for path in paths]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd web && cat src/a.ts", ["web/src/a.ts"]),
        ("cd web && touch src/new.ts", ["web/src/new.ts"]),
        ("(cd web; cat src/a.ts) && cat src/b.ts", ["web/src/a.ts", "src/b.ts"]),
        ("bash -lc 'cd web && cat src/a.ts'", ["web/src/a.ts"]),
        ("cd web && npm test 2>&1 | tee logs/test.log", ["web/logs/test.log"]),
        ('cd "$(git rev-parse --show-toplevel)" && cat src/b.ts', ["src/b.ts"]),
        ("cat 'app/(shop)/page.tsx'", ["app/(shop)/page.tsx"]),
        (r"cat app/\(shop\)/[id]/new.tsx", ["app/(shop)/[id]/new.tsx"]),
        (r"cat My\ Docs/a.txt", ["My Docs/a.txt"]),
        ('rm "My Docs/gone.txt"', ["My Docs/gone.txt"]),
        ("cat 'a&b/c' 文档/说明.md Makefile", ["a&b/c", "文档/说明.md", "Makefile"]),
        ("pytest --cov=src/b.ts tests/a.py::test_a", ["src/b.ts", "tests/a.py"]),
        ('git commit -m "Mend src/b.ts"', ["src/b.ts"]),
        ('git commit -m "Take the old cart out of gone.ts"', ["gone.ts"]),
        ("cd web && python <<E\nopen('src/a.ts')\nE", ["web/src/a.ts"]),
        ("for f in src/b.ts; do wc $f; done # not web/src/a.ts", ["src/b.ts"]),
        ("cat src/*.ts", ["src/b.ts", "src/*.ts"]),
        ("cat src/*.py", ["src", ".py", "src/*.py"]),
        ("cat */src/?.ts", ["web/src/a.ts", "*/src/?.ts"]),
        ("cat src/{a,c}.py", ["src/a.py", "src/c.py"]),
        ("cd web && cat src/a.{py,js}", ["web/src/a.py", "web/src/a.js"]),
        ("git -C src diff a.py > out.txt", ["src/a.py", "out.txt"]),
        ("npm --prefix=web test src/a.ts", ["web/src/a.ts"]),
        ("cat src/b.ts " + "{a,b}" * 30 + ".ts", ["src/b.ts", ".ts"]),
        ("grep -C 3 word new.ts", ["new.ts"]),
        ("curl https://example.com/a.json", []),
        ("cat app/(shop)/page.tsx 'src/b.ts", ["app/(shop)/page.tsx", "src/b.ts"]),
    ],
)
def test_the_paths_of_a_command(root, command, expected):
    assert within(root, PathFinder(root, root).in_command(command)) == expected


@pytest.mark.parametrize(
    ("command", "ended_in", "expected"),
    [
        ("cat src/b.ts; cd web && cat src/a.ts src/new.ts", "web", ["src/b.ts", "web/src/a.ts", "web/src/new.ts"]),
        ("cd .. && cat src/b.ts", ".", ["src/b.ts"]),
    ],
)
def test_the_folder_in_the_payload_may_be_the_one_that_the_command_ended_in(root, command, ended_in, expected):
    assert within(root, PathFinder(os.path.normpath(f"{root}/{ended_in}"), root).in_command(command)) == expected


def test_a_tool_may_name_the_folder_that_its_command_runs_in(root):
    assert within(root, PathFinder(root, root).in_tool_input({"command": "cat src/a.ts", "workdir": "web"})) == [
        "web/src/a.ts"
    ]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("请修改src/b.ts文件中的函数", ["src/b.ts"]),
        ("把src/b.ts和web/new.ts合并，然后看（lib/c.py）。", ["src/b.ts", "web/new.ts", "lib/c.py"]),
        ("请看文档/说明.md的内容和src/b.ts", ["文档/说明.md", "src/b.ts"]),
        ("比较src/b.ts和文档/新的.md", ["src/b.ts", "文档/新的.md"]),
        ("创建 资料/计划.md", ["资料/计划.md"]),
        ("看看web/src目录", ["web/src"]),
        ("请看ROOT/src/b.ts吧", ["src/b.ts"]),
        ("「src/b.ts」を直して、web/c.tsも", ["src/b.ts", "web/c.ts"]),
        ("src/b.ts를 고쳐줘", ["src/b.ts"]),
        ("See app/(shop)/page.tsx (and src/b.ts).", ["app/(shop)/page.tsx", "src/b.ts"]),
        (r"Read My\ Docs/a.txt, please.", ["My Docs/a.txt"]),
        ("Don't change `My Docs/a.txt`, it's done.", ["My Docs/a.txt"]),
        ("See [x](src/a.py#L3-L9), and docs/a.md#usage.", ["src/a.py", "docs/a.md"]),
        ("Is **src/b.ts** like web/src/*.ts?", ["src/b.ts", "web/src/a.ts", "web/src/*.ts"]),
        ("Look at @src/b.ts and [café/é.md].", ["src/b.ts", "café/é.md"]),
    ],
)
def test_the_paths_of_a_prompt(root, prompt, expected):
    assert within(root, PathFinder(root, root).in_prose(prompt.replace("ROOT", root))) == expected
