"""The programs that `.ci/editors-install` installs. PATH is never searched, so a user's own are never run."""

import os
from pathlib import Path

from support.needs import lacking

EDITORS = Path(__file__).resolve().parents[3] / "editors"


def installed(name):
    prefix = os.environ.get("LIVECTX_TEST_EDITORS")
    if not prefix or not Path(prefix, "bin", name).exists():
        lacking(f"LIVECTX_TEST_EDITORS does not name a prefix that holds bin/{name}")
    return Path(prefix, "bin", name).absolute()
