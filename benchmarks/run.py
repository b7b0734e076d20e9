"""`make bench`: each figure beside its baseline from the same run. Exits 1 if a target is missed.

`python benchmarks/run.py memory` runs one part. `soak` runs only when it is named.
"""

import os
import platform
import sys
from pathlib import Path

sys.path.extend(str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/harness"))

import chatting
import extracting
import growing
import hooking
import limits
import remembering
import replicating
import rivals
import soaking
import viewing

PARTS = {
    "rivals": rivals.figures,
    "hooks": hooking.speed,
    "deltas": hooking.deltas,
    "growth": growing.figures,
    "dashboard": viewing.figures,
    "memory": remembering.figures,
    "team": replicating.figures,
    "chat": chatting.figures,
    "extraction": extracting.figures,
    "limits": limits.figures,
}


def main() -> None:
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| what | measured | baseline | target |\n|---|---|---|---|")
    missed = False
    for figure in (figure for part in sys.argv[1:] or PARTS for figure in (PARTS | {"soak": soaking.figures})[part]()):
        print(f"| {' | '.join(figure[:4])}{'' if figure.met else ' (missed)'} |", flush=True)
        missed |= not figure.met
    sys.exit(missed)


if __name__ == "__main__":
    main()
