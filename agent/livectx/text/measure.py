"""Hashes, sizes and token estimates."""

import re
from datetime import UTC, datetime

from blake3 import blake3


def digest(*parts: str) -> str:
    """A BLAKE3 hash of the parts, 16 hex digits long."""
    return blake3("\0".join(parts).encode(errors="surrogatepass")).hexdigest(8)


def size(text: str) -> int:
    return len(text.encode())


def estimate_tokens(text: str) -> int:
    """Four bytes a token. A real tokenizer would differ by client, and would have to be downloaded."""
    return (size(text) + 3) // 4


def clip(text: str, limit: int) -> str:
    """The text in at most `limit` bytes, ending in an ellipsis if it was cut."""
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "…"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def file_stem(name: str) -> str:
    """A rule's name, made safe as the name of a file."""
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "rule"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
