"""How a session changes once the text of an answer has reached its client."""

from dataclasses import replace

from livectx.core.delta.answer import Answer
from livectx.core.rules.items import differing_keys
from livectx.core.sessions import dropped_turns, ledgers, outdated
from livectx.core.sessions.state import Offer, Session
from livectx.text.measure import estimate_tokens


def has_text_to_confirm(session: Session, answer: Answer, *, text_persists: bool) -> bool:
    """A client that keeps no text is given all of it each time, which is news only if it differs from the last."""
    return bool(answer.text) and (text_persists or bool(differing_keys(session.shown, answer.ledger)))


def after_silence(session: Session, answer: Answer, version: str, *, text_persists: bool) -> Session:
    """An answer without news may still move the ledger on, as when a word was made bold."""
    context = session.context
    if not text_persists and differing_keys(session.shown, answer.ledger):
        session = _after_showing(session, answer)
    elif text_persists and (answer.ledger is not context.ledger or context.outdated):
        session = replace(session, context=replace(context, ledger=answer.ledger, outdated=answer.outdated))
    return session if session.version == version else replace(session, version=version)


def after_printing(session: Session, offer: Offer, *, text_persists: bool) -> Session:
    answer = offer.answer
    session = replace(session, offer=None, version=offer.version if answer.is_whole else session.version)
    if not text_persists:
        return _after_showing(session, answer)
    context = ledgers.after_delivery(session.context, answer, uncertain=offer.uncertain)
    if offer.sent:
        context = dropped_turns.with_checkpoint(session.context, context, offer.sent)
    return replace(session, context=context, lifetime_tokens=session.lifetime_tokens + estimate_tokens(answer.text))


def _after_showing(session: Session, answer: Answer) -> Session:
    """A client that keeps no text has the answer for one request only, so its ledger stays as it is."""
    tokens = estimate_tokens(answer.text)
    # Its earlier turns may still follow the old text, so a command that has been replaced needs to be known.
    context = replace(outdated.with_replaced(session.context, session.shown, answer.ledger), tokens_used=tokens)
    return replace(session, context=context, shown=answer.ledger, lifetime_tokens=session.lifetime_tokens + tokens)
