"""The real deltas of this checkout, of another one, or of a git revision."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from understanding.scoring import Edit

THIS_CHECKOUT = Path(__file__).resolve().parents[2]

_PRINT_DELTAS = """
import json, sys
from support.texts import told
json.dump([told(before, after) for before, after in json.load(sys.stdin)], sys.stdout)
"""


def deltas_from(source: str, edits: Sequence[Edit]) -> dict[Edit, str]:
    """`source` is the folder of a checkout, or else a git revision of this one."""
    if Path(source, "agent", "livectx").is_dir():
        return _deltas_in(Path(source).resolve(), edits)
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", source, "agent", "tests"], cwd=THIS_CHECKOUT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        return _deltas_in(Path(folder), edits)


def _deltas_in(checkout: Path, edits: Sequence[Edit]) -> dict[Edit, str]:
    # In a process of its own, since one process cannot import two versions of a package.
    printed = subprocess.check_output(
        [sys.executable, "-c", _PRINT_DELTAS],
        input=json.dumps(edits).encode(),
        cwd=checkout / "tests",
        env=os.environ | {"PYTHONPATH": str(checkout / "agent")},
    )
    return dict(zip(edits, json.loads(printed), strict=True))
