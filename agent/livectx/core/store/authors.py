"""Which notes each session wrote itself."""

from collections.abc import Iterable

from livectx.core.sessions.state import SessionKey
from livectx.core.store.codec import encode_key
from livectx.core.store.database import Database


class AuthorStore:
    """Keeps the fingerprints of the notes that sessions wrote."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: SessionKey, fingerprints: Iterable[str]) -> None:
        if rows := [(encode_key(key), fingerprint) for fingerprint in fingerprints]:
            statement = "INSERT OR IGNORE INTO authors VALUES (?, ?)"
            self._database.write(lambda connection: connection.executemany(statement, rows))

    def written_by(self, key: SessionKey) -> set[str]:
        rows = self._database.query("SELECT fingerprint FROM authors WHERE session = ?", encode_key(key))
        return {fingerprint for (fingerprint,) in rows}
