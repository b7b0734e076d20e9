"""The stored form of `installed.json`, which tells `uninstall` what `install` found."""

import json


def test_its_keys_are_fixed(box):
    box.run("install", "claude-code", "--no-service")
    stored = json.loads((box.home / "data/installed.json").read_text())
    folder = box.user / ".claude"
    assert (stored.keys(), stored["format"]) == ({"format", "files"}, 1)
    assert stored["files"][str(folder / "settings.json")] == {
        "folder": str(folder),
        "was": None,
        "keep": [],
        "added": [],
    }
