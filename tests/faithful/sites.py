"""A framework's two processes, each started when first needed: the server and the bare worker."""

import json
import shutil
import subprocess
from functools import cached_property
from pathlib import Path

import yaml

from tests.faithful import agent_files
from tests.faithful.chats import BareChat, Chat
from tests.faithful.director import Director
from tests.harness import ROOT, Server, new_id, render
from tests.harness.projects import project_environment
from tests.harness.scripted import scripted_model

USERS = ["ana", "ben", "cy"]
"""For scripted conversations. Other tests take new users, so that no memory is shared."""
NEW_USERS = [f"user-{number}" for number in range(500)]


def offers_memory():
    questions = yaml.safe_load((ROOT / "copier.yml").read_text())
    return "memory" in questions["extras"]["choices"].values()


class Site:
    def __init__(self, framework, stack):
        self.framework, self._stack = framework, stack
        self._new_users = iter(NEW_USERS)
        self.model = Director()
        self.model.environment = stack.enter_context(scripted_model(self.model, "openai"))
        if framework == "strands":  # before 1.70, a node gets its inputs in the order of a set
            self.model.environment = self.model.environment | {"PYTHONHASHSEED": "0"}

    def _project(self):
        """Each side has its own, because agents write files."""
        project = render(self.framework, "sqlite", extras=("memory",) if offers_memory() else ())
        start = "\ndependencies = ["
        added = "".join(f"{json.dumps(r)}, " for r in agent_files.requirements(self.framework))
        project = project.edited("pyproject.toml", start, start + added)
        app = project.path / "app"
        shutil.copytree(Path(__file__).with_name("project"), app, dirs_exist_ok=True)
        shutil.copytree(agent_files.folder(self.framework), app / "faithful")
        return project

    @cached_property
    def server(self):
        server = Server(
            self._project(),
            FAITHFUL_AGENTS=" ".join(agent_files.names(self.framework)),
            AGENT_AUTH="api-key",
            AGENT_API_KEYS=",".join(f"{user}:key-of-{user}" for user in USERS + NEW_USERS),
            AGENT_LOG_LEVEL="debug",
            **self.model.environment,
        )
        self._stack.callback(server.kill)
        return server

    @cached_property
    def worker(self):
        worker = Worker(self._project(), self.model.environment)
        self._stack.callback(worker.kill)
        return worker

    def refusal(self, agent):
        """Why the server refused the agent at start-up, or None if it serves it."""
        assert agent in agent_files.names(self.framework), f"there is no agent file {agent}.py"
        started = self.server.http.get("/ping").json()
        assert agent not in started["broken"], started["broken"][agent]
        return started["refused"].get(agent)

    def chat(self, agent, user=None, session=None):
        """A session on the server. Both the user and the session are new unless named."""
        refusal = self.refusal(agent)
        assert refusal is None, f"the server refused {agent}: {refusal}"
        return Chat(self, agent, user or next(self._new_users), session or new_id())

    def bare_chat(self, agent, user=None, session=None):
        return BareChat(self, agent, user or next(self._new_users), session or new_id())


class Worker:
    def __init__(self, project, variables):
        self.project = project
        self._log = project.path / "worker.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [project.python, "-c", "from app.worker import main; main()"],
                cwd=project.path,
                env=project_environment(**variables),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def turn(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, f"the bare worker exited:\n{self._log.read_text()[-4000:]}"
        return json.loads(line)

    def kill(self):
        with self._process:
            self._process.kill()
