"""Teams, workflows, lasting helpers, memory and MCP: a saved case replays with no difference."""

import json
import shutil
import subprocess

import pytest

from tests.harness import FRAMEWORKS, render
from tests.harness.projects import project_environment
from tests.recordings.players import FILES

MAIN = """
import atexit
from app import kit
from app.agent import AGENTS, OPTIONS
from app.server import create_app

kit.SAVED.append("may have run")  # so that nothing waits for a log
atexit.register(lambda: print("ran", kit.RUNS))
app = create_app(AGENTS, **OPTIONS)
"""
SAVE = """
from pathlib import Path
from app.demo.offline import go_offline
from app.player import model
go_offline(model)
from fastapi.testclient import TestClient
from app.main import AGENTS, app

with TestClient(app, base_url="http://127.0.0.1", client=("127.0.0.1", 1)) as http:
    for name in AGENTS:
        body = {"prompt": "Go", "agent": name, "session_id": name}
        reply = http.post("/invocations", json=body).json()
        while waiting := reply.get("approvals"):
            said = [{"id": each["id"], "approved": True} for each in waiting]
            reply = http.post("/invocations", json={"approvals": said, "session_id": name}).json()
        case = http.get(f"/admin/cases/{name}")
        assert case.status_code == 200, (name, reply, case.text)
        Path(f"tests/cases/{name}.yaml").write_bytes(case.content)
"""


@pytest.mark.all_pairs
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_no_difference_and_no_tool_runs(framework):
    project = render(framework, extras=("console", "evals", "mcp", "memory")).copy()
    app, sales = project.path / "app", project.path / "sales"
    (project.path / "tests/cases/starter.yaml").unlink()
    shutil.copy(FILES / f"{framework}.py", app / "agent.py")
    for file in "kit.py", "player.py":
        shutil.copy(FILES / file, app)
    (app / "main.py").write_text(MAIN)
    script = shutil.copy(FILES / "shop.py", project.path)
    shop = {"command": str(project.python), "args": [script, str(sales)]}
    (project.path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": shop}}))
    environment = project_environment(AGENT_MCP_CONFIG="mcp.json", AGENT_LOG_LEVEL="error")
    subprocess.run([project.python, "-c", SAVE], cwd=project.path, env=environment, check=True)
    assert sales.read_text().split() == ["mcp"]

    if framework == "openai-agents":  # its model is a class that asks no provider
        (project.path / "tests/cases/other.yaml").unlink()
    (project.path / "shop.py").write_text("open('started', 'w')")
    done, count = project.run("replay"), len([*project.path.glob("tests/cases/*")])
    assert done.stdout == f"{count} same\nran []\n", done.stdout + done.stderr
    assert not (project.path / "started").exists()
