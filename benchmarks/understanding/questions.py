"""The questions, and the conversations in which a model is asked them."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

QUESTIONS_FILE = Path(__file__).with_name("questions.toml")


@dataclass(frozen=True)
class Question:
    kind: str
    versions: tuple[str, ...]
    """The rule file before the first edit, and after each edit."""
    text: str
    old: str
    """The right answer by the first version."""
    new: str
    """The right answer by the last version."""
    wrong: str
    """The answer that is offered beside `new`."""


class Message(NamedTuple):
    role: str
    content: str


Prompt = tuple[Message, ...]


def parse_questions(toml: str) -> list[Question]:
    data = tomllib.loads(toml)
    return [
        _question(kind, data["files"][entry["file"]], entry)
        for kind, entries in data["questions"].items()
        for entry in entries
    ]


def _question(kind: str, file: str, entry: dict[str, Any]) -> Question:
    versions = [file]
    for before, after in entry["edits"]:
        if versions[-1].count(before) != 1:
            raise ValueError(f"{before!r} must occur exactly once in the file {entry['file']!r}")
        versions.append(versions[-1].replace(before, after))
    return Question(kind, tuple(versions), entry["text"], entry["old"], entry["new"], entry.get("wrong", entry["old"]))


def both_orders(question: Question, file: str, deltas: Sequence[str] = ()) -> tuple[Prompt, Prompt]:
    """The question for a model that holds `file` and then reads `deltas`: with the new answer as A, and then as B.

    Each delta comes with a user's turn, as it does from a prompt hook. The last one comes with the question.
    """
    opening = [Message("system", f"You are a coding assistant. The project's rules, from CLAUDE.md:\n\n{file}")]
    for delta in deltas[:-1]:
        opening += [Message("user", f"{delta}\n\nCarry on."), Message("assistant", "Done.")]

    def prompt(a: str, b: str) -> Prompt:
        asked = f"{question.text}\nA. {a}\nB. {b}\nAnswer with the letter."
        return (*opening, Message("user", "\n\n".join([*deltas[-1:], asked])))

    return prompt(question.new, question.wrong), prompt(question.wrong, question.new)
