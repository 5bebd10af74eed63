"""What leaves the window is summarised by the agent's model, in each framework and format."""

import re
import secrets

import pytest

from app.demo.conversation import Message, RefusalError
from tests.harness import Model, Rules, Server, new_id, render
from tests.harness.scripted import scripted_model
from tests.harness.service import size
from tests.harness.stores import store_variables

PAIRS = [
    ("strands", "bedrock"),
    ("openai-agents", "openai"),
    ("adk", "gemini"),
    ("langgraph", "openai"),
    ("autogen", "openai"),
    ("maf", "anthropic"),
]
WINDOW, STEP = 3, 4


class Summariser(Model):
    """Its summary is the facts in the question, so it knows only what the server passed on."""

    def __init__(self):
        super().__init__()
        self.summaries, self.down = [], False

    async def __call__(self, question):
        if not question.texts("user")[0].startswith("Summarise"):
            return await super().__call__(question)
        self.summaries.append(question)
        if self.down:
            raise RefusalError(500, "It is down.")
        facts = re.findall(r"fact-\w+", question.texts("user")[0])
        return Message("assistant", " ".join(["Known:", *facts]))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(pair, id="-".join(pair), marks=pytest.mark.xdist_group(f"summaries-{pair[0]}"))
        for pair in PAIRS
    ],
)
def server(request):
    framework, provider = request.param
    project, model = render(framework, "sqlite", provider, extras=("summaries",)), Summariser()
    window = {"AGENT_HISTORY_TURNS": WINDOW, "AGENT_HISTORY_STEP": STEP}
    with scripted_model(model, provider) as environment:
        server = Server(project, **environment, **store_variables("sqlite"), **window)
        server.model = model
        yield server
        server.kill()


def talk(server, session, fact=""):
    """The reply, and the agent's request."""
    prompt = server.model.script(prompt=f"prompt-{secrets.token_hex(5)} {fact}".strip())
    return server.ask(prompt, session), server.model.asked(prompt)[-1]


def test_a_fact_from_the_first_turn_stays_while_the_input_is_bounded(server):
    session, turns = new_id(), 200 if server.project.framework == "autogen" else 16
    server.model.summaries.clear()
    talk(server, session, "fact-heron")
    replies, questions = zip(*(talk(server, session) for _ in range(turns - 1)), strict=True)
    assert all("fact-heron" in question.texts("user")[0] for question in questions)
    assert max(map(size, questions[8:])) <= max(map(size, questions[:12])) + 10
    steps = [turn for turn in range(WINDOW + STEP, turns + 1) if turn % STEP == WINDOW]
    assert [r["turn"] for r in replies if r["usage"]["input_tokens"] == 20] == steps
    assert [question.tools for question in server.model.summaries] == [[]] * len(steps)
    assert "Known" not in server.session(session).text
    assert server.model.refusals == []


def test_a_later_turn_catches_up_after_a_failure(server):
    session = new_id()
    for number in range(WINDOW + STEP - 1):
        talk(server, session, f"fact-{number}")
    server.model.down = True
    reply, question = talk(server, session)
    server.model.down = False
    assert (len(question.texts("user")), len(reply["warnings"])) == (WINDOW, 1)
    reply, question = talk(server, session)
    assert set(re.findall(r"fact-(\d)", question.texts("user")[0])) == set(map(str, range(STEP)))
    assert "warnings" not in reply


def test_turns_that_do_not_fit_are_summarised_too(server):
    session, model = new_id(), server.model
    talk(server, session, "fact-otter " + "word " * 2000)
    for _ in range(2):
        server.ask(model.script(rules=Rules(window=1500)), session)
    assert "Known: fact-otter" in "".join(model.questions[-1].texts("user"))
