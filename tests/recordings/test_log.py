"""`StepLog` in this process, around an agent that is a function and a model that is a list."""

import asyncio
import json
import secrets
import zlib
from dataclasses import replace

import httpx2
import pytest

from app.server import Caller, current_turn
from app.server.adapters.contract import RUN, Outcome
from app.server.core.errors import ApiError, ToolError
from app.server.core.events import Prompt, ToolCall
from app.server.extras.summaries.feature import SummariesFeature
from app.server.providers import sdks
from app.server.turns.recordings import models, order, waiting
from app.server.turns.recordings.errors import MAY_HAVE_RUN
from app.server.turns.recordings.log import StepLog
from app.server.turns.values import Feature, TurnRequest
from tests.turns.in_process import SteeredAdapter, make_server

CHAT = "http://model.test/chat/completions"


class Job(Feature, SteeredAdapter):
    """`run(agent)` is one attempt at a turn, on the entries so far."""

    def __init__(self):
        self.entries, self.runs, self.sent, self.replies, self.steps = [], [], [], [], []
        self.log_type, self.is_recorded = StepLog, True
        self.server = make_server()
        self.server.agent.adapter = self
        self.server.features.append(self)
        sdks.install()
        self.http = httpx2.AsyncClient(transport=httpx2.MockTransport(self._answer))

    async def attempt(self, agent, session=None, token=None, prompt="Go"):
        self.agent, self.runs, self.sent = agent, [], []
        request, caller = TurnRequest(Prompt.of(prompt)), Caller("ana", token)
        return await self.server.turns.start(
            caller, session or secrets.token_hex(4), "-", request
        ).result()

    async def run(self, run):
        return Outcome([], output=await self.agent())

    async def prepare(self, session, prepared):
        if not self.is_recorded:
            return prepared
        log = self.log_type(prepared, [*self.entries], self.save)
        return replace(prepared, features=[*prepared.features, log])

    async def save(self, entry):
        self.entries.append(entry)

    async def before_commit(self, session, finished):
        self.snapshot = finished.snapshot

    def after_step(self, step):
        self.steps.append(step)

    def _answer(self, request):
        self.sent.append(json.loads(request.content))
        status, said, finish = self.replies.pop(0) if self.replies else (200, {}, "stop")
        if status != 200:
            return httpx2.Response(status, json={"error": {"message": said}})
        choice = {"index": 0, "message": {"content": secrets.token_hex(4)} | said}
        usage = {"prompt_tokens": 3, "completion_tokens": 2}
        choices = [choice | {"finish_reason": finish}]
        return httpx2.Response(200, json={"choices": choices, "usage": usage})

    async def ask(self, *texts, system="", **more):
        roles = ["user", "assistant"] * len(texts)
        messages = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)]
        body = {"model": "m", "messages": [{"role": "system", "content": system}, *messages]}
        with RUN.get().model_call("agent", helper=False):
            reply = (await self.http.post(CHAT, json=body | more)).json()
        return reply["choices"][0]["message"] if "choices" in reply else reply

    async def tool(self, name, function=lambda: "done"):
        run, call = RUN.get(), ToolCall(name, name, {})
        run.tool_calls.before(call)
        async with run.recorder.tool(call) as take:
            if take.runs:
                self.runs.append(name)
                take.result = function()
        run.tool_calls.after(call.id, str(take.text or take.result))
        return take.text or take.result


@pytest.fixture
async def job(monkeypatch):
    monkeypatch.setattr(order, "TICK_SECONDS", 0.001)
    monkeypatch.setattr(order, "MODEL_PATIENCE", 0.02)
    monkeypatch.setattr(order, "TOOL_PATIENCE", (0.1, 0.1))
    monkeypatch.setattr(models, "FAILURE_PATIENCE", 0.01)
    monkeypatch.setattr(waiting, "ANSWER_SECONDS", 0.01)
    return Job()


def steps(job, *names):
    """An agent that takes these in turn. A question is a model call, and a word a tool's."""

    async def agent():
        return [await (job.ask if "?" in name else job.tool)(name) for name in names]

    return agent


async def test_changed_code_goes_on_where_that_repeats_no_tool(job):
    first = await job.attempt(steps(job, "A?", "pay", "B?"))
    second = await job.attempt(steps(job, "A?", "pay", "Other?", "mail"))
    assert (second.output[:2], job.runs, len(job.sent)) == (first.output[:2], ["mail"], 1)
    third = await job.attempt(steps(job, "A?", "pay", "Other?", "mail"))
    assert (third.output, job.runs, job.sent) == (second.output, [], [])


@pytest.mark.parametrize("changed", [("Other?", "pay"), ("A?", "mail", "pay")])
async def test_and_fails_where_it_might(job, changed):
    first = await job.attempt(steps(job, "A?", "pay"))
    with pytest.raises(ApiError, match="pay has run, and the agent no longer gets to that call"):
        await job.attempt(steps(job, *changed))
    assert (job.runs, job.sent) == ([], [])
    assert (await job.attempt(steps(job, "A?", "pay"))).output == first.output


async def test_unless_that_tool_is_repeatable(job):
    job.server.agent.repeatable = ["look"]
    await job.attempt(steps(job, "A?", "look"))
    changed = await job.attempt(steps(job, "Other?", "look", "pay"))
    assert job.runs == ["look", "pay"]
    again = await job.attempt(steps(job, "Other?", "look", "pay"))
    assert (again.output, job.runs) == (changed.output, [])


async def test_a_turn_that_now_ends_early_names_the_tools_that_ran(job):
    await job.attempt(steps(job, "A?", "pay"))
    assert "pay" in (await job.attempt(steps(job, "A?"))).warnings[0]


async def test_instructions_may_change_and_still_tell_parallel_calls_apart(job):
    async def agent(names):
        replies = await asyncio.gather(*(job.ask("A?", system=name) for name in names))
        return dict(zip(names, replies, strict=True))

    first = await job.attempt(lambda: agent("ab"))
    assert (await job.attempt(lambda: agent("ba"))).output == first.output
    await job.attempt(lambda: agent("cd"))
    assert job.sent == []


async def test_a_failed_call_is_made_again_unless_later_steps_followed_from_it(job):
    job.replies = [(401, "No key.", None)]
    await job.attempt(steps(job, "A?"))
    assert "content" in (await job.attempt(steps(job, "A?"))).output[0]

    async def agent():
        return await job.tool("apologise" if "error" in await job.ask("A?") else "pay")

    job.entries, job.replies = [], [(401, "No key.", None)]
    await job.attempt(agent)
    await job.attempt(agent)
    assert (job.runs, job.sent) == ([], [])


async def test_a_reply_keeps_its_ending_and_the_ids_that_its_calls_were_given(job):
    call = {"type": "function", "function": {"name": "pay", "arguments": "{}"}}
    job.replies = [(200, {"tool_calls": [call]}, "tool_calls"), (200, {}, "length")]
    first = await job.attempt(steps(job, "A?", "B?"))
    again = await job.attempt(steps(job, "A?", "B?"))
    assert again.output[0]["tool_calls"][0]["id"].startswith("call_")
    assert (again.output, again.finish_reason, again.usage) == (first.output, "length", first.usage)
    assert [step.replayed for step in job.steps] == [False, False, True, True]


async def with_history(job, *prompts):
    job.is_recorded, session = False, secrets.token_hex(4)
    for prompt in prompts:
        await job.attempt(steps(job), session, prompt=prompt)
    job.is_recorded = True
    return session


async def test_what_a_refusal_taught_is_kept(job):
    async def attempt():
        session = await with_history(job, long := "Old " * 500)
        record = await job.attempt(lambda: job.ask(long, "Yes", "Go"), session)
        return record.warnings, job.snapshot.window

    job.replies = [(400, "This model's maximum context length is 100 tokens.", None)]
    warnings, window = await attempt()
    assert (len(job.sent), len(warnings), len(window.cuts)) == (2, 1, 1)
    assert (await attempt(), job.sent) == ((warnings, window), [])


@pytest.mark.parametrize("kept", [1, 2])
async def test_a_summary_is_not_asked_for_again(job, kept):
    job.server.features.append(SummariesFeature(job.server))
    job.server.settings.history_turns = 1

    async def attempt():
        record = await job.attempt(lambda: job.ask("Go"), await with_history(job, *"abcd"))
        return record.usage, job.snapshot.window.summary

    first = await attempt()
    assert [step.name for step in job.steps] == ["summary", "agent"]
    del job.entries[kept:]
    assert (await attempt(), len(job.sent)) == (first, 2 - kept)


async def test_a_call_in_which_the_provider_may_have_run_a_tool_is_not_repeated(job):
    def agent():
        return job.ask("A?", tools=[{"type": "code_interpreter"}])

    job.replies = [(401, "No key.", None)]
    await job.attempt(agent)
    first = await job.attempt(agent)  # it was refused unread
    assert ((await job.attempt(agent)).output, job.sent) == (first.output, [])
    job.entries.pop()
    with pytest.raises(ApiError, match="provider_tools was interrupted, and may have run"):
        await job.attempt(agent)
    job.server.agent.repeatable = ["provider_tools"]
    await job.attempt(agent)
    assert len(job.sent) == 1


async def test_a_tool_that_was_cut_off_may_have_run(job):
    await job.attempt(steps(job, "pay"))
    job.entries.pop()
    assert ((await job.attempt(steps(job, "pay"))).output, job.runs) == ([MAY_HAVE_RUN], [])


async def test_no_tool_starts_unless_that_is_saved(job):
    async def save(entry):
        raise ApiError("lease_lost", "Another server has the session.")

    async def agent():
        try:
            await job.tool("pay")
        except ApiError:  # as a framework would
            await job.tool("mail")

    job.save = save
    with pytest.raises(ApiError, match="Another server"):
        await job.attempt(agent)
    assert job.runs == []


@pytest.mark.parametrize("is_recorded", [True, False])
async def test_a_step_runs_a_function_once(job, is_recorded):
    async def fetch():
        job.runs.append("fetch")
        return (1, 2)

    def refuse():
        job.runs.append("refuse")
        raise ToolError("No.")

    async def agent():
        step = current_turn().step
        with pytest.raises(ToolError, match="No"):
            await step("refuse", refuse)
        with pytest.raises(TypeError):
            await step("set", set)
        return [await step("fetch", fetch), await step("fetch", lambda: fetch())]

    job.is_recorded = is_recorded
    for runs in ["refuse", "fetch", "fetch"], [] if is_recorded else ["refuse", "fetch", "fetch"]:
        assert ((await job.attempt(agent)).output, job.runs) == ([[1, 2], [1, 2]], runs)


async def test_a_repeatable_step_that_the_turn_failed_of_runs_again(job):
    async def fetch():
        await job.ask("A?")
        if failures:
            raise failures.pop()
        return 7

    failures, job.server.agent.repeatable = [ConnectionError()], ["fetch"]
    with pytest.raises(ApiError):
        await job.attempt(lambda: current_turn().step("fetch", fetch))
    record = await job.attempt(lambda: current_turn().step("fetch", fetch))
    assert (record.text, job.sent) == ("7", [])


async def test_what_cannot_be_stored_is_not_lost_in_silence(job):
    async def agent():
        await job.tool("connect", object)

    await job.attempt(agent)
    with pytest.raises(ApiError, match="connect has run, and what it returned or changed"):
        await job.attempt(agent)
    job.server.agent.repeatable = ["connect"]
    await job.attempt(agent)
    assert job.runs == ["connect"]


async def test_the_token_is_not_stored(job):
    def agent():
        return job.tool("sign", lambda: f"Bearer {current_turn().token}")

    await job.attempt(agent, token="first-token")
    assert not any(b"first-token" in zlib.decompress(entry[1:]) for entry in job.entries)
    assert (await job.attempt(agent, token="later-token")).text == "Bearer later-token"
    with pytest.raises(ApiError, match="token"):
        await job.attempt(agent)


@pytest.mark.parametrize("entry", [b"", b"\x01junk", b"\x02" + zlib.compress(b"{}")])
async def test_damaged_steps_run_nothing(job, entry):
    job.entries = [entry]
    with pytest.raises(ApiError, match="damaged, or from a newer server"):
        await job.attempt(steps(job, "pay"))
    assert job.runs == []


def note():
    state, text = current_turn().state, secrets.token_hex(16)
    state["list"] = [*state.get("list", []), text]
    state["text"] = text + state.get("text", "")
    state.setdefault("deep", {"by key": {}})["by key"][text] = None
    state.pop("flag") if "flag" in state else state.update(flag=True)


async def test_entries_do_not_grow_with_the_state_or_the_history(job):
    async def agent():
        for number in range(61):
            current_turn().state["hooks"] = current_turn().state.get("hooks", 0) + 1
            await job.ask(*map(str, range(2 * number + 1)))
            await job.tool("note", note)

    await job.attempt(agent)
    assert sum(map(len, job.entries[-6:])) < 1.1 * sum(map(len, job.entries[3:9]))
    state = job.snapshot.state
    await job.attempt(agent)
    assert (job.snapshot.state, job.runs) == (state, [])


async def test_a_replay_changes_no_object_that_the_tool_only_replaced(job):
    default, held = {"items": []}, []

    def change():
        state = current_turn().state
        state["cart"] = {"items": ["fig"]}
        state["own"].append("yam")

    async def agent():
        held[:] = [[]]
        current_turn().state.update(cart=default, own=held[0])
        await job.tool("change", change)

    await job.attempt(agent)
    await job.attempt(agent)
    assert job.snapshot.state == {"cart": {"items": ["fig"]}, "own": ["yam"]}
    assert (default, held, job.runs) == ({"items": []}, [["yam"]], [])


async def test_a_call_can_be_answered_with_the_outcome_of_another_turns_step(job):
    def agent():
        return job.tool("note", lambda: note() or current_turn().attach("a.txt", "Hello"))

    first = await job.attempt(agent)
    state, outcome = job.snapshot.state, json.loads(json.dumps(job.steps[0].outcome))

    class Answering(StepLog):
        def outcome_for(self, call, step):
            return outcome

    job.entries, job.log_type = [], Answering
    again = await job.attempt(agent)
    assert (again.output, again.tool_files) == (first.output, first.tool_files)
    assert (job.snapshot.state, job.runs) == (state, [])


async def test_a_step_knows_its_parent_and_ends_with_the_turn(job):
    async def agent():
        RUN.get().tool_calls.before(ToolCall("1", "waits", {}))
        await job.ask("A?")

    await job.attempt(agent)
    model, tool = job.steps
    assert (model.parent, model.model, model.wire) == (tool.id, "m", "openai_chat")
    assert (tool.call_id, tool.reply) == ("1", None)
