"""Extraction scored against the model-labelled answers in tests/quick/chat/labels.json."""

import json
from pathlib import Path
from typing import NamedTuple

from livectx.chat.extraction import extract_code_blocks
from livectx.chat.references import extract_file_references


class Score(NamedTuple):
    right: int
    found: int
    labelled: int

    @property
    def precision(self):
        return self.right / self.found

    @property
    def recall(self):
        return self.right / self.labelled


def samples(corpus, half):
    for sample in json.loads((Path(__file__).parents[1] / "quick/chat/labels.json").read_text())["samples"]:
        if sample["half"] == half:
            first, last = sample["lines"]
            lines = (corpus / "files" / sample["path"]).read_bytes().decode().split("\n")
            yield "\n".join(lines[first - 1 : last]), sample


def scores(corpus, half):
    """The score for files, and that for fences, of which only the number in each sample is labelled."""
    files, fences = [], []
    for text, sample in samples(corpus, half):
        paths = {reference.path for reference in extract_file_references(text)}
        files.append((len(paths.intersection(sample["files"])), len(paths), len(sample["files"])))
        count = len(extract_code_blocks(text))
        fences.append((min(count, sample["fences"]), count, sample["fences"]))
    return tuple(Score(*map(sum, zip(*rows, strict=True))) for rows in (files, fences))
