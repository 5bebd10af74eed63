"""The Responses API's parameters, stored responses, errors, retries and Foundry's headers."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from openresponses_types import types
from pydantic import TypeAdapter

from tests.conformance.steps import history, runs
from tests.harness import Call, Fail, Gate, new_id, say
from tests.protocols.clients import check_schemas, decisions, refusal, respond, sdk
from tests.protocols.projects import CHECKPOINTS

pytestmark = pytest.mark.xdist_group("protocols")
NO_PARENT = (400, "previous_response_not_found", "previous_response_id")
NO_RESPONSE = (404, "not_found", None)
EVENT = TypeAdapter(ResponseStreamEvent)
RETRY = {"x-stainless-retry-count": "1"}


def chain(server, model, count, after=None):
    prompts, responses = [model.script() for _ in range(count)], []
    for prompt in prompts:
        responses.append(after := respond(server, prompt, after))
    return prompts, responses


def session_of(server, prompt):
    listed = server.http.get("/sessions").json()["sessions"]
    return next((one["session_id"] for one in listed if one["title"] == prompt), None)


def events_of(server, **body):
    text = server.http.post("/responses", json=body | {"stream": True}).text
    frames = [frame.split("\n") for frame in text.split("\n\n") if frame.startswith("event: ")]
    events = [json.loads(data.removeprefix("data: ")) for _, data in frames]
    assert [name for name, _ in frames] == [f"event: {event['type']}" for event in events]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert text.endswith("\n\ndata: [DONE]\n\n")
    for event in events:
        if "mcp_call" in json.dumps(event):  # which Open Responses does not have
            EVENT.validate_python(event)
            continue
        name = event["type"].replace(".", "_").title().replace("_", "")
        getattr(types, f"{name}StreamingEvent").model_validate(event)
    return events


def test_a_stream_adds_up_to_the_stored_response(server, model):
    prompt = model.script(say("On it.", Call("count"), Call("whoami")), "All done.")
    events = events_of(server, input=prompt, metadata={"a": "b"}, instructions="Be brief.")
    final = events[-1]["response"]
    check_schemas(final)
    assert [event["type"].removeprefix("response.") for event in events[:9]] == [
        *("created", "in_progress", "output_item.added", "content_part.added"),
        *("output_text.delta", "output_text.delta", "output_text.done"),
        *("content_part.done", "output_item.done"),
    ]
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert done == final["output"]
    assert len({item["id"] for item in done}) == 4
    assert (final["metadata"], final["instructions"]) == ({"a": "b"}, "Be brief.")
    assert server.http.get(f"/v1/responses/{final['id']}").json() == final


def test_the_sdk_streams_text_and_approvals(server, model):
    prompt = model.script(say("May I do it?", Call("clear_notes")))
    with sdk(server, prefix="").stream(model="any", input=prompt) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        paused = stream.get_final_response()
    assert deltas == ["May ", "I ", "do ", "it?"]
    assert refusal(respond, server, "Something else.", paused)[:2] == (409, "approval_pending")
    assert refusal(respond, server, decisions(paused), paused, store=False)[2] == "store"
    assert respond(server, decisions(paused), paused).output[0].output == "Cleared."


def test_a_failed_stream_says_why_and_is_not_stored(server, model):
    prompt = model.script(Call("count"), Fail())
    first, *_, error, failed = events_of(server, input=prompt)
    assert (error["error"]["code"], failed["response"]["status"]) == ("turn_failed", "failed")
    assert [call["tool"] for call in error["error"]["tool_calls"]] == ["count"]
    assert refusal(sdk(server).retrieve, first["response"]["id"]) == NO_RESPONSE
    with (
        pytest.raises(openai.APIError, match="HTTP 400"),
        sdk(server).stream(model="any", input=prompt) as stream,
    ):
        stream.until_done()


def test_parents_that_do_not_exist(server, model):
    [prompt], [first] = chain(server, model, 1)
    failed = events_of(server, input=model.script(Fail()), previous_response_id=first.id)
    respond(server, model.script(), first)  # takes the failed turn's number
    unstored = respond(server, model.script(), first, store=False)
    ids = [failed[0]["response"]["id"], unstored.id, "resp_123", "", "é/\0", first.id[:-1] + "g"]
    never = model.script()
    for parent in (*ids, f"resp_A_1_{'0' * 16}", f"resp_AA_1_{'0' * 16}"):
        for stream in (False, True):
            asked = {"previous_response_id": parent, "stream": stream}
            assert refusal(respond, server, never, **asked) == NO_PARENT
    session = session_of(server, prompt)
    server.session(session, "DELETE")
    server.ask(model.script(), session)
    assert refusal(respond, server, never, first) == NO_PARENT
    assert not model.asked(never)


def test_another_user_finds_nothing(server, model):
    conversation, own = new_id(), model.script()
    first = respond(server, model.script(), conversation=conversation)
    respond(server, own, user="ben", conversation=conversation)
    assert model.prompts_seen(own) == [own]
    assert refusal(respond, server, "Hello.", first, "ben") == NO_PARENT
    assert refusal(sdk(server, "ben").retrieve, first.id) == NO_RESPONSE
    assert refusal(sdk(server, "ben").delete, first.id) == NO_RESPONSE
    assert refusal(sdk(server, "eve").retrieve, first.id) == (401, "unauthenticated", None)
    assert sdk(server).retrieve(first.id) == first


def test_a_parent_past_the_checkpoints_is_refused(server, model):
    prompts, responses = chain(server, model, CHECKPOINTS + 2)
    assert refusal(respond, server, "Too far.", responses[0])[:2] == (409, "rewind_unavailable")
    [branch], _ = chain(server, model, 1, responses[1])
    assert model.prompts_seen(branch) == [*prompts[:2], branch]


def test_a_long_branch_does_not_crowd_out_its_sibling(server, model):
    [root], [parent] = chain(server, model, 1)
    [short], [sibling] = chain(server, model, 1, parent)
    chain(server, model, CHECKPOINTS + 2, parent)
    [last], _ = chain(server, model, 1, sibling)
    assert history(server, model, session_of(server, root)) == [root, short, last]


def test_what_a_conversation_keeps(server, model):
    conversation, kept = f"é/{new_id()} ?", [model.script(Call("clear_notes")), model.script()]
    paused = respond(server, kept[0], conversation=conversation)
    first = respond(server, decisions(paused), paused)
    aside, unstored = model.script(), model.script(Call("add_note", {"text": "a"}))
    respond(server, model.script(), respond(server, aside, first))
    respond(server, unstored, conversation=conversation, store=False)
    second = respond(server, kept[1], conversation={"id": conversation})
    assert second.conversation.id == conversation
    assert model.prompts_seen(aside)[:2] == [kept[0], aside]
    assert model.prompts_seen(unstored) == [kept[0], unstored]
    assert history(server, model, conversation) == kept


def test_store_false_leaves_nothing(server, model):
    prompt = model.script()
    response = respond(server, prompt, store=False)
    assert refusal(sdk(server).retrieve, response.id) == NO_RESPONSE
    assert session_of(server, prompt) is None


def test_delete(server, model):
    prompts, (first, second) = chain(server, model, 2)
    deleted = server.http.delete(f"/responses/{first.id}").json()
    assert deleted == {"id": first.id, "object": "response", "deleted": True}
    assert refusal(sdk(server).retrieve, first.id) == NO_RESPONSE
    assert refusal(sdk(server).delete, first.id) == NO_RESPONSE
    assert refusal(respond, server, "Hello.", first) == NO_PARENT
    [last], [third] = chain(server, model, 1, second)
    assert model.prompts_seen(last) == [*prompts, last]
    sdk(server).delete(third.id)
    assert session_of(server, prompts[0])
    sdk(server).delete(second.id)
    assert session_of(server, prompts[0]) is None


def test_a_replayed_transcript_is_not_added(server, model):
    first, second = model.script(Call("count"), "One."), model.script()
    response = respond(server, first)
    replay = [{"role": "user", "content": first}, *response.output]
    new = {"role": "user", "content": [{"type": "input_text", "text": second}]}
    respond(server, [*replay, new], response)
    assert [text for _, text in model.saw(second)] == [first, "", "count=1", "One.", second]
    invented = [{"role": "assistant", "content": "I never said this."}, new]
    assert refusal(respond, server, invented, response) == (400, "invalid_request", "input")


def test_a_function_call_must_be_answered(server, model):
    tools = [{"type": "function", "name": "pick"}]
    paused = respond(server, model.script(Call("pick"), "Red."), tools=tools)
    result = {"type": "function_call_output", "call_id": paused.output[0].call_id, "output": "red"}
    assert refusal(respond, server, "Hello.", paused)[:2] == (409, "approval_pending")
    assert refusal(respond, server, [result])[2] == "previous_response_id"
    for extra in (result, {"role": "user", "content": "Hello."}):
        assert refusal(respond, server, [result, extra], paused)[2] == "input"
    assert respond(server, [*paused.output, result], paused).output_text == "Red."


@pytest.mark.parametrize(
    ("parameter", "body"),
    [
        ("background", {"background": "yes"}),
        ("tool_choice", {"tool_choice": "none"}),
        ("text", {"text": {"format": {"type": "json_object"}}}),
        ("next_years_parameter", {"next_years_parameter": 0}),
        ("tools.0.type", {"tools": [{"type": "web_search"}]}),
        ("conversation", {"conversation": "c", "previous_response_id": "resp_1"}),
        ("conversation", {"conversation": ""}),
        ("conversation", {"conversation": 7}),
        ("store", {"store": "no"}),
        ("input", {"input": " "}),
        ("input", {"input": None}),
        ("input", {"input": 7}),
        ("input", {"input": [{"role": "assistant", "content": "Finish this"}]}),
        ("input.0.type", {"input": ["text"]}),
        ("input.0.id", {"input": [{"id": "msg_1"}, {"role": "user", "content": "Hello."}]}),
        ("tools.0.type", {"tools": [{"type": "mcp", "server_label": "other"}]}),
        ("input.0.content", {"input": [{"role": "user", "content": [{"type": "input_audio"}]}]}),
    ],
)
def test_a_parameter_is_refused_by_name(server, parameter, body):
    status, _, named = refusal(respond, server, "Hello.", extra_body=body)
    assert (status, named) == (400, parameter)


def test_defaults_and_hints_are_accepted(server, model):
    harmless = {
        "temperature": 1.0,
        "tool_choice": "auto",
        "tools": [],
        "include": [],
        "top_p": None,
    }
    assert respond(server, model.script("Yes."), user="ana", **harmless).output_text == "Yes."
    assert not respond(server, model.script(), prompt_cache_key="k", **harmless).model_extra.get(
        "warnings"
    )


def test_parameters_that_have_no_effect_are_named_in_a_warning(server, model):
    tuned = {"temperature": 0.25, "max_output_tokens": 77, "text": {"verbosity": "low"}}
    [warning] = respond(server, prompt := model.script(), **tuned).warnings
    assert warning.endswith(": text, temperature, max_output_tokens.")
    assert not {0.25, 77, "low"} & {
        v for v in model.asked(prompt)[-1].body.values() if isinstance(v, float | int | str)
    }


def test_the_sdk_does_not_retry_a_failed_turn(server, model, effect):
    prompt = model.script(Call("touch", {"path": str(effect)}), Fail(401))
    conversation = new_id()
    assert refusal(respond, server, prompt, conversation=conversation) == (502, "turn_failed", None)
    assert (len(model.asked(prompt)), runs(effect)) == (2, 1)


class LosesFirstReply(httpx2.HTTPTransport):
    """The first attempt reaches the server, and times out once its turn is under way."""

    def __init__(self, gate):
        super().__init__()
        self._gate = gate

    def handle_request(self, request):
        if self._gate.reached:
            self._gate.open()
            return super().handle_request(request)
        ThreadPoolExecutor(1).submit(httpx2.HTTPTransport().handle_request, request)
        self._gate.wait()
        raise httpx2.ReadTimeout("timed out")


@pytest.mark.parametrize("following", ["nothing", "previous_response_id", "conversation"])
def test_a_retry_after_a_timeout_gets_the_first_attempts_response(server, model, effect, following):
    gate = Gate()
    prompt = model.script(Call("touch", {"path": str(effect)}), gate, "Once.")
    known = {"previous_response_id": respond(server, "Hello.").id, "conversation": new_id()}
    parameters = {name: value for name, value in known.items() if name == following}
    with httpx2.Client(transport=LosesFirstReply(gate)) as http:
        client = openai.OpenAI(base_url=server.url, api_key="key-of-ana", http_client=http)
        response = client.responses.create(model="any", input=prompt, **parameters)
    assert (response.output_text, len(model.asked(prompt)), runs(effect)) == ("Once.", 2, 1)


def test_retries_that_cannot_be_matched(server, model):
    unsafe, conversation, again = (409, "unsafe_retry", None), new_id(), model.script()
    assert refusal(respond, server, model.script(), extra_headers=RETRY) == unsafe
    asked = {"conversation": conversation, "extra_headers": RETRY}
    assert refusal(respond, server, again, store=False, **asked) == unsafe
    respond(server, again, **asked)  # no first attempt arrived
    respond(server, again, conversation=conversation)  # not a retry
    respond(server, "Other words.", conversation=conversation)
    assert refusal(respond, server, again, **asked) == unsafe
    assert history(server, model, conversation) == [again, again, "Other words."]


def test_an_idempotency_key(server, model):
    prompt, key = model.script(), {"extra_headers": {"Idempotency-Key": "k"}}
    asked = {"conversation": new_id(), **key}
    first = respond(server, prompt, **asked)
    with sdk(server).stream(model="any", input=prompt, **asked) as stream:
        assert stream.get_final_response().id == first.id
    assert refusal(respond, server, "Other.", **asked)[:2] == (409, "idempotency_conflict")
    assert refusal(respond, server, prompt, **key)[:2] == (400, "invalid_request")
    assert len(model.asked(prompt)) == 1
