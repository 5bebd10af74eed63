"""Each offered pair holds a conversation through the provider's real client."""

import base64
import json
import re
import secrets

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.conformance.steps import answers
from tests.harness import Call, Fail, error_code, new_id, render, say, usage_of
from tests.providers.pairs import default_model, sampled_pairs

PATHS = {
    "azure-openai": "/openai/v1/chat/completions",
    "anthropic": "/v1/messages",
    "bedrock": "/model/{model}/(converse|invoke-with-response)-stream",
    "gemini": "/v1(beta)?/models/{model}:streamGenerateContent",
}
KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key"]
NOTE = 'crème "brûlée" 牛乳'


def signature():
    """Base64 with both + and /, of bytes that are not UTF-8."""
    return base64.b64encode(b"\xfb\xef\xff" + secrets.token_bytes(22)).decode()


def aws_signature(request):
    names = re.search("SignedHeaders=([^,]+)", request.headers["authorization"])[1].split(";")
    url = f"http://{request.headers['host']}{request.scope['raw_path'].decode()}"
    received = AWSRequest("POST", url, {n: request.headers[n] for n in names}, request.state.body)
    received.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials("ROLEKEY", "secret"), "bedrock", "us-east-1")
    text = signer.string_to_sign(received, signer.canonical_request(received))
    return signer.signature(text, received)


def project_for(framework, provider):
    project = render(framework, provider=provider)
    if framework == "openai-agents" and provider in ("anthropic", "bedrock"):
        # The SDK returns Claude's thinking only to an agent that asks for reasoning.
        settings = 'model_settings=ModelSettings(reasoning={"effort": "low"}),'
        project = project.edited("app/agent.py", "import Agent", "import Agent, ModelSettings")
        return project.edited("app/agent.py", "get_model(),", f"get_model(), {settings}")
    return project


@sampled_pairs
def test_a_conversation(framework, provider, model, serve, owners_settings, elsewhere):
    # With no keys, each Bedrock client must find the role's credentials.
    no_keys = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    key, fetched = ("ROLEKEY", {"GET /role"}) if provider == "bedrock" else ("scripted", set())
    variables = owners_settings | model.environment | no_keys
    server = serve(project_for(framework, provider), **variables)
    session = new_id()
    # Chat Completions has no signatures, and AutoGen's starter turns Claude's thinking off.
    thinks = provider != "azure-openai" and framework != "autogen"
    signatures = [signature() if thinks else None for _ in range(2)]

    add = Call("add_note", {"text": NOTE})
    first = model.script(say("One moment. ", add, signature=signatures[0]), "It is noted.")
    *frames, reply = server.stream(first, session)
    assert reply["type"] == "done", f"{reply}\n{server.log[-4000:]}"
    assert "".join(f for f in frames if isinstance(f, str)) == "One moment. It is noted."
    assert [(c["tool"], c["arguments"], c["result"]) for c in reply["tool_calls"]] == [
        ("add_note", {"text": NOTE}, "Saved.")
    ]
    assert reply["usage"] == usage_of(2)

    # Two calls, of which one pauses. Some Gemini models give their calls no ids.
    calls = [Call("clear_notes"), Call("whoami")]
    if provider == "gemini":
        calls = [Call(call.tool, id="") for call in calls]
    second = model.script(say("", *calls, signature=signatures[1]), "All gone.")
    paused = server.ask(second, session)
    assert (paused["status"], paused["result"], paused["usage"]) == ("paused", "", usage_of(1))
    assert [(a["tool"], a["arguments"]) for a in paused["approvals"]] == [("clear_notes", {})]

    # A client may remember signatures by call id. Only the snapshot must be relied on.
    server.ask(model.script(say("", add, signature=signature() if thinks else None)), new_id())

    done = server.ask(None, session, approvals=answers(paused))
    assert (done["status"], done["result"], done["usage"]) == (
        "completed",
        "All gone.",
        usage_of(1),
    )
    ran = {call["tool"]: call["result"] for call in paused["tool_calls"] + done["tool_calls"]}
    assert (ran["clear_notes"], json.loads(ran["whoami"])["context"]) == ("Cleared.", {})
    resumed = model.asked(second)[-1]

    refused = server.post(model.script(Fail(401, "The key owners-key is wrong.")), session)
    assert error_code(refused) == (502, "turn_failed")
    assert "API key" in refused.json()["error"]["message"]
    assert "owners-key" not in refused.text + server.log

    # Services refuse an empty message, even one that their model wrote.
    silent, third = model.script(""), model.script()
    assert server.ask(silent, session)["result"] == ""
    assert server.ask(third, session)["turn"] == 5
    last = model.asked(third)[-1]
    assert last.texts("user") == [first, second, silent, third]
    assert last.texts("assistant")[:3] == ["One moment. ", "It is noted.", "All gone."]
    assert "keep notes" in "".join(last.texts("system"))
    assert sorted(last.tools) == ["add_note", "clear_notes", "list_notes", "whoami"]
    for question in (resumed, last):
        made = [(call, message) for message in question.messages for call in message.calls]
        assert [(call.tool, call.arguments) for call, _ in made] == [
            ("add_note", {"text": NOTE}),
            ("clear_notes", {}),
            ("whoami", {}),
        ]
        saved, *others = question.texts("tool")
        assert ("Saved." in saved, len(others)) == (True, 2)
        if provider == "gemini":  # with no ids, only their order pairs results with calls
            assert "Cleared." in others[0]
        returned = [message.signature for _, message in made[:2]]
        if (framework, provider) != ("openai-agents", "gemini"):
            assert returned == signatures
        elif question is resumed:  # that SDK returns only those since the last prompt
            assert returned[1] == signatures[1]
    if framework == "autogen" and provider != "azure-openai":
        assert last.body["thinking"] == {"type": "disabled"}

    for request in model.requests:
        assert re.fullmatch(PATHS[provider].format(model=default_model(provider)), request.url.path)
        assert any(key in request.headers.get(name, "") for name in KEY_HEADERS)
        assert "owners-key" not in str(request.headers)
        if provider == "bedrock":  # the server changes the body, so it has to sign it again
            assert request.headers["authorization"].endswith(aws_signature(request))
    assert "LiteLLM:" not in server.log
    assert (model.refusals, set(elsewhere.reached)) == ([], fetched)
