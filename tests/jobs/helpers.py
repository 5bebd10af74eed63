"""A model that can stop in the middle of its text, and a client that follows a job."""

import asyncio
import json
import threading
from contextlib import suppress
from dataclasses import dataclass

import httpx2
from starlette.responses import StreamingResponse

from app.demo.conversation import RawReply, sse
from tests.harness import Model, wait_for


@dataclass
class Stall:
    """A step that streams this text, and then nothing."""

    text: str


class StallingModel(Model):
    async def __call__(self, question):
        step = await super().__call__(question)
        if not isinstance(step, Stall):
            return step

        async def pieces():
            choice = {"index": 0, "delta": {"role": "assistant", "content": step.text}}
            about = {"id": "s", "object": "chat.completion.chunk", "created": 0, "model": "m"}
            yield sse(about | {"choices": [choice]})
            await asyncio.sleep(120)

        raise RawReply(lambda _: StreamingResponse(pieces(), media_type="text/event-stream"))


class Reader:
    """Reads a stream on a thread until it ends or breaks."""

    def __init__(self, server, method, path, **request):
        self.frames, self.last_id, self.broke = [], "", True
        self._thread = threading.Thread(target=self._read, args=(server, method, path, request))
        self._thread.start()

    def _read(self, server, method, path, request):
        with suppress(httpx2.TransportError), server.http.stream(method, path, **request) as reply:
            for line in reply.iter_lines():
                if line.startswith("id: "):
                    self.last_id = line[4:]
                elif line.startswith("data: {") or line.startswith('data: "'):
                    self.frames.append(json.loads(line[6:]))
            self.broke = False

    def has(self, text):
        wait_for(lambda: text in json.dumps(self.frames))

    def ended(self):
        self._thread.join(90)
        assert not self._thread.is_alive()
        return self.frames


def follow(server, session, after=""):
    return Reader(server, "GET", f"/sessions/{session}/stream", headers={"Last-Event-ID": after})


def pieced(frames):
    """The text that a client shows, and the calls and results."""
    text, steps = "", []
    for frame in frames:
        if isinstance(frame, str):
            text += frame
        elif frame["type"] == "replace":
            text = frame["text"]
        elif frame["type"] in ("tool_call", "tool_result"):
            steps.append((frame["type"], frame["id"]))
    return text, sorted(steps)


def begin(server, prompt, session, headers=None, **fields):
    response = server.post(prompt, session, headers, background=True, **fields)
    assert response.status_code == 202, response.text


def settled(server, session):
    """The transcript, once no turn runs."""
    return wait_for(lambda: not (seen := server.session(session).json())["running"] and seen, 60)
