"""The manual's examples run, and its references match the code."""

import json
import re
import subprocess

import pytest

from app.server.core.errors import STATUS
from app.server.core.settings import Settings
from tests.conformance.steps import use
from tests.harness import ROOT, new_id, render
from tests.harness.checks import lint_problems

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text(page):
    return (ROOT / "docs" / page).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.S)


def test_the_http_examples(serve):
    server = serve(render(), ["--demo"])
    commands = [
        block.replace("http://127.0.0.1:8080", server.url)
        for block in blocks("reference/routes.md", "sh")
    ]
    reply, stream, transcript = (
        subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True).stdout
        for command in commands
    )
    shown = json.loads(blocks("reference/routes.md", "json")[0])
    assert json.loads(re.sub(r"call_[0-9a-f]{12}", "call_1", reply)) == shown
    done = json.loads(stream.split("data: ")[-1])
    assert (done["type"], done["tool_calls"][0]["result"]) == ("done", '["buy milk"]')
    assert len(json.loads(transcript)["messages"]) == 8


def test_the_first_tool_and_the_first_key(serve, model):
    project = render().edited("app/agent.py", "add_note, ", "add_note, add_to_total, ")
    with (project.path / "app" / "tools.py").open("a") as tools:
        tools.write("\n\n" + blocks("getting-started.md", "python")[0])
    assert lint_problems(project) == ""
    (project.path / ".env").write_text(blocks("getting-started.md", "ini")[0])
    server, session = serve(project, AGENT_HOST="127.0.0.1"), new_id()
    assert server.post("hi").status_code == 401
    key = {"Authorization": "Bearer a-long-random-key"}
    use(server, model, session, "add_to_total", key, amount=2)
    assert use(server, model, session, "add_to_total", key, amount=0.5) == "The total is 2.5."


def test_the_recipes(serve, model):
    project = render().copy()
    (project.path / "app/agent.py").write_text(blocks("recipes.md", "python")[0])
    server, job = serve(project), blocks("recipes.md", "sh")[-1]
    assert use(server, model, new_id(), "weather", city="Oslo") == "Sunny in Oslo."
    command = ["sh", "-c", job.replace("http://127.0.0.1:8080", server.url)]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(part in said for part in ('"status":"running"', '"type":"done"', '"messages":'))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_each_promise_names_tests_that_exist():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", text("reference/promises.md"))
    assert len(named) > 13
    assert [name for name in named if f"def {name}(" not in source] == []


def test_every_setting_and_error_code_is_described():
    names = [f"AGENT_{name.upper()}" for name in Settings.model_fields if name != "port"]
    example = (render(store="sqlite", protocols=("ag-ui",)).path / ".env.example").read_text()
    assert [name for name in names if f"`{name}`" not in text("reference/settings.md")] == []
    assert [name for name in names if f"{name}=" not in example] == []
    for code, status in STATUS.items():
        assert re.search(
            rf"^\| [^|]*{status}[^|]*\|[^|]*`{code}`", text("reference/routes.md"), re.M
        ), code
