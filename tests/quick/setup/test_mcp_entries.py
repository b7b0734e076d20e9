"""Changing the MCP server in the settings of a client keeps all else."""

import tomllib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livectx.core.clients import CLIENTS
from livectx.setup.mcp_entries import add_server, own_entry, remove_server, tools_of

PLACE = CLIENTS["codex"].installer.mcp_place({"HOME": "/u"}, "/u/.livectx/bin/livectx")
COMMAND = 'command = "/u/.livectx/bin/livectx"'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            f'[mcp_servers."livectx"]\n# One.\n{COMMAND}\nargs = [\n  "mcp",\n]\n'
            '# Two.\n[a]\n[mcp_servers.livectx.env]\n"K=" = "v"\n# Three.\n',
            "# One.\n# Two.\n[a]\n# Three.\n",
        ),
        (f"[mcp_servers]\nlivectx = {{ {COMMAND} }}\n# One.\nb = {{}}\n", "[mcp_servers]\n# One.\nb = {}\n"),
        (f"mcp_servers.livectx.{COMMAND}\n# One.\n", "# One.\n"),
        (f"\ufeffmcp_servers = {{livectx = {{{COMMAND}}}}}\n# One.\n", "\ufeffmcp_servers = {}\n# One.\n"),
    ],
)
def test_the_entry_goes_in_whatever_form_it_has_been_given(before, after):
    assert remove_server(before, PLACE, keep_section=False) == after


PIECES = st.lists(
    st.sampled_from(
        [
            "\n",
            "# A comment.\n",
            "  # [mcp_servers.livectx]\n",
            "[mcp_servers.livectx2]\n",
            "[[list]]\nlivectx = [\n[1], # One.\n]\n",
            '[[list]]\ntext = """\n\n[mcp_servers.livectx]\n"""\n',
        ]
    ),
    unique=True,
)


@given(PIECES, st.integers(0, 6))
def test_removing_the_table_leaves_all_that_is_above_and_below_it(pieces, at):
    above, below = "".join(pieces[:at]), "".join(pieces[at:])
    installed = add_server(above, PLACE) + below
    assert "livectx" in tomllib.loads(installed)["mcp_servers"]
    assert remove_server(installed, PLACE, keep_section=False) == above + below


@pytest.mark.parametrize("name", CLIENTS)
def test_another_choice_of_tools_changes_only_the_arguments(name):
    place = CLIENTS[name].installer.mcp_place({"HOME": "/u"}, "/u/.livectx/bin/livectx")
    mine = replace(place, entry=place.entry | {"timeout": 9})
    released = add_server("" if name == "codex" else "{}", mine, "all")
    assert own_entry(released, place) == mine.entry
    assert add_server(released, place) == released
    core = add_server(released, place, "core")
    assert (tools_of(own_entry(core, place)), add_server(core, place)) == ("core", core)
    assert own_entry(add_server(core, place, "all"), place) == mine.entry
