"""`agent serve` and `agent chat`, as a newcomer meets them."""

import subprocess

import pytest

from tests.conformance.steps import history
from tests.harness import Call, free_port, new_id, render, wait_for
from tests.harness.projects import project_environment


def refusal(project, *arguments, **variables):
    done = project.run("serve", *arguments, **({"PORT": free_port()} | variables))
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def test_no_key_names_the_variable_and_the_demo():
    message = refusal(render())
    assert "OPENAI_API_KEY" in message
    assert "--demo" in message


def test_bad_settings_are_all_named():
    bad = {"AGENT_HISTORY_TURNS": "-1", "PORT": "http", "AGENT_AUTH": "magic"}
    bad |= {"AGENT_CORS_ORIGINS": "example.com", "AGENT_TURN_TIMEOUT_SECONDS": "nan"}
    message = refusal(render(), **bad)
    assert [name for name in bad if f"setting {name}:" not in message] == []


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"AGENT_AUTH": "api-key", "AGENT_API_KEYS": "hunter2"}, "AGENT_API_KEYS"),
        ({"AGENT_AUTH": "api-key", "AGENT_API_KEYS": "a:hunter2,b:hunter2"}, "two users"),
        ({"AGENT_AUTH": "header"}, "AGENT_USER_HEADER"),
        ({"AGENT_AUTH": "jwt"}, "jwt extra"),
        ({"AGENT_STORE_URL": "postgresql://u:hunter2@localhost/db"}, "AGENT_STORE_URL"),
    ],
)
def test_settings_that_cannot_work_stop_start_up(variables, named):
    message = refusal(render(), OPENAI_API_KEY="dummy", **variables)
    assert named in message
    assert "hunter2" not in message


def test_the_memory_store_refuses_workers():
    assert "single worker" in refusal(render(), "--workers", "2", COLUMNS=200)
    uvicorn = [render().python, "-m", "uvicorn", "app.main:app", "--workers=2", "--port=0"]
    done = subprocess.run(
        uvicorn, cwd=render().path, env=project_environment(), capture_output=True, text=True
    )
    assert "single worker" in done.stderr


def test_workers_that_cannot_start_fail_the_command(tmp_path):
    project = render("autogen", "sqlite")
    url = f"sqlite:///{tmp_path}/sessions.db"
    assert "OPENAI_API_KEY" in refusal(project, "--workers", "2", AGENT_STORE_URL=url)


@pytest.mark.all_pairs
def test_workers_that_cannot_import_the_app_are_not_restarted():
    broken = render("autogen", "sqlite").edited("app/main.py", "app = ", "1 / 0\napp = ")
    done = broken.run("serve", "--port", 0, WEB_CONCURRENCY=2)
    assert (done.returncode, "ZeroDivisionError" in done.stderr) == (3, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_env_file_saved_on_windows(serve, model, encoding):
    project = render().copy()
    lines = [
        'OPENAI_API_KEY = "scripted" ',
        f"openai_base_url={model.environment['OPENAI_BASE_URL']}",
        "agent_history_turns = 2  # short",
        "AGENT_MODEL=modèle",
        "AGENT_RETENTION_SECONDS=",
    ]
    (project.path / ".env").write_bytes("\r\n".join(lines).encode(encoding))
    server, session = serve(project, **dict.fromkeys(model.environment)), new_id()
    prompts = [model.script(), model.script()]
    for prompt in prompts:
        server.ask(prompt, session)
    assert history(server, model, session) == prompts[1:]
    assert model.asked(prompts[0])[0].body["model"] == "modèle"


def test_the_demo_in_the_terminal(serve, model):
    project, calls = render(), len(model.questions)
    server = serve(project, ["--demo"])
    typed = "hello there\nremember: buy milk\n\nlist notes\nclear notes\nn\nclear notes\ny\nlist notes\n"
    shown = project.run("chat", "--url", server.url, "--session", "a/b", input=typed).stdout
    expected = ["scripted demo model", "add_note", '[-> ["buy milk"]]', "Allow clear_notes"]
    for text in (*expected, "Allow clear_notes", "[-> Cleared.]", "[-> []]"):
        _, found, shown = shown.partition(text)
        assert found, text
    later = project.run("chat", "--session", "a/b", input="and?\n", PORT=server.port).stdout
    assert 'the first was "hello there"' in later
    assert len(model.questions) == calls  # the configured provider was never called


def test_chat_reports_errors_and_keeps_the_terminal_safe(serve, model):
    project = render()
    server = serve(project, AGENT_AUTH="api-key", AGENT_API_KEYS="ana:k")
    refused = project.run("chat", "--url", server.url, input="hi\n")
    assert (refused.returncode, refused.stdout.split(":")[0]) == (1, "unauthenticated")
    prompt = model.script(Call("add_note", {"text": "\x1b]0;x\x07"}), "\x1b]0;title\x07shown")
    shown = project.run("chat", "--url", server.url, input=f"{prompt}\n", AGENT_KEY="k").stdout
    assert "shown" in shown
    assert "\x1b" not in shown
    server.kill()
    gone = project.run("chat", "--url", server.url, input="hi\n")
    assert gone.returncode == 1
    assert "agent serve" in gone.stdout


def test_reload_picks_up_an_edit_outside_the_package(serve, model):
    project = render().edited("app/agent.py", "from app.model", "import wording\nfrom app.model")
    project = project.edited("app/agent.py", "system_prompt=", "system_prompt=wording.WORD + ")
    (wording := project.path / "wording.py").write_text("WORD = 'first'")
    server = serve(project, ["--reload"])
    edited = "import gc\nWORD = f'reloaded {gc.get_threshold()[0]}'"

    def restarted():
        if "Reloading" not in server.log:  # the watcher may not have seen the old file yet
            wording.write_text(edited)
        return server.log.count("startup complete") >= 2

    wait_for(restarted, 120)
    prompt = model.script()
    server.ask(prompt)
    assert "reloaded 20000" in model.asked(prompt)[0].texts("system")[0]
