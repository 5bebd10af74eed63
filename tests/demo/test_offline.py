"""`--demo` and a project's own tests reach no provider, whatever the client."""

import json
import subprocess

import pytest

from app.demo import traffic
from tests.harness import Server, render, wait_for
from tests.harness.projects import (
    AGENTS,
    environment_with,
    project_environment,
    run_copier,
    scratch_folder,
    template_copy,
)
from tests.providers.tickets import model_calls

AT_IMPORT = """
import os, pathlib, openai

client = openai.OpenAI(base_url="{url}", api_key="real")
client.chat.completions.create(model="any", messages=[dict(role="user", content="hi")])
pathlib.Path(f"imported-{{os.getpid()}}").touch()
openai.OpenAI()  # which needs a key
"""
AGENT = """
from agent_framework import Agent
from agent_framework.openai import OpenAIChatCompletionClient


def build_agent():
    return Agent(OpenAIChatCompletionClient(model="any", base_url="{url}", api_key="real"))
"""


def run(python, *arguments, cwd, **variables):
    env = project_environment(**variables)
    done = subprocess.run([python, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_no_client_reaches_its_provider_and_tools_reach_theirs(decoy, tmp_path):
    project = render("adk", provider="bedrock")
    python = environment_with(*project.requirements, "anthropic", "grpcio")
    keys = tmp_path / "credentials"
    keys.write_text("[default]\naws_access_key_id = OWNERS\naws_secret_access_key = secret\n")
    script = AGENTS / "demo/every_client.py"
    variables = {"PYTHONPATH": project.path, "AWS_SHARED_CREDENTIALS_FILE": keys}

    said = json.loads(run(python, script, decoy.url, cwd=tmp_path, **variables).splitlines()[-1])

    for kind, words in ("answered", "scripted demo model"), ("refused", "The scripted model"):
        assert not (wrong := {n: s for n, s in said[kind].items() if words not in s}), str(wrong)
    assert {n: s for n, s in said["others"].items() if s.startswith("raised")} == {}
    assert [*decoy.reached] == [
        *("/tickets/7/responses", "/v1/messages", "/cars", "/notes", "/notes/one")
    ]
    assert "Credential=OWNERS" in decoy.reached["/notes/one"]["authorization"]


def test_providers_hosts_are_known_and_their_clouds_other_services_are_not():
    providers = """
        api.openai.com eu.api.openai.com acme.openai.azure.com acme.services.ai.azure.com
        api.anthropic.com bedrock-runtime.eu-west-1.amazonaws.com bedrock-mantle.us-east-1.api.aws
        generativelanguage.googleapis.com europe-west1-aiplatform.googleapis.com
    """
    others = """
        openai.com s3.eu-west-1.amazonaws.com bedrock-agentcore.eu-west-1.amazonaws.com
        storage.googleapis.com acme.blob.core.windows.net bedrock.s3.eu-west-1.amazonaws.com
    """
    known = filter(traffic.HOSTS.fullmatch, (providers + others).split())
    assert [*known] == providers.split()


async def test_a_model_call_in_an_unknown_format_fails_its_turn_with_the_reason():
    request = "POST", "http://gateway.test/ask?key=secret", {}, b'{"question": "hi"}'
    assert traffic.scripted_path(*request) is None
    with (calls := model_calls()).begin("agent", is_helper=False):
        assert traffic.scripted_path("POST", "http://sign-in.test/", {}, b"grant_type=a") is None
        assert traffic.scripted_path(*request) == traffic.UNSCRIPTED
    assert "to gateway.test/ask, so it was not sent" in calls.failure.message


@pytest.mark.parametrize(
    "arguments", [["--workers", "2"], pytest.param(["--reload"], marks=pytest.mark.all_pairs)]
)
def test_each_process_of_the_demo(arguments, decoy):
    project = render("maf", "sqlite").copy()
    (agent := project.path / "app/agent.py").write_text((AT_IMPORT + AGENT).format(url=decoy.url))
    server = Server(project, ["--demo", *arguments])
    try:
        assert "scripted demo model" in server.ask("hi")["result"]
        agent.touch()
        wait_for(lambda: len([*project.path.glob("imported-*")]) >= 2, 120)
    finally:
        server.kill()
    assert decoy.reached == {}


def test_the_rendered_tests_come_before_the_teams_own_package(decoy):
    path, package = scratch_folder(), "src/helpdesk/serving"
    (path / "src/helpdesk").mkdir(parents=True)
    (path / "src/helpdesk/support.py").write_text(AGENT.format(url=decoy.url))
    top = AT_IMPORT.format(url=decoy.url) + "from .support import build_agent\n"
    (path / "src/helpdesk/__init__.py").write_text(top)
    answers = {"agent": "helpdesk:build_agent", "package": package, "framework": "maf"}
    run_copier(template_copy(), path, answers)
    python = environment_with(*render("maf").requirements, "pytest")

    said = run(python, "-m", "pytest", f"{package}/tests", "-k", "recall", cwd=path)

    assert "2 passed" in said and len([*path.glob("imported-*")]) == 1
    assert decoy.reached == {}
