"""The scripted model, in a process of its own so that it shares no lock with the driver.

A prompt's first word says what it does.
"""

import asyncio
import json
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator

from starlette.responses import StreamingResponse

from app.demo.conversation import Call, Message, Question, RawReply, sse
from tests.harness.scripted import scripted_model

REPLY = "A short reply that arrives in twelve pieces, as real ones do."
SLOW, LONG, PACED, REMEMBER = "slow:", "long:", "paced:", "remember:"
COUNT, HISTORY, BILLED, BILL = "count:", "history:", "billed:", "bill:"
LONG_BYTES = 2000
PACED_PIECES = 200
# As OpenAI caches: by itself, from 1,024 tokens, in steps of 128.
BYTES_PER_TOKEN, SHORTEST_CACHED, CACHE_STEP, CACHED_PRICE = 4, 1024, 128, 0.1


class Account:
    """Its cache never forgets."""

    def __init__(self) -> None:
        self.tokens = 0.0
        self._prefixes: set[int] = set()

    def charge(self, request: str) -> None:
        prefix = cached = 0
        step = CACHE_STEP * BYTES_PER_TOKEN
        for end in range(step, len(request) + 1, step):
            prefix = hash((prefix, request[end - step : end]))
            cached += CACHE_STEP * (prefix in self._prefixes)
            self._prefixes.add(prefix)
        cached = cached if cached >= SHORTEST_CACHED else 0
        self.tokens += len(request) / BYTES_PER_TOKEN - cached * (1 - CACHED_PRICE)


ACCOUNTS: defaultdict[str, Account] = defaultdict(Account)


def long_text(start: str) -> str:
    """In twelve pieces like the short reply, so that only the history differs."""
    return " ".join([start, *["o" * (LONG_BYTES // 11)] * 11])[:LONG_BYTES]


async def script(question: Question) -> Message:
    prompts = question.texts("user")
    kind, name = f"{prompts[-1]} ".split(" ", 2)[:2]
    if kind == SLOW:
        await asyncio.sleep(1)
    elif kind == PACED:
        pieces = _paced(float(name))
        raise RawReply(lambda _: StreamingResponse(pieces, media_type="text/event-stream"))
    elif kind == REMEMBER and question.messages[-1].role == "user":
        return Message("assistant", calls=[Call("remember", {"fact": name})])
    elif kind == BILLED:
        ACCOUNTS[name].charge(json.dumps([question.body["tools"], question.body["messages"]]))
    elif kind == BILL:
        return Message("assistant", str(ACCOUNTS.pop(name).tokens))
    elif kind == COUNT:
        return Message("assistant", str(len(prompts)))
    elif kind == HISTORY:
        earlier = [each for each in question.messages[:-1] if each.role != "system"]
        return Message("assistant", json.dumps([[each.role, each.text] for each in earlier]))
    return Message("assistant", long_text("Well") if kind == LONG else REPLY)


async def _paced(seconds: float) -> AsyncIterator[str]:
    """Each piece is the time at which it was written."""

    def chunk(text: str, finish: str | None = None) -> str:
        choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
        about = {"id": "paced", "object": "chat.completion.chunk", "created": 0, "model": "paced"}
        return str(sse(about | {"choices": [choice]}))

    start = time.monotonic()
    for number in range(1, PACED_PIECES + 1):  # by the clock, since sleeps alone would drift
        await asyncio.sleep(start + number * seconds - time.monotonic())
        yield chunk(f"{time.time()} ")
    yield chunk("", "stop") + "data: [DONE]\n\n"


if __name__ == "__main__":
    with scripted_model(script, "openai") as environment:
        print(json.dumps(environment), flush=True)
        sys.stdin.read()
