"""The guide's story, and cases in projects of other shapes."""

import re
import shlex
import subprocess

import pytest

from tests.harness import FRAMEWORKS, ROOT, render
from tests.harness.projects import project_environment, run_copier, scratch_folder, template_copy
from tests.harness.stores import store_variables

GUIDE = (ROOT / "docs/guides/test-a-change.md").read_text()
PROVIDERS = ("openai", "azure-openai", "anthropic", "bedrock", "gemini")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.S)


def pytest_in(folder, python, *arguments):
    """pytest is the development environment's, behind the project's own packages."""
    code = f"import sys; sys.path.append({pytest.__path__[0] + '/..'!r}); import pytest; "
    code += "sys.exit(pytest.main())"
    command = [python, "-c", code, "-q", "-k", "test_case", *arguments]
    environment = project_environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_guide(serve):
    project = render("autogen", "sqlite", extras=("console", "evals")).copy()
    store = store_variables("sqlite")
    server = serve(project, ["--demo"], **store)
    server.ask("What is in my notes?", "s1")
    add, replay, accept, _ = map(shlex.split, re.findall(r"^uv run agent (.*)", GUIDE, re.M))

    added = project.run(*add, **store)
    assert "about to enter your repository" in added.stdout, added.stderr
    assert "exists" in project.run(*add, **store).stderr

    old, new = re.findall(r"^[-+] (.*)", diff := blocks("diff")[0], re.M)
    project = project.edited("app/agent.py", old, new)
    changed = project.run(*replay)
    assert (changed.stdout, changed.returncode) == (diff, 1)

    (project.path / "tests/cases/by-hand.yaml").write_text(blocks("yaml")[0])
    assert project.run(*accept).stdout.endswith("2 accepted, 1 skipped\n")
    starter = project.path / "tests/cases/starter.yaml"
    assert starter.read_text().startswith("# Written by hand")
    starter.write_text(starter.read_text().replace("output: I have", "output: We have"))
    tested = pytest_in(project.path, project.python).stdout
    assert "1 failed, 1 passed, 1 skipped" in tested and "+I have saved that note." in tested
    assert len(GUIDE.split()) < 600


def test_without_the_console_cases_are_written_by_hand():
    project = render("autogen", extras=("evals",)).copy()
    assert "the extra `console`" in project.run("cases", "add", "s1", "--name", "a").stderr
    folder, call = project.path / "tests/cases", "  - calls: [{tool: whoami}]\n"
    (folder / "bad.yaml").write_text("turns:\n- promt: Hi")
    (folder / "no-result.yaml").write_text(f"turns:\n- prompt: Hi\n  steps:\n{call}  - says: Hm")
    (folder / "no-reply.yaml").write_text(
        f"turns:\n- prompt: Hi\n  steps:\n{call}  - {{tool: whoami, result: Ana}}"
    )
    before = (folder / "no-result.yaml").read_text()
    done = project.run("replay", "--accept")
    assert done.stdout.endswith("1 accepted, 2 changed, 1 invalid\n") and done.returncode == 1
    assert "bad.yaml:2: `promt`: there is no such field here" in done.stdout
    assert "a new call of a tool, in no-result (turn 1)\n+ whoami {}" in done.stdout
    assert "a new call to the model, in no-reply (turn 1)" in done.stdout
    assert (folder / "no-result.yaml").read_text() == before


def test_cases_run_in_a_package_that_was_added_to_a_repository():
    folder, starter = scratch_folder() / "repository", render("autogen", extras=("evals",))
    (folder / "src/desk").mkdir(parents=True)
    (folder / "src/desk/__init__.py").touch()
    (folder / "src/desk/bot.py").write_text(
        "from autogen_agentchat.agents import AssistantAgent\n"
        "from autogen_ext.models.openai import OpenAIChatCompletionClient as Client\n"
        "agent = AssistantAgent('bot', Client(model='gpt-4o'))\n"
    )
    answers = {"framework": "autogen", "agent": "desk.bot:agent", "package": "src/desk/serving"}
    run_copier(template_copy(), folder, answers | {"extras": ["evals"]})
    (cases := folder / "src/desk/serving/tests/cases").mkdir()
    (cases / "hi.yaml").write_text("turns:\n- {prompt: Hi, steps: [says: Hello], output: Hello}")
    tested = pytest_in(folder, starter.python, "src/desk/serving/tests")
    assert "1 passed" in tested.stdout and not tested.returncode, tested.stdout + tested.stderr


@pytest.mark.all_pairs
@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_starter_case_passes(framework, provider):
    if (framework, provider) == ("autogen", "gemini"):
        pytest.skip("no project has this pair")
    done = render(framework, provider=provider, extras=("evals",)).run("replay")
    assert done.stdout.endswith("\n1 same\n"), done.stdout + done.stderr
