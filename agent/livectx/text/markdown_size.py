"""How much there is to parse in a Markdown text, counted without parsing it."""

import re

_MARKER = re.compile(r"(?<![^\s>])(?:>|[-+*]\s|[0-9]{1,9}[.)]\s)")
_LINE_OPENING = re.compile(r"^[-+*>0-9.) \t]+", re.MULTILINE)
_UNDER_TABLE_HEADER = re.compile(r"[-|:> \t]+")


def count_markers(text: str) -> int:
    """Count whatever looks like the marker of a list item or a quote, wherever it stands."""
    return len(_MARKER.findall(text))


def count_elements(text: str) -> int:
    """Count the lines, the markers that open them, and the table cells. The count errs high.

    The text's lines must end in line feeds.
    """
    lines = text.count("\n") + 1
    return lines + count_markers("\n".join(_LINE_OPENING.findall(text))) + _count_cells(text)


def _count_cells(text: str) -> int:
    """The parser fills each row up to the width of its header, so a row of one letter can have hundreds of cells."""
    if "|" not in text:
        return 0
    cells = width = 0
    for line in text.split("\n"):
        if not line.strip(" \t"):
            width = 0
        elif "|" in line and _UNDER_TABLE_HEADER.fullmatch(line):
            width = max(width, sum("-" in cell for cell in line.split("|")))
        cells += width
    return cells
