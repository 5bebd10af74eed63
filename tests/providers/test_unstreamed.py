"""The adapters always stream, but an owner's tool or summariser may call the model plainly."""

import json
import subprocess

import pytest

from tests.harness import Call, render, say
from tests.harness.projects import project_environment

# Each asks once, sends the answer back as its SDK parsed it, and prints the text and the usage.
CLIENTS = {
    "anthropic": """
import anthropic
def ask(messages):
    return anthropic.Anthropic().messages.create(model="m", max_tokens=99, messages=messages)
messages = [{"role": "user", "content": "hi"}]
reply = ask(messages)
result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "ok"}
reply = ask([*messages, {"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}])
print(json.dumps([reply.content[0].text, reply.usage.input_tokens, reply.usage.output_tokens]))
""",
    "bedrock": """
import boto3
client = boto3.client("bedrock-runtime", region_name="us-east-1")
def ask(messages):
    return client.converse(modelId="arn:aws:bedrock:us-east-1:1:profile/m", messages=messages)
messages = [{"role": "user", "content": [{"text": "hi"}]}]
answer = ask(messages)["output"]["message"]
result = {"toolUseId": answer["content"][-1]["toolUse"]["toolUseId"], "content": [{"text": "ok"}]}
reply = ask([*messages, answer, {"role": "user", "content": [{"toolResult": result}]}])
text, usage = reply["output"]["message"]["content"][0]["text"], reply["usage"]
print(json.dumps([text, usage["inputTokens"], usage["outputTokens"]]))
""",
    "gemini": """
from google import genai
client = genai.Client()
chat = client.chats.create(model="m")
[call] = chat.send_message("hi").function_calls
result = {"id": call.id, "name": call.name, "response": {"result": "ok"}}
reply = chat.send_message(genai.types.Part(function_response=result))
usage = reply.usage_metadata
print(json.dumps([reply.text, usage.prompt_token_count, usage.candidates_token_count]))
""",
}


@pytest.mark.parametrize("provider", CLIENTS)
def test_the_providers_own_sdk_without_streaming(provider, model):
    answer = say("One moment.", Call("add_note", {"text": "milk"}), signature="++//c2ln")
    prompt = model.script(answer, "It is noted.", prompt="hi")
    done = subprocess.run(
        [render(provider=provider).python, "-c", f"import json{CLIENTS[provider]}"],
        env=project_environment(**model.environment),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["It is noted.", 10, 5]
    assert model.asked(prompt)[-1].messages[1] == answer
