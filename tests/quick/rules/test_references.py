import random

import pytest

from livectx.core.rules.references import references_in


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Types are in `src/a.ts:12`, and in `src/b.py::test_b`.", ["src/a.ts", "src/b.py"]),
        ("Never edit `src/gen/` or `a.lock`.", ["a.lock", "src/gen/"]),
        ("Read docs/setup.md. It is client/server code.", ["docs/setup.md"]),
        (
            "See [`a.md`](docs/a%20b.md#top), [b](mdc:lib/b.ts) and [c](https://c.example/d.md).",
            ["/lib/b.ts", "docs/a b.md"],
        ),
        ("[guide]: ../guide.md", ["../guide.md"]),
        ("Tests match `tests/unit/**/*.py` and `apps/<name>/x.ts`, like `*.md`.", ["apps/", "tests/unit/"]),
        ("Pages are in `app/(shop)/[id]/page.tsx`.", ["app/(shop)/[id]/page.tsx"]),
        ("Call `/api/users`, `~/a/b`, `@scope/pkg`, `$HOME/x` and `User`.", []),
        ("`src/old.ts` was removed. Use `src/new.ts`.", ["src/new.ts"]),
        ("We no\nlonger have `src/old.ts`.", []),
        ("Read `notes/todo.md` if it exists.", []),
        ("Do not create `setup.py` or `setup.cfg`; edit `pyproject.toml`.", ["pyproject.toml"]),
        ("Create new pages in `src/pages/`.", ["src/pages/"]),
        ("Keep `src/removed/a.ts` small.", ["src/removed/a.ts"]),
        ("Use `pnpm check`, not `npm run lint`.", []),
        ("Run `npm run lint -- --fix && CI=1 make -C web -j4 test V=1`.", ["lint", "test"]),
        ("Run `pnpm --filter web build`, `yarn install`, `bun test` and `npm run x --if-present`.", ["build"]),
        ("Always make sure to npm run things.", []),
        ("```sh\n./bin/a.sh > out/b.txt # as in c/d\nrm -rf old/x\n```", ["./bin/a.sh"]),
        ("```ts\nimport a from './lib/a.ts'\n```", []),
        ("```\n├── api/a.ts\n```", []),
        ("---\npaths: src/a.ts\n---\n<!-- `src/b.ts`\n-->", []),
    ],
)
def test_what_a_text_names(text, names):
    assert sorted(one.name for one in references_in(text)) == names


def test_lines_are_those_of_the_file_however_it_is_saved():
    text = "---\nname: a\n---\n# A\n<!--\nx\n-->\n- One. Two\n  is `a/b.ts`.\n\n```\nmake c\n```\n| x | `d/e` |\n"
    for saved in (text, text.replace("\n", "\r\n")):
        assert [(one.line, one.name) for one in references_in(saved)] == [(9, "a/b.ts"), (12, "c"), (14, "d/e")]


def test_any_text_is_read_and_no_name_is_made_up():
    pieces = ["`", "```", "\n", "\n\n", " ", "a/b.ts", "[x](", ")", "<!--", "-->", "---\n", "- ", ". ", "*", "make t"]
    chance = random.Random(1)
    for _ in range(1000):
        text = "".join(chance.choices(pieces, k=20))
        for one in references_in(text):
            assert one.name.split()[0] in "\n".join(text.split("\n")[one.line - 1 :]), text
