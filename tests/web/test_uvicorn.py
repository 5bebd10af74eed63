"""A real agent under uvicorn: by itself, and in a team's application."""

import pytest

from tests.harness import Call, error_code, render

RUN = 'import os, uvicorn\nuvicorn.run("{}", port=int(os.environ["PORT"]), access_log=False)\n'
THEIRS = """
import asyncio, gc, logging, os, signal, threading

from fastapi import FastAPI

logging.basicConfig(level="INFO", format="theirs: %(name)s %(message)s")


def of_the_process():
    return dict(os.environ), list(logging.root.handlers), gc.get_threshold()


before, app = of_the_process(), FastAPI()


@app.get("/ping")
async def ping():
    loop = asyncio.get_running_loop()
    return {
        "loop": type(loop).__module__,
        "same": of_the_process() == before and loop.get_task_factory() is None,
        "signal": signal.getsignal(signal.SIGTERM).__name__,
        "thread": await asyncio.to_thread(lambda: threading.current_thread().name),
    }


from app.main import app as agents
from app.server import mount

mount(app, "/bot", agents)
"""


def under_uvicorn(target, *lines):
    project = render().edited("app/tools.py", 'return "Saved."', "raise SystemExit(text)")
    (project.path / "app/__main__.py").write_text(RUN.format(target))
    (project.path / "theirs.py").write_text(THEIRS)
    (project.path / ".env").write_text("\n".join(lines))
    return project


@pytest.mark.parametrize("target", ["app.main:app", "theirs:app"])
def test_a_turn_with_its_key_in_the_env_file(serve, model, target):
    is_mounted = target == "theirs:app"
    in_file = ["OPENAI_API_KEY", *["OPENAI_BASE_URL"] * (not is_mounted)]
    lines = [f"{name}={model.environment[name]}" for name in in_file]
    project = under_uvicorn(target, *lines, "AGENTSERVER_MODEL=from-the-file")
    server = serve(project, **dict.fromkeys(in_file))
    path = "/bot/invocations" if is_mounted else "/invocations"

    exiting = model.script(Call("add_note", {"text": "a private note"}), "Went on.")
    assert error_code(server.http.post(path, json={"prompt": exiting})) == (502, "turn_failed")
    assert server.http.post(path, json={"prompt": model.script("Hi.")}).json()["result"] == "Hi."

    assert model.asked(exiting)[0].body["model"] == "from-the-file"
    assert "SystemExit" in server.log and "a private note" not in server.log
    assert ("theirs: app.turn" if is_mounted else "INFO app.turn") in server.log
    if is_mounted:
        seen = server.http.get("/ping").json()
        assert not seen.pop("thread").startswith("ToolThreads")
        assert seen == {"loop": "uvloop", "same": True, "signal": "handle_exit"}
