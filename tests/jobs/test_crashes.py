"""A job that is killed once and handed over once ends as one that nobody interrupted."""

import signal

import pytest

from tests.harness import FRAMEWORKS, Call, Gate, render, say
from tests.harness.sampling import marks
from tests.jobs.helpers import begin, follow, pieced

STORES = ["sqlite", "postgres", "redis"]
USUAL = [("langgraph", "postgres"), ("openai-agents", "redis")]
"""test_takeover.py has Strands on SQLite, and tests/recordings/ cuts turns in all six."""
PAIRS = [
    pytest.param(framework, store, marks=marks((framework, store) in USUAL))
    for framework in FRAMEWORKS
    for store in STORES
]


def steps(path, first=(), second=()):
    attach = {"name": "a.txt", "hexadecimal": b"made".hex(), "tell": True}
    return [
        say("I will note it. ", Call("add_note", {"note": "one"}, "call_1")),
        Call("touch", {"path": str(path)}, "call_2"),
        [Call("count", {}, "call_3"), Call("export", attach, "call_4")],
        *first,
        say("Half done. ", Call("touch", {"path": str(path)}, "call_5")),
        Call("count", {}, "call_6"),
        *second,
        "All done.",
    ]


def outcome(server, model, session, frames):
    """All that a client or the model can see of the job, less what differs in any two runs."""
    reply = {name: frames[-1].get(name) for name in ("type", "result", "usage", "files", "turn")}
    after = model.script(Call("list_notes", {}, "call_8"), Call("count", {}, "call_9"), "Seen.")
    server.ask(after, session)
    transcript = server.session(session).json()
    said = [(it["role"], it["content"], it.get("tool_calls")) for it in transcript["messages"]]
    seen = [each for each in model.saw(after) if each[0] != "user"]
    return reply, pieced(frames), [each for each in said if each[0] != "user"], seen


@pytest.mark.parametrize(("framework", "store"), PAIRS)
def test_a_job_outlives_a_kill_and_a_shutdown(serve, model, tmp_path, framework, store):
    project = render(framework, store, extras=("jobs",)).with_agent("probe")
    first, path = serve(project, AGENT_SHUTDOWN_SECONDS=0), tmp_path / "touched"
    begin(first, model.script(*steps(path), prompt=(calm := f"calm {tmp_path}")), "calm")
    calls = follow(first, "calm").ended()
    assert calls[-1]["type"] == "done", first.log
    expected, asked = outcome(first, model, "calm", calls), len(model.asked(calm)) - 3
    path.unlink()

    killed, stopped = Gate(), Gate()
    begin(first, prompt := model.script(*steps(path, [killed], [stopped])), "job")
    (one := follow(first, "job")).has("call_4")
    killed.wait()
    first.kill()
    one.ended()
    second = serve(project, **first.variables)
    stopped.wait()  # with no request
    (two := follow(second, "job", one.last_id)).has("call_6")
    second.process.send_signal(signal.SIGTERM)
    second.process.wait(30)
    two.ended()
    assert two.broke
    third = serve(project, **first.variables)
    frames = one.frames + two.frames + follow(third, "job", two.last_id).ended()

    assert frames[-1]["type"] == "done", third.log
    assert len(model.asked(prompt)) == asked + 2  # the two calls that were cut off
    assert path.read_text() == "ran\n" * 2
    assert "replace" not in {frame["type"] for frame in frames if isinstance(frame, dict)}
    assert outcome(third, model, "job", frames) == expected
