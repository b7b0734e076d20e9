"""One suite for both stores."""

import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
import redis
from hypothesis import given, settings
from hypothesis import strategies as st

from livectx import LivectxError
from livectx.chat import (
    ChatError,
    Chats,
    FileReference,
    StoreUnavailableError,
    TooLargeError,
    UnknownActionError,
    UnknownRoleError,
)

pytestmark = pytest.mark.each_python

ANN = ("customer", "ann")


async def expiry(chats):
    while await chats.active():
        await asyncio.sleep(0.05)


async def test_state_merges_by_key_and_an_update_past_the_limit_changes_nothing(chats):
    await chats.update_state(*ANN, {"flow": "search", "page": 1, "note": "é" * 2000})
    before = (await chats.update_state(*ANN, {"page": 2, "flow": None})).state
    assert before == {"page": 2, "note": "é" * 2000}
    for more in ("x" * 1200, "x" * 100_000):
        with pytest.raises(TooLargeError, match="5 KB"):
            await chats.update_state(*ANN, {"page": 3, "more": more})
    assert (await chats.get(*ANN)).state == before


async def test_bad_input_is_refused_and_stores_nothing(chats):
    with pytest.raises(UnknownRoleError, match="customer, admin"):
        await chats.get("Customer", "ann")
    with pytest.raises(TooLargeError, match="1 MB"):
        await chats.add_message(*ANN, "é" * 600_000)
    for state in ({"a": float("nan")}, {"a": {1, 2}}, {"a": "\ud800"}, ["a"], {"a": json.loads("[" * 40 + "]" * 40)}):
        with pytest.raises(ChatError):
            await chats.update_state(*ANN, state)
    for call in (chats.get("customer", ""), chats.add_message(*ANN, "x", speaker="root"), chats.add_message(*ANN, 5)):
        with pytest.raises(ChatError):
            await call
    assert await chats.active() == []
    assert (await chats.add_message(*ANN, "x" * 1024 * 1024)).message_count == 1


async def test_an_action_is_confirmed_once_also_by_racing_callers(chats):
    action = await chats.propose_action(*ANN, "refund", {"order": 7})
    other = await chats.propose_action(*ANN, "ship")
    with pytest.raises(UnknownActionError):
        await chats.confirm_action("customer", "bob", action.id)
    raced = await asyncio.gather(*(chats.confirm_action(*ANN, action.id) for _ in range(20)), return_exceptions=True)
    (won,) = [outcome for outcome in raced if not isinstance(outcome, UnknownActionError)]
    assert (won.name, won.arguments, won.status) == ("refund", {"order": 7}, "confirmed")
    assert (await chats.get(*ANN)).pending_actions == [other]
    assert (await chats.cancel_action(*ANN, other.id)).status == "cancelled"
    assert (await chats.get(*ANN)).pending_actions == []


async def test_an_expired_chat_is_really_deleted_and_says_so_once(chats, raw):
    await chats.add_message("brief", "ann", "My parcel is heliotrope.")
    action = await chats.propose_action("brief", "ann", "refund")
    assert b"heliotrope" in raw()
    await expiry(chats)
    assert b"heliotrope" not in raw()
    with pytest.raises(UnknownActionError, match="afresh"):
        await chats.confirm_action("brief", "ann", action.id)
    first, second = await chats.get("brief", "ann"), await chats.get("brief", "ann")
    assert first.expired is True
    assert first.message_count == 0
    assert "afresh" in first.notice
    assert second.expired is False
    assert second.notice is None


async def test_a_reset_leaves_nothing_and_is_no_expiry(chats, raw):
    await chats.add_message(*ANN, "My parcel is heliotrope.")
    await chats.reset(*ANN)
    assert b"heliotrope" not in raw()
    chat = await chats.get(*ANN)
    assert chat.message_count == 0
    assert chat.expired is False


async def test_in_sqlite_each_use_renews_and_the_marker_lasts_a_day(tmp_path):
    now = [0.0]
    async with Chats(path=tmp_path / "chats.db", clock=lambda: now[0]) as chats:
        await chats.update_state(*ANN, {"a": 1})
        seen = []
        for wait in (1700, 1700, 1801, 1800 + 86_000, 1800 + 86_401):
            now[0] += wait
            seen.append(((chat := await chats.get(*ANN)).state, chat.expired))
    assert seen == [({"a": 1}, False), ({"a": 1}, False), ({}, True), ({}, True), ({}, False)]


async def test_in_redis_each_use_renews_and_the_marker_lasts_a_day(redis_server):
    async with Chats(redis_url=redis_server.url) as chats:
        await chats.get("admin", "ann")
        with redis.Redis.from_url(redis_server.url) as client:
            keys = client.keys("*admin:ann")
            assert all(client.expire(key, 5) for key in keys)
            await chats.get("admin", "ann")
            assert sorted(round(client.ttl(key), -2) for key in keys) == [3600, 3600 + 86_400]


async def test_no_secret_is_stored(chats, raw):
    token = "ghp_" + "a1B2" * 9
    await chats.add_message(*ANN, f"password: swordfish\n```sh\nexport T={token}\n```\nCard 4111 1111 1111 1111 123")
    state = {"user": {"newPassword": "opensesame"}, "card": 5555555555554444, "max_tokens": 5, "at": 1766656800004}
    chat = await chats.update_state(*ANN, state)
    await chats.propose_action(*ANN, "pay", {"cards": ["3782-822463-10005"], "api_keys": ["tiny"], "dbPass": "tiny"})
    assert chat.state == state | {"user": {"newPassword": "[removed]"}, "card": "[removed]"}
    secrets = ("swordfish", token, "4111 1111", "opensesame", "5555555555554444", "822463", "tiny")
    assert [secret for secret in secrets if secret.encode() in raw()] == []


async def test_the_audit_log_has_who_what_and_when_and_is_bounded(chats, monkeypatch):
    started = time.time()
    await chats.add_message(*ANN, "heliotrope")
    await chats.get("admin", "a:b")
    with pytest.raises(UnknownActionError):
        await chats.cancel_action(*ANN, "heliotrope")
    log = await chats.audit_log()
    assert [(entry.role, entry.user, entry.operation, entry.found) for entry in log] == [
        (*ANN, "cancel action (refused)", True),
        ("admin", "a:b", "read", False),
        (*ANN, "add message", False),
    ]
    assert started <= log[-1].time <= log[0].time <= time.time()
    for store in ("sqlite", "redis"):
        monkeypatch.setattr(f"livectx.chat.stores.{store}.AUDIT_ENTRIES", 5)
    for _ in range(9):
        await chats.get(*ANN)
    assert len(await chats.audit_log()) == 5


async def test_old_messages_fold_into_a_summary_that_keeps_every_reference(chats, raw):
    for number in range(130):
        chat = await chats.add_message(
            *ANN, f"Step {number}. See src/m{number}.py:3-4 and `load_{number}`, aside{number}."
        )
        assert (chat.summary is None) == (number < 50)
    context = await chats.build_enriched_context(*ANN, token_limit=100_000)
    assert len(context.messages) <= 51
    text = json.dumps(context.messages)
    assert all(f"src/m{number}.py:3-4" in text and f"load_{number}" in text for number in range(130))
    assert "user: Step 0." in chat.summary
    assert (chat.message_count, chat.referenced_files[0]) == (130, FileReference("src/m0.py", 3, 4))
    assert "aside1." not in text


async def test_the_callers_summariser_and_counter_are_used_and_a_failing_summariser_loses_nothing(place):
    async def summarise(earlier, messages):
        if earlier:
            raise TimeoutError
        return f"{len(messages)} were said; password=swordfish"

    async with Chats(**place, summarise=summarise, count_tokens=len) as chats:
        for number in range(51):
            chat = await chats.add_message(*ANN, f"About f{number}.py\n```\nabcde\n```")
        assert chat.summary.endswith("f10.py\n11 were said; password=[removed]")
        assert [block.tokens for block in chat.code_blocks] == [5]
        for _ in range(11):
            chat = await chats.add_message(*ANN, "More.")
        assert "user: About f21.py" in chat.summary


WORKER = """
import asyncio, json, sys
from livectx.chat import Chats, UnknownActionError
async def main(place, name, action):
    async with Chats(**json.loads(place), required="redis" in place[:9]) as chats:
        for n in range(20):
            await chats.update_state("customer", "ann", {f"{name}{n}": n})
            await chats.add_message("customer", "ann", f"See {name}{n}.py")
        try:
            print((await chats.confirm_action("customer", "ann", action)).status, end="")
        except UnknownActionError:
            pass
asyncio.run(main(*sys.argv[1:]))
"""


async def test_processes_that_share_a_chat_lose_nothing(chats, place):
    action = await chats.propose_action(*ANN, "refund")
    command = [sys.executable, "-c", WORKER, json.dumps(place)]
    workers = [subprocess.Popen([*command, name, action.id], stdout=subprocess.PIPE) for name in "abcd"]
    assert sorted(worker.communicate()[0] for worker in workers) == [b"", b"", b"", b"confirmed"]
    chat = await chats.get(*ANN)
    assert (len(chat.state), chat.message_count, len(chat.referenced_files)) == (80, 80, 80)
    text = json.dumps((await chats.build_enriched_context(*ANN)).messages)
    assert all(file.path in text for file in chat.referenced_files)


NAMES = st.lists(st.sampled_from([*"a:/%*. A\né", "%3A", "%2F", "e\u0301", "\0"]), min_size=1, max_size=3).map("".join)
ROLES = ["a", "a:", "a:a", "A", "a%3A", "*"]


def test_no_role_or_user_name_reaches_anothers_chat(place):
    @settings(max_examples=25)
    @given(st.lists(st.tuples(st.sampled_from(ROLES), NAMES), min_size=10, max_size=20, unique=True))
    def check(pairs):
        # The same characters, divided elsewhere.
        shifted = ((role, f"{r}:{u}"[len(role) + 1 :]) for r, u in pairs for role in ROLES if r.startswith(role))
        runner.run(use(list(dict.fromkeys([*pairs, *shifted]))))

    async def use(pairs):
        for number, pair in enumerate(pairs):
            assert (await chats.update_state(*pair, {str(number): 1})).state == {str(number): 1}
        assert {(chat["role"], chat["user"]) for chat in await chats.active()} == set(pairs)
        for pair in pairs:
            await chats.reset(*pair)

    with asyncio.Runner() as runner:
        chats = Chats(**place, ttl_seconds=dict.fromkeys(ROLES, 600))
        check()
        runner.run(chats.close())


async def test_a_newer_format_is_refused(chats, place):
    await chats.get(*ANN)
    if "path" in place:
        with closing(sqlite3.connect(place["path"])) as connection:
            connection.execute("PRAGMA user_version = 2")
    else:
        with redis.Redis.from_url(place["redis_url"]) as client:
            client.hset("livectx:chat:customer:ann", "head", '{"format": 2}')
    with pytest.raises(LivectxError, match="format 2"):
        async with Chats(**place) as other:
            await other.get(*ANN)


async def test_without_redis_calls_are_degraded_or_fail_and_then_recover(redis_server):
    url = redis_server.url.replace("//", "//default:swordfish@")
    async with Chats(redis_url=url) as chats, Chats(redis_url=url, required=True) as strict:
        action = await chats.propose_action(*ANN, "refund")
        redis_server.close()
        chat = await chats.update_state(*ANN, {"a": 1})
        assert chat.degraded is True
        assert chat.notice
        assert (await chats.confirm_action(*ANN, action.id)).status == "unknown"
        assert (await chats.reset(*ANN)).degraded
        assert (await chats.build_enriched_context(*ANN, system_prompt="Hi")).degraded
        for call in (strict.get(*ANN), Chats(redis_url=url, required=True).__aenter__()):
            with pytest.raises(StoreUnavailableError, match=redis_server.url):
                await call
        assert "swordfish" not in chats.problem
        redis_server.start()
        assert not (await chats.get(*ANN)).degraded
        assert not (await strict.get(*ANN)).degraded
        assert chats.problem is None


async def test_a_full_redis_still_deletes_and_a_wrong_url_is_refused_at_once(redis_server):
    with pytest.raises(LivectxError, match="timeout"):
        Chats(redis_url=f"{redis_server.url}?timeout=5")
    async with Chats(redis_url=redis_server.url) as chats:
        await chats.get(*ANN)
        with redis.Redis.from_url(redis_server.url) as client:
            client.config_set("maxmemory", 1)
        assert (await chats.add_message(*ANN, "heliotrope")).degraded
        assert "maxmemory" in chats.problem
        assert "heliotrope" not in chats.problem
        await chats.reset(*ANN)
        assert await chats.active() == []


async def test_closing_lets_a_call_end(place):
    async with Chats(**place) as chats:
        call = asyncio.create_task(chats.add_message(*ANN, "a.py " * 50_000))
        await asyncio.sleep(0)
    assert (await call).message_count == 1


async def test_a_frozen_redis_is_waited_for_only_once(redis_server):
    async with Chats(redis_url=redis_server.url) as chats:
        await chats.update_state(*ANN, {"a": 1})
        redis_server.process.send_signal(signal.SIGSTOP)
        # Were each to wait for its timeout, the test's own would run out first.
        assert all([(await chats.get(*ANN)).degraded for _ in range(1000)])
        redis_server.process.send_signal(signal.SIGCONT)
        while (chat := await chats.get(*ANN)).degraded:
            await asyncio.sleep(0.02)
        assert chat.state == {"a": 1}


def test_the_shop_assistant(place):
    script = Path(__file__).parents[3] / "examples/shop_assistant.py"
    options = ["--redis", place["redis_url"]] if "redis_url" in place else []
    printed = subprocess.run([sys.executable, script, *options], capture_output=True, text=True, check=True).stdout
    assert [line.removeprefix("    shop: ") for line in printed.splitlines()[1::2]] == [
        "We have: steel kettle, glass kettle, travel kettle.",
        "The glass kettle, at 24.",
        'The travel kettle would go from 31 to 19. Say "confirm".',
        "The glass kettle, at 24.",
        "The price is changed.",
        "Nothing is waiting.",
        "The travel kettle, at 19.",
        "This conversation was idle for a while, so it has started afresh. The cheapest of what?",
        "We have: toaster.",
        "Done. What can I find for you?",
        "The cheapest of what?",
    ]
