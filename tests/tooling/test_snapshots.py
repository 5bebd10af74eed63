import pytest

from agent_server import snapshots
from agent_server.template import choices, read_answers
from tests.harness import ROOT
from tests.harness.projects import template_copy
from tests.harness.quick_copier import compiling_once
from tests.tooling.repositories import Template, edit, git, refusal


def test_the_template_renders_what_was_reviewed(copie):
    projects = {}
    for variant, answers in snapshots.VARIANTS.items():
        with compiling_once():
            result = copie.copy(snapshots.FIXED | answers, template_dir=template_copy())
        assert result.exception is None
        projects[variant] = result.project_dir

    stored = snapshots.read_files(ROOT / "snapshots")
    if found := snapshots.differences(stored, snapshots.layout(projects)):
        pytest.fail(f"{''.join(found.values())}\n{snapshots.ACCEPT}", pytrace=False)


def test_every_value_of_every_answer_is_in_a_snapshot():
    recorded = [read_answers(ROOT / "snapshots" / variant) for variant in snapshots.VARIANTS]

    for name, values in choices().items():
        given = [answers[name] for answers in recorded]
        used = {value for one in given for value in ([one] if isinstance(one, str) else one)}
        assert used == set(values)


def test_the_command_shows_differences_and_accepts_them():
    template = Template()
    # Two variants are enough to show how files are shared, and render sooner.
    with (template.path / "src/agent_server/snapshots.py").open("a") as file:
        file.write('VARIANTS = {name: VARIANTS[name] for name in ("default", "adk")}\n')
    assert template.agent_server("snapshots", "--accept").returncode == 0
    git(template.path, "add", "snapshots")
    stale = template.path / "snapshots/adk/stale.py"
    stale.touch()
    edit(
        template.path / "template/{{ package }}/main.py.jinja",
        "app = create_app",
        "app = app2 = create_app",
    )

    said = refusal(template.agent_server("snapshots"))

    assert said.count("\n+app = app2 = create_app") == 1
    assert "default         1 changed\nadk             1 stale\n" in said
    assert "snapshots --accept" in said
    assert stale.exists()
    assert template.agent_server("snapshots", "--accept").returncode == 0
    assert not stale.exists()
    assert git(template.path, "diff", "--name-only", "snapshots") == "snapshots/default/app/main.py"
    assert template.agent_server("snapshots").returncode == 0
