# ruff: noqa: E402
"""Calls a decoy provider with each kind of client, and prints what became of each call."""

import asyncio
import json
import re
import socket
import sys
import urllib.request

DECOY = sys.argv[1]


def stay_here(event, arguments):
    host = {"socket.getaddrinfo": arguments[:1], "socket.connect": arguments[1:2]}.get(event)
    assert not host or re.search(r"127\.0\.0\.1|localhost", str(host)), host


sys.addaudithook(stay_here)

import boto3
import openai

early = openai.OpenAI(base_url=DECOY, api_key="real", max_retries=0)
early_boto = boto3.Session("real", "real").client(
    "bedrock-runtime", "eu-west-1", endpoint_url=DECOY
)

from app.demo import traffic
from app.demo.offline import go_offline
from app.demo.script import demo_script

go_offline(demo_script)
traffic.HOSTS = re.compile("localhost")  # the decoy's other name stands for a provider's
NAMED = DECOY.replace("127.0.0.1", "localhost")

import aiohttp
import anthropic
import grpc
import httpx
import litellm
import requests
from google import genai
from websockets.sync.client import connect

SAID = [{"role": "user", "content": "hi"}]
CHAT = {"model": "any", "messages": SAID}
CLAUDE = CHAT | {"max_tokens": 9}
CONVERSE = {"modelId": "any", "messages": [{"role": "user", "content": [{"text": "hi"}]}]}
GEMINI = {"model": "any", "contents": "hi"}
THERE = {"http_options": {"base_url": DECOY}}
gemini = genai.Client(api_key="real", **THERE)
vertex = genai.Client(vertexai=True, project="real", location="europe-west1", **THERE)
claude = anthropic.Anthropic(base_url=DECOY, api_key="real")


def boto(service):
    return boto3.client(service, "eu-west-1", endpoint_url=DECOY)


def lite(model, **options):
    return asyncio.run(litellm.acompletion(model, SAID, api_base=DECOY, **options))


async def by_aiohttp(path, body):
    async with aiohttp.ClientSession(DECOY) as http, http.post(path, json=body) as response:
        return await response.text()


def by_urllib(path, body):
    return urllib.request.urlopen(DECOY + path, json.dumps(body).encode()).read()


def by_websocket():
    with connect(f"ws{DECOY[4:]}/realtime", user_agent_header="AsyncOpenAI/Python", proxy=None):
        pass


CALLS = {
    "answered": {
        "openai": lambda: early.chat.completions.create(**CHAT),
        "responses": lambda: [*early.responses.create(model="any", input="hi", stream=True)],
        "no key": lambda: openai.OpenAI().chat.completions.create(**CHAT),
        "azure": lambda: openai.AzureOpenAI(azure_endpoint=DECOY).chat.completions.create(**CHAT),
        "anthropic": lambda: claude.messages.create(**CLAUDE),
        "anthropic on bedrock": lambda: anthropic.AnthropicBedrock(base_url=DECOY).messages.create(
            **CLAUDE
        ),
        "anthropic on vertex": lambda: anthropic.AnthropicVertex(
            region="europe-west1", project_id="real", base_url=DECOY
        ).messages.create(**CLAUDE),
        "early botocore": lambda: early_boto.converse(**CONVERSE),
        "botocore": lambda: boto("bedrock-runtime").converse(**CONVERSE),
        "gemini": lambda: asyncio.run(gemini.aio.models.generate_content(**GEMINI)),
        "vertex": lambda: vertex.models.generate_content(**GEMINI),
        "litellm": lambda: lite("anthropic/any", api_key="real"),
        "litellm on bedrock": lambda: lite("bedrock/converse/anthropic.claude-any"),
        "litellm on groq": lambda: lite("groq/any"),
        "requests": lambda: requests.post(f"{DECOY}/v1/chat/completions", json=CHAT).text,
        "aiohttp": lambda: asyncio.run(by_aiohttp("/v1/messages", CLAUDE)),
        "urllib": lambda: by_urllib("/v1/chat/completions", CHAT),
    },
    "refused": {
        "embeddings": lambda: early.embeddings.create(model="any", input="hi"),
        "upload": lambda: early.files.create(file=b"hi", purpose="batch"),
        "gemini's embeddings": lambda: gemini.models.embed_content(**GEMINI),
        "titan": lambda: early_boto.invoke_model(modelId="titan", body='{"inputText": "hi"}'),
        "ollama": lambda: httpx.post(f"{DECOY}/api/chat", json=CHAT).text,
        "by its host": lambda: requests.get(f"{NAMED}/v1/models").text,
        "websocket": by_websocket,
        "grpc": lambda: grpc.secure_channel(NAMED[7:], grpc.local_channel_credentials()),
        "socket": lambda: socket.create_connection(("localhost", int(DECOY.split(":")[2]))),
    },
    "others": {
        "traces": lambda: early.post("/traces/ingest", body={"data": []}, cast_to=bytes),
        "httpx": lambda: httpx.post(f"{DECOY}/tickets/7/responses", json={"input": "Sent."}),
        "requests": lambda: requests.post(f"{DECOY}/v1/messages", json={"to": "+1555"}),
        "aiohttp": lambda: asyncio.run(by_aiohttp("/cars", {"model": "estate"})),
        "urllib": lambda: by_urllib("/notes", {"text": "hi"}),
        "aws": lambda: boto("s3").get_object(Bucket="notes", Key="one"),
    },
}


def outcome(call):
    try:
        return repr(call())
    except Exception as error:
        return f"raised {error!r} from {error.__cause__!r}"


print(json.dumps({k: {name: outcome(c) for name, c in v.items()} for k, v in CALLS.items()}))
