"""Whether a mark would refuse a command that its own rule recommends. Pure."""

import re
from collections.abc import Iterator, Sequence

from livectx.audit.code_spans import PACKAGE_MANAGERS, code_lines
from livectx.audit.placed_blocks import PlacedBlock
from livectx.core.guards.guard import invocation_of
from livectx.core.guards.mark_syntax import Mark
from livectx.text.blocks import Block, flow
from livectx.text.sentences import CODE_SPAN, without_emphasis
from livectx.text.shell.invocations import Invocation, invocations, is_run

_NEGATION = re.compile(r"\b(?:not|never|no|don['\u2019]ts?|avoid|instead|rather|forbidden|banned|prohibited)\b", re.I)
_ADVISES = re.compile(r"(?<!ever )(?<!not )(?<!n['\u2019]t )\b(?:run|use|with|via) \Z", re.I)
_LISTS = re.compile(r"(?:\A[-+*]|[|:]) ?\Z")
_WRAPPER = re.compile(r"\b(?:uv|poetry|pipenv|npx|bunx|bundle|mise|exec)\b", re.I)


def refuses_advice(mark: Mark, own: Block, blocks: Sequence[PlacedBlock]) -> bool:
    """A mark for "never run `pytest`" would also refuse `uv run pytest`. `own` is the block of its sentence."""
    if mark.strength != "deny" or mark.trigger != "run":
        return False
    denied = [invocation_of(pattern) for pattern in mark.patterns]
    if _WRAPPER.search(own.text) and any(one.program not in (*PACKAGE_MANAGERS, "git") for one in denied):
        return True
    naming = (block for block, _, _ in blocks if any(one.program in block.text for one in denied))
    return any(is_run(wanted, actual) for block in naming for actual in _advised(block) for wanted in denied)


def _advised(block: Block) -> Iterator[Invocation]:
    is_warning = any(map(_NEGATION.search, (*block.leads, *block.headings[-1:])))
    if block.kind == "code":
        codes = [(line, not is_warning) for line in code_lines(block)]
    else:
        text, codes = without_emphasis(flow(block.text)), []
        for span in re.finditer(CODE_SPAN, text):
            before = text[max(0, span.start() - 20) : span.start()]
            is_advised = _ADVISES.search(before) or (_LISTS.search(before) and not _NEGATION.search(text))
            codes.append((span[0].strip("`"), bool(is_advised) and not is_warning))
    for code, is_meant in codes:
        for words in filter(None, (part.split() for part in code.split("&&"))):
            # Even a warning names a command under a wrapper only as what to run in its place.
            yield from invocations(words)[0 if is_meant else 1 :]
