import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.corrections.insertion import with_item
from livectx.core.corrections.text import as_items
from livectx.core.rules.front_matter import read_front_matter
from livectx.core.rules.marks import read_marks, without_marks
from livectx.core.rules.mirrors import mirror_block, split_mirrors, with_block
from livectx.core.rules.model import Rule
from livectx.text.blocks import split_blocks

ITEM, MARK = "- Use pnpm.", '<!-- livectx: deny run "npm" -->'
BLOCK = mirror_block([Rule(".livectx/rules/a.md", "a", "- Be brief.", split_blocks("- Be brief."))])


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("Use pnpm.", [ITEM]),
        ("* Use pnpm.", [ITEM]),
        ("--force is banned.", ["- --force is banned."]),
        ("Check:\n\n```sh\nmake\n```", ["- Check:\n\n  ```sh\n  make\n  ```"]),
        ("- One\n  and more.\n  - Inner.\n\n- Two.", ["- One\n  and more.\n  - Inner.", "- Two."]),
    ],
)
def test_a_text_becomes_list_items(text, items):
    assert as_items(text) == items


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "- Use pnpm.\n"),
        ("Prose.", "Prose.\n\n- Use pnpm.\n"),
        ("* One.\r\n* Two.", "* One.\r\n* Two.\r\n* Use pnpm.\r\n"),
        ("1. One.\n", "1. One.\n\n- Use pnpm.\n"),
        ("---\npaths:\n- Use pnpm.\n---", "---\npaths:\n- Use pnpm.\n---\n\n- Use pnpm.\n"),
        ("```\n- Use pnpm.\n```\n", "```\n- Use pnpm.\n```\n\n- Use pnpm.\n"),
        ("Prose.\n```\nopen\n", "Prose.\n\n- Use pnpm.\n\n```\nopen\n"),
        ("  ```\nopen", "  - Use pnpm.\n\n  ```\nopen"),
        ("- One.\n\n<!-- open\n", "- One.\n\n- Use pnpm.\n\n<!-- open\n"),
        ("- Use pnpm. Always.\n", "- Use pnpm. Always.\n- Use pnpm.\n"),
        (f"- One.\n\n{BLOCK}", f"- One.\n- Use pnpm.\n\n{BLOCK}"),
        (BLOCK, f"- Use pnpm.\n\n{BLOCK}"),
        (f"{BLOCK}\n- One.\n", f"{BLOCK}\n- One.\n- Use pnpm.\n"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_where_the_item_goes(before, after):
    assert with_item(before, ITEM) == after


@pytest.mark.parametrize(
    "text", ["* Use\n  pnpm.", "3. Use pnpm.\n", "Use  pnpm.\r\n", "- Web\n    - Use pnpm.\n- Other"]
)
def test_the_same_words_add_nothing_but_a_new_mark(text):
    assert with_item(text, ITEM) == text
    marked = with_item(text, f"{ITEM} {MARK}")
    assert marked == text.replace("pnpm.", f"pnpm. {MARK}")
    assert with_item(marked, ITEM) == with_item(marked, f"{ITEM} <!-- livectx: deny run 'npm' -->") == marked


LINES = ["", "Prose.", "# Title", "- a", "  - b", "* c", "1. d", "```", "  ```", "~~~", "<!--", "-->", "<pre>", "<div>"]
LINES += ["> q", "| a |", "|---|", "    code", "---", "name: x", "Steps:", "[a]: b", "<!-- livectx: repeat -->"]


@given(st.lists(st.sampled_from(LINES), max_size=7), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.booleans())
def test_the_item_is_a_guarded_rule_and_nothing_else_changes(lines, line_end, is_ended, has_mirror):
    before = line_end.join(lines) + line_end * is_ended
    before = with_block(before, BLOCK) if has_mirror else before
    after = with_item(before, f"{ITEM} {MARK}")

    def own(text):
        return read_front_matter(split_mirrors(text)[1])[1]

    def texts(text):
        return [block.text for block in split_blocks(without_marks(own(text)))]

    marked = read_marks(own(after))
    assert [marked.blocks[one.block].text.lstrip()[1:] for one in marked.marks if "run" in one.words] == [ITEM[1:]]
    assert [text for text in texts(after) if "pnpm" not in text] == texts(before)
    remaining = iter(after)
    assert all(character in remaining for character in before)
    assert split_mirrors(after)[0] == split_mirrors(before)[0]
    assert with_item(after, f"{ITEM} {MARK}") == after
