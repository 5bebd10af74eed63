import ast
import os
import pty
import subprocess
import sys
import tomllib

import copier
import pytest
import yaml
from markdown_it import MarkdownIt

from agent_server.template import read_answers
from tests.harness import Project
from tests.harness.checks import lint_problems
from tests.harness.projects import template_copy
from tests.tooling.repositories import Template, attempt, edit, environment, git, refusal

pytestmark = pytest.mark.xdist_group("tooling-new")


@pytest.fixture(scope="module")
def template():
    return Template()


def test_flags_answer_the_questions_and_the_result_is_committed(template, tmp_path):
    project = tmp_path / "a folder"
    project.mkdir()
    flags = "--framework ADK --provider anthropic --model m1 --store redis --extras none"
    protocols = ("--protocols", "responses, ag-ui")

    done = template.agent_server("new", project, "--name", "Zoë", *flags.split(), *protocols)

    assert done.returncode == 0, done.stdout
    answers = read_answers(project)
    assert git(template.path, "rev-parse", "HEAD").startswith(answers.pop("_commit"))
    assert answers == {
        "_src_path": str(template.path),
        "project_name": "Zoë",
        "agent": "",
        "package": "app",
        "framework": "adk",
        "provider": "anthropic",
        "model": "m1",
        "store": "redis",
        "protocols": ["ag-ui", "responses"],
        "extras": [],
    }
    assert git(project, "rev-list", "--count", "HEAD") == "1"
    assert git(project, "status", "--porcelain", "--ignored") == ""
    for step in (f"cd '{project}'", "run agent serve --demo", "AGENT_STORE_URL"):
        assert step in done.stdout


def test_on_a_terminal_it_asks_what_the_flags_left_open(template, tmp_path):
    flags = "--name x --provider openai --model m --store memory --protocols none --extras none"
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "agent_server", "new", tmp_path, *flags.split()],
        env=environment(PYTHONPATH=template.path / "src", TERM="xterm", PROMPT_TOOLKIT_NO_CPR=1),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    with open(keyboard, "r+b", buffering=0) as screen:
        shown = b""
        while b"LangGraph" not in shown:
            shown += screen.read(4096)
        screen.write(b"\x1b[B\r")  # down, enter
        while b"app/agent.py" not in shown:
            shown += screen.read(4096)
        assert process.wait() == 0

    assert read_answers(tmp_path)["framework"] == "openai-agents"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--framework langraph", "strands, openai-agents, adk, langgraph, autogen, maf"),
        (
            "--extras jwt,mpc",
            "chat-page, console, documents, evals, jobs, jwt, mcp, memory, summaries, telemetry",
        ),
        ("--defaults --framework autogen --provider gemini", "thought signatures"),
        ("--defaults --name=", "Give the project a name"),
        ("--defaults --name " + os.fsdecode(b"\xff"), "project_name"),
        ("", "--defaults"),
    ],
    ids=["misspelt", "misspelt in a list", "disabled pair", "no name", "not text", "no terminal"],
)
def test_a_bad_answer_is_explained_and_leaves_nothing(template, tmp_path, arguments, message):
    assert message in refusal(template.agent_server("new", tmp_path / "x", *arguments.split()))
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize("destination", [".", "README.md"])
def test_what_exists_is_never_overwritten(template, tmp_path, destination):
    (tmp_path / "README.md").write_text("mine")

    done = template.agent_server("new", tmp_path / destination, "--defaults")

    assert "not an empty folder" in refusal(done)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_checkout_with_edits_records_a_commit_that_exists():
    template = Template()
    edit(
        template.path / "template/{{ package }}/main.py.jinja",
        "import create_app",
        "import create_app  # draft",
    )

    project = template.new()

    assert "draft" not in (project / "app/main.py").read_text()
    assert git(template.path, "cat-file", "-t", read_answers(project)["_commit"]) == "commit"


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("""7 Zoë's "big" {{ agent }} {% if %} {0} %s""", "7-zo-s-big-agent-if-0-s-server"),
        ('<b>&amp; \\n """ *a* [b](c) `d`: #\t\x7f\r\n\u2028 ', "b-amp-n-a-b-c-d-server"),
        ("日本語 😀", "my-server"),
        ("no", "no-server"),
        ("long " * 80, "long-" * 12 + "server"),
    ],
    ids=["quotes and braces", "markup and controls", "no ASCII", "a YAML word", "long"],
)
def test_any_name_stays_text(tmp_path, name, package):
    answers = {"project_name": name, "model": name, "store": "postgres"}
    copier.run_copy(str(template_copy()), tmp_path, answers, defaults=True, quiet=True)
    one_line = " ".join(name.split())

    nodes = ast.walk(ast.parse((tmp_path / "app/server/project.py").read_bytes()))
    given = {n.arg: ast.literal_eval(n.value) for n in nodes if isinstance(n, ast.keyword)}
    assert given["name"] == given["model"] == name
    metadata = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]
    assert (metadata["name"], metadata["description"]) == (package, one_line)
    assert read_answers(tmp_path)["project_name"] == name
    assert yaml.safe_load((tmp_path / "compose.yaml").read_bytes())["services"]
    heading = MarkdownIt().parse((tmp_path / "README.md").read_text())[1].children
    assert [(part.type, part.content) for part in heading] == [("text", one_line)]
    assert not lint_problems(Project(tmp_path, "strands", "openai", "postgres"))


def test_the_folders_name_is_the_default_and_is_not_rendered(tmp_path):
    project = tmp_path / "{{ 1 + 1 }} agents"

    done = attempt(sys.executable, "-m", "copier", "copy", "--defaults", template_copy(), project)

    assert "uv run agent serve --demo" in done.stdout
    assert read_answers(project)["project_name"] == project.name
