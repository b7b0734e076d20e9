"""Imported times. The memory compares times as text, so all must be in one zone. Pure."""

import re
from contextlib import suppress
from datetime import datetime

from livectx.memory.rows import stamp
from livectx.memory.schema import BUILT_IN
from livectx.memory.versions import Row


def in_utc(moment: str) -> str:
    """A time with an offset is converted, and any other text stays."""
    if re.search(r":.*[+-]\d\d(:?\d\d)?$", moment[:40]):
        with suppress(ValueError, OverflowError):
            return stamp(datetime.fromisoformat(moment))
    return moment


def with_times_in_utc(table: str, row: Row) -> Row:
    """The columns of the user's own tables are not known to be times, and stay."""
    if table not in BUILT_IN:
        return row
    return {name: in_utc(own) if name.endswith("_at") and isinstance(own, str) else own for name, own in row.items()}
