"""Where AutoGen's OpenAI client would send prompts and keys. Addresses are read; nothing is sent."""

import json
import subprocess

import pytest

from tests.harness import ROOT, render
from tests.harness.projects import project_environment

OURS, OWNERS = "http://127.0.0.1:9/v1/", "http://127.0.0.1:9/owner/"
VENDORS = {
    "claude-x": ("ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/"),
    "gemini-x": ("GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai/"),
    "Llama-x": ("LLAMA_API_KEY", "https://api.llama.com/compat/v1/"),
}
READ = """
import json, os, sys

def read(client):
    try:
        return [str(client._client.base_url), client._client.api_key]
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""
STARTER = """
import app.server
assert "autogen_ext" not in sys.modules
from app.model import get_model
found = {}
for name in sys.argv[1:]:
    os.environ["AGENT_MODEL"] = name
    get_model.cache_clear()
    found[name] = read(get_model())
print(json.dumps(found))
"""
START_UP = """
from app.agent import build_agent
from app.server import project
from app.server.adapters.contract import Setup
from app.server.core.errors import StartupError
try:
    project.adapter(build_agent, Setup())
except StartupError as error:
    print(json.dumps(str(error)))
"""
EDITED = """
from autogen_ext.models.openai import OpenAIChatCompletionClient
INFO = dict.fromkeys(["vision", "function_calling", "json_output", "structured_output", "family"])
cases = json.loads(sys.argv[1])
clients = [OpenAIChatCompletionClient(model_info=INFO, **options) for _, options in cases]
import app.server
found = []
for (address, _), client in zip(cases, clients):
    os.environ["OPENAI_BASE_URL"] = address
    found.append(read(client))
print(json.dumps(found))
"""


def read(project, script, *arguments, **variables):
    command = [project.python, "-c", READ + script, *arguments]
    variables = project_environment(OPENAI_API_KEY="openai-key", **variables)
    done = subprocess.run(command, cwd=project.path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("release", ["36094ad", "043b50d"])
def test_a_released_starter_keeps_to_the_configured_address(release):
    project = render("autogen", "sqlite").copy()
    show = ["git", "show", f"{release}:template/_starters/autogen/model_openai.py"]
    (project.path / "app/model.py").write_bytes(subprocess.check_output(show, cwd=ROOT))
    found = read(project, STARTER, *VENDORS, OPENAI_BASE_URL=OURS)
    assert found == {name: [OURS, "openai-key"] for name in VENDORS}


def test_start_up_refuses_a_client_that_has_no_safe_address():
    assert "set OPENAI_BASE_URL" in read(
        render("autogen", "sqlite"), START_UP, AGENT_MODEL="claude-x"
    )


def test_each_key_goes_only_to_its_own_address_from_clients_made_before_the_server():
    cases = []
    for name, (_, vendor) in VENDORS.items():
        cases += [
            (OURS, {"model": name}, [OURS, "openai-key"]),
            (OURS, {"model": name, "api_key": "vendor-key"}, [OURS, "openai-key"]),
            (OURS, {"model": name, "base_url": OURS}, [OURS, "openai-key"]),
            (OURS, {"model": name, "base_url": OWNERS, "api_key": "own"}, [OWNERS, "own"]),
            (OURS, {"model": name, "base_url": vendor}, [vendor, "vendor-key"]),
            ("", {"model": name}, [vendor, "vendor-key"]),
            ("", {"model": name, "api_key": "openai-key"}, None),
        ]
    keys = {variable: "vendor-key" for variable, _ in VENDORS.values()}
    found = read(render("autogen", "sqlite"), EDITED, json.dumps([c[:2] for c in cases]), **keys)
    for (*case, expected), got in zip(cases, found, strict=True):
        assert got == expected if expected else "set OPENAI_BASE_URL" in got, case


GUEST = """
import app.server
from app.server.core.context import CURRENT
from autogen_ext.models.openai import OpenAIChatCompletionClient
INFO = dict.fromkeys(["vision", "function_calling", "json_output", "structured_output", "family"])
client = OpenAIChatCompletionClient(model="gemini-x", api_key="own", model_info=INFO)
found, turn = [read(client)], CURRENT.set("a turn")
found.append(read(client))
CURRENT.reset(turn)
print(json.dumps([*found, read(client)]))
"""


def test_a_server_with_no_model_file_leaves_their_client_alone_outside_a_turn():
    project = render("autogen", "sqlite").copy()
    (project.path / "app/model.py").unlink()
    theirs = [VENDORS["gemini-x"][1], "own"]
    assert read(project, GUEST, OPENAI_BASE_URL=OURS) == [theirs, [OURS, "own"], theirs]
