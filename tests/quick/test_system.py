"""What differs between systems, by simulation."""

import errno
import os
import socket
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from livectx.cli import livectx
from livectx.core.settings.exclusion import is_excluded
from livectx.core.settings.loading import load_config
from livectx.memory.database import Memory
from livectx.plumbing import system
from livectx.plumbing.errors import NewerFormatError
from livectx.plumbing.home import Home

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


@pytest.fixture
def become(monkeypatch):
    def become(name, host="desk.local", hardware="first"):
        monkeypatch.setattr(system, "NAME", name)
        monkeypatch.setattr(system, "_hardware_uuid", lambda: hardware)
        monkeypatch.setattr(socket, "gethostname", lambda: host)

    return become


@pytest.mark.parametrize(
    ("name", "written", "folder", "expected"),
    [
        ("macos", "/Users/me/Clients", "/users/ME/clients/src", True),
        ("macos", f"/code/{COMPOSED}", f"/code/{DECOMPOSED.upper()}", True),
        ("macos", f"/code/{DECOMPOSED}", f"/code/{COMPOSED}", True),
        ("macos", "/code/Shop", "/code/shops", False),
        ("wsl", "/mnt/c/Clients", "/mnt/c/clients/src", True),
        ("wsl", "/home/me/Clients", "/home/me/clients", False),
        ("linux", "/mnt/c/Clients", "/mnt/c/clients", False),
        ("linux", f"/code/{COMPOSED}", f"/code/{DECOMPOSED}", False),
        ("linux", "/code/Clients", "/code/Clients/src", True),
    ],
)
def test_off_and_exclude_ignore_what_the_file_system_ignores(become, name, written, folder, expected):
    become(name)
    assert is_excluded(folder, (), frozenset({written})) is expected
    assert is_excluded(folder, (written,), frozenset()) is expected
    assert is_excluded(f"{folder}/inner", (f"{written.rpartition('/')[2]}/*",), frozenset()) is expected


@pytest.mark.parametrize(("name", "is_same"), [("macos", True), ("linux", False)])
def test_on_finds_a_folder_that_was_turned_off_under_another_spelling(box, become, name, is_same):
    become(name)
    home = Home(box.home)
    home.set_folders_off(off := frozenset({str(box.root / "SHOP")}))
    assert CliRunner().invoke(livectx, ["on", str(box.project / "inner")]).exit_code == (1 if is_same else 0)
    assert CliRunner().invoke(livectx, ["on", str(box.project)]).exit_code == 0
    assert home.folders_off() == (frozenset() if is_same else off)


def test_the_default_node_name_outlasts_the_network_but_not_a_copy_to_another_machine(box, become):
    home = Home(box.home)
    box.configure(node=None)

    def name_at_start(*machine):
        become(*machine)
        home.keep_node_name()
        return load_config(home).node

    name_at_start("linux")
    assert not home.node.exists()
    assert name_at_start("macos", "desk.local") == "desk.local"
    assert name_at_start("macos", "dhcp-17") == "desk.local"
    assert name_at_start("macos", "copy.local", "second") == "copy.local"
    home.node.write_text("{")
    assert name_at_start("macos", "dhcp-18") == "dhcp-18"
    box.configure(node="chosen")
    assert name_at_start("macos") == "chosen"
    home.node.write_text('{"format": 2}')
    with pytest.raises(NewerFormatError):
        name_at_start("macos")


def test_the_replica_id_outlasts_an_upgrade_and_the_network_but_not_a_copy_to_another_machine(tmp_path, become):
    def replica_id(*machine):
        become(*machine)
        with closing(Memory(tmp_path / "memory.db")) as memory, memory.writing() as writer:
            return writer.meta["replica"]

    # Linux stores the host name, as earlier releases did on macOS.
    first = replica_id("linux", "desk.local")
    assert replica_id("macos", "desk.local") == first
    assert replica_id("macos", "dhcp-17") == first
    assert replica_id("macos", "dhcp-17", "second") != first
    assert replica_id("linux", "one") != replica_id("linux", "clone")


@pytest.mark.skipif(sys.platform != "darwin", reason="only macOS has this call")
def test_a_real_mac_has_a_machine_id():
    assert int(system.machine_id(), 16) != 0


@pytest.mark.parametrize(
    ("name", "number", "is_advised"),
    [("macos", errno.EHOSTUNREACH, True), ("macos", errno.ECONNREFUSED, False), ("linux", errno.EHOSTUNREACH, False)],
)
def test_only_no_route_to_host_on_macos_gets_advice(become, name, number, is_advised):
    become(name)
    assert bool(system.local_network_advice(OSError(number, os.strerror(number)))) is is_advised
