"""`make bench`: each figure beside its baseline from the same run. Exits 1 if a target is missed.

`python benchmarks/run.py memory` runs one part. `soak` and `understanding` run only when they are named.
"""

import argparse
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

sys.path.extend(str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/harness"))

import understanding.report
from figure import Figure

# A part is imported only when it runs, so that one part does not need the libraries of another.
USUAL_PARTS = {
    "rivals": "rivals:figures",
    "hooks": "hook_speed:speed",
    "deltas": "hook_speed:deltas",
    "guards": "guard_speed:figures",
    "stale": "stale_speed:figures",
    "projects": "many_projects:figures",
    "growth": "growth:figures",
    "dashboard": "dashboard_speed:figures",
    "memory": "memory_speed:figures",
    "mcp": "mcp_cost:figures",
    "team": "team_speed:figures",
    "chat": "chat_speed:figures",
    "extraction": "chat_extraction:figures",
    "guard-accuracy": "guard_accuracy:figures",
    "guard-sessions": "guard_sessions:figures",
    "audit": "audit_speed:figures",
    "suggestions": "suggestion_accuracy:figures",
    "limits": "limits:figures",
}
PARTS = USUAL_PARTS | {"soak": "soak:figures"}


def parse_options() -> argparse.Namespace:
    names = [*PARTS, "understanding"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(USUAL_PARTS), help=", ".join(names))
    understanding.report.add_options(parser)
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in names]:
        parser.error(f"there is no part {unknown[0]}; the parts are {', '.join(names)}")
    return options


def figures(options: argparse.Namespace) -> Iterator[Figure]:
    for part in options.parts:
        yield from understanding.report.figures(options) if part == "understanding" else resolve_name(PARTS[part])()


def main() -> None:
    options = parse_options()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| what | measured | baseline | target |\n|---|---|---|---|")
    missed = False
    for figure in figures(options):
        print(f"| {' | '.join(figure[:4])}{'' if figure.met else ' (missed)'} |", flush=True)
        missed |= not figure.met
    sys.exit(missed)


if __name__ == "__main__":
    main()
