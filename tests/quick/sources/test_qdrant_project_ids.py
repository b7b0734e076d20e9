"""The ids by which a rule in Qdrant names its project."""

import pytest

from livectx.core.sources.qdrant.layouts import project_ids


@pytest.mark.parametrize(
    ("remote_url", "expected"),
    [
        ("git@github.com:Acme/Shop.git", "c566806a55dc"),
        ("https://user:secret@github.com/acme/shop/", "c566806a55dc"),
        ("ssh://git@git.example.com:2222/team/api.git", "8863db902c7f"),
        ("https://github.com/ChrisGVE/workspace-qdrant-mcp.git", "4ed81466dec7"),
    ],
)
def test_project_ids(remote_url, expected):
    assert project_ids("/shop", remote_url)[0] == expected
