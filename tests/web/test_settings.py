"""Settings under the names that hosts leave free, and beside those that hosts set."""

import os
from unittest.mock import patch

import pytest

from app.server import Settings, load_settings, model_name, require_env
from app.server.core.environment import load_env_file
from app.server.core.errors import StartupError


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, clear=True):
        yield


def test_the_second_prefix_wins_and_unknown_names_are_passed_over(tmp_path):
    os.environ |= {"AGENT_HOST": "0.0.0.0", "AGENTSERVER_HOST": "::1", "AGENTSERVER_MODEL": "mine"}
    os.environ |= {"AGENTSERVER_STATE_ROOT": "/x", "AGENT_AUTH": "none", "AGENTSERVER_AUTH": ""}
    (tmp_path / ".env").write_text("agentserver_history_turns=2")
    found = load_settings(Settings)
    assert (found.host, found.history_turns, found.auth, model_name()) == ("::1", 2, "none", "mine")


def test_a_bad_setting_is_named_as_it_was_given():
    os.environ["AGENTSERVER_HISTORY_TURNS"] = "many"
    with pytest.raises(SystemExit, match="Bad setting AGENTSERVER_HISTORY_TURNS"):
        load_settings(Settings)


@pytest.mark.parametrize(
    ("variables", "port"),
    [
        ({"AGENT_PORT": "tcp://10.0.0.7:80"}, 8080),
        ({"AGENT_PORT": "tcp://10.0.0.7:80", "PORT": "9000"}, 9000),
        ({"AGENTSERVER_PORT": "tcp://10.0.0.7:80", "AGENT_PORT": "9001"}, 9001),
        ({"AGENTSERVER_PORT": "9002", "PORT": "9000"}, 9002),
        ({"agentserver_port": "9002", "port": "9000"}, 9002),
    ],
)
def test_a_kubernetes_service_link_is_no_port(variables, port):
    os.environ |= variables
    assert load_settings(Settings).port == port


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((name, "Élève Елена") for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        ("cp1252", "Aide à la clientèle de Besançon, 12 €"),
        ("cp1251", "Помощник службы поддержки"),
    ],
)
def test_an_env_file_as_windows_saves_it(tmp_path, caplog, encoding, text):
    lines = f'AGENT_HISTORY_TURNS=2\r\n# {text}\r\nABOUT="{text}\r\n# Rules"\r\n'
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    (tmp_path / ".env").write_bytes((mark + lines).encode(encoding))
    assert [load_settings(Settings).history_turns for _ in range(2)] == [2, 2]
    assert "ABOUT" not in os.environ
    load_env_file()
    assert os.environ["ABOUT"] == f"{text}\n# Rules"
    assert ["ABOUT" in line for line in caplog.messages] == [True] * encoding.startswith("cp")


def test_an_env_file_that_is_no_text_stops_start_up(tmp_path):
    (tmp_path / ".env").write_bytes(b"PK\3\4\0\0" * 9)
    with pytest.raises(SystemExit, match=r"Cannot read \.env.*UTF-8"):
        load_settings(Settings)


@pytest.mark.parametrize(
    ("name", "lines", "unseen"),
    [
        ("OPENAI_API_KEY", "OPENAI_BASE_URL=http://127.0.0.1:1", "OPENAI_BASE_URL"),
        ("GEMINI_API_KEY", "google_gemini_base_url=http://127.0.0.1:1", "GOOGLE_GEMINI_BASE_URL"),
        ("AWS_REGION", "", "AWS_REGION"),
    ],
)
def test_a_key_is_not_given_out_without_its_address(tmp_path, name, lines, unseen):
    (tmp_path / ".env").write_text(f"{name}=given\n{lines}\nOTHER_KEY=other")
    assert require_env("OTHER_KEY") == "other"
    with pytest.raises(StartupError, match=f"would not see {unseen} in .*--env-file"):
        require_env(name)
    load_env_file()
    assert require_env(name) == "given"
