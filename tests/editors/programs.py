"""The programs that `.ci/editors-install` installs. PATH is never searched, so a user's own are never run."""

import importlib
import os
from pathlib import Path

from support.needs import lacking

EDITORS = Path(__file__).resolve().parents[2] / "editors"


def installed(name):
    prefix = os.environ.get("LIVECTX_TEST_EDITORS")
    if not prefix or not Path(prefix, "bin", name).exists():
        lacking(f"LIVECTX_TEST_EDITORS does not name a prefix that holds bin/{name}")
    return Path(prefix, "bin", name).absolute()


def library(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        lacking(f"the Python package {name} is not installed")


def browser():
    path = os.environ.get("LIVECTX_TEST_BROWSER")
    if not path or not Path(path).exists():
        lacking("LIVECTX_TEST_BROWSER does not name a Chromium")
    return path
