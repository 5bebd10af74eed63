"""Several agents on a shared store, with the real A2A and AG-UI clients."""

from contextlib import aclosing
from types import SimpleNamespace

import pytest
from a2a.utils.errors import A2AError

from tests.a2a_protocol.clients import Peer, state
from tests.harness import new_id, render
from tests.harness.stores import store_variables
from tests.protocols.projects import ANA, SETTINGS

BOTH = 'app = create_app({"support": build_agent, "billing": build_agent})'


@pytest.fixture(scope="module", params=["postgres", "redis"])
def server(request, serve_module):
    project = render("langgraph", request.param, protocols=("ag-ui", "a2a"))
    project = project.edited("app/main.py", "app = create_app(build_agent)", BOTH)
    server = serve_module(project, **store_variables(request.param), **SETTINGS)
    server.http.headers.update(ANA)
    return server


def test_a_thread_stays_with_its_agent(server, new_thread, model):
    thread, prompts = new_thread(server, path="/ag-ui/billing"), [model.script("Ok.") for _ in "ab"]
    thread.run(prompts[0])
    thread.run(prompts[1], path="/ag-ui")

    assert model.asked(prompts[1])[0].texts("user") == prompts
    assert server.session(thread.id).json()["agent"] == "billing"
    assert thread.attempt("Lost", path="/ag-ui/support").error == "wrong_agent"


async def test_so_does_an_a2a_context(server, model):
    context, prompts = new_id(), [model.script("Ok.") for _ in "ab"]
    billing, support = [
        await Peer.of(SimpleNamespace(url=f"{server.url}/a2a/{name}"))
        for name in ("billing", "support")
    ]
    async with aclosing(billing.http), aclosing(support.http):
        for prompt in prompts:
            assert state(task := await billing.send(prompt, context_id=context)) == "completed"
        with pytest.raises(A2AError, match="billing"):
            await support.send("Lost", context_id=context)
        assert await billing.get(task) == task

    assert model.asked(prompts[1])[0].texts("user") == prompts
    assert server.session(context).json()["agent"] == "billing"
