"""Rules, and the rule set of a project.

A *native* rule is a file that a client loads by itself, such as `CLAUDE.md`. A *managed* rule is one that only livectx
delivers, from its own folders, from Qdrant or from a followed repository.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from livectx.core.rules.front_matter import DEFAULT_PRIORITY, Authority
from livectx.core.rules.globs import Scope
from livectx.core.rules.items import Item, some_version
from livectx.core.rules.marks import MarkedText, read_marks, without_marks
from livectx.plumbing.cached import cached_property
from livectx.plumbing.errors import Problem
from livectx.text.blocks import Block
from livectx.text.limits import TEXT_BYTES
from livectx.text.measure import digest, estimate_tokens, one_line

MOST_RULE_BYTES = TEXT_BYTES.rule
MOST_RULES = 10_000
DEEPEST_IMPORT = 5
CONFLICT = "has merge conflict markers"
STORE_PREFIX = "qdrant:"
FOLLOWED_PREFIX = "git:"
SKILL_FILE = "SKILL.md"


class Launch(NamedTuple):
    """A launch says how a client was started, which decides the files that it loads."""

    client: str
    folder: str
    settings: str
    """The client's own folder, such as `~/.claude`."""
    extras: tuple[str, ...] = ()
    """What the client has told of its version or of the files that it loaded. Only its own loader reads these."""


class Kind(NamedTuple):
    """A kind says how a rule comes to be a session's. A new one is a line here, and whatever reads its files."""

    name: str
    is_native: bool
    """Whether it is a file of the client's, which is outside the budget and which a compaction may bring back."""


MANAGED = Kind("managed", is_native=False)
NATIVE = Kind("native", is_native=True)
SHARED = Kind("shared", is_native=True)
"""The client has it only because of `share`."""
MIRROR = Kind("mirror", is_native=False)
"""A client's own copy of the managed rule of the same origin."""
SKILL = Kind("skill", is_native=True)
"""It is a session's from when that has loaded it."""

Loads = Literal["never", "once", "live"]
"""When a client can be counted on to load a text by itself. A live one it reads again whenever it changes."""


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule is one file or one Qdrant point: its text, and where and how it applies."""

    origin: str
    """A path, relative to the project if it is inside it, `qdrant:NAME` or `git:NAME/PATH`. Unique in a view."""
    name: str
    text: str
    """As it is written, with its marks."""
    blocks: tuple[Block, ...]
    """What a session is given of the text."""
    path: str | None = None
    real_path: str | None = None
    description: str = ""
    authority: Authority = "default"
    priority: int = DEFAULT_PRIORITY
    scope: Scope | None = None
    scope_words: str = ""
    clients: tuple[str, ...] = ()
    """The clients that it is for; empty for all."""
    kind: Kind = MANAGED
    loads: Loads = "never"
    personal: bool = False
    """Whether it is the user's own, for every project."""
    on_request: bool = False
    """Whether a session is only told where to find it."""
    other_front_matter: tuple[str, ...] = ()
    """The lines that a mirror takes over as they are."""
    imported: bool = False
    state: Literal["current", "last good", "unreadable"] = "current"
    """An unreadable file that never was good is no rule, but a client may have loaded it all the same."""
    mark_lines: tuple[int, ...] = ()
    """The line of each mark in its file, which may have more than the text."""
    file_text: str = ""
    """All that its file held, with line feeds. Only a rule that has just been read from a file has it."""

    @property
    def native(self) -> bool:
        return self.kind.is_native

    @property
    def self_loaded(self) -> bool:
        return self.loads != "never"

    @property
    def file(self) -> str:
        """It is the same for all rules that one file gives, by whichever links."""
        return self.real_path or self.origin

    @property
    def globs(self) -> tuple[str, ...]:
        return self.scope.globs if self.scope else ()

    @cached_property
    def marked(self) -> MarkedText:
        found = MarkedText() if self.kind is MIRROR else read_marks(self.text)
        if not self.mark_lines:
            return found
        lines = zip(found.marks, self.mark_lines, strict=False)
        return found._replace(marks=tuple(mark._replace(line=line) for mark, line in lines))

    @cached_property
    def sent_text(self) -> str:
        return without_marks(self.text)

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.sent_text)

    @cached_property
    def title(self) -> str:
        """Its origin and its terms, in one line."""
        terms = ["absolute"] if self.authority == "absolute" else []
        terms += [f"for {self.scope_words}"] if self.scope_words else []
        return one_line(self.origin + (f" ({', '.join(terms)})" if terms else ""), 1000)

    @cached_property
    def repeated(self) -> int:
        return sum(block.repeated for block in self.blocks)

    @cached_property
    def hash(self) -> str:
        settings = (self.name, self.description, self.authority, self.priority, self.scope_words, self.clients)
        return digest(self.origin, repr((settings, self.on_request, self.other_front_matter)), self.text.strip())

    @cached_property
    def identity(self) -> str:
        """A hash of everything about it, where `hash` covers only what a user would call a change."""
        rest = (self.path, self.real_path, self.scope, self.kind.name, self.loads, self.imported, self.mark_lines)
        return digest(self.hash, self.item.hash, self.state, repr(rest))

    @cached_property
    def item(self) -> Item:
        if self.state == "unreadable":
            return some_version(self.origin)
        absolute = self.authority == "absolute"
        return Item(
            self.origin,
            self.blocks,
            self.priority,
            absolute=absolute,
            budgeted=not (absolute or self.native),
            scope=self.scope_words,
            native=self.native,
            live=self.loads == "live",
            personal=self.personal,
        )

    @property
    def as_loaded(self) -> Item:
        """What a session holds once its client has loaded the file."""
        return self.item if self.state == "current" else some_version(self.origin)

    def is_for(self, client: str) -> bool:
        return not self.clients or client in self.clients


class Pause(NamedTuple):
    """It keeps one version in force whatever is on disk. A rollback is a pause at an earlier version."""

    state: Literal["paused", "rolled-back"]
    version: str
    disk_hashes: Mapping[str, str]
    """What was on disk when it began."""


Reason = Literal["foreign", "hidden-characters", "assistant-edit", "review-all"]


class HeldChange(NamedTuple):
    """A change to one file or stored rule that is kept out of force until the user accepts it."""

    id: str
    """It stands for this exact text."""
    origin: str
    reason: Reason
    explanation: str
    """It completes "the change ..."."""
    before: str | None
    """The text that stays in force. This and `after` are None where there is no such file or rule."""
    after: str | None
    is_rejected: bool = False
    has_own_edit: bool = False
    """Whether an edit of the user's own to the same file waits with it."""


@dataclass(frozen=True, eq=False)
class RuleSet:
    """A rule set holds all the rules of a project at one moment."""

    native: Mapping[Launch, tuple[Rule, ...]] = field(default_factory=dict)
    managed: tuple[Rule, ...] = ()
    problems: tuple[Problem, ...] = ()
    pause: Pause | None = None
    _disk: "RuleSet | None" = None
    _paused_at: "RuleSet | None" = None
    commits: Mapping[str, str] = field(default_factory=dict)
    """Of each followed repository, by its name."""
    held_changes: tuple[HeldChange, ...] = ()
    unreadable: frozenset[str] = frozenset()
    """The managed rules, and the folders of them, whose text cannot be read. Each is the source of a problem."""
    undecided: frozenset[str] = frozenset()
    """The origins whose text in force review does not know yet. A session keeps whatever it has of them."""
    skills: Mapping[str, Rule] = field(default_factory=dict)
    """Those that some session has loaded, by origin. They are no part of `rules`, and so of no version or output."""
    main_work_tree: str | None = None
    """That of an added worktree. If the worktree lies inside it, some clients load the files of both."""

    @property
    def waiting(self) -> list[HeldChange]:
        """The held changes that the user has yet to decide on."""
        return [change for change in self.held_changes if not change.is_rejected]

    @property
    def disk(self) -> "RuleSet":
        """What clients load by themselves. It is another rule set only during a pause, or while a change is held."""
        return self._disk or self

    @property
    def state(self) -> str:
        return self.pause.state if self.pause else "live"

    @cached_property
    def edited_in_pause(self) -> list[str]:
        """The rules that have been edited since the pause began."""
        if self.pause is None:
            return []
        edited = changed_origins(self.pause.disk_hashes, self.disk.hashes)
        differing = [origin for origin in edited if self.hashes.get(origin) != self.disk.hashes.get(origin)]
        skills = ({origin: rule.hash for origin, rule in one.skills.items()} for one in (self, self.disk))
        differing += changed_origins(*skills)
        return [origin for origin in differing if all(origin != change.origin for change in self.held_changes)]

    @property
    def with_repeats(self) -> tuple[Rule, ...]:
        """The managed rules, and each native one as often as launches read it."""
        return (*self.managed, *(rule for own in self.native.values() for rule in own))

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """Each rule once: absolute ones first, then by priority, then in the order of loading."""
        if self._paused_at:
            return self._paused_at.rules
        found: dict[str, Rule] = {}
        native = (rule for rules in self.native.values() for rule in rules)
        # A file stands as a client loads it by itself, so that sharing it is not taken for an edit.
        for rule in (*self.managed, *sorted(native, key=lambda rule: rule.kind is SHARED)):
            if rule.state != "unreadable" and rule.kind is not MIRROR:
                found.setdefault(rule.file, rule)
        return tuple(
            sorted(found.values(), key=lambda r: (r.authority != "absolute", -r.priority, not r.kind.is_native))
        )

    @cached_property
    def unusable(self) -> list[str]:
        """The rules whose present text reaches no session, since it cannot be used."""
        rules = self.with_repeats
        return sorted({*self.unreadable, *(rule.origin for rule in rules if rule.state != "current")})

    @cached_property
    def conflicted(self) -> frozenset[str]:
        return frozenset(problem.source for problem in self.problems if problem.message.startswith(CONFLICT))

    @cached_property
    def readers(self) -> Mapping[str | None, tuple[str, ...]]:
        """The clients that load each native file, by its real path."""
        found: dict[str | None, dict[str, None]] = {}
        for launch, rules in self.native.items():
            for rule in rules:
                found.setdefault(rule.real_path, {})[launch.client] = None
        return {path: tuple(clients) for path, clients in found.items()}

    @cached_property
    def hashes(self) -> Mapping[str, str]:
        return {rule.origin: rule.hash for rule in self.rules}

    @cached_property
    def version(self) -> str:
        return digest(*sorted(self.hashes.values()))[:12]

    @cached_property
    def tokens(self) -> int:
        return sum(rule.tokens for rule in self.rules)


def changed_origins(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """The rules that were added, edited or removed between two `RuleSet.hashes`."""
    return sorted({origin for origin, _ in before.items() ^ after.items()})


def describe_scope(folder: str, globs: tuple[str, ...]) -> str:
    """A scope in words. `folder` is as the user would write it, and empty for the project itself."""
    if not globs:
        return f"{folder}/"
    return ", ".join(globs) + (f" in {folder}/" if folder else "")
