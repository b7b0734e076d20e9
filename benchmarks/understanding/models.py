"""Asking a model: over an OpenAI-compatible endpoint, and through a cache of earlier replies."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path

import httpx

from livectx.plumbing.atomic import write_atomically
from understanding.questions import Prompt

Model = Callable[[Prompt], float | None]
"""Gives how much a model prefers answer A to answer B, or None if its reply names neither."""


def endpoint_model(url: str, name: str, key: str | None) -> Model:
    """Many endpoints give no logits, so the written reply is read: A counts as 1, and B as -1."""
    client = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=300)

    def ask(prompt: Prompt) -> float | None:
        messages = [message._asdict() for message in prompt]
        response = client.post("chat/completions", json={"model": name, "messages": messages, "temperature": 0})
        return _preference_in(response.raise_for_status().json()["choices"][0]["message"]["content"] or "")

    return ask


def _preference_in(reply: str) -> float | None:
    # Some servers leave a model's reasoning in the reply, and that names both letters.
    letters = set(re.findall(r"\b[AB]\b", reply.rpartition("</think>")[2]))
    return 1 if letters == {"A"} else -1 if letters == {"B"} else None


def cached(model: Model, identity: str, folder: Path) -> Model:
    """Each reply is a file of its own, so a run that is interrupted loses nothing."""

    def ask(prompt: Prompt) -> float | None:
        file = folder / hashlib.sha256(json.dumps([identity, prompt]).encode()).hexdigest()
        if not file.exists():
            write_atomically(file, json.dumps(model(prompt)).encode())
        return json.loads(file.read_text())

    return ask
