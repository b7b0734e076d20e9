"""The reference, the example configuration and the links of the docs are current."""

import re

import yaml

from livectx.core.settings.config import parse_config
from support import reference
from support.pages import ROOT, examples


def test_the_command_reference_is_current_and_every_command_has_an_example():
    assert (ROOT / "docs/commands.md").read_text() == reference.page(), "run `make docs`"
    assert all(f"Example: {path}" in text for path, text in reference.helps())


def test_the_example_configuration_is_valid_and_names_every_key():
    given = yaml.safe_load(examples("docs/configuration.md", "yaml")[0])
    config = parse_config(given, ROOT, "example").model_dump()
    assert given.keys() == config.keys()
    assert all(given[key].keys() == value.keys() for key, value in config.items() if isinstance(value, dict))


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else [""]
            assert anchor in (re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings), page.name
