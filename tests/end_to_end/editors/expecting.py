"""Waits that say what the editor showed instead."""

from contextlib import suppress

from support.waiting import until


def becomes(read, expected):
    with suppress(AssertionError):
        until(lambda: read() == expected)
        return
    assert read() == expected, f"{read()!r} is not {expected!r}"


def shows(editor, words):
    becomes(editor.indicator, f"livectx: {words}")


def has_said(editor, *messages):
    """These are all that it has said, since it was opened."""
    becomes(editor.messages, [f"livectx: {message}" for message in messages])
