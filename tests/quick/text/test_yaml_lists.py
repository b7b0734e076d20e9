"""Editing one list in a YAML file."""

import pytest
import yaml

from livectx.text.yaml_text import with_list_changed


@pytest.mark.parametrize(
    "text",
    [
        "# mine",
        "\ufeffnode: a # mine\r\n",
        "follow: []  # mine\nnode: a\n",
        "follow:  # mine\nnode: a",
        "follow: [/a, {url: /b}] # mine\n",
        "follow:\n- url: /a\n  ref: x\n# mine\n- /b\n\n# mine\nnode: a\n",
        "---\nfollow:\n    -\n      url: /a\n    - {url: /b} # mine\n",
        "{node: a} # mine",
    ],
)
def test_editing_the_list_keeps_the_rest_of_the_file(text):
    before = (yaml.safe_load(text) or {}).get("follow") or []
    edited = with_list_changed(text, "follow", [0] if before else [], [{"url": "a: #b"}])
    assert yaml.safe_load(edited)["follow"] == [*before[1:], {"url": "a: #b"}]
    assert (edited.count("# mine"), edited.count("\ufeff")) == (text.count("# mine"), text.count("\ufeff"))
    assert edited.count("\r") == edited.count("\n") * ("\r" in text)
