"""markdown-it's parsers, set up so that no text keeps them long. They are loaded only when a text is parsed."""

from bisect import bisect_right

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, reference

from livectx.text.limits import PastLimitError

# The parser goes over an ordinary text about three times. Over a quote that goes on without its `>`, it can go once
# for each line. So its work is counted, in characters, and each look at a line costs as much as 50 more of them.
_MOST_PASSES = 10
_WORK_FOR_A_LINE = 50
_WORK_FOR_ANY_TEXT = 20_000
_MOST_DEFINITION_LINES = 20
_MOST_DEFINITION_CHARACTERS = 10_000


def environment_for(text: str, elements: int) -> dict[str, int]:
    """What `PARSER` must be given beside a text with that many elements."""
    return {"work left": _WORK_FOR_ANY_TEXT + _MOST_PASSES * (len(text) + _WORK_FOR_A_LINE * elements)}


def _count_work(state: StateBlock, line: int, end: int, probing: bool) -> bool:
    """A rule for the parser that matches nothing. It runs whenever the parser asks what a line begins."""
    work = _WORK_FOR_A_LINE + state.eMarks[line] - state.bMarks[line]
    if not probing and state.tokens and state.tokens[-1].type == "blockquote_open":
        # The parser has just gone over all of these lines, to find where the quote ends.
        work += _WORK_FOR_A_LINE * (end - line)
    state.env["work left"] -= work
    if state.env["work left"] < 0:
        raise PastLimitError(f"has quotes or lists that take the parser past the limit of {_MOST_PASSES} passes")
    return False


def _short_definition(state: StateBlock, line: int, end: int, probing: bool) -> bool:
    """The parser's rule for a link definition copies all that it has read at each line. A longer one is a paragraph."""
    if not state.src.startswith("[", start := state.bMarks[line] + state.tShift[line]):
        return False
    all_lines = state.lineMax
    last = min(line + _MOST_DEFINITION_LINES, all_lines)
    state.lineMax = bisect_right(state.eMarks, start + _MOST_DEFINITION_CHARACTERS, line, last)
    is_definition = state.lineMax > line and reference(state, line, end, probing)
    state.lineMax = all_lines
    return is_definition


def _skip_line(state: StateBlock, line: int, end: int, probing: bool) -> bool:
    """In place of a paragraph, which would swallow an indented fence."""
    state.line = line + 1
    return True


# Inline parsing would triple the time, and nothing here needs it.
PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(["inline", "text_join"])
PARSER.block.ruler.before("table", "count_work", _count_work, {"alt": ["paragraph", "reference", "blockquote", "list"]})
PARSER.block.ruler.at("reference", _short_definition)
# Quadratic on some texts, and of no use in finding fences: link definitions, tables, and quotes that go on without
# their `>`. HTML blocks would hide the fence in a message such as "<file>\n```".
FENCE_PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).disable(
    ["inline", "text_join", "reference", "html_block", "lheading"]
)
FENCE_PARSER.block.ruler.before("paragraph", "end_quote", lambda _s, _a, _b, probing: probing, {"alt": ["blockquote"]})
# Lists and quotes take most of the parser's time, so a text that is little else is read without them.
FLAT_FENCE_PARSER = MarkdownIt("zero").enable("fence").disable(["inline", "text_join"])
FLAT_FENCE_PARSER.block.ruler.at("paragraph", _skip_line)
