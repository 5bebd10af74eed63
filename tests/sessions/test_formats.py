"""What is stored comes back as it was, or is refused."""

import datetime
import functools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.server.sessions.formats import Checkpoint, Head, decode, encode
from app.server.sessions.notes import as_runs, in_runs
from app.server.sessions.snapshots import Snapshot

TEXTS = st.text(list('a"\\\n\0é\u2028😀'))
QUICK = settings(max_examples=60, deadline=None, derandomize=True, database=None)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=10,
)
TURNS = st.integers(0, 30)


def stored(native):
    return Snapshot.parse(Snapshot("any", native).dump()).native


@QUICK
@given(VALUES)
def test_any_json_state_comes_back(native):
    assert json.dumps(stored(native)) == json.dumps(native)


def test_what_only_the_standard_library_takes_is_stored_too():
    deep = functools.reduce(lambda inner, _: [inner], range(300), [])
    assert stored(deep) == deep
    assert stored({1: ("a", "\ud800")}) == {"1": ["a", "?"]}


@pytest.mark.parametrize("value", [{1}, b"a", datetime.date.min, Head(), object(), iter([])])
def test_state_that_would_come_back_as_another_type_is_refused(value):
    with pytest.raises(TypeError):
        stored({"value": value})


@QUICK
@given(
    st.dictionaries(TURNS, st.builds(Checkpoint, previous=st.none() | TURNS, base=TURNS)),
    st.sets(TURNS),
)
def test_a_head_comes_back_without_its_defaults(checkpoints, erased):
    head = Head(checkpoints=checkpoints, erased=as_runs(erased))
    assert decode(Head, encode(head)) == head
    assert in_runs(head.erased) == sorted(erased)
