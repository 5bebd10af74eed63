"""Records a session in today's format, for each framework that has none in fixtures/.

    PYTHONPATH=template python -m tests.stores.make_fixtures

Never record one again to make a test pass: it stands for what owners have stored. Those at the
top of fixtures/ are the first release's, and have only the first turn and the last.
"""

from pathlib import Path

from app.server.sessions.envelope import FORMAT
from tests.harness import FRAMEWORKS, Call, Model, Server, render
from tests.harness.scripted import scripted_model
from tests.harness.stores import store_variables

FIXTURES = Path(__file__).with_name("fixtures")
NOTE, FIRST, PAUSED = "buy oat milk ☕", "Note that down.", "Now clear my notes."
# The first is long, so that the snapshots after it are worth storing as deltas.
BETWEEN = [" ".join(f"é{number}" for number in range(500)), "Third.", "Fourth."]


def record(project, file):
    """Tool state, then Responses that leave checkpoints, then a turn that waits for an approval."""
    model, store, session = Model(), store_variables("sqlite"), project.framework
    with scripted_model(model, "openai") as environment:
        server = Server(project, **environment, **store, AGENT_CHECKPOINT_TURNS=2)
        try:
            server.ask(
                model.script(Call("add_note", {"text": NOTE}), "Noted.", prompt=FIRST), session
            )
            for prompt in BETWEEN:
                body = {"input": model.script("Yes.", prompt=prompt), "conversation": session}
                server.http.post("/responses", json=body).raise_for_status()
            reply = server.ask(model.script(Call("clear_notes", {}), prompt=PAUSED), session)
            assert reply["status"] == "paused"
        finally:
            server.kill()
    project.run("sessions", "export", file, **store).check_returncode()


if __name__ == "__main__":
    (folder := FIXTURES / f"format-{FORMAT}").mkdir(exist_ok=True)
    for framework in FRAMEWORKS:
        if not (file := folder / f"{framework}.jsonl").exists():
            record(render(framework, "sqlite", protocols=("responses",)), file)
