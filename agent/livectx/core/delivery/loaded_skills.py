"""Finding out which skills a session has loaded: from its event, and from its transcript."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from livectx.core.clients.actions import Result
from livectx.core.clients.events import Moment
from livectx.core.delivery.hook import Hook
from livectx.core.rules.items import Item, some_version
from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import Rule
from livectx.core.sessions.skills import after_invoking, after_reading, after_resuming, is_copy_of
from livectx.core.sessions.state import Context, Session
from livectx.core.sources.disk import is_unicode
from livectx.core.sources.scan import shown_path
from livectx.core.sources.skills import is_installed_skill
from livectx.text.blocks import split_blocks
from livectx.text.controls import without_surrogates
from livectx.text.limits import PastLimitError

# A search, or a look at the first lines, does not give the model the skill.
_PRINTING_PROGRAMS = frozenset({"cat", "sed", "nl", "bat", "less", "more"})
_SEARCHING_TOOL = re.compile(r"(?i)grep|search|glob|find|^rg$")


def with_loaded_skills(session: Session, hook: Hook) -> Session:
    context = _after_loads(session, hook)
    if hook.event.moment is Moment.RESUME and hook.conversation.forgets_skills_at_resume:
        context = after_resuming(context)
    return session if context is session.context else replace(session, context=context)


def _after_loads(session: Session, hook: Hook) -> Context:
    """An event tells of a load at once. The transcript tells a moment later, but of every one, and with its text."""
    conversation, event, cache, project = hook.conversation, hook.event, hook.cache, hook.project
    # A transcript that is read from its start has the loads that were counted before a restart.
    is_from_start = not cache.skills_read
    texts, cache.skills_read = conversation.invoked_skills(event, cache.skills_read)
    named, read = conversation.skills_named(event, session.launch), list(_files_read(hook))
    origins = {
        path: shown_path(_with_real_root(path, session.project), session.project)
        for path in (*read, *named, *texts)
        if is_unicode(path) and not project.settings.excludes(path)
    }
    # A fork has its original's skills, which the project may have stopped reading.
    if not (origins or (hook.is_first and session.context.skills)):
        return session.context
    project.follow_skills((*origins.values(), *session.context.skills))
    on_disk, context = project.read(session.launch, (), hook.request.asked).disk.skills, session.context
    for path, origin in origins.items():
        rule, counted = on_disk.get(origin), context.invoked.get(origin)
        if path in texts:
            item = _as_loaded(texts[path], rule, counted) if rule else None
            is_same = counted.hash == item.hash if counted and item else is_from_start and origin in context.skills
            if path in named or not (is_same and (is_from_start or conversation.names_invoked_skills)):
                context = after_invoking(context, origin, item)
        elif path in named:
            context = after_invoking(context, origin, rule.as_loaded if rule else None)
        else:
            context = after_reading(context, origin, rule)
    return context


def _files_read(hook: Hook) -> Iterator[str]:
    if hook.event.moment is not Moment.STEP:
        return
    session = hook.session
    for action in hook.event.actions:
        if action.result is Result.FAILED or _SEARCHING_TOOL.search(action.tool):
            continue
        for use in action.reads:
            words = () if use.position is None else action.runs[use.position].command.words
            is_printed = not words or os.path.basename(words[0]) in _PRINTING_PROGRAMS
            is_skill = is_printed and is_installed_skill(use.path, session.project, session.launch.settings)
            if is_skill and os.path.isfile(use.path):
                yield use.path


def _with_real_root(path: str, root: str) -> str:
    """A client may name the project through a link. Links inside it stay, since they must not lead out of it."""
    folder = path
    while (folder := os.path.dirname(folder)).strip("/"):
        if os.path.realpath(folder) == root:
            return root + path.removeprefix(folder)
    return path


def _as_loaded(text: str, rule: Rule, counted: Item | None) -> Item:
    """The file may have been edited since, and Claude Code may have given a copy that it read earlier."""
    try:
        blocks = split_blocks(without_marks(without_surrogates(text)))
    except PastLimitError:
        return some_version(rule.origin)
    known = (item for item in (rule.item, counted) if item and is_copy_of(blocks, item))
    return next(known, None) or rule.item.with_blocks(blocks)
