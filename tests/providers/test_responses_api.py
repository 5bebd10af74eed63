"""The newest OpenAI models take tools only on the Responses API."""

import pytest
from openai import APIError, AsyncOpenAI, BadRequestError
from pydantic import BaseModel

from app.server.adapters.autogen.responses import OverResponses
from app.server.providers.wires.openai_api import use_responses_api
from tests.conformance.steps import answers
from tests.harness import FRAMEWORKS, Busy, Call, Reply, Rules, new_id, render, sampling, usage_of

# tests/alive runs the other two starters' Responses clients.
SAMPLED = {(name, "openai") for name in ("strands", "adk", "langgraph", "autogen")}
PAIRS = [(name, provider) for name in FRAMEWORKS for provider in ("openai", "azure-openai")]
on_openai = pytest.mark.parametrize("provider", ["openai"])


@pytest.mark.parametrize(
    ("api", "responses", "names"),
    [
        ("", True, "gpt-5.6 GPT-5.6-terra gpt-5.10 gpt-6-astra gpt-7 openai/gpt-6.1 shop-gpt6"),
        ("", True, "gpt-5-pro gpt-5.3-codex o3-pro"),
        ("", False, "gpt-5.4-mini gpt-5.5 gpt-5-2025-08-07 gpt-4o gpt-35-turbo gpt-oss-120b o3"),
        ("", False, "qwen3 gemini-2.5-pro EleutherAI/gpt-j-6b cerebras-gpt-6.7b gpt-7b"),
        (" Responses ", True, "my-deployment"),
        ("chat-completions", False, "gpt-5.6"),
    ],
)
def test_the_choice(monkeypatch, api, responses, names):
    monkeypatch.setenv("AGENT_OPENAI_API", api)
    for name in names.split():
        monkeypatch.setenv("AGENT_MODEL", name)
        assert use_responses_api() is responses, name


@pytest.mark.parametrize(
    ("framework", "provider"),
    [pytest.param(*pair, marks=sampling.marks(pair in SAMPLED)) for pair in PAIRS],
)
def test_a_conversation(framework, provider, model, serve):
    server = serve(render(framework, provider=provider), AGENT_MODEL="gpt-6-astra")
    session, rules = new_id(), Rules(exact=True)
    steps = [
        Reply(calls=[call], thinks=True)
        for call in (Call("add_note", {"text": "tea"}), Call("clear_notes"))
    ]
    first = model.script(*steps, "All gone.", rules=rules)
    paused = server.ask(first, session)
    assert (paused["tool_calls"][0]["result"], paused["usage"]) == ("Saved.", usage_of(2))
    assert server.ask(None, session, approvals=answers(paused))["result"] == "All gone."
    second = model.script("It is late.", rules=rules)
    assert "".join(server.stream(second, session)[:-1]) == "It is late."

    last = model.asked(second)[-1]
    assert (last.texts("user"), len(last.texts("tool"))) == ([first, second], 2)
    path = "/v1/responses" if provider == "openai" else "/openai/v1/responses"
    assert [request.url.path for request in model.requests] == [path] * 4
    assert last.body.get("store") is (None if framework in ("openai-agents", "maf") else False)


@pytest.mark.all_pairs
def test_a_bad_setting_stops_the_start():
    done = render().run("serve", PORT=0, AGENT_OPENAI_API="chat", OPENAI_API_KEY="dummy")
    assert done.returncode != 0
    assert "AGENT_OPENAI_API" in done.stderr and "Traceback" not in done.stderr, done.stderr


@pytest.fixture
async def chat(model):
    """OpenAI's SDK as AutoGen uses it."""
    url = model.environment["OPENAI_BASE_URL"]
    http = OverResponses(trust_env=False)
    async with AsyncOpenAI(base_url=url, api_key="dummy", http_client=http) as client:
        yield client.chat.completions


class City(BaseModel):
    name: str


@on_openai
async def test_autogens_options_and_messages_arrive_in_the_other_form(model, chat):
    prompt = "critic said:\nWhere?"
    model.script('{"name": "Oslo"}', prompt=prompt)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}
    content = [{"type": "text", "text": "Where?"}, image]
    reply = await chat.parse(
        model="gpt-6-astra",
        messages=[{"role": "user", "name": "critic", "content": content}],
        response_format=City,
        reasoning_effort="low",
        verbosity="low",
        max_tokens=99,
    )
    assert (reply.choices[0].message.parsed, reply.usage.total_tokens) == (City(name="Oslo"), 15)
    body = model.asked(prompt)[-1].body
    assert (body["reasoning"], body["max_output_tokens"]) == ({"effort": "low"}, 99)
    form = body["text"]["format"]
    assert (form["name"], form["schema"]["required"], body["text"]["verbosity"]) == (
        "City",
        ["name"],
        "low",
    )
    assert body["input"][0]["content"][-1]["image_url"] == image["image_url"]["url"]


@on_openai
@pytest.mark.parametrize("streamed", [False, True])
async def test_autogen_hears_each_ending(model, chat, streamed):
    async def ask(step, **options):
        messages = [{"role": "user", "content": model.script(step)}]
        if not streamed:
            return (await chat.create(model="m", messages=messages, **options)).choices[0]
        async with chat.stream(model="m", messages=messages, **options) as stream:
            await stream.until_done()
            return stream.current_completion_snapshot.choices[0]

    tool = {"type": "function", "function": {"name": "add"}}
    called = await ask([Call("add", {"n": 1}), Call("add")], tools=[tool], tool_choice=tool)
    assert [call.function.arguments for call in called.message.tool_calls] == ['{"n": 1}', "{}"]
    assert called.finish_reason == "tool_calls"
    assert model.questions[-1].body["tool_choice"] == {"type": "function", "name": "add"}
    cut = await ask(Reply("It is", finish="length"))
    assert (cut.message.content, cut.finish_reason) == ("It is", "length")
    assert (await ask(Reply("No.", finish="refusal"))).message.content == "No."
    with pytest.raises(APIError, match="overloaded"):
        await ask(Busy(503, in_stream=True))
    with pytest.raises(BadRequestError, match="seed"):
        await ask("Hello.", seed=1)
