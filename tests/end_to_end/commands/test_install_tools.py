"""`install --mcp` chooses the memory's tools."""

from livectx.core.clients import CLIENTS


def test_a_choice_of_tools_lasts_until_another_is_made(box):
    def install(*options):
        return box.run("install", *CLIENTS, "--no-service", *options).stdout

    def installed():
        return [(one["tools"], one["clients"]) for one in box.json("status")["mcp_tools"]]

    box.start()
    assert "add `mcp__livectx` to `permissions.allow`" in install()
    assert installed() == [("core", list(CLIENTS))]
    assert "core: 5 tools, about" in box.run("status").stdout
    for choice, expected in (("all", [("all", list(CLIENTS))]), ("none", [])):
        install("--mcp", choice)
        assert "added to" not in install()
        assert installed() == expected
    assert not (box.user / ".claude.json").exists()
    box.run("uninstall")
    assert not (box.user / ".codex").exists()
