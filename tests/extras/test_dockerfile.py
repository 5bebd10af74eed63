"""Follows the Dockerfile with a folder for each stage. This does not need or prove Docker."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2

from tests.extras.services import bearer, with_extras
from tests.harness import Gate, free_port, wait_for
from tests.harness.projects import UV, clean_environment

HOME = "/srv/agent"
CHANGE_THE_SYSTEM = ("pip install", "useradd")


def build(project, folder):
    """The last stage's other instructions, and its variables."""
    patterns = (project.path / ".dockerignore").read_text().split()
    anywhere = shutil.ignore_patterns(*(p[3:] for p in patterns if p.startswith("**/")))
    context = shutil.copytree(project.path, folder / "context", ignore=anywhere)
    stage = folder / "image"
    for line in (project.path / "Dockerfile").read_text().splitlines():
        word, _, rest = line.partition(" ")
        if word in ("", "#"):
            continue
        if word == "FROM":
            if stage.exists():
                stage.rename(folder / "build")
            stage.mkdir()
            path = os.pathsep.join([str(Path(UV).parent), os.defpath])
            image, variables = {}, {"PATH": path, "UV_PYTHON": sys.executable}
        elif word == "WORKDIR":
            assert rest == HOME
        elif word == "ENV":
            for pair in rest.replace(HOME, str(stage)).replace("$PATH", path).split():
                variables.update([pair.split("=", 1)])
        elif word == "COPY":
            *sources, target = (part for part in rest.split() if not part.startswith("--"))
            origin = folder / "build" if "--from=build" in rest else context
            for source in sources:
                found = list(origin.glob(source.removeprefix(f"{HOME}/")))
                assert found or "*" in source, f"nothing to copy: {line}"
                for item in found:
                    if item.is_dir():
                        shutil.copytree(item, stage / target, symlinks=True, copy_function=os.link)
                    else:
                        shutil.copy(item, stage / target)
        elif word == "RUN" and not rest.startswith(CHANGE_THE_SYSTEM):
            command = re.sub(r"chown \d+", f"chown {os.getuid()}", rest)
            environment = clean_environment(**variables)
            subprocess.run(command, shell=True, check=True, cwd=stage, env=environment)
        else:
            image[word] = rest
    shutil.rmtree(folder / "build")
    shutil.rmtree(context)
    return stage, image, variables


def test_the_image_installs_serves_and_stops_cleanly(tmp_path, model):
    project = with_extras("maf", "sqlite").copy()
    for folder in (".", "app"):
        (project.path / folder / ".env").write_text("OPENAI_API_KEY=secret")
    stage, image, variables = build(project, tmp_path)
    assert not (stage / ".env").exists() and not (stage / "app" / ".env").exists()
    assert not (stage / ".venv" / "bin" / "pytest").exists()
    assert int(image["USER"]) > 0
    assert variables["AGENT_HOST"] == "0.0.0.0"
    assert variables.pop("AGENT_SQLITE_NEEDS_VOLUME") == "true"  # nothing mounts one here

    port = free_port()
    variables |= {"AGENT_HOST": "127.0.0.1", "PORT": port, "AGENT_AUTH": "api-key"}
    variables |= {"AGENT_API_KEYS": "ana:key", **model.environment}
    inside = {"cwd": stage, "env": clean_environment(**variables)}
    health_check = json.loads(image["HEALTHCHECK"].partition("CMD")[2])
    http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=bearer("key"), timeout=90)

    def healthy():
        return subprocess.run(health_check, capture_output=True, **inside).returncode == 0

    assert not healthy()
    with subprocess.Popen(json.loads(image["CMD"]), stderr=subprocess.PIPE, **inside) as process:
        try:
            wait_for(lambda: process.poll() is not None or healthy(), 240)
            assert "<title>" in http.get("/").text
            body = {"prompt": model.script(gate := Gate(), "Finished.")}
            reply = ThreadPoolExecutor().submit(http.post, "/invocations", json=body)
            gate.wait()
            process.terminate()
            wait_for(lambda: not healthy())
            gate.open()
            assert reply.result().json()["result"] == "Finished."
            assert b"Application shutdown complete" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (stage / Path(image["VOLUME"]).relative_to(HOME) / "sessions.db").exists()
