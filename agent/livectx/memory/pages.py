"""Reading rows straight from the pages of a SQLite file, for one that SQLite itself cannot read. Pure.

This follows SQLite's "Database File Format". It needs neither the header nor the schema, and so it cannot tell
which table a row is from.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress

# livectx never sets another size, and the header that would say so may be what is damaged.
_PAGE_BYTES = 4096
_TABLE_LEAF = 13
_MOST_LOCAL_BYTES = _PAGE_BYTES - 35
_LEAST_LOCAL_BYTES = (_PAGE_BYTES - 12) * 32 // 255 - 23
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT = 7


def rows_in(data: bytes) -> Iterator[list[object]]:
    """The values of each row that is whole, in the order of the file."""
    for start in range(_PAGE_BYTES, len(data), _PAGE_BYTES):
        page = data[start : start + _PAGE_BYTES]
        if page[0] == _TABLE_LEAF:
            cells = min(int.from_bytes(page[3:5]), _PAGE_BYTES // 4)
            for at in range(8, 8 + 2 * cells, 2):
                with suppress(ValueError, IndexError, struct.error):
                    yield _values(_payload(data, page, int.from_bytes(page[at : at + 2])))


def _payload(data: bytes, page: bytes, at: int) -> bytes:
    """A row's bytes. What does not fit on its page is in a chain of others, each of which names the next."""
    size, at = _varint(page, at)
    _, at = _varint(page, at)
    if size > len(data):
        raise ValueError("The row is larger than the file.")
    if size <= _MOST_LOCAL_BYTES:
        return page[at : at + size]
    local = _LEAST_LOCAL_BYTES + (size - _LEAST_LOCAL_BYTES) % (_PAGE_BYTES - 4)
    local = local if local <= _MOST_LOCAL_BYTES else _LEAST_LOCAL_BYTES
    payload, following = bytearray(page[at : at + local]), int.from_bytes(page[at + local : at + local + 4])
    while len(payload) < size:
        page = data[(following - 1) * _PAGE_BYTES : following * _PAGE_BYTES]
        if len(page) < _PAGE_BYTES:
            raise ValueError("The rest of the row is not in the file.")
        payload += page[4:]
        following = int.from_bytes(page[:4])
    return bytes(payload[:size])


def _values(payload: bytes) -> list[object]:
    """A row is a list of types, which also give the lengths, and then the values."""
    header_end, at = _varint(payload, 0)
    values, start = list[object](), header_end
    while at < header_end:
        kind, at = _varint(payload, at)
        length = (kind - 12) // 2 if kind >= 12 else 8 if kind == _FLOAT else _INTEGER_BYTES.get(kind, 0)
        values.append(_value(kind, payload[start : start + length]))
        start += length
    if start != len(payload):
        raise ValueError("The row's values do not fill it.")
    return values


def _value(kind: int, data: bytes) -> object:
    if kind >= 12:
        return data.decode() if kind % 2 else data
    if kind == _FLOAT:
        return struct.unpack(">d", data)[0]
    return _CONSTANTS[kind] if kind in _CONSTANTS else int.from_bytes(data, signed=True)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number of up to nine bytes, and where it ends."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    return number << 8 | data[at + 8], at + 9
