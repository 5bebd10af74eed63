"""Runs turns in one process, each with a `StepLog` on given entries. Speaks JSON by lines."""

import asyncio
import base64
import json
import os
import re
import secrets
import sys
import zlib
from dataclasses import replace

from app import kit
from app.demo.conversation import Call, Message, RefusalError
from app.demo.server import environment, start

ASKED, REFUSED = [], []
HANDOFFS = {
    "transfer_to_agent": {"agent_name": "back"},
    "handoff_to_agent": {"agent_name": "back", "message": "Over to you"},
    "transfer_to_back": {},
    "handoff_to_back": {},
    "hand": {"label": "hand"},
}


def fitted(question, tool, arguments):
    if tool == "handoff":
        tool = next(name for name in HANDOFFS if name in question.tools)
        return Call(tool, HANDOFFS[tool])
    if tool == "helper":  # each framework has its own name for the argument
        return Call(tool, {next(iter(question.form.tools[tool].schema["properties"])): "Help"})
    return Call(tool, arguments)


async def model(question):
    role = re.search(r"ROLE (\w+)", json.dumps(question.body))[1]
    made = [(c.tool, c.arguments) for message in question.messages for c in message.calls]
    plan = [[fitted(question, *each) for each in calls] for calls in kit.PLANS[role]]
    left = [calls for calls in plan if (calls[0].tool, calls[0].arguments) not in made]
    ASKED.append("told" if "may have run" in json.dumps(question.body) else role)
    if role in REFUSED:
        raise RefusalError(401, "No key.")
    if role == "coder" and "code has ended" not in json.dumps(question.body):
        return Message("assistant", "```python\nprint(1)\n```")
    if gate := kit.GATES.get((role, len(plan) - len(left))):
        await kit.until_saved(gate)
    return Message("assistant", "", left[0]) if left else Message("assistant", f"{role}-done now")


def text_of(entry):
    """Of its outcome."""
    saved = json.loads(zlib.decompress(entry[1:]))
    return json.dumps(saved.get("step", saved).get("outcome"))


async def serve():
    from app.agent import AGENTS, OPTIONS
    from app.server import create_app, run_turn
    from app.server.core.errors import ApiError
    from app.server.turns.recordings.log import StepLog
    from app.server.turns.values import Feature

    class Recording(Feature):
        entries = finished = None

        async def prepare(self, session, prepared):
            if self.entries is None:
                return prepared
            log = StepLog(prepared, [*self.entries], self.save)
            return replace(prepared, features=[*prepared.features, log])

        async def save(self, entry):
            await asyncio.sleep(0)
            self.entries.append(entry)
            kit.SAVED.append(text_of(entry))

        async def before_commit(self, session, finished):
            self.finished = finished

    async def play(agent, entries, repeats=False, refused=(), prompt="Go"):
        who = {"user": secrets.token_hex(8), "session_id": secrets.token_hex(8), "agent": agent}
        app.state.server.agents[agent].repeatable = kit.NAMES if repeats else ()
        recording.entries, said, REFUSED[:] = None, {"prompt": prompt}, refused
        if agent == "approval":
            [asked] = (await run_turn(app, prompt, **who))["approvals"]
            said = {"approvals": [{"id": asked["id"], "approved": True}]}
        recording.entries = [base64.b64decode(entry) for entry in entries]
        kit.SAVED[:], kit.RUNS[:], ASKED[:] = ["", *map(text_of, recording.entries)], [], []
        try:
            seen = {"reply": await run_turn(app, **said, **who)}
            finished = recording.finished
            seen["snapshot"] = json.loads(finished.snapshot.dump())
            seen["record"] = finished.record.model_dump(mode="json", include=RECORD)
            seen["memory"] = [[it.text, it.value] for it in finished.prepared.memory.items()]
        except ApiError as error:
            seen = {"error": error.message}
        entries = [base64.b64encode(entry).decode() for entry in recording.entries]
        return {"seen": seen, "entries": entries, "runs": kit.RUNS, "asked": ASKED}

    app = create_app(AGENTS, **OPTIONS)
    app.state.server.features.append(recording := Recording())
    async with app.router.lifespan_context(app):
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await play(**json.loads(line))), file=out, flush=True)


RECORD = {"events", "usage", "tool_files", "warnings", "finish_reason", "output", "notes"}
if __name__ == "__main__":
    out, sys.stdout = sys.stdout, sys.stderr
    os.environ.update(environment(sys.argv[1], start(model)[0]))
    asyncio.run(serve())
