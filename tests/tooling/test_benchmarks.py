"""The harness that compares servers. The peers themselves are installed only by scripts/bench."""

import json
import shutil
import time
from types import SimpleNamespace

import pytest

from benchmarks import report
from benchmarks.contenders import model_process, running
from benchmarks.model import PACED_PIECES
from benchmarks.peers import capacity, wires
from benchmarks.peers.compare import TURNS, against_best, converse
from benchmarks.peers.servers import Contender, environment
from benchmarks.result import Result
from tests.harness import ROOT, new_id, render


def test_a_server_must_give_the_model_the_whole_history():
    def forgetful(port, _, prompt):
        return wires.ours(port, new_id(), prompt)

    with model_process() as model, running(render(), model) as server:
        assert len(converse(Contender("ours", server.port, wires.ours, []))) == TURNS
        with pytest.raises(RuntimeError, match="whole history"):
            converse(Contender("forgetful", server.port, forgetful, []))


def test_pieces_are_counted_however_they_are_cut_and_a_queue_is_late(monkeypatch):
    def giving(*texts):
        return Contender("it", 0, lambda *_: iter(texts), [])

    clock = iter([100.0, 105.0, 105.0])
    monkeypatch.setattr(capacity, "time", SimpleNamespace(time=lambda: next(clock)))
    late = capacity.delays(giving("105.0 10", "5.0 " + "105.0 " * (PACED_PIECES - 2)))
    assert (len(late), late[0]) == (PACED_PIECES, 5 - capacity.START_SECONDS)
    monkeypatch.setattr(capacity, "time", time)
    with pytest.raises(RuntimeError, match="gave 1 of"):
        capacity.delays(giving("105.0 "))


@pytest.mark.parametrize("limit", [0, 1, 7, 20, 90, 1000])
def test_the_search_ends_at_the_limit(limit):
    search = capacity.Search(guess=20)
    for _ in range(20):
        if load := search.next_load():
            search.record(load, load <= limit)
    assert (search.held, search.next_load()) == (min(limit, capacity.MOST), None)


def test_no_key_of_the_user_reaches_a_peer(monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "the-users-own")
    assert "the-users-own" not in json.dumps(environment({}))


def test_every_result_is_published_once_and_a_miss_is_named(tmp_path):
    page = shutil.copy(ROOT / "docs/benchmarks.md", tmp_path / "benchmarks.md")
    figures = dict(zip(report.SERVERS, [40.0, 60.0, 200.0, 100.0, 300.0], strict=True))
    results = list(against_best("CPU", figures, dict.fromkeys(figures, "ms"), 0.5))[::-1]
    results += [Result(f"Of {name}", name, 1, 2, "") for name in ("adk", "redis", "a new subject")]
    for _ in range(2):
        report.publish(results, page)
    text = page.read_text()
    assert text.count("| ≤ 0.5 | 0.40<br>ms | **0.60, missed**<br>ms | 2.00<br>ms | 1.00<br>") == 1
    assert [text.count(f"| {each.measure} |") for each in results] == [1] * len(results)
    assert (tmp_path / "benchmarks-peers.svg").exists()
