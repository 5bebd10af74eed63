"""Two agents of one framework in one process share no tools, state or pauses."""

import pytest

from tests.conformance.steps import answers, notes
from tests.harness import FRAMEWORKS, Call, new_id, render

BOTH = (
    'from app import first\n\napp = create_app({"first": first.build_agent, "probe": build_agent})'
)


@pytest.mark.all_pairs
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_has_its_own(serve, model, framework):
    starter = render(framework)
    project = starter.with_agent("probe").edited(
        "app/main.py", "app = create_app(build_agent)", BOTH
    )
    (project.path / "app/first.py").write_text((starter.path / "app/agent.py").read_text())
    server, sessions, paused = serve(project), {"first": new_id(), "probe": new_id()}, {}
    for name, session in sessions.items():
        server.ask(model.script(Call("add_note", {"text": name})), session, agent=name)
    for name, session in sessions.items():
        assert notes(server, model, session) == [name]
        paused[name] = server.ask(prompt := model.script(Call("clear_notes")), session)
        assert ("spend" in model.asked(prompt)[0].tools) == (name == "probe")
    for name, session in sessions.items():
        server.ask(session=session, approvals=answers(paused[name], name == "probe"))
    assert [notes(server, model, session) for session in sessions.values()] == [["first"], []]
