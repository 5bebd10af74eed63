"""What one request's long instructions cost the turns after it."""

import pytest

from tests.harness import Rules, new_id
from tests.protocols.clients import respond

pytestmark = pytest.mark.xdist_group("protocols")


def test_the_history_that_they_displace_comes_back(server, model):
    rules, session, prompts = Rules(window=32_000), new_id(), []

    def say(**fields):
        prompts.append(model.script("word " * 600, rules=rules))
        respond(server, prompts[-1], conversation=session, **fields)
        return model.questions[-1].texts("user")

    for _ in range(8):
        say()
    assert len(say(instructions="Rule. " * 19_700)) < 5
    for _ in range(2):
        assert say() == prompts
