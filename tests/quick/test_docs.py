"""The reference, the example configuration and the links of the docs are current."""

import re

import yaml

from livectx.core.settings.loading import parse_config
from support import clients_reference, reference, settings_reference
from support.pages import ROOT, examples


def test_the_command_reference_is_current_and_every_command_has_an_example():
    assert (ROOT / "docs/commands.md").read_text() == reference.page(), "run `make docs`"
    assert all(f"Example: {path}" in text for path, text in reference.helps())


def test_the_configuration_reference_is_current_and_explains_every_key():
    assert (ROOT / "docs/configuration.md").read_text() == settings_reference.page(), "run `make docs`"
    assert [name for name, _, meaning in settings_reference.rows() if not meaning] == []


def test_the_example_configuration_is_valid():
    given = yaml.safe_load(examples("docs/configuration.md", "yaml")[0])
    assert parse_config(given, ROOT, "example").budget.tokens_per_session == given["budget"]["tokens_per_session"]


def test_the_client_tables_are_current():
    assert (ROOT / "docs/client-tables.md").read_text() == clients_reference.page(), "run `make docs`"


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
            assert anchor in anchors, (page.name, target)
