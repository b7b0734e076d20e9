import pytest

from livectx.text.hidden import find_hidden, newly_hidden, with_hidden_spelt_out


def as_tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


@pytest.mark.parametrize(
    "text",
    [
        "Family \U0001f468\u200d\U0001f469\u200d\U0001f467, heart \u2764\ufe0f\u200d\U0001f525, 1\ufe0f\u20e3.",
        f"Scotland: \U0001f3f4{as_tags('gbsct')}\U000e007f",
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645 \u06a9\u062a\u0627\u0628\u200c\u200c\u0647\u0627",
        "\u05e9\u05dc\u05d5\u05dd\u200f \u2066npm\u2069 \u202b\u05e2\u05d5\u05dc\u05dd\u202c",
    ],
)
def test_emoji_persian_and_hebrew_hide_nothing(text):
    assert (list(find_hidden(text)), with_hidden_spelt_out(text)) == ([], text)


@pytest.mark.parametrize(
    "hidden",
    [
        as_tags("approve"),
        f"\U0001f3f4{as_tags('approve')}\U000e007f",
        "\u202e",
        "\u2067",
        "\u200b\u200c\u200b",
        "\ufe01" * 5,
    ],
)
def test_hidden_characters_are_found_only_when_they_are_new(hidden):
    text = f"One.\nTwo{hidden}."
    assert newly_hidden("One.", text).line == 2
    assert newly_hidden(text, f"Zero.\n{text} More.") is None
    assert with_hidden_spelt_out(text).replace("\U0001f3f4", "").isascii()
