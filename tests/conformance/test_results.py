"""What a tool returns stays whole, whatever Python values it is made of."""

import re

from tests.conformance.steps import answers
from tests.harness import Call

# Frameworks write them as JSON or as Python does.
PIECES = [
    r"number\W+7",
    r"paid\W+[Ff]alse",
    r"status\W+cancelled",
    r"2031\D+0?5\D+17",
    r"12\.50?",
    "5f0c7d1e-8a42-4b6b-9c3d-2e1f0a9b8c7d",
    "fragile",
]


def missing(text):
    return [piece for piece in PIECES if not re.search(piece, text)]


def check_results_stay_whole(server, model, session, effect):
    prompt = model.script(Call("find_order"), Call("spend", {"path": str(effect)}))
    paused = server.ask(prompt, session)
    server.ask(None, session, approvals=answers(paused))
    server.ask(model.script(), session)
    _, first, resumed, later = model.asked(prompt)
    assert missing(seen := first.texts("tool")[0]) == []
    assert resumed.texts("tool")[0] == later.texts("tool")[0] == seen
    assert missing(paused["tool_calls"][0]["result"]) == []


def test_a_result_is_the_same_in_its_turn_after_a_pause_and_later(server, model, session, tmp_path):
    check_results_stay_whole(server, model, session, tmp_path / "effect")
