"""How a context changes when its client loads files, and when livectx delivers text."""

from collections.abc import Sequence
from dataclasses import replace

from livectx.core.delta.answer import Answer
from livectx.core.rules.items import Items, some_version
from livectx.core.rules.model import Rule
from livectx.core.rules.trail import Trail
from livectx.core.sessions.outdated import before_change, with_earlier_versions, with_recent
from livectx.core.sessions.state import Context
from livectx.text.measure import estimate_tokens


def loaded_at_start(native: Sequence[Rule]) -> Items:
    """Return what a client holds once it has read those of these files that it always loads."""
    return {rule.origin: rule.as_loaded for rule in native if rule.scope is None and rule.self_loaded}


def after_reading_again(context: Context, disk: Items, *, old_text_stays: bool) -> Context:
    """What livectx has said of a file that is still the same stands, since the client does not give that one again."""
    baseline = context.baseline
    same = {key for key, item in disk.items() if key in baseline and baseline[key].hash == item.hash}
    ledger = {key: item for key, item in context.ledger.items() if old_text_stays or key in same or key not in baseline}
    changed = {key: item for key, item in disk.items() if key not in same}
    return after_loading(replace(context, ledger=ledger, baseline=disk), changed)


def after_opening(context: Context, paths: Sequence[str], native: Sequence[Rule]) -> Context:
    """The client has opened these paths, and so has loaded the scoped files that match them."""
    if (reached := context.reached.extended(paths)) is not context.reached:
        context = replace(context, reached=reached)
    opened = Trail(paths)
    loading = {
        rule.origin: some_version(rule.origin) if context.missed_loads else rule.as_loaded
        for rule in native
        if rule.scope and rule.self_loaded and rule.origin not in context.loaded and opened.meets(rule.scope)
    }
    if not loading:
        return context
    return replace(after_loading(context, loading), loaded=context.loaded.union(loading))


def with_unseen_loads(context: Context, items: Items) -> Context:
    """The client has loaded these scoped files, and it is known to have loaded no others that livectx did not see."""
    new = {key: item for key, item in items.items() if key not in context.loaded}
    return replace(context, ledger={**context.ledger, **new}, loaded=context.loaded.union(new), missed_loads=False)


def with_live_files(context: Context, native: Sequence[Rule]) -> Context:
    """The client has read again the files that it keeps fresh by itself."""
    now = {rule.origin: rule.item for rule in native if rule.loads == "live" and rule.state != "unreadable"}
    gone = {key for key, item in context.baseline.items() if item.live and key not in now}
    changed = {
        key: item for key, item in now.items() if (held := context.baseline.get(key)) is None or held.hash != item.hash
    }
    if not gone and not changed:
        return context

    def updated(items: Items) -> Items:
        return {key: item for key, item in items.items() if key not in gone} | changed

    return replace(context, ledger=updated(context.ledger), baseline=updated(context.baseline))


def with_baseline_restated(context: Context) -> Context:
    """The client has given its baseline again, in place of all native text."""
    kept = {key: item for key, item in context.ledger.items() if not item.native or key in context.skills}
    told = [item for key, item in context.ledger.items() if key not in kept and not item.live]
    return with_earlier_versions(replace(context, ledger={**kept, **context.baseline}), told)


def after_delivery(context: Context, answer: Answer, *, uncertain: bool) -> Context:
    if uncertain:
        context = replace(context, unsure={**before_change(context.ledger, answer.ledger), **context.unsure})
    return replace(
        with_recent(context, answer.withdrawn),
        ledger=answer.ledger,
        outdated=answer.outdated,
        tokens_used=context.tokens_used + estimate_tokens(answer.text),
        named=context.named.union(answer.named),
    )


def after_loading(context: Context, items: Items) -> Context:
    """The client has added these files to the conversation, whatever it had of them before."""
    earlier = [context.ledger[key] for key in items if key in context.ledger]
    return with_earlier_versions(replace(context, ledger={**context.ledger, **items}), earlier)
