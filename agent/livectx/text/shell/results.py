"""What the end of a check's output says of its result, for when a pipe has hidden its status. Pure."""

import re

OUTPUT_CHARACTERS = 2000

_LAST_LINES = 8
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Each is a summary that a tool prints. A test's name, or a line of its log, may say "failed" or "error" too.
_FAILED = re.compile(
    r"""
      \b[1-9]\d*\ (?:tests?\ )?(?:failed|failing|fail|failures?|errors?)\b | \b[1-9]\d*\ issues:
    | \b(?i:failures|errors|failed):\ +[1-9]
    | ^\W{0,4}(?:FAIL|FAILED|FAILURE|BUILD\ FAIL\w+)\b
    | ^(?:\S+\ )?(?:npm\ (?:ERR!|error)|\ ?ELIFECYCLE|ERR_PNPM_\w+)
    | ^g?make(?:\[\d+\])?:\ \*\*\*
    | \bERROR:?\ +(?:task|run)\ failed | ^Failed:\ | test\ result:\ FAILED | \berror\ TS\d+: | ^error(?:\[E\d+\])?:[ ]
    | command\ not\ found | ^panic:[ ]
    """,
    re.MULTILINE | re.VERBOSE,
)
_BAD_STATUS = re.compile(r"(?i)exit(?:ed with)? (?:code|status)[:=]? ?[1-9]")
_PASSED = re.compile(r"^ok\s|^PASS\b|\b\d+ (?:tests? )?(?:pass(?:ed|ing)?|successful)\b|\b0 issues\b", re.MULTILINE)


def says_failed(output: str, *, call_failed: bool = False) -> bool:
    """A client adds the status of a call that failed to its output, and that may be any of its commands'."""
    return bool(_FAILED.search(ending := _ending(output)) or (not call_failed and _BAD_STATUS.search(ending)))


def says_passed(output: str) -> bool:
    return bool(_PASSED.search(_ending(output)))


def _ending(output: str) -> str:
    lines = [line.strip() for line in _COLOUR.sub("", output[-OUTPUT_CHARACTERS:]).split("\n")]
    return "\n".join(list(filter(None, lines))[-_LAST_LINES:])
