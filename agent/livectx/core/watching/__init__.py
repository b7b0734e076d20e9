"""Noticing changes in folders. An event is only ever a cue to look again, so one that is doubled does no harm."""
