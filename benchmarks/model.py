"""The scripted model, in a process of its own so that it shares no lock with the driver."""

import asyncio
import json
import sys

from app.demo.conversation import Message, Question
from app.demo.server import scripted_model

REPLY = "A short reply that arrives in twelve pieces, as real ones do."
SLOW, RECALL = "slow:", "recall:"


async def script(question: Question) -> Message:
    *earlier, prompt = question.texts("user")
    if prompt.startswith(SLOW):
        await asyncio.sleep(1)
    return Message("assistant", json.dumps(earlier) if prompt.startswith(RECALL) else REPLY)


if __name__ == "__main__":
    with scripted_model(script, "openai") as environment:
        print(json.dumps(environment), flush=True)
        sys.stdin.read()
