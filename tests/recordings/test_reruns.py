"""A turn is cut at its steps' boundaries and run again, in each framework."""

import random
from collections import Counter

import pytest

from tests.harness import FRAMEWORKS
from tests.harness.sampling import ALIVE, marks
from tests.recordings.players import playing, read

SEED, SAMPLED_CUTS = 26, 2
PLAIN = [(framework, "openai", False) for framework in FRAMEWORKS]
WIDE = [(*pair, False) for pair in sorted(ALIVE) if pair[1] != "openai"]
WIDE += [(framework, "openai", True) for framework in FRAMEWORKS]


@pytest.fixture(
    scope="module",
    params=[pytest.param(each, marks=marks(each in PLAIN)) for each in PLAIN + WIDE],
    ids=lambda each: f"{each[0]}-{'mcp' if each[2] else each[1]}",
)
def play(request):
    with playing(*request.param) as play:
        play.is_plain = request.param in PLAIN
        yield play


def count(entries, kind):
    return sum(entry.get("step", {}).get("kind") == kind for entry in read(entries))


def unfinished(entries):
    """The names of the tools that have begun and not ended."""
    ended = {entry.get("ends") for entry in read(entries)}
    steps = [entry["step"] for entry in read(entries) if "step" in entry]
    return [s["name"] for s in steps if s["kind"] != "model" and s["start"] not in ended]


def assert_same(played, expected, cut):
    if differences := played.differences(expected):
        pytest.fail(f"with the cut at {cut}:\n{differences[:2000]}")


def check_cut(play, agent, whole, cut):
    kept = whole.entries[:cut]
    cut_off = unfinished(kept)
    if "spend" not in cut_off:
        again = play(agent, kept, repeats=bool(cut_off))
        assert_same(again, whole, cut)
        assert len(again.asked) == len(whole.asked) - count(kept, "model"), cut
        assert not Counter(again.runs) - Counter(whole.runs), cut
        results = str([entry.get("outcome") for entry in read(kept)])
        assert not [each for each in again.runs if f"{each} has ended" in results], cut
        assert len(again.entries) == len(whole.entries), cut
    if not cut_off:
        return
    # An approved call is not repeated even if its tool may be.
    told = play(agent, kept, repeats="spend" in cut_off)
    assert len(told.runs) < len(whole.runs)
    if "stamp" in cut_off or (agent, cut_off) == ("workflow", ["block"]):  # no model to tell
        assert "was interrupted, and may have run" in told.seen["error"], cut
        assert told.runs == [], cut
        return
    assert "error" not in told.seen, cut
    assert "told" in told.asked, cut
    if "spend" not in cut_off and cut_off not in (["remember"], ["helper"]):  # which note no run
        assert len(told.runs) < len(again.runs), cut
    once_more = play(agent, told.entries)
    assert_same(once_more, told, cut)
    assert (once_more.runs, once_more.asked) == ([], []), cut


@pytest.mark.parametrize("agent", ["single", "team", "workflow", "approval"])
def test_a_rerun_equals_an_uninterrupted_turn(play, agent, request):
    whole = play(agent)
    assert "error" not in whole.seen
    assert whole.runs
    assert len(set(whole.runs)) == len(whole.runs)
    replay = play(agent, whole.entries)
    assert_same(replay, whole, "none")
    assert (replay.runs, replay.asked) == ([], [])
    cuts = range(1, len(whole.entries))
    if not request.config.getoption("all_pairs"):
        cuts = random.Random(f"{SEED} {request.node.name}").sample(cuts, 1)
    elif not play.is_plain:
        cuts = random.Random(f"{SEED} {request.node.name}").sample(cuts, SAMPLED_CUTS)
    for cut in cuts:
        check_cut(play, agent, whole, cut)


@pytest.mark.parametrize("play", PLAIN, indirect=True, ids=lambda each: f"{each[0]}-openai")
def test_so_do_its_frameworks_other_kinds_of_call(play):
    """A tool that pauses or refuses, a code executor, a computer."""
    whole = play("other")
    assert "error" not in whole.seen
    assert whole.runs
    replay = play("other", whole.entries)
    assert_same(replay, whole, "none")
    assert (replay.runs, replay.asked) == ([], [])
