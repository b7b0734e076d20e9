"""Whether a heading, a lead or a label leaves what stands under it true for all work in a project. Pure.

The names of tasks and of a project's parts are endless, so the words that are known to be general are listed instead.
"""

import re

_TOPICS = """
    absolute agent agreement ai always analysis and architecture assistant automated basic behavior behaviour best
    boundaries build change check checklist claude code codebase codex coding command commit common constraint
    contributing contribution contributor convention copilot core critical dependencies dependency dev developer
    development discipline editing environment essential etiquette expectation file footgun forbidden format formatter
    formatting gate gemini general generated getting git global golden gotcha guardrail guidance guide guideline hard
    hygiene important instruction key lint linter linting management manager mandatory md negotiable non note overview
    package pattern pitfall policies policy pr practice pre preference principle process prohibited project protected
    pull push quality quick reference reminder repo repository request required requirement restriction rule run
    running safety secret security setup stack standard standing start started static strict style suite summary tech
    test testing thing tip tool tooling topic type typecheck universal validate validation verification verify very
    warning work workflow working
"""
# As a label, one of these may be the start of the sentence: "Before committing: run …".
_OTHER_WORDS = """
    a after all an anti any are avoid banned before committing complete completing control definition do don done dont
    dr each edit every finish finishing follow following for hand in making manually modify must never not of on or
    order out pass please pushing s should t task the these this tl to touch ts use version watch what with you your
"""
_TOPIC_WORDS = frozenset(_TOPICS.split())
_GENERAL_WORDS = _TOPIC_WORDS.union(_OTHER_WORDS.split())
_NARROW_FILE_TITLE = re.compile(r"\b(?:when|adding|releas\w+|deploy\w*|front-?end|back-?end|migrations?)\b", re.I)


def is_general(title: str) -> bool:
    return _has_only(_GENERAL_WORDS, title)


def is_general_label(label: str) -> bool:
    """For the words that open a sentence, as in "Important: …"."""
    return _has_only(_TOPIC_WORDS, label)


def is_general_file_title(title: str) -> bool:
    """That of a whole file mostly holds the project's name, which may be any word."""
    return not _NARROW_FILE_TITLE.search(title)


def _has_only(known: frozenset[str], text: str) -> bool:
    # A code span or a folder, such as "tools/", names a part even if its words are general.
    words = re.findall(r"`|[^\W\d_]+(?:/(?!\s?\w))?", text.lower())
    return all(word in known or word.removesuffix("s") in known for word in words)
