"""Which of LiteLLM's handlers would get a model call. They are all replaced, so nothing is sent."""

import json
import subprocess

import pytest

from tests.harness import ROOT, render
from tests.harness.projects import project_environment

DIVERTED = ["replicate-x", "clarifai-x", "ft:gpt-3.5-turbo:x", "ft:davinci-002:x", "ft:babbage-002"]
SCRIPT = """
import asyncio, json, os, sys
if sys.argv[1] == "first":
    import litellm
from app.model import get_model
import litellm
from app.server.core.errors import ApiError, causes

class Reached(Exception):
    pass

def stop(name):
    def handler(context):
        raise Reached(name)
    return handler

for name in [name for name in vars(litellm.main) if name.startswith("_complete_")]:
    setattr(litellm.main, name, stop(name.removeprefix("_complete_")))

def route(model):
    try:
        asyncio.run(litellm.acompletion(model, [{"role": "user", "content": "Hi"}], api_key="k"))
    except Exception as error:
        return str(next((e for e in causes(error) if isinstance(e, Reached | ApiError)), error))

found = {}
for name in sys.argv[2:]:
    os.environ["AGENT_MODEL"] = name
    get_model.cache_clear()
    found[name] = route(name.removeprefix("=") if name.startswith("=") else get_model().model)
print(json.dumps(found))
"""


@pytest.mark.parametrize(
    ("framework", "provider", "imported"),
    [("openai-agents", "anthropic", "first"), ("adk", "bedrock", "last")],
)
def test_a_released_starter_reaches_only_its_own_provider(framework, provider, imported):
    project = render(framework, "sqlite", provider).copy()
    show = ["git", "show", f"043b50d:template/_starters/{framework}/model_{provider}.py"]
    starter = subprocess.check_output(show, cwd=ROOT, text=True)
    first = "import app.server\n" if imported == "last" else ""
    (project.path / "app/model.py").write_text(first + starter)
    served = {
        "plain-x": provider,
        "ft:own-x": provider,
        "=replicate/meta/x": "replicate",
        "=openai/ft:gpt-3.5-turbo:x": "custom_openai",
        "=azure/replicate-x": "azure",
    }
    others = [f"={each}/replicate-x" for each in ("gemini", "openrouter", "ollama_chat")]
    variables = project_environment(ANTHROPIC_API_KEY="k", AWS_REGION="us-east-1")
    variables["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
    command = [project.python, "-c", SCRIPT, imported, *served, *DIVERTED, *others]
    done = subprocess.run(command, cwd=project.path, env=variables, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert {name: found.pop(name) for name in served} == served
    assert {name: said for name, said in found.items() if "another name" not in said} == {}
