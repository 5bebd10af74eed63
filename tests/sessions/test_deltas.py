"""Any bytes come back from a delta, and the states that frameworks have make small ones."""

import base64
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.server.sessions.snapshots import apply_delta
from app.server.stores import deltas

# Few distinct blocks, so that they repeat and move.
BLOCKS = [random.Random(size).randbytes(size) for size in (1, 31, 32, 33, 200, 5000)]
TEXTS = st.lists(st.sampled_from([*BLOCKS, b"\n", b"[", b"x" * 70]) | st.binary()).map(b"".join)


def size_of_delta(old, new):
    delta = deltas.make(old, new)
    assert apply_delta(old, delta, check=True) == new
    return len(delta)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(TEXTS, TEXTS)
def test_any_bytes_come_back(old, new):
    size_of_delta(old, new)


def test_a_delta_refuses_other_bytes():
    delta = deltas.make(BLOCKS[-1], BLOCKS[-1] + b"more")
    with pytest.raises(ValueError, match="other bytes"):
        apply_delta(BLOCKS[-1][::-1], delta, check=True)


def messages(numbers, size=1000):
    texts = (random.Random(number).randbytes(size).hex() for number in numbers)
    return [{"role": "user", "content": [{"type": "text", "text": text}]} for text in texts]


def with_ids(numbers):
    chance = random.Random(numbers[0])
    return [each | {"id": chance.randbytes(16).hex()} for each in messages(numbers)]


STATES = {
    "a list": (messages, 4300),
    "short messages": (lambda numbers: messages(numbers, 10), 400),
    "the same words": (
        lambda numbers: [{"id": hash((n, 1)), "text": "a b" * 700} for n in numbers],
        400,
    ),
    "a team's lists": (lambda numbers: {name: messages(numbers) for name in "abc"}, 3 * 4300),
    "JSON in a string": (lambda numbers: json.dumps(messages(numbers)), 4400),
    "base64": (
        lambda numbers: [base64.b64encode(str(m).encode()).decode() for m in messages(numbers)],
        5800,
    ),
    "ids that change": (with_ids, 4300 + 100 * 60),
}


@pytest.mark.parametrize("leaving", [1, 50])
@pytest.mark.parametrize("name", STATES)
def test_a_history_that_slides_costs_about_its_two_new_messages(name, leaving):
    state, most = STATES[name]
    old, new = (json.dumps(state(each)).encode() for each in (range(100), range(leaving, 102)))
    assert size_of_delta(old, new) < most


def test_the_work_is_bounded_when_all_has_changed():
    class Counting(bytes):
        searches = 0

        def find(self, *arguments):
            self.searches += 1
            return super().find(*arguments)

    old, new = (
        json.dumps([[f"{n} {version}", "same " * 10] for n in range(10_000)]).encode()
        for version in "ab"
    )
    for other in (new, random.Random(0).randbytes(len(old))):
        size_of_delta(counting := Counting(old), other)
        assert counting.searches < 3 * deltas.MAX_PIECES
