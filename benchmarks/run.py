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
from figure import HEADER, Figure, with_tables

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
PAGE = Path(__file__).parent.parent / "docs/performance.md"


def parse_options() -> argparse.Namespace:
    names = [*PARTS, "understanding"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(USUAL_PARTS), help=", ".join(names))
    parser.add_argument("--write", action="store_true", help="also rewrite those parts' tables in docs/performance.md")
    understanding.report.add_options(parser)
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in names]:
        parser.error(f"there is no part {unknown[0]}; the parts are {', '.join(names)}")
    return options


def figures(part: str, options: argparse.Namespace) -> Iterator[Figure]:
    yield from understanding.report.figures(options) if part == "understanding" else resolve_name(PARTS[part])()


def main() -> None:
    options = parse_options()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print(HEADER)
    measured = dict[str, list[Figure]]()
    for part in options.parts:
        for figure in figures(part, options):
            print(figure.row, flush=True)
            measured.setdefault(part, []).append(figure)
        if options.write:
            PAGE.write_text(with_tables(PAGE.read_text(), measured))
    sys.exit(not all(figure.met for found in measured.values() for figure in found))


if __name__ == "__main__":
    main()
