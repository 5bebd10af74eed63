"""Every scripted conversation of every agent file goes the same way on both sides."""

import pytest

from tests.faithful import agent_files, group
from tests.faithful.comparison import differences
from tests.harness import FRAMEWORKS

CASES = [
    pytest.param(
        framework,
        agent,
        turns,
        id=f"{framework}-{agent}{name.removeprefix('CONVERSATION').lower()}",
        marks=group(framework),
    )
    for framework in FRAMEWORKS
    for agent in agent_files.names(framework)
    for name, turns in agent_files.conversations(framework, agent).items()
]


@pytest.mark.parametrize(("framework", "agent", "turns"), CASES)
def test_the_server_does_what_the_bare_framework_does(site, agent, turns):
    assert turns
    if found := differences(site, agent, turns):
        report = "\n\n".join(f"Not the same {aspect}:\n{diff}" for aspect, diff in found.items())
        pytest.fail(report, pytrace=False)
