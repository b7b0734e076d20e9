"""The guards that every session has, which keep an assistant from deciding on its own rules."""

from functools import cache

from livectx.core.rules.marks import without_marks
from livectx.core.rules.model import Rule
from livectx.text.blocks import split_blocks

ORIGIN = "built into livectx"

_SWITCHING_OFF = "off stop uninstall pause rollback resume reject unshare unfollow"
_WRITING_RULES = ("remember", "tell", "share", "follow", "rules add", "rules rm")


@cache
def built_in_rule() -> Rule:
    commands = " ".join(f'"livectx {words}"' for words in (*_SWITCHING_OFF.split(), *_WRITING_RULES))
    text = f"""
- Only the user accepts a change to the rules, in their own terminal or in the dashboard.
  <!-- livectx: deny run "livectx accept" -->
- Only the user lets a refused call through, in their own terminal.
  <!-- livectx: deny run "livectx allow" -->
- Only the user deletes livectx's rules, settings, history and memory, in their own terminal.
  <!-- livectx: deny run "livectx uninstall --purge" -->
- The commands and settings that switch livectx off or write rules are for when the user has asked for that.
  <!-- livectx: interrupt run {commands} -->
  <!-- livectx: interrupt edit "~/.livectx/config.yaml" -->
"""
    return Rule(ORIGIN, ORIGIN, text, split_blocks(without_marks(text)), personal=True)
