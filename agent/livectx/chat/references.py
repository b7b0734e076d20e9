"""The files that a text names, told from URLs, versions and attributes by their spelling alone."""

import re
from dataclasses import dataclass

from livectx.text.markdown import with_line_feeds


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_EXTENSIONS = _words(
    """adoc astro bash bat bazel bicep bzl c cc cfg cjs clj cmake cmd conf cpp cs csproj cshtml css csv cts cu cxx dart
    dll docx ejs erb erl ex exe exs fish fs fsproj gemspec gif go gql gradle graphql groovy gz h hbs hcl hpp hs htm
    html ico ini ipynb j2 jar java jinja jl jpeg jpg js json json5 jsonc jsonl jsx kt kts less lock log lua md mdc mdx
    mjs mk mts nix parquet pdf pem php plist png prisma properties props proto ps1 psd1 psm1 py pyi pyx razor rb resx rs
    rst sass scala scss sh sln slnx sol sql sqlite svelte svg swift tar targets tex tf tfvars tgz tmpl toml ts tsv tsx
    txt vue wasm webp whl xaml xlsx xml yaml yml zig zip zsh"""
)
_NAMES = _words(
    """CODEOWNERS Containerfile Dockerfile Gemfile Jenkinsfile Justfile LICENSE Makefile Pipfile Procfile Rakefile
    Vagrantfile go.mod go.sum go.work justfile MANIFEST.in"""
)
_DOTFILE = re.compile(
    r"\.(?:[a-z_-]+(?:rc|ignore|rules|config|-version|-versions)|gitattributes|gitmodules|gitkeep|htaccess|profile"
    r"|env(?:\.[a-z]+)*)"
)
_PRODUCTS = _words(
    """alpine angular backbone chart d3 day ember express moment nest next node nuxt p5 react solid three vue"""
)
_ATTRIBUTE = re.compile(r"(?:self|this|cls)\.|(?:console|logger|[Mm]ath|np)\.log$|(?:req|res|resp|request)\.json$")
# A path with a placeholder stands for many files, as a glob does.
_PLACEHOLDER = re.compile(r"(?<=[/\\])[<{][\w,-]{1,40}[>}]|[<{][\w,-]{1,40}[>}](?=/)")
_DIFF_HEADER = re.compile(r"^(?:diff --git .*|--- a/|\+\+\+ b/)", re.MULTILINE)
_URL = re.compile(r"(?:://|\bwww\.|\bgit@)[^\s<>\"'`)\]]*+")
_HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev|ai|co|edu|gov)/")
# Chinese and Japanese put no space between a path and the words around it.
_LETTER = r"0-9A-Za-z_\u00c0-\u052f"
_PART = rf"[{_LETTER}./\\~@+$%*-]"
# The `[id]` and `(group)` folders of web frameworks.
_BRACKETED = r"(?<=/)[\[(]{1,2}[\w.-]{1,40}[\])]{1,2}(?=[/.])"
# A group with a possessive quantifier must be atomic, `(?>...)++`, or Python before 3.11.5 matches it wrongly.
_MENTION = re.compile(
    rf"""
    (?: (?<=File\ ")(?P<traced>[^"\n]{{1,1000}}+)",\ line\ (?P<line>[0-9]{{1,9}})
      | (?: (?<=["'`])(?P<quoted>[A-Za-z]:[\\/][^"'`\n:*]{{1,260}}+)(?=["'`:])
          | (?<!{_PART})(?P<bare>(?:[A-Za-z]:(?=[\\/]))?(?>{_PART}++|{_BRACKETED})++)
        )
        (?: (?: :L? | \#L | \((?=[0-9]+(?:,[0-9]+)?\)) | ["'`]?,?\ \(?lines?\ )
            (?P<start>[0-9]{{1,9}})(?![0-9]) (?: (?:[:C][0-9]{{1,9}})? [-\u2013]L? (?P<end>[0-9]{{1,9}}) )?
        )?
    )""",
    re.VERBOSE,
)
_LONGEST_PATH = 1000


@dataclass(frozen=True)
class FileReference:
    """A reference is a file, and the lines that were named with it, both ends included."""

    path: str
    start_line: int | None = None
    end_line: int | None = None

    @property
    def lines(self) -> str:
        """Such as `10-20`, `10`, or nothing."""
        return "-".join(map(str, dict.fromkeys(filter(None, (self.start_line, self.end_line)))))


def without_urls(text: str) -> str:
    return _URL.sub(" ", text)


def is_file(path: str) -> bool:
    """Whether the word is spelt like one file. Folders and globs are not."""
    if len(path) > _LONGEST_PATH or "*" in path or _HOST.match(path):
        return False
    folder, slash, name = path.replace("\\", "/").rpartition("/")
    if name in _NAMES or _DOTFILE.fullmatch(name):
        return True
    stem, _, extension = name.rpartition(".")
    if not stem or stem.endswith("."):
        return False
    if extension == "js" and stem.lower() in _PRODUCTS and (stem[0].isupper() or not slash):
        return False
    if not slash:
        known = extension in _EXTENSIONS or (name.isupper() and len(extension) > 2 and extension.lower() in _EXTENSIONS)
        return known and stem[0] not in "$-" and not _ATTRIBUTE.match(name) and "@" not in stem
    # A folder vouches for an unknown extension, except in "python/3.x" and "a.min/a.max".
    plausible = re.fullmatch("[a-z][a-z0-9]{1,7}", extension) and "." not in folder.rpartition("/")[2].lstrip(".")
    return extension.lower() in _EXTENSIONS or bool(plausible)


def extract_file_references(text: str) -> list[FileReference]:
    """The files named anywhere in the text, code included: in order, and each once for each range of lines."""
    text = _DIFF_HEADER.sub("", with_line_feeds(text.removeprefix("\ufeff")))
    text = _PLACEHOLDER.sub("x*x", without_urls(text))
    found: dict[FileReference, None] = {}
    for match in _MENTION.finditer(text):
        if traced := match["traced"]:
            if not traced.startswith("<"):
                found[FileReference(traced, int(match["line"]), int(match["line"]))] = None
        elif path := _path(match):
            start = int(match["start"]) if match["start"] else None
            end = int(match["end"]) if match["end"] else start
            found[FileReference(path, *sorted((start, end))) if start and end else FileReference(path)] = None
    return list(found)


def _path(match: re.Match[str]) -> str | None:
    word = (match["quoted"] or match["bare"]).rstrip(".-")
    # Stars on both sides are emphasis, and on one side a glob.
    if word.endswith("*") and (word.startswith("*") or word.endswith("**")):
        word = word.strip("*").rstrip(".")
    elif word.startswith("**") and word[2:3].isalnum():
        word = word[2:]
    if not word.startswith("@/"):
        word = word.removeprefix("@")
    if "." not in word and not word.endswith(("file", "LICENSE", "CODEOWNERS")):
        return None
    is_call = match.string.startswith("(", match.end()) and not match["start"]
    # What follows `call().` or `{name}` is the tail of something else.
    is_tail = word.startswith(".") and match.string.endswith((")", "]", "}", "?"), 0, match.start())
    return word if not is_call and not is_tail and is_file(word) else None
