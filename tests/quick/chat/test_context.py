"""What goes to the model, and what is taken out of it first."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livectx.chat import Chats, CodeBlock, calculate_token_budget, estimate_tokens, prioritize_context_items

ANN = ("customer", "ann")
COUNTERS = {
    "estimate": estimate_tokens,
    "characters": len,
    "words": lambda text: len(text.split()),
    "not additive": lambda text: len(text) // 3 + text.count("\n") ** 2,
    "not monotone": lambda text: len(text) // 2 + len(text) % 7,
}
PIECES = ["word ", "漢字。", "\n", "```py\nx = f(1)\n```\n", "~~~\n``` y\n~~~\n", " a.py:3 ", "`do_it` ", "z" * 90]
TEXTS = st.builds(str.__mul__, st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.integers(1, 12))


@pytest.fixture
async def chats(tmp_path):
    async with Chats(path=tmp_path / "chats.db") as opened:
        yield opened


def text_of(context):
    return "\n".join(message["content"] for message in context.messages)


@pytest.mark.parametrize("name", COUNTERS)
def test_a_context_never_exceeds_its_limit_and_ends_with_the_latest_message(tmp_path, name):
    count = COUNTERS[name]

    @settings(max_examples=20)
    @given(st.lists(TEXTS, min_size=1, max_size=8), st.booleans(), TEXTS, st.lists(TEXTS, max_size=3), st.data())
    def check(texts, long, prompt, rules, data):
        limits = data.draw(st.lists(st.integers(8, 200) | st.integers(8, 5000), min_size=10, max_size=10))
        runner.run(use((texts * 52)[-52:] if long else texts, prompt, rules, limits))

    async def use(texts, prompt, rules, limits):
        await chats.reset(*ANN)
        await chats.update_state(*ANN, {"flow": prompt[:300]})
        for text in texts:
            await chats.add_message(*ANN, text)
        for limit in limits:
            context = await chats.build_enriched_context(*ANN, token_limit=limit, system_prompt=prompt, rules=rules)
            assert sum(count(message["content"]) for message in context.messages) <= context.tokens <= limit
            last = context.messages[-1]["content"]
            if count(texts[-1]) + 4 <= limit:
                assert last == texts[-1]
            else:
                assert texts[-1].startswith(last.partition(" […] ")[0])

    with asyncio.Runner() as runner:
        chats = Chats(path=tmp_path / "chats.db", count_tokens=count)
        check()
        runner.run(chats.close())


def test_the_shares():
    assert list(vars(calculate_token_budget(1000, has_summary=True)).values()) == [200, 100, 300, 400]
    assert list(vars(calculate_token_budget(1001)).values()) == [200, 0, 350, 451]


def test_code_is_ranked_and_kept_whole():
    facts = [
        ("a", 10, None, 9),
        ("b", 10, "x.py", 1),
        ("c", 10, "x.py", 2),
        ("d", 50, "x.py", 2),
        ("e", 5, "s/y.py", 0),
    ]
    blocks = [CodeBlock("", code, 1, tokens, file, message) for code, tokens, file, message in facts]
    assert [block.code for block in prioritize_context_items(blocks, current_file="C:\\s\\y.py")] == list("edcba")
    assert [block.code for block in prioritize_context_items(blocks, 25, current_file="y.py")] == list("ecb")


async def test_an_unused_share_goes_to_the_others(chats):
    await chats.add_message(*ANN, "Hello.")
    prompt = "Be brief. " * 200
    context = await chats.build_enriched_context(*ANN, token_limit=estimate_tokens(prompt) + 30, system_prompt=prompt)
    assert [message["content"] for message in context.messages] == [prompt, "Hello."]
    for number in range(45):
        await chats.add_message(*ANN, f"Message {number} " + "talk " * 20)
    assert 900 < (await chats.build_enriched_context(*ANN, token_limit=1000)).tokens <= 1000


async def test_old_code_comes_back_once_and_not_in_the_systems_voice(chats):
    await chats.update_state(*ANN, {"flow": "review"})
    await chats.add_message(*ANN, "In cart.py:\n```python\ndef total(): ...\n```")
    for _ in range(30):
        await chats.add_message(*ANN, "talk " * 40)
    for limit, wanted in ((600, "From cart.py:\n```python\ndef total(): ...\n```"), (9000, "In cart.py:")):
        context = await chats.build_enriched_context(*ANN, token_limit=limit, system_prompt="Help.", rules=["Be kind."])
        assert text_of(context).count("def total") == 1
        assert wanted in text_of(context)
        system = 'Help.\n\nThe conversation\'s state, as JSON: {"flow":"review"}\n\nBe kind.'
        assert [message["content"] for message in context.messages if message["role"] == "system"] == [system]


async def test_one_long_message_pushes_out_neither_the_system_prompt_nor_itself(chats):
    await chats.update_state(*ANN, {"flow": "refund"})
    await chats.add_message(*ANN, "The log:\n" + "line\n" * 9000 + "It ended.", speaker="tool")
    for more, prompt in ((None, "No refunds."), ("So?", "No refunds."), ("So?", "No refunds. " * 9000)):
        if more:
            await chats.add_message(*ANN, more)
        text = text_of(await chats.build_enriched_context(*ANN, token_limit=2000, system_prompt=prompt))
        assert "No refunds." in text
        assert '"flow"' in text
        assert ("It ended." in text) == (len(prompt) < 20)


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Password: a then", "Password: [removed] then"),
        ('{"db_password": "two words", "a": 1}', '{"db_password": "[removed]", "a": 1}'),
        ("**Password:** swordfish", "**Password:** [removed]"),
        ("PASSWORD='a b'", "PASSWORD='[removed]'"),
        ("postgres://me:s3cretly@db/x", "postgres://me:[removed]@db/x"),
        ("order 12 4111-1111-1111-1111 12 29", "order 12 [removed] 12 29"),
        ("卡号是4111111111111111谢谢", "卡号是[removed]谢谢"),
        ('password: str = "a b"', 'password: str = "[removed]"'),
        ("env['DB_PASSWORD'] = b'a b'", "env['DB_PASSWORD'] = b'[removed]'"),
        ("password: |\n  swordfish\nnext", "password: |\n  [removed]\nnext"),
        (
            'password: `a b`, password=“a b”, password=\\"a b\\"',
            'password: `[removed]`, password=“[removed]”, password=\\"[removed]\\"',
        ),
        ('{"password":123,"a":1}', '{"password":[removed],"a":1}'),
        ("4111111111111111.", "[removed]."),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----!", "[removed]!"),
        ("4111 1111 1111 1112, 0.4111111111111111, I forgot my password.", None),
        ("if password == given:\n    return tokens", None),
    ],
)
async def test_what_is_removed(chats, said, kept):
    await chats.add_message(*ANN, said)
    assert text_of(await chats.build_enriched_context(*ANN)) == (kept or said)
