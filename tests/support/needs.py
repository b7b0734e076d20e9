"""Programs and data that a test needs. A missing one skips the test, except in CI, where it fails it."""

import importlib
import os
import shutil
from pathlib import Path

import pytest

from driver import SESSIONS, can_isolate, find_clients, node_22


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or lacking(f"{name} is not installed")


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


def shared(name):
    """Outside data, which is read in place because it has licences of its own."""
    folder = os.environ.get("LIVECTX_TEST_DATA")
    if not folder or not Path(folder, name).exists():
        lacking(f"LIVECTX_TEST_DATA does not name a folder that holds {name}")
    return Path(folder, name)


def client(name):
    prefix = os.environ.get("LIVECTX_TEST_CLIENTS")
    binary = find_clients(prefix).get(name) if prefix else None
    if binary is None:
        lacking(f"LIVECTX_TEST_CLIENTS does not name an npm prefix that holds {name}")
    if name in SESSIONS and SESSIONS[name].needs_node_22 and not node_22():
        lacking(f"LIVECTX_TEST_EDITORS does not name a prefix that holds Node.js 22, which {name} needs")
    if not can_isolate():
        lacking("no network namespace can be made, and a real client never runs without one")
    return binary
