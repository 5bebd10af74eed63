"""Changes and mistakes that must not pass in silence."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from app.server.extras.evals.case import Case, ModelStep, ToolStep
from app.server.extras.evals.differences import differences
from app.server.extras.evals.files import load_case, rewrite
from app.server.extras.evals.judging import runs
from app.server.extras.evals.playing import PlayedTurn
from app.server.extras.evals.replaying import _judge
from app.server.extras.evals.saving import _write
from app.server.extras.evals.steps import outcome_of, sealed, tool_step
from app.server.sessions.formats import Record

TOKEN = "tk-0123456789abcdef"


@pytest.mark.parametrize(
    ("never", "told"),
    [
        ("refund", None),
        ("of_a_helper", None),
        ({"tool": "refund", "arguments": {"amount": 5}}, None),
        ("refnud", "Did you mean refund?"),
        ({"tool": "refund", "arguments": {"amuont": 5}}, "no argument amuont"),
        ("charge", "it called charge"),
    ],
)
def test_never_calls_must_be_able_to_fail(never, told):
    held = [{"tool": "of_a_helper"}, {"tool": "charge"}]
    case = Case(turns=[{"prompt": "Hi", "steps": held, "expect": {"never_calls": never}}])
    asked = ModelStep(tools={"refund": {"parameters": {"properties": {"amount": {}}}}})
    played = PlayedTurn(pairs=[(None, asked), (None, ToolStep(tool="charge"))])
    order = runs.Order(cases={"a": case}, repeat=1, concurrency=1, run_tools=[])
    judges = SimpleNamespace(for_case=lambda _: None)
    side = asyncio.run(runs._judge(order, {"a": [runs._outcome([played])]}, judges, "now"))
    [run] = side.runs()
    assert told in "".join(run.wrong()) if told else run.status == "passed"


ASKED, ONE, TWO = {"user": "Go"}, {"user": "[a] said: One"}, {"user": "[b] said: Two"}
LEAD, NOTE = {"user": "For context:"}, {"user": "Be brief"}


@pytest.mark.parametrize(
    ("b_saw", "now", "differs"),
    [
        ([], [NOTE, ASKED, LEAD, TWO, LEAD, ONE], False),
        ([ONE], [NOTE, ASKED, LEAD, TWO, LEAD, ONE], True),
        ([], [ASKED, NOTE, LEAD, ONE, LEAD, TWO], True),
    ],
)
def test_only_parallel_agents_words_may_change_places(b_saw, now, differs):
    a = ModelStep(agent="a", sent=[ASKED], says="One")
    b = ModelStep(agent="b", sent=[ASKED, *b_saw], says="Two")
    c = ModelStep(agent="c", sent=[NOTE, ASKED, LEAD, ONE, LEAD, TWO], says="Both")
    case = Case(turns=[{"prompt": "Go", "steps": [a, b, c]}])
    played = PlayedTurn(pairs=[(c, c.model_copy(update={"sent": now}))])
    assert bool(differences(case, [played])) == differs


COMMENTED = """\
# Top

mask: ['#\\d+']  # order numbers
turns:
# Ticket 7
- prompt: | # as typed
    Žluť 😀
    # no comment
  steps:
  - {tool: t, result: "a # b"} # from the shop
  - says: Hi
    # gone
    calls: [{tool: t}]
  expect:
    # Legal asked for this
    contains: x#y
# End
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_accepting_keeps_every_comment_at_its_place(tmp_path, ending):
    (path := tmp_path / "a.yaml").write_bytes(COMMENTED.replace("\n", ending).encode("utf-16"))
    case = load_case(path, "a")
    case.turns[0].steps[1].calls = []
    rewrite(path, case)
    once = path.read_text("utf-8")
    lines = [line.strip() for line in once.splitlines()]
    below = dict(zip(lines, [*lines[1:], ""], strict=True))
    assert [below[f"# {it}"] for it in ("Top", "from the shop", "gone", "End")] == [
        *("", "result: 'a # b'", "- says: Hi", "")
    ]
    assert below["# Legal asked for this"] == "contains:"
    assert all(once.count(f"# {it}") == 1 for it in ("order numbers", "Ticket 7", "as typed", "no"))
    assert load_case(path, "a").model_dump() == case.model_dump()
    rewrite(path, case)
    assert path.read_text("utf-8") == once


def saved(context=None, outcome=None, result="Done"):
    tool = {"id": "1", "parent": None, "kind": "tool", "name": "t", "arguments": {}}
    tool |= {"result": result, "outcome": {"result": [result]} | (outcome or {})}
    key = SimpleNamespace(user="anastasia", session_id="s1")
    session = SimpleNamespace(key=key, head=SimpleNamespace(agent=""))
    stored = {"given": {"context": context or {}}, "steps": [tool]}
    return _write(session, [Record(turn=1, prompt="Hi")], [stored], {})


@pytest.mark.parametrize(
    ("private", "given"),
    [
        ("anastasia", {"context": {"anastasia": 1}}),
        ("anastasia", {"context": {"agent": "anastasia"}}),
        ("Novak", {"context": {"user": {"name": "Ana Novak"}}, "result": "For Ana Novak"}),
        ("hunter2", {"context": {"credentials": {"pass": "hunter2"}}}),
        (TOKEN, {"context": {"jwt": TOKEN}, "result": f"Used {TOKEN}"}),
        (TOKEN, {"context": {"h": f"Bearer {TOKEN}"}}),
        (TOKEN, {"result": json.dumps({"access_token": TOKEN})}),
        (TOKEN, {"outcome": {"writes": [{"apiKey": {"set": TOKEN}}]}}),
        ("hunter2", {"outcome": {"writes": [{"db": {"in": {"password": {"set": "hunter2"}}}}]}}),
        ("anastasia", {"outcome": {"writes": [{"notes_anastasia": {"set": 1}}]}}),
    ],
)
def test_a_case_holds_no_token_or_name(private, given):
    assert private not in saved(**given)


def test_what_only_looks_like_a_key_stays():
    kept = {"sort_key": "favourite_colour", "token_type": "opaque", "plan": "pro"}
    text = saved(outcome={"writes": [{name: {"set": it} for name, it in kept.items()}]})
    assert all(it in text for it in kept.values())


def test_accepting_writes_no_key_that_a_real_tool_or_the_settings_gave(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", key := "shop-0123456789")
    (path := tmp_path / "a.yaml").write_text("turns:\n- {prompt: Hi, steps: [says: Hi]}")
    case, asked = load_case(path, "a"), ModelStep(instructions=f"Use {key}", sent=[ASKED])
    sealed(tool := tool_step("t", {}, f"Got {TOKEN}", {"result": [{"token": TOKEN}]}))
    played = PlayedTurn([asked, tool], [(case.turns[0].steps[0], asked)])
    assert _judge(case, [played], path).status == "accepted"
    assert key not in path.read_text() and TOKEN not in path.read_text()
    given = outcome_of(load_case(path, "a").turns[0].steps[1])
    assert given == {"result": [{"token": "[masked]"}]}
