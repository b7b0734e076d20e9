"""A README in a followed repository is no rule."""

import asyncio

from livectx.core.settings.config import FollowConfig
from livectx.core.sources.followed import Fetched, followed_in
from livectx.core.sources.git_fetch import fetch
from livectx.plumbing.home import Home


def test_it_is_not_fetched(box):
    box.git("init")
    for name in ("README.md", "python/ReadMe.MD", "python/readme-style.md"):
        box.write(f"rules/{name}", "Text.")
    box.commit()
    (followed,) = followed_in(Home(box.home), [FollowConfig(url=str(box.project))])
    assert list(asyncio.run(fetch(followed)).texts) == ["python/readme-style.md"]


def test_it_is_left_out_of_a_copy_that_an_earlier_release_stored(tmp_path):
    Fetched("abc", {"README.md": "About.", "a.md": "Rule."}, {"b/readme.md": "is binary"}).save(tmp_path / "rules.json")
    assert Fetched.load(tmp_path / "rules.json") == Fetched("abc", {"a.md": "Rule."})
