"""Where the server differs from the bare framework on purpose, start-up says so."""

from tests.faithful import on


@on("strands")
def test_a_swarm_remembers(site):
    assert "Swarm are sent the session's earlier prompts" in site.server.log


@on("autogen")
def test_a_list_memory_is_shown_once(site):
    assert "sees its ListMemory once" in site.server.log
