"""`agent eval`, as its owner runs it."""

import os
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from app.server.extras.evals.judging.checks import holds
from tests.evals.judged import Judging, evaluated, write_cases
from tests.harness import Call, Fail, render, say
from tests.harness.projects import run_copier, template_copy
from tests.harness.scripted import scripted_model

EXTRAS = ("console", "evals")
WHO = {"prompt": "who", "steps": [{"tool": "whoami", "result": "Ada"}]}
RECORDED = [{"calls": [{"tool": "whoami"}]}, *WHO["steps"], {"says": "Got Ada"}]
PASSING = {
    "calls": {"prompt": "note", "expect": {"calls": {"tool": "add_note", "arguments": {"text": "milk"}}}},
    "never-calls": WHO | {"expect": {"never_calls": ["add_note"], "contains": "got ADA"}},
    "never-contains": {"prompt": "hi", "expect": {"never_contains": "sorry"}},
    "rubric": WHO | {"expect": {"rubric": ["It is kind.", "It is short.", "It is plain."]}},
    "later-turn": [{"prompt": "hi"}, {"prompt": "more", "expect": {"contains": "re: more"}}],
    "same": {"prompt": "who", "steps": RECORDED, "output": "Got Ada"},
    "reworded": {"prompt": "who", "steps": RECORDED, "output": "You are Ada"},
}  # fmt: skip
FAILING = {
    "not-called": {"prompt": "hi", "expect": {"calls": "whoami"}},
    "other-arguments": {"prompt": "note", "expect": {"calls": {"tool": "add_note", "arguments": {"text": "tea"}}}},
    "called": WHO | {"expect": {"never_calls": "whoami"}},
    "absent": {"prompt": "odd", "expect": {"contains": 42}},
    "present": {"prompt": "hi", "expect": {"never_contains": "RE:"}},
    "unstructured": {"prompt": "hi", "expect": {"output": {"city": "Oslo"}}},
    "untrue": {"prompt": "hi", "expect": {"rubric": "FALSE"}},
    "other-calls": {"prompt": "hi", "steps": RECORDED, "output": "re: hi"},
    "other-meaning": {"prompt": "who", "steps": RECORDED, "output": "FALSE"},
    "empty": {"prompt": "hi", "expect": {}},
    "no-pause": [{"prompt": "hi", "expect": {"contains": "hi"}}, {"approvals": [{"tool": "clear_notes", "approved": True}]}],
}  # fmt: skip
NO_VERDICT = {
    "outage": [{"prompt": "hi", "expect": {"contains": "hi"}}, {"prompt": "down", "expect": {"contains": "x"}}],
    "judge-outage": {"prompt": "hi", "expect": {"contains": "hi", "rubric": "OUTAGE"}},
    "judge-mumbles": {"prompt": "hi", "expect": {"rubric": "MUMBLE"}},
}  # fmt: skip


def judging():
    model = Judging()
    model.replies = {
        "who": lambda _: say("", Call("whoami")),
        "note": lambda _: say("", Call("add_note", {"text": "milk"})),
        "odd": lambda _: say("\x1b[2J [/bold] <a> & :smile:"),
        "role": lambda question: say(question.texts("system")[0]),
    }
    model.script(Fail(401, "Incorrect API key provided."), prompt="down")
    return model


@pytest.fixture(scope="module")
def model():
    with scripted_model(model := judging(), "openai") as model.environment:
        yield model


@pytest.fixture(scope="module")
def project():
    project = render("strands", "sqlite", extras=EXTRAS).copy()
    write_cases(project, PASSING | FAILING | NO_VERDICT)
    return project


@pytest.fixture(scope="module")
def done(project, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    flags = "--junit", folder / "new" / "junit.xml", "--concurrency", 2
    done = evaluated(project, folder / "report.json", *flags, **model.environment)
    done.junit, done.most_at_once = ElementTree.parse(flags[1]), model.most_at_once
    return done


def test_each_case_gets_its_verdict(done):
    kinds = {"passed": PASSING, "failed": FAILING, "error": NO_VERDICT}
    assert done.statuses == {name: [kind] for kind, names in kinds.items() for name in names}
    assert done.returncode == 1
    assert "turn 1 calls whoami: it called no tool" in done.stdout
    assert "ERROR turn 2: the provider failed with HTTP 401" in done.stdout
    assert done.most_at_once == 2


def test_a_case_without_expectations_says_what_it_was_compared_with(done):
    bases = [done.cases[name]["judged_by"] for name in ("calls", "same", "empty")]
    assert bases == ["expectations", "recording", "nothing"]
    assert done.stdout.count("compared with its recording") == 4


def test_a_call_that_the_case_does_not_hold_is_reported_and_not_run(done):
    [answer] = done.cases["calls"]["runs"][0]["outcome"]["answers"]
    assert answer["unheld"] == [{"tool": "add_note", "arguments": {"text": "milk"}}]
    assert "Saved." not in answer["text"]
    assert 'NOT RUN turn 1 called add_note({"text":"milk"})' in done.stdout


def test_the_judge_gets_the_conversation_and_nothing_of_the_agent(done, model):
    [asked] = [it for it in model.judged if "It is kind." in it.texts("user")[0]]
    assert not asked.tools and [message.role for message in asked.messages] == ["user"]
    assert "user: who\ntool whoami({}): Ada" in asked.messages[0].text
    assert "<Output>\nGot Ada\n" in asked.messages[0].text
    assert done.report["judge_tokens"] > 0


def test_reports_hold_any_answer_as_text(done):
    suite = done.junit.find("testsuite")
    counts = [int(suite.get(name)) for name in ("tests", "failures", "errors")]
    assert counts == [len(done.cases), len(FAILING), len(NO_VERDICT)]
    assert "[/bold] <a> & :smile:" in suite.find("testcase[@name='absent']/failure").text
    assert "[/bold] <a> & :smile:" in done.stdout and "\x1b" not in done.stdout


def test_repeats_an_allowed_tool_a_named_judge_and_an_outage(project, model, tmp_path):
    flags = "--repeat", 2, "--run-tool", "add_note", "--judge", "openai-chat:other"
    names = "calls", "rubric", "outage"
    done = evaluated(project, tmp_path / "r.json", *names, *flags, **model.environment)

    assert done.returncode == 3
    assert [done.cases[name]["pass_rate"] for name in names] == [1, 1, None]
    said = [run["outcome"]["answers"][0]["text"] for run in done.cases["calls"]["runs"]]
    assert said == ["Got Saved."] * 2
    assert [question.body["model"] for question in model.judged[-6:]] == ["other"] * 6


def git(folder, *arguments):
    who = "-c", "user.name=A", "-c", "user.email=a@example.com"
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


def files(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.read_bytes() for path in found if path.is_file()}


@pytest.mark.parametrize("had_evals", [False, pytest.param(True, marks=pytest.mark.all_pairs)])
def test_against_a_revision_of_a_project_in_a_subfolder(project, model, tmp_path, had_evals):
    top = tmp_path / "a repository"
    project = replace(project, path=shutil.copytree(project.path, top / "services" / "bot"))
    git(top, "init")
    git(top, "commit", "--allow-empty", "-m", "Nothing")
    git(top, "add", ".", *([] if had_evals else [":!*/extras/evals/*"]))
    git(top, "commit", "-m", "Helpful")
    agent = project.path / "app" / "agent.py"
    agent.write_text(agent.read_text().replace("a helpful assistant", "a pirate"))
    git(top, "add", agent)
    (project.path / ".env").write_text("".join(f"{k}={v}\n" for k, v in model.environment.items()))
    write_cases(project, {"role": {"prompt": "role", "expect": {"contains": "pirate", "rubric": "Fine."}}})  # fmt: skip
    before = files(top)

    done = evaluated(project, tmp_path / "r.json", "--against", "HEAD", "--repeat", 2)

    assert (done.returncode, done.statuses) == (0, {"role": ["passed"] * 2})
    [earlier] = done.report["against"]["cases"]
    outcome = earlier["runs"][0]["outcome"]
    assert earlier["pass_rate"] == 0 and "a helpful assistant" in outcome["answers"][0]["text"]
    assert outcome["input_tokens"] and outcome["cost_usd"] and outcome["seconds"]
    assert any("0/2 passed" in line and "2/2 passed" in line for line in done.stdout.splitlines())
    assert ("today's server" in done.stderr) != had_evals
    for revision, cause in {
        "--nope": "no revision '--nope'",
        "HEAD~": "has no services/bot",
    }.items():
        asked = len(model.questions)
        refused = project.run("eval", f"--against={revision}")
        assert (refused.returncode, len(model.questions)) == (2, asked)
        assert cause in refused.stderr and "Traceback" not in refused.stderr
    assert files(top) == before


@pytest.mark.all_pairs
def test_an_added_server_runs_the_revisions_agent_and_not_the_installed_one(
    project, model, tmp_path
):
    top, source = tmp_path / "repository", tmp_path / "repository" / "lib" / "desk.py"
    answers = {"framework": "strands", "provider": "openai", "store": "memory", "protocols": []}
    answers |= {"extras": ["evals"], "agent": "desk:build", "package": "app"}
    run_copier(template_copy(), top, answers)
    source.parent.mkdir()
    source.write_text(
        "from strands import Agent\nfrom strands.models.openai import OpenAIModel\n"
        "def build():\n    return Agent(OpenAIModel(model_id='m'), system_prompt='clerk')\n"
    )
    for step in (["init"], ["add", "."], ["commit", "-m", "Clerk"]):
        git(top, *step)
    source.write_text(source.read_text().replace("clerk", "pirate"))
    guest = type("Guest", (type(project),), {"python": project.python})(top, "", "", "")
    write_cases(guest, {"role": {"prompt": "role", "expect": {"contains": "pirate"}}}, "app/tests/cases")  # fmt: skip
    installed = {"PYTHONPATH": os.fspath(source.parent)}

    done = evaluated(
        guest, tmp_path / "r.json", "--against", "HEAD", **installed, **model.environment
    )

    [earlier] = done.report["against"]["cases"]
    assert earlier["runs"][0]["outcome"]["answers"][0]["text"] == "clerk"
    assert done.statuses == {"role": ["passed"]}


@pytest.mark.all_pairs
@pytest.mark.parametrize(
    ("framework", "provider"),
    [
        ("strands", "bedrock"),
        ("adk", "gemini"),
        ("langgraph", "anthropic"),
        ("openai-agents", "openai"),
        ("autogen", "openai"),
        ("maf", "azure-openai"),
    ],
)
def test_the_projects_own_model_judges(framework, provider, tmp_path):
    project = render(framework, "sqlite", provider, extras=EXTRAS).copy()
    cases = {"rubric": PASSING["rubric"], "untrue": FAILING["untrue"]} | NO_VERDICT
    write_cases(project, cases)
    with scripted_model(model := judging(), provider) as environment:
        done = evaluated(project, tmp_path / "r.json", **environment)

    errors = {name: ["error"] for name in NO_VERDICT}
    assert done.statuses == {"rubric": ["passed"], "untrue": ["failed"]} | errors, done.stdout
    assert not any(asked.tools or asked.texts("system") for asked in model.judged)


@pytest.mark.all_pairs
def test_structured_output_is_compared_by_field(model, tmp_path):
    form = "from pydantic import BaseModel\nclass Place(BaseModel):\n    city: str\n    size: int\n"
    project = render("strands", "sqlite", extras=EXTRAS)
    project = project.edited("app/agent.py", "def build_agent", f"{form}def build_agent")
    project = project.edited(
        "app/agent.py", "model=get", "structured_output_model=Place, model=get"
    )
    model.replies["where"] = lambda _: say("", Call("Place", {"city": "Oslo", "size": 3}))
    cases = {it: {"prompt": "where", "expect": {"output": {"city": it}}} for it in ("Oslo", "Rome")}
    write_cases(project, cases)

    done = evaluated(project, tmp_path / "r.json", **model.environment)

    assert done.statuses == {"Oslo": ["passed"], "Rome": ["failed"]}, done.stdout
    assert "NOT RUN" not in done.stdout


@pytest.mark.parametrize(
    ("given", "wanted", "fits"),
    [
        ({"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1.0}}, True),
        ({"a": [{"b": 1, "c": 2}]}, {"a": [{"b": 1}]}, True),
        ({"a": [1, 2]}, {"a": [1]}, False),
        ({"a": 1}, {"a": True}, False),
        ({}, {"a": None}, False),
    ],
)
def test_an_object_may_have_more_fields_than_expected(given, wanted, fits):
    assert holds(given, wanted) is fits
