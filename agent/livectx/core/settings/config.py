"""`config.yaml`: its keys, their defaults, and what each may be.

`make docs` writes `docs/configuration.md` from these models, with each key's docstring as its meaning.
"""

import os
import re
import socket
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from livectx.core.rules.globs import glob_fault
from livectx.plumbing.lookups import look_up
from livectx.plumbing.workers import STUCK_SECONDS, StuckError

if TYPE_CHECKING:
    import ssl


def real_path(path: str) -> str:
    """Resolve the links in a configured path. If its file system is not answering, it stays as it is written."""
    try:
        return look_up(os.path.realpath, path, STUCK_SECONDS)
    except StuckError:
        return os.path.abspath(path)


def _in_home(path: str, info: ValidationInfo) -> str:
    return real_path(os.path.join(info.context or "", os.path.expanduser(path)))


def _project_folder(path: str, info: ValidationInfo) -> str:
    """Links are resolved later, for each project by itself, since its file system may have stopped answering."""
    return os.path.normpath(os.path.join(info.context or os.getcwd(), os.path.expanduser(path)))


def folder_glob(pattern: str) -> str:
    """Folders are compared by their real paths, so links before the first wildcard are resolved."""
    pattern = os.path.expanduser(pattern)
    if fault := glob_fault(pattern):
        raise ValueError(f"it {fault}")
    fixed = re.match(r"(/[^/*?\[{]+)*(?=/|$)", pattern)
    return real_path(fixed[0]) + pattern[fixed.end() :] if fixed and fixed[0] else pattern


def _mirror(name: str) -> str:
    kind = "agents" if name.lower() in ("codex", "opencode", "agents.md", "agents-md") else name.lower()
    if kind not in ("cursor", "copilot", "agents"):
        raise ValueError("it must be `cursor`, `copilot`, or `agents` for a block in AGENTS.md")
    return kind


def _topic_part(text: str) -> str:
    if set(text) & set("#+\0"):
        raise ValueError("it is part of an MQTT topic, so it cannot contain `#` or `+`")
    return text


def _node(name: str) -> str:
    if "/" in name:
        raise ValueError("it is one level of an MQTT topic, so it cannot contain `/`")
    return _topic_part(name)


def _checked_url(url: str, schemes: tuple[str, ...]) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in schemes and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        # The URL may hold a password, so the message leaves it out.
        raise ValueError(f"it must look like {' or '.join(f'{scheme}://HOST:PORT' for scheme in schemes)}")
    return url


def _url(*schemes: str) -> AfterValidator:
    return AfterValidator(lambda url: _checked_url(url, schemes))


def _repository(url: str) -> str:
    if not re.match(r"[/~]|[\w+.-]+://|\w[^/:]*:(?!:)", url):
        raise ValueError("it must be a git URL, or the path of a repository that exists")
    return os.path.expanduser(url)


def _ref(name: str) -> str:
    if re.search(r"^[-+]|[\s:*?~^\[\\]", name):
        raise ValueError("it must be a branch, a tag or a commit")
    return name


def _inner_folder(path: str) -> str:
    if ".." in (inner := os.path.normpath(path.strip("/") or ".")).split("/"):
        raise ValueError("it must be a folder inside the repository")
    return inner


def shared_name_fault(name: str) -> str | None:
    is_plain = name.isprintable() and not re.search(r"[/\\*?\[\]{}]", name) and len(name.encode()) <= _LONGEST_FILE_NAME
    if not is_plain or name.strip() in ("", ".", "..", "~", ".git"):
        return "it must be a plain file name, such as AGENTS.md, and not a path or a pattern"
    return None


def _file_name(name: str) -> str:
    if fault := shared_name_fault(name):
        raise ValueError(fault)
    return name


def _backup_url(url: str) -> str:
    if not re.match(r"file:///|(?!file:)[a-z][a-z0-9]*://[^/\[]", url):
        raise ValueError("it must be a Litestream replica URL, such as s3://bucket/livectx or file:///mnt/livectx")
    return url


def listed(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


def _redis_url(url: str) -> str:
    return url if url.startswith("unix:///") else _checked_url(url, ("redis", "rediss"))


_LONGEST_FILE_NAME = 255
_TEN_YEARS = 10 * 365 * 24 * 3600

Text = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
Folder = Annotated[Text, AfterValidator(_in_home)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Interval = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, validate_default=True)
    _NULL_IS_A_VALUE: ClassVar[tuple[str, ...]] = ()
    _KEY_OF_BARE_TEXT: ClassVar[str] = ""
    """The key that a text stands for where it is given in place of the whole section."""

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, given: Any) -> Any:
        if isinstance(given, str) and cls._KEY_OF_BARE_TEXT:
            return {cls._KEY_OF_BARE_TEXT: given}
        if not isinstance(given, dict):
            return given
        with_default = cls.model_fields.keys() - cls._NULL_IS_A_VALUE
        return {key: value for key, value in given.items() if value is not None or key not in with_default}


class ProjectConfig(_Section):
    path: Annotated[Text, AfterValidator(_project_folder)]
    """The project's folder. An entry may be this path alone."""
    output: Text | None = None
    """A file, relative to the project, into which all its rules are written."""
    mirrors: tuple[Annotated[str, AfterValidator(_mirror)], ...] = ()
    """Copies for assistants without livectx: any of `cursor`, `copilot` and `agents`."""
    id: Text | None = None
    """The id by which rules in Qdrant name it. By default it is made from the git remote."""
    worktrees: bool = False
    """Whether the mirrors and a relative output are written in its other git worktrees too."""

    _KEY_OF_BARE_TEXT: ClassVar[str] = "path"


class FollowConfig(_Section):
    url: Annotated[Text, AfterValidator(_repository)]
    """A git URL, or a repository's path. An entry may be this alone."""
    ref: Annotated[Text, AfterValidator(_ref)] = "HEAD"
    """A branch, a tag or a commit."""
    path: Annotated[Text, AfterValidator(_inner_folder)] = "rules"
    """The folder that holds the rules."""

    _KEY_OF_BARE_TEXT: ClassVar[str] = "url"


class RefreshConfig(_Section):
    debounce_seconds: Seconds = 2
    """A refresh starts when no rule has been edited for this long."""
    change_aggregation_window_seconds: Seconds = 3
    """How much longer than that further edits can put it off."""
    min_refresh_interval_seconds: Seconds = 5
    """The least time between two refreshes of a project."""
    max_refresh_rate_per_minute: Annotated[int, Field(ge=1)] = 10
    """The most refreshes of a project in a minute."""
    periodic_interval_seconds: Interval | None = None
    """Also refresh at this interval."""


class BudgetConfig(_Section):
    tokens_per_session: Annotated[int, Field(ge=0)] = 20_000
    """Past this, the less important managed rules are held back."""


class RemindersConfig(_Section):
    every_tokens: Annotated[int, Field(ge=1)] | None = 60_000
    """Send key rules again whenever a session's context has grown by this much; `null` for never."""
    most_tokens: Annotated[int, Field(ge=0)] = 500
    """The largest size of one such reminder."""

    _NULL_IS_A_VALUE: ClassVar[tuple[str, ...]] = ("every_tokens",)


class QdrantConfig(_Section):
    url: Annotated[str, _url("http", "https")] | None = None
    """A Qdrant server. Without a port, livectx uses 6333, or 443 for `https`."""
    api_key_file: Folder | None = None
    """A file that holds the server's API key."""
    path: Folder = "data/qdrant"
    """Where the embedded database is, if there is no `url`."""
    collections: Annotated[tuple[Text, ...], Field(min_length=1)] = ("rules", "memory")
    """The collections whose points are rules. `rules add` writes into the first."""
    poll_interval_seconds: Interval = 300
    """How often a server is read while no assistant is at work."""


class _Secured(_Section):
    ca_file: Folder | None = None
    """The certificates to trust; by default the system's."""
    cert_file: Folder | None = None
    """A client certificate."""
    key_file: Folder | None = None
    """That certificate's key."""

    def tls_context(self) -> "ssl.SSLContext":
        import ssl

        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                # With a password given, OpenSSL does not ask for one.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            raise OSError(f"`ca_file`, `cert_file` or `key_file` cannot be read: {error.strerror}") from None
        return context


class MqttConfig(_Secured):
    url: Annotated[str, _url("mqtt", "mqtts")] | None = None
    """The broker, as `mqtt://user:password@host:1883` or `mqtts://…`, with user and password percent-encoded."""
    topic_prefix: Annotated[Text, AfterValidator(_topic_part)] = "livectx"
    """The first level of every topic."""


class MemoryConfig(_Section):
    semantic: bool | None = None
    """Whether to search by meaning too; by default, whether the `semantic` extra is installed."""


class TeamConfig(_Secured):
    etcd: Annotated[tuple[Annotated[str, _url("http", "https")], ...], BeforeValidator(listed)] = ()
    """The URLs of the etcd servers. Without any, the memory is not shared."""
    name: Text = "default"
    """The team's name. Its keys in etcd are under `/livectx/NAME/`."""
    projects: Annotated[tuple[Text, ...], BeforeValidator(listed)] | None = None
    """The ids of the projects whose memory leaves this machine; by default all."""
    push_notes: bool = False
    """Whether sessions are sent other machines' notes without asking for them."""
    user: Text | None = None
    """The user in etcd."""
    password_file: Folder | None = None
    """A file that holds that user's password."""
    snapshot_entries: Annotated[int, Field(ge=10)] = 2000
    """A snapshot of the log is due after this many entries, plus one for each 5 KB of memory."""

    @model_validator(mode="after")
    def _user_needs_password(self) -> Self:
        if bool(self.user) != bool(self.password_file):
            raise ValueError("`user` and `password_file` go together")
        return self


class BackupConfig(_Section):
    url: Annotated[Text, AfterValidator(_backup_url)] | None = None
    """Where the memory is backed up, as a Litestream replica URL."""
    litestream: Annotated[Text, AfterValidator(os.path.expanduser)] = "litestream"
    """The name or path of that program."""


class ChatConfig(_Section):
    redis_url: Annotated[str, AfterValidator(_redis_url)] | None = None
    """Where chats are stored; by default in a SQLite file in the home folder."""
    required: bool = False
    """Whether the daemon refuses to start, and calls fail, while Redis cannot be reached."""
    ttl_seconds: Annotated[dict[Text, Annotated[Interval, Field(le=_TEN_YEARS)]], Field(min_length=1)] = {
        "customer": 1800,
        "admin": 3600,
    }
    """The roles that exist, and how long an unused chat of each lasts."""
    working_set: bool = True
    """Whether a session is told after a compaction which files and symbols it was working on."""

    @model_validator(mode="after")
    def _required_needs_url(self) -> Self:
        if self.required and not self.redis_url:
            raise ValueError("`required` needs a `redis_url`")
        return self


class DashboardConfig(_Section):
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Listen on this loopback port from the start, for example for Prometheus."""


class CallbackConfig(_Section):
    command: Annotated[tuple[str, ...], Field(min_length=1)]
    """The program and its arguments, as a list."""
    timeout_seconds: Interval = 30
    """It is stopped after this long."""


class Config(_Section):
    node: Annotated[Text, AfterValidator(_node)] = Field(default_factory=socket.gethostname)
    """This machine's name in events; by default the host name (on macOS, as it was at the first start)."""
    projects: tuple[ProjectConfig, ...] = ()
    """Projects to watch from the start. Any other is watched from a session's start until a day of silence."""
    exclude: tuple[Annotated[Text, AfterValidator(folder_glob)], ...] = ()
    """Globs of folders in which nothing is read, sent or recorded. See also `livectx off`."""
    follow: tuple[FollowConfig, ...] = ()
    """Git repositories to fetch rules from. `livectx follow` adds one."""
    share: Annotated[tuple[Annotated[str, AfterValidator(_file_name)], ...], BeforeValidator(listed)] = ()
    """Names of files to send to every client, such as `AGENTS.md`. See `livectx share`."""
    review: Literal["foreign", "all", "none"] = "foreign"
    """Which changes wait until you accept them: `foreign`, `all` or `none`."""
    trusted_branches: Annotated[tuple[Text, ...], BeforeValidator(listed)] = ()
    """Globs of remote branches to trust as the default branch is trusted."""
    receipts: bool = True
    """Whether you see one line each time that a session is sent something."""
    skip_subagents: tuple[Text, ...] = ()
    """Types of subagent, such as `Explore`, that are sent no rules. Guards still hold in them."""
    allow_outside: tuple[Folder, ...] = ()
    """Folders outside a project that its rule files may import from or link to."""
    refresh: RefreshConfig = RefreshConfig()
    budget: BudgetConfig = BudgetConfig()
    reminders: RemindersConfig = RemindersConfig()
    # Built from an empty mapping, so that its default path is placed in the home folder.
    qdrant: QdrantConfig = Field(default={})  # type: ignore[assignment]
    mqtt: MqttConfig = MqttConfig()
    memory: MemoryConfig = MemoryConfig()
    team: TeamConfig = TeamConfig()
    backup: BackupConfig = BackupConfig()
    chat: ChatConfig = ChatConfig()
    dashboard: DashboardConfig = DashboardConfig()
    callbacks: tuple[CallbackConfig, ...] = ()
    """Commands to run after each refresh."""


def without_secrets(url: str) -> str:
    """A URL that is safe to log: no user, password or query."""
    parts = urlsplit(url)
    return url and f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
