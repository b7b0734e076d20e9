"""Local embeddings, from the `semantic` extra. A background thread computes them, so no write waits."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from livectx.memory import model, words
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.locks import try_lock

_BATCH = 32
_NEAREST = 1000
_MODEL_WAIT_SECONDS = 20
_POLL_SECONDS = 5
_RETRY_SECONDS = 300


class Likeness:
    """This tells how similar each note is to a question, as the cosine of its best chunk."""

    def __init__(self, best: Any) -> None:
        self._best = best

    def among(self, seqs: Iterable[int]) -> dict[int, float]:
        return {seq: float(self._best[seq]) for seq in seqs if seq < len(self._best) and self._best[seq] > -1}

    def nearest(self) -> list[int]:
        count = min(_NEAREST, len(self._best))
        return [int(seq) for seq in self._best.argpartition(-count)[-count:]]


class Embeddings:
    def __init__(self, memory: Memory, models: Path) -> None:
        self.state = "idle"
        self.on_download: Callable[[str], None] | None = None
        """Called with a sentence for the user, before the model is downloaded."""
        self.environment: Mapping[str, str] = os.environ
        """The download takes its proxy and certificates from here."""
        self._memory, self._models = memory, models
        self._model: model.Model | None = None
        self._worker: threading.Thread | None = None
        self._is_on = threading.Event()
        self._alarm, self._load_attempted = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._last_vector_number = 0
        self._generation = memory.generation
        self._parts: list[tuple[Any, Any]] = []
        self._is_model_needed = False

    def start(self, *, at_once: bool) -> None:
        """Look for new notes every few seconds, until `pause`."""
        self._is_on.set()
        if at_once:
            self._alarm.set()
        with self._lock:
            if not self._worker:
                self._worker = threading.Thread(target=self._work, name="embeddings", daemon=True)
                self._worker.start()

    def pause(self) -> None:
        self._is_on.clear()

    def likeness(self, question: str) -> Likeness | None:
        """None while there is no model, or nothing to compare with."""
        if not self._memory.query("SELECT 1 FROM _lx_vectors LIMIT 1"):
            return None
        import numpy

        if self._model is None:
            self._is_model_needed = True
            self.start(at_once=True)
            self._load_attempted.wait(_MODEL_WAIT_SECONDS)
        if self._model is None:
            return None
        with self._lock:
            self._load_vectors()
            parts = list(self._parts)
        if not parts:
            return None
        asked = self._model.embed(question[:2000])
        best = numpy.full(max(int(seqs.max()) for seqs, _ in parts) + 1, -1, numpy.float32)
        for seqs, vectors in parts:
            numpy.maximum.at(best, seqs, vectors @ asked)
        return Likeness(best)

    def embed_some(self) -> bool:
        """Embed a batch of the newest notes that lack it. Returns whether there were any, and it was our turn."""
        # A command, or a session without the daemon, has its own process, and one is enough for this.
        with self._memory.path.with_suffix(".embedding").open("a") as lock:
            if not try_lock(lock):
                return False
            statement = """SELECT seq, (SELECT words FROM _lx_text WHERE rowid = seq) AS text
                FROM _lx_notes WHERE NOT embedded ORDER BY seq DESC LIMIT ?"""
            with self._memory.reading() as connection:
                notes, generation = list(map(dict, connection.execute(statement, (_BATCH,)))), self._memory.generation
            if not notes or not (loaded := self.load_model()):
                return False
            pieces = [(note["seq"], chunk) for note in notes for chunk in words.chunks(note["text"] or "")]
            rows = [(loaded.embed(chunk).tobytes(), seq) for seq, chunk in pieces]
            with self._memory.writing() as writer:
                if generation != self._memory.generation:
                    return True
                statement = "INSERT INTO _lx_vectors SELECT NULL, seq, ? FROM _lx_notes WHERE seq = ?"
                writer.connection.executemany(statement, rows)
                writer.connection.executemany("UPDATE _lx_notes SET embedded = 1 WHERE seq = :seq", notes)
        return True

    def load_model(self) -> model.Model | None:
        if self._model is None:
            self.state = "loading"
            try:
                if not model.find(self._models):
                    if self.on_download and not self._load_attempted.is_set():
                        self.on_download(
                            f"Downloading {model.NAME} (23 MB) from Hugging Face into {self._models}, to search by "
                            "meaning. This happens once; `memory: {semantic: false}` in config.yaml turns it off."
                        )
                    model.download(self._models, self.environment)
                self._model, self.state = model.Model(self._models), "ready"
            except Exception as error:  # The libraries fail in ways that share no base class.
                self.state = f"unavailable: the model {model.NAME} could not be loaded ({type(error).__name__})"
            self._load_attempted.set()
        return self._model

    def _work(self) -> None:
        while self._is_on.wait():
            try:
                while (
                    self._is_on.is_set()
                    and (not self._is_model_needed or self.load_model())
                    and self._memory.path.exists()
                    and self.embed_some()
                ):
                    pass
            except (LivectxError, OSError) as error:
                self.state = f"unavailable: {error}"
            if self.state.startswith("unavailable") and self._model is None:
                threading.Event().wait(_RETRY_SECONDS)
            self._alarm.wait(_POLL_SECONDS)
            self._alarm.clear()

    def _load_vectors(self) -> None:
        import numpy

        if self._generation != self._memory.generation:
            self._generation, self._last_vector_number, self._parts = self._memory.generation, 0, []
        statement = "SELECT * FROM _lx_vectors WHERE number > ? ORDER BY number LIMIT 20000"
        while rows := self._memory.query(statement, self._last_vector_number):
            self._last_vector_number = rows[-1]["number"]
            seqs = numpy.array([row["seq"] for row in rows])
            vectors = numpy.frombuffer(b"".join(row["vector"] for row in rows), numpy.float32).reshape(
                -1, model.DIMENSIONS
            )
            if self._parts and len(self._parts[-1][0]) < 5000:
                earlier = self._parts.pop()
                seqs, vectors = numpy.concatenate([earlier[0], seqs]), numpy.concatenate([earlier[1], vectors])
            self._parts.append((seqs, vectors))
