"""Local embeddings, from the `semantic` extra. A background thread computes them, so no write waits."""

import importlib.util
import os
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from livectx.memory import words
from livectx.memory.database import Memory
from livectx.plumbing.errors import LivectxError
from livectx.plumbing.locks import try_lock

MODEL = "Xenova/all-MiniLM-L6-v2"
_MODEL_FILE = "onnx/model_quantized.onnx"
_DIMENSIONS = 384
_BATCH = 32
_NEAREST = 1000
_MODEL_WAIT_SECONDS = 20
_POLL_SECONDS = 5
_RETRY_SECONDS = 300


def is_available() -> bool:
    return importlib.util.find_spec("fastembed") is not None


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
    """This computes the notes' embeddings on a background thread, and compares questions with them."""

    def __init__(self, memory: Memory, models: Path) -> None:
        self.state = "idle"
        self.on_download: Callable[[str], None] | None = None
        """Called with a sentence for the user, before the model is downloaded."""
        self._memory, self._models = memory, Path(os.environ.get("FASTEMBED_CACHE_PATH", models))
        self._model: Any = None
        self._alarm, self._load_attempted = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._last_vector_number = 0
        self._generation = memory.generation
        self._parts: list[tuple[Any, Any]] = []
        self._is_model_needed = False

    def start(self) -> None:
        threading.Thread(target=self._work, name="embeddings", daemon=True).start()

    def wake(self) -> None:
        self._alarm.set()

    def likeness(self, question: str) -> Likeness | None:
        """None while there is no model, or nothing to compare with."""
        import numpy

        if not self._memory.query("SELECT 1 FROM _lx_vectors LIMIT 1"):
            return None
        self._is_model_needed = True
        self.wake()
        self._load_attempted.wait(_MODEL_WAIT_SECONDS)
        if self._model is None:
            return None
        with self._lock:
            self._load_vectors()
            parts = list(self._parts)
        if not parts:
            return None
        asked = next(iter(self._model.embed([question[:2000]]))).astype(numpy.float32)
        best = numpy.full(max(int(seqs.max()) for seqs, _ in parts) + 1, -1, numpy.float32)
        for seqs, vectors in parts:
            numpy.maximum.at(best, seqs, vectors @ asked)
        return Likeness(best)

    def embed_some(self) -> bool:
        """Embed a batch of the newest notes that lack it. Returns whether there were any, and it was our turn."""
        import numpy

        # Every client has its own process, and one is enough for this.
        with self._memory.path.with_suffix(".embedding").open("a") as lock:
            if not try_lock(lock):
                return False
            statement = """SELECT seq, (SELECT words FROM _lx_text WHERE rowid = seq) AS text
                FROM _lx_notes WHERE NOT embedded ORDER BY seq DESC LIMIT ?"""
            with self._memory.reading() as connection:
                notes, generation = list(map(dict, connection.execute(statement, (_BATCH,)))), self._memory.generation
            if not notes or not self.load_model():
                return False
            pieces = [(note["seq"], chunk) for note in notes for chunk in words.chunks(note["text"] or "")]
            vectors = self._model.embed([chunk for _, chunk in pieces], batch_size=8)
            rows = [(v.astype(numpy.float32).tobytes(), seq) for (seq, _), v in zip(pieces, vectors, strict=True)]
            with self._memory.writing() as writer:
                if generation != self._memory.generation:
                    return True
                statement = "INSERT INTO _lx_vectors SELECT NULL, seq, ? FROM _lx_notes WHERE seq = ?"
                writer.connection.executemany(statement, rows)
                writer.connection.executemany("UPDATE _lx_notes SET embedded = 1 WHERE seq = :seq", notes)
        return True

    def load_model(self) -> bool:
        if self._model is None:
            self.state = "loading"
            is_here = any(self._models.glob(f"models--{MODEL.replace('/', '--')}/snapshots/*/{_MODEL_FILE}"))
            if self.on_download and not is_here and not self._load_attempted.is_set():
                self.on_download(
                    f"Downloading {MODEL} (23 MB) from Hugging Face into {self._models}, to search by meaning. "
                    "This happens once; `memory: {semantic: false}` in config.yaml turns it off."
                )
            try:
                self._model, self.state = _model(self._models), "ready"
            except Exception as error:  # A download can fail in ways that share no base class.
                self.state = f"unavailable: the model {MODEL} could not be loaded ({type(error).__name__})"
            self._load_attempted.set()
        return self._model is not None

    def _work(self) -> None:
        while True:
            try:
                while (
                    (not self._is_model_needed or self.load_model())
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
            vectors = numpy.frombuffer(b"".join(row["vector"] for row in rows), numpy.float32).reshape(-1, _DIMENSIONS)
            if self._parts and len(self._parts[-1][0]) < 5000:
                earlier = self._parts.pop()
                seqs, vectors = numpy.concatenate([earlier[0], seqs]), numpy.concatenate([earlier[1], vectors])
            self._parts.append((seqs, vectors))


def _model(folder: Path) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
        source = ModelSource(hf=MODEL)
        TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, source, _DIMENSIONS, model_file=_MODEL_FILE)
    return TextEmbedding(MODEL, cache_dir=str(folder), threads=1)
