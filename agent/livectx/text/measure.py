"""Hashes, sizes, token estimates and short forms of text."""

import re
import string
from datetime import UTC, datetime

from blake3 import blake3

# The bytes of each kind. A character beyond ASCII is told by its first byte, which gives its range of Unicode.
_KINDS = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b".": string.punctuation.encode(),
    b"\n": bytes([*range(0x20), 0x7F]),
    b"2": bytes(range(0xC0, 0xE0)),
    b"3": bytes(range(0xE2, 0xEA)),  # Symbols, Chinese and Japanese.
    b"r": bytes([0xE0, 0xE1, *range(0xEA, 0x100)]),  # Korean, the Indic scripts and emoji, which merge less.
}
_KIND_OF_BYTE = bytes.maketrans(b"".join(_KINDS.values()), b"".join(kind * len(of) for kind, of in _KINDS.items()))
# In hundredths of a token. The two pairs are where a name in code starts a new token without a space.
_COSTS = {
    b"a": 22,
    b"A": 60,
    b"0": 130,
    b".": 80,
    b" ": 15,
    b"\n": 120,
    b"2": 125,
    b"3": 220,
    b"r": 300,
    b".a": 80,
    b"aA": 50,
}


def digest(*parts: str) -> str:
    """A BLAKE3 hash of the parts, 16 hex digits long."""
    return digest_bytes("\0".join(parts).encode(errors="surrogatepass"))


def digest_bytes(data: bytes | memoryview) -> str:
    return blake3(data).hexdigest(8)


def size(text: str) -> int:
    return len(text.encode())


def estimate_tokens(text: str) -> int:
    """A count that errs high, and never falls as the text grows.

    A real tokenizer would differ by client, and would have to be downloaded.
    """
    kinds = text.encode(errors="surrogatepass").translate(_KIND_OF_BYTE)
    return (sum(kinds.count(kind) * cost for kind, cost in _COSTS.items()) + 99) // 100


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


_LENGTH = 8
# Codex and pi use UUIDs of version 7, and OpenCode has a prefix. All of these begin with the time.
_BEGINS_WITH_TIME = re.compile(r"ses_|[0-9a-f]{8}-[0-9a-f]{4}-7")


def short_id(session: str, agent: str | None = None) -> str:
    """Return the random end of each id. A subagent's follows that of its session, after a slash."""
    ids = filter(None, (session, agent))
    return "/".join(one[-_LENGTH:] if _BEGINS_WITH_TIME.match(one) else one[:_LENGTH] for one in ids)
