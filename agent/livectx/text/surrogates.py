"""Surrogates, which are the two halves in which UTF-16 writes a character such as an emoji.

An escape in YAML or JSON can put one into a string, and such a string cannot be encoded as UTF-8.
"""


def without_surrogates(text: str) -> str:
    """Return the text with each pair of surrogates as its one character, and each lone one as U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
