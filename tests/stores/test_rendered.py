"""A project has the code that its store runs, and no other."""

import subprocess

import pytest

from tests.harness import render

OPTIONAL = {"stores/durable.py", "stores/deltas.py", "stores/shared.py", "turns/replicas"}


@pytest.mark.parametrize(
    ("store", "protocols", "held"),
    [
        ("memory", (), {"stores/deltas.py"}),
        ("memory", ("a2a",), {"stores/deltas.py"}),
        ("memory", ("chat-completions",), {"stores/deltas.py"}),
        ("agentcore", ("chat-completions",), {"stores/durable.py"}),
        ("sqlite", (), OPTIONAL),
    ],
)
def test_what_a_store_does_not_run_is_left_out(store, protocols, held):
    server = render("autogen", store, protocols=protocols).path / "app/server"
    assert {name for name in OPTIONAL if (server / name).exists()} == held
    chosen = (server / "project.py").read_text()
    assert ("deltas.make" in chosen) == (held == {"stores/deltas.py"})
    assert ("ACROSS_REPLICAS" in chosen) == ("turns/replicas" in held)
    assert (server / "conversations/pointers.py").exists() == bool(protocols)
    assert not (server / "stores/sqlite/search.py").exists()


def test_the_command_and_the_server_get_what_the_features_need():
    project = render("autogen", "sqlite", protocols=("chat-completions",), extras=("memory",))
    code = """from app.server import project
from app.server.core.settings import Settings
store = project.store(Settings(), None)
print(hasattr(store, "rank"), *(type(it).__name__ for it in project.dependents(Settings(), store)))"""
    done = subprocess.run([project.python, "-c", code], cwd=project.path, capture_output=True)
    assert done.stdout.split() == [b"True", b"Pointers", b"Storage"], done.stderr
