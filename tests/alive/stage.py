"""A pair's server with a model of its own, and conversations with it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from tests.conformance.steps import unwrapped
from tests.harness import Call, Model, Rules, Server, new_id, render
from tests.harness.projects import AGENTS, scratch_folder
from tests.harness.scripted import scripted_model

EXPECTED = (None, "overflow", "blocked", "busy")


def provider_of(pair):
    return "openai" if pair.provider == "responses" else pair.provider


def with_client(project, pair):
    """For the release, whose app/model.py has no Responses client."""
    if pair.provider == "responses":
        shutil.copy(AGENTS / pair.framework / "responses_model.py", project.path / "app/model.py")
    return project


def project_for(pair, agent="probe"):
    project = render(pair.framework, "sqlite", provider_of(pair)).with_agent(agent)
    shutil.copy(AGENTS / "erasers.py", project.path / "app" / "probes.py")
    if pair.provider == "responses":
        (project.path / ".env").write_text("AGENT_OPENAI_API=responses\n")
    return project


class Stage:
    def __init__(self, pair, model, server):
        self.pair, self.model, self.server = pair, model, server

    def chat(self, session=None, **rules):
        return Chat(self, session or new_id(), Rules(exact=True, **rules))


@contextmanager
def staged(pair, project, **variables):
    model = Model()
    settings = {
        "AGENT_AUTH": "header",
        "AGENT_USER_HEADER": "X-User",
        "AGENT_SHOW_REASONING": "true",
    }
    with scripted_model(model, provider_of(pair)) as environment:
        server = Server(
            project, **environment, **settings, **variables, RUNS_FOLDER=scratch_folder()
        )
        server.http.headers["X-User"] = "ana-the-user"
        try:
            yield Stage(pair, model, server)
        finally:
            server.kill()


class Chat:
    """One session. It keeps account of what the model must be shown on the next turn."""

    def __init__(self, stage, session, rules):
        self.stage, self.session, self.rules = stage, session, rules
        self.prompts = []
        self.saved = []
        """The prompts of the turns that succeeded."""
        self.hidden = set()
        """Of those, the ones that the model must not see again."""
        self.answers = {}
        """By prompt, a text that the model must see once."""

    @property
    def wire(self):
        return self.stage.pair.wire

    def change(self, **rules):
        self.rules = replace(self.rules, **rules)

    def script(self, *steps, padding=0, prompt=None):
        prompt = prompt or f"prompt-{new_id()}{' pad' * (padding // 4)}"
        self.prompts.append(self.stage.model.script(*steps, prompt=prompt, rules=self.rules))
        return prompt

    def post(self, *steps, headers=None, **options):
        prompt = self.script(*steps, **options)
        response = self.stage.server.post(prompt, self.session, headers)
        if response.status_code == 200:
            self.saved.append(prompt)
        return response

    def ask(self, *steps, **options):
        response = self.post(*steps, **options)
        assert response.status_code == 200, f"{response.text}\nrefused: {self.refusals()}"
        return response.json()

    def approve(self, paused):
        approvals = [{"id": approval["id"], "approved": True} for approval in paused["approvals"]]
        return self.stage.server.ask(None, self.session, approvals=approvals)

    def requests(self):
        """The model calls of the last turn."""
        return self.stage.model.asked(self.prompts[-1])

    def verdicts(self):
        """For each of those, None if the service took it, or else why not."""
        return [self.stage.model.verdicts.get(id(question)) for question in self.requests()]

    def refusals(self):
        return [verdict for verdict in self.verdicts() if verdict not in EXPECTED]

    def seen(self):
        """The prompts in the last model call."""
        return self.requests()[-1].texts("user")

    def results_seen(self):
        """(tool, arguments, result) of each call in the last model call."""
        found, calls = [], {}
        for message in self.requests()[-1].messages:
            calls |= {call.id: call for call in message.calls}
            if message.role == "tool":
                call = calls[message.call_id]
                found.append((call.tool, call.arguments, message.text))
        return found

    def runs(self):
        """The tool runs since this was last asked."""
        file = self.stage.server.variables["RUNS_FOLDER"] / self.session
        lines = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return lines

    def transcript(self, role):
        response = self.stage.server.session(self.session)
        messages = [] if response.status_code == 404 else response.json()["messages"]
        return [message["content"] for message in messages if message["role"] == role]

    def note(self, text="milk"):
        return self.ask(Call("add_note", {"text": text}), "Noted.")

    def notes(self):
        [call] = self.ask(Call("list_notes"))["tool_calls"]
        return json.loads(unwrapped(call["result"]))

    def talk(self, **options):
        """An ordinary turn."""
        answer = f"answer-{new_id()}"
        reply = self.ask(answer, **options)
        assert (reply["status"], reply["result"]) == ("completed", answer)
        self.answers[self.prompts[-1]] = answer
        return reply

    def goes_on(self):
        """An ordinary turn takes one model call, which has each completed turn once."""
        earlier = dict(self.answers)
        reply = self.talk()
        assert self.verdicts() == [None]
        assert self.seen() == [prompt for prompt in self.saved if prompt not in self.hidden]
        said = "\n".join(self.requests()[-1].texts("assistant"))
        assert [text for text in earlier.values() if said.count(text) != 1] == []
        assert self.transcript("user") == self.saved
        assert (reply.get("warnings", []), self.runs()) == ([], [])


def together(subtests, cases):
    """Runs cases that mostly wait at the same time, and reports each under its name."""
    with ThreadPoolExecutor(len(cases)) as pool:
        futures = {name: pool.submit(case) for name, case in cases.items()}
    for name, future in futures.items():
        with subtests.test(name):
            future.result()
