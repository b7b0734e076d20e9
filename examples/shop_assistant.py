"""A shop assistant that keeps its place in a conversation. A few `if`s stand in for the model, so it needs no key.

python examples/shop_assistant.py [--redis redis://localhost:6379]
"""

import argparse
import asyncio
import re
import tempfile
from pathlib import Path

from livectx.chat import Chat, Chats, UnknownActionError

# Short, so that the expiry can be watched.
CUSTOMER_SECONDS = 2
PRICES = {"steel kettle": 39, "glass kettle": 24, "travel kettle": 31, "toaster": 45}


async def reply(chats: Chats, role: str, user: str, text: str) -> str:
    if text == "start over":
        await chats.reset(role, user)
        return "Done. What can I find for you?"
    chat = await chats.add_message(role, user, text)
    answer = await (manage if role == "admin" else sell)(chats, chat, user, text)
    await chats.add_message(role, user, answer, speaker="assistant")
    return f"{chat.notice} {answer}" if chat.notice else answer


async def sell(chats: Chats, chat: Chat, user: str, text: str) -> str:
    if "cheapest" in text:
        if not (shown := chat.state.get("shown")):
            return "The cheapest of what?"
        name = min(shown, key=PRICES.__getitem__)
        return f"The {name}, at {PRICES[name]}."
    shown = [name for name in PRICES if name.split()[-1] in text]
    await chats.update_state("customer", user, {"shown": shown})
    return f"We have: {', '.join(shown) or 'nothing like that'}."


async def manage(chats: Chats, chat: Chat, user: str, text: str) -> str:
    if (asked := re.fullmatch(r"set the (.+) to (\d+)", text)) and asked[1] in PRICES:
        await chats.propose_action("admin", user, "set_price", {"item": asked[1], "price": int(asked[2])})
        return f'The {asked[1]} would go from {PRICES[asked[1]]} to {asked[2]}. Say "confirm".'
    if text != "confirm" or not chat.pending_actions:
        return "Nothing is waiting."
    try:
        action = await chats.confirm_action("admin", user, chat.pending_actions[-1].id)
    except UnknownActionError:
        return "That was dealt with a moment ago."
    if action.status != "confirmed":
        return "That cannot be confirmed just now."
    PRICES[action.arguments["item"]] = action.arguments["price"]
    return "The price is changed."


async def main(redis_url: str | None, folder: str) -> None:
    lifetimes = {"customer": CUSTOMER_SECONDS, "admin": 3600}
    async with Chats(redis_url=redis_url, path=Path(folder, "chats.db"), ttl_seconds=lifetimes) as chats:

        async def say(role: str, text: str) -> None:
            print(f"{role}: {text}\n    shop: {await reply(chats, role, 'demo', text)}")

        await say("customer", "do you have kettles?")
        await say("customer", "the cheapest one?")
        await say("admin", "set the travel kettle to 19")
        await say("customer", "the cheapest one?")
        await say("admin", "confirm")
        await say("admin", "confirm")
        await say("customer", "the cheapest one?")
        await asyncio.sleep(CUSTOMER_SECONDS + 0.1)
        await say("customer", "the cheapest one?")
        await say("customer", "do you have toasters?")
        await say("customer", "start over")
        await say("customer", "the cheapest one?")
        await chats.reset("customer", "demo")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--redis", metavar="URL", help="keep the chats in Redis, and not in a temporary SQLite file")
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(parser.parse_args().redis, temporary))
