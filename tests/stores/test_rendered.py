"""A project has the code that its store runs, and no other."""

import pytest

from tests.harness import render

OPTIONAL = {"stores/durable.py", "stores/deltas.py", "stores/shared.py", "turns/replicas"}


@pytest.mark.parametrize(
    ("store", "protocols", "held"),
    [
        ("memory", (), set()),
        ("memory", ("a2a",), set()),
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
