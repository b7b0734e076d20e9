"""A 403 from Qdrant may be about one collection, or about the size of a page."""

import asyncio
from contextlib import closing

import pytest

from livectx.core.sources.qdrant.store import RuleStore
from support.qdrant_server import StandIn


class Refusing(StandIn):
    forbidden = ()

    def act(self, method, name, action, body):
        if name in self.forbidden:
            return 403, f"Forbidden: Access to collection {name} is required"
        status, result = super().act(method, name, action, body)
        # Qdrant 1.13 answers so in strict mode.
        return (403, result.replace("Bad request", "Forbidden")) if status == 400 else (status, result)


@pytest.fixture
def server():
    with closing(Refusing()) as made:
        made.collections = {name: {1: {"label": name, "content": "A rule."}} for name in ("rules", "memory")}
        yield made
    assert made.violations == []


def polled(store):
    asyncio.run(store.poll())
    return sorted(rule.name for rule in store.snapshot.rules), [problem.source for problem in store.problems]


def test_a_collection_that_the_key_may_not_read_costs_only_itself(server):
    store, server.forbidden = RuleStore(url=server.url), ["memory"]
    assert polled(store) == (["rules"], [])
    assert polled(RuleStore(url=server.url, collections=["memory", "rules", "x"])) == (["rules"], ["qdrant:memory"])
    server.forbidden = []
    assert polled(store) == (["memory", "rules"], [])
    server.forbidden = ["memory"]
    server.collections["rules"][2] = {"label": "new", "content": "Another."}
    assert polled(store) == (["memory", "new", "rules"], ["qdrant:memory"])
    server.forbidden = ["rules", "memory"]
    assert polled(store)[0] == ["memory", "new", "rules"]
    assert "refused the API key" in store.failure.message


def test_pages_get_smaller_when_strict_mode_answers_403(server):
    server.largest_page = 5
    server.collections["rules"] = {n: {"label": f"r{n}", "content": "A rule."} for n in range(9)}
    names, problems = polled(RuleStore(url=server.url))
    assert (len(names), problems) == (10, [])
