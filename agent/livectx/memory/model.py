"""The model that turns a text into a vector of its meaning. Its libraries are the `semantic` extra."""

import importlib.util
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from livectx.plumbing.system import return_free_memory

NAME = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_MOST_TOKENS = 512
_DOWNLOAD = """import sys, huggingface_hub
huggingface_hub.snapshot_download(sys.argv[1], cache_dir=sys.argv[2], allow_patterns=sys.argv[3:])"""


@cache
def is_available() -> bool:
    return all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))


def find(models: Path) -> Path | None:
    """The folder with the model's files, if they have been downloaded."""
    folders = models.glob(f"models--{NAME.replace('/', '--')}/snapshots/*")
    return next((one for one in folders if (one / _WEIGHTS).exists() and (one / _TOKENIZER).exists()), None)


def download(models: Path, environment: Mapping[str, str]) -> None:
    """It runs in a process of its own, which can have a session's environment, and leaves no library loaded here."""
    command = [sys.executable, "-P", "-c", _DOWNLOAD, NAME, str(models), _WEIGHTS, _TOKENIZER]
    if subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True).returncode:
        raise ConnectionError(NAME)


class Model:
    def __init__(self, models: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        if not (folder := find(models)):
            raise FileNotFoundError(models)
        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MOST_TOKENS), None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # These would keep the memory that the longest text needed.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(folder / _WEIGHTS, options, ["CPUExecutionProvider"])
        return_free_memory()

    def embed(self, text: str) -> Any:
        """The mean of the tokens' vectors, as float32 of length 1, so that a dot product is a cosine."""
        import numpy

        ids = numpy.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], numpy.int64)
        given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        mean = self._session.run(None, given)[0][0].mean(axis=0)
        return mean / numpy.linalg.norm(mean)
