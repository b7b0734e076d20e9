"""The short ids by which people are shown sessions, and can name them."""

import re

_LENGTH = 8
# Codex and pi use UUIDs of version 7, and OpenCode has a prefix. All of these begin with the time.
_BEGINS_WITH_TIME = re.compile(r"ses_|[0-9a-f]{8}-[0-9a-f]{4}-7")


def short_id(session: str, agent: str | None = None) -> str:
    """Return the random end of each id. A subagent's follows that of its session, after a slash."""
    ids = filter(None, (session, agent))
    return "/".join(one[-_LENGTH:] if _BEGINS_WITH_TIME.match(one) else one[:_LENGTH] for one in ids)
