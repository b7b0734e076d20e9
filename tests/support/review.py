"""Text and proposals for the tests of what waits for review."""

from livectx.core.corrections.proposals import Proposals
from livectx.plumbing.home import Home

TAGS = "\U000e0068\U000e0069"
TAGS_SPELT_OUT = r"\U000e0068\U000e0069"
_FLAG_OF_WALES = "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f"
_HEART_ON_FIRE = "\u2764\ufe0f\u200d\U0001f525"
_PERSIAN = "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645"
_HEBREW = "\u2067\u05e9\u05dc\u05d5\u05dd\u2069\u200f"
AS_PEOPLE_WRITE = f"{_FLAG_OF_WALES} {_HEART_ON_FIRE} {_PERSIAN} {_HEBREW}"


def propose(box, text):
    """Do what the MCP tool does, without the time that its process takes to start. Return the id."""
    proposal = Proposals(Home(box.home)).add(str(box.project), text, "tester")
    with box.http() as client:
        client.post("/v1/proposed", json={"project": str(box.project)}).raise_for_status()
    return proposal.id
