"""Records a session for each framework that has none in fixtures/.

    PYTHONPATH=template python -m tests.stores.make_fixtures

Never record one again to make a test pass: it stands for what owners have stored.
"""

from pathlib import Path

from app.demo.server import scripted_model
from tests.harness import FRAMEWORKS, Call, Model, Server, render
from tests.harness.stores import store_variables

FIXTURES = Path(__file__).with_name("fixtures")
NOTE, FIRST, PAUSED = "buy oat milk ☕", "Note that down.", "Now clear my notes."


def record(framework, file):
    """One turn that writes tool state, and one that waits for an approval."""
    model, project, store = Model(), render(framework, "sqlite"), store_variables("sqlite")
    with scripted_model(model, "openai") as environment:
        server = Server(project, **environment, **store)
        try:
            server.ask(
                model.script(Call("add_note", {"text": NOTE}), "Noted.", prompt=FIRST), framework
            )
            reply = server.ask(model.script(Call("clear_notes", {}), prompt=PAUSED), framework)
            assert reply["status"] == "paused"
        finally:
            server.kill()
    project.run("sessions", "export", file, **store).check_returncode()


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    for framework in FRAMEWORKS:
        if not (file := FIXTURES / f"{framework}.jsonl").exists():
            record(framework, file)
