"""Real store servers for tests."""

from tests.harness.projects import scratch_folder


def store_variables(store):
    """Variables that give a server an empty store. Servers given the same ones share it."""
    if store == "sqlite":
        return {"AGENT_STORE_URL": f"sqlite:///{scratch_folder()}/sessions.db"}
    assert store == "memory"
    return {}
