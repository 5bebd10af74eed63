"""Text that comes close together reaches the framework as one piece, and none is held for long."""

import asyncio
import json
import queue
import threading

import pytest

from app.server.providers import bursts
from app.server.providers.bursts import Arrivals, BlockingArrivals, joined
from app.server.providers.framing import ServerSent
from app.server.providers.wires.anthropic import Messages
from app.server.providers.wires.bedrock import Converse
from app.server.providers.wires.gemini import GenerateContent
from app.server.providers.wires.openai_chat import ChatCompletions
from app.server.providers.wires.openai_responses import Responses

EVENTS = {
    ChatCompletions: lambda text, at: {"choices": [{"index": at, "delta": {"content": text}}]},
    Responses: lambda text, at: {"type": "delta", "output_index": at, "delta": text},
    Messages: lambda text, at: {"type": "delta", "index": at, "delta": {"text": text}},
    GenerateContent: lambda text, at: {
        "candidates": [{"index": at, "content": {"parts": [{"text": text}]}}]
    },
    Converse: lambda text, at: {
        "contentBlockDelta": {"contentBlockIndex": at, "delta": {"text": text}}
    },
}


@pytest.mark.parametrize("wire", EVENTS)
def test_only_neighbours_that_differ_in_nothing_else_are_joined(wire):
    framing, event = ServerSent(), EVENTS[wire]
    given = [event("é ", 0), event("b", 0) | {"obfuscation": "x"}, event("c", 1), {"other": 1}]
    given += [event(None, 1), event("d", 1), event("e", 1), event("f", 1) | {"logprobs": [1]}]
    frames = [(framing.join(each), each) for each in given]

    sent = joined(frames, wire.text_path, framing).splitlines()

    assert [json.loads(line[6:]) for line in sent if line.startswith(b"data: ")] == [
        *(event("é b", 0), event("c", 1), {"other": 1}),
        *(event(None, 1), event("de", 1), event("f", 1) | {"logprobs": [1]}),
    ]


async def test_what_has_come_is_given_at_once_and_before_a_failure():
    async def chunks():
        yield b"a"
        yield b"b"
        await more.wait()
        yield b"c"
        raise ConnectionError

    more, arrivals = asyncio.Event(), Arrivals(chunks())
    assert await anext(arrivals) == b"ab"
    more.set()
    assert await anext(arrivals) == b"c"
    with pytest.raises(ConnectionError):
        await anext(arrivals)


@pytest.mark.parametrize("leaves", ["by closing", "by being cancelled"])
async def test_the_response_is_let_go_when_its_reader_leaves(leaves):
    async def chunks():
        try:
            yield b"a"
            await asyncio.Future()
        finally:
            let_go.set()

    let_go, arrivals = asyncio.Event(), Arrivals(chunks())
    await anext(arrivals)
    if leaves == "by closing":
        await arrivals.stop()
    else:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(arrivals), 0.01)
    await asyncio.wait_for(let_go.wait(), 30)


def test_bedrocks_pieces_are_joined_whatever_their_padding():
    wire, framing = Converse(), Converse().framing(streamed=True)
    given = [EVENTS[Converse](text, 0) for text in "ab"]
    for event, padding in zip(given, ("x", "xy"), strict=True):
        event["contentBlockDelta"]["p"] = padding
    sent = joined([(framing.join(each), each) for each in given], wire.text_path, framing)
    [(_, event)] = framing.split(bytearray(sent), True)
    assert event["contentBlockDelta"]["delta"] == {"text": "ab"}


@pytest.fixture
def never_due(monkeypatch):
    monkeypatch.setattr(bursts, "GATHER_SECONDS", 1e9)


@pytest.mark.parametrize("ending", [StopAsyncIteration, ConnectionError])
async def test_later_pieces_are_gathered_but_the_first_and_the_end_never_wait(never_due, ending):
    async def chunks():
        for chunk in (b"a", b"b", b"c", b"d"):
            yield chunk
            await asyncio.sleep(0.002)
        if ending is ConnectionError:
            raise ending

    arrivals = Arrivals(chunks())
    async with asyncio.timeout(30):
        first = await anext(arrivals)
        arrivals.gather()
        assert first + await anext(arrivals) == b"abcd"
        assert first != b"abcd"
        with pytest.raises(ending):
            await anext(arrivals)


@pytest.mark.parametrize("count", [1, 3, 4, 5, 3 * bursts.AHEAD])
async def test_held_pieces_go_on_though_no_other_follows(count):
    async def chunks():
        while True:
            yield await provider.get()

    provider = asyncio.Queue()
    arrivals = Arrivals(chunks())
    arrivals.gather()
    async with asyncio.timeout(30):
        for size in (count, count, count, 1):  # by the last, the reader rests between reads
            for _ in range(size):
                provider.put_nowait(b"x")
            heard = b""
            while len(heard) < size:
                heard += await anext(arrivals)
            assert heard == b"x" * size
    await arrivals.stop()


@pytest.mark.parametrize("fails", [False, True])
def test_a_blocking_clients_pieces_are_gathered_and_its_end_never_waits(never_due, fails):
    def chunks():
        yield b"a"
        threading.Event().wait(0.01)
        yield b"b"
        if fails:
            raise ConnectionError

    closed = threading.Event()
    arrivals = iter(BlockingArrivals(chunks(), closed.set))
    assert next(arrivals) == b"ab"
    with pytest.raises(ConnectionError if fails else StopIteration):
        next(arrivals)
    assert closed.is_set()


@pytest.mark.parametrize("leaves", ["before reading", "by closing", "by dropping it"])
def test_a_blocking_client_gets_a_held_piece_and_its_response_is_let_go(leaves):
    provider, closed = queue.SimpleQueue(), threading.Event()
    arrivals = BlockingArrivals(iter(provider.get, None), closed.set)
    chunks = iter(arrivals)
    if leaves != "before reading":
        provider.put(b"a")
        assert next(chunks) == b"a"
    (chunks if leaves == "by dropping it" else arrivals).close()
    provider.put(b"b")
    assert closed.wait(30)
