"""Finding credentials by a short list of patterns, which misses some rather than cry wolf."""

import re
from collections.abc import Iterator
from itertools import islice

_IS = r"""["']?\s{0,3}[:=]\s{0,3}["'`]?"""
# Only the last word of a clause counts, and none that describes a password, as "argon2id" or "12-character" does.
_IN_A_SENTENCE = (
    r"""(?i:pass(?:word|phrase)(?: (?:for|of|on|to)(?: [^\s,;]{1,60}+){1,4}?)? (?:is|was)(?: now| still)?:?) ["'`]?"""
    r"""(?!(?i:base|sha|aes|argon|pbkdf|utf|md)-?\d|1Password|\d+\+?-[a-z])(?P<secret>[^\s"'`()\[\],;]{7,200}+)"""
    r"""(?=["'`),;]|(?<=\.)| ?(?:\r?\n|\Z)| (?:and|but|so|until)\b)"""
)
_PATTERNS = {
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Z0-9])",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "a Slack token": r"xox[abprs]-[\w-]{15,}",
    "a Google API key": r"AIza[\w-]{35}",
    "an API key": r"(?:(?<![A-Za-z0-9])|(?<=\\n))sk-[\w-]{24,}|[sr]k_live_\w{16,}",
    "a signed token": r"eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{16,}",
    "a password in a URL": r"://[^\s:/@]{0,100}:(?P<secret>[^\s/@]{6,200})@",
    "a bearer token": r"(?i:bearer) (?P<secret>[\w.+/=-]{20,})",
    "a password": r"(?i:password|passwd)" + _IS + r"(?P<secret>[^\s\"'`()\[\],;]{7,200})",
    "a password in a sentence": _IN_A_SENTENCE,
    "a secret": r"(?i:secret|token|(?:api|access|secret)[_-]?key)" + _IS + r"(?P<secret>[\w+/=-]{16,})",
}
_COMPILED = {kind: re.compile(pattern, re.ASCII) for kind, pattern in _PATTERNS.items()}
_PLACEHOLDER = re.compile(r"(?i)x{6}|\*{3}|\.{3}|^[$<{]|your|placeholder|changeme|redacted")


def find_credentials(line: str) -> Iterator[str]:
    """What kind the first is. The credential itself is never returned, so that it cannot be printed."""
    return islice((kind for kind, _ in credential_spans(line)), 1)


def credential_spans(text: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """The kind of each, and where its secret part lies. They come by kind, and may overlap."""
    for kind, pattern in _COMPILED.items():
        for found in pattern.finditer(text):
            secret = found.groupdict().get("secret")
            # Without a known prefix, only a mix of letters and digits tells a secret from a word.
            plausible = secret is None or (re.search(r"\d", secret) and re.search("[A-Za-z]", secret))
            if plausible and not _PLACEHOLDER.search(secret or found[0]):
                yield kind, found.span("secret" if secret else 0)
