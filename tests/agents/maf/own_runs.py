import asyncio
from functools import cache

from agent_framework import Agent, FileMemoryProvider, InMemoryAgentFileStore, WorkflowBuilder
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from handing import WAYS

stored, local = OpenAIChatClient(model="gpt-5"), OpenAIChatCompletionClient(model="gpt-5")
files = FileMemoryProvider(InMemoryAgentFileStore())
helper = Agent(local, name="helper")


@cache
def late(name):
    closing = {"connection": "close"}  # so that any event loop can use the client
    step = Agent(OpenAIChatCompletionClient(model="gpt-5", default_headers=closing), name="late")
    return WorkflowBuilder(start_executor=step).build()


async def tell(name: str, text: str) -> str:
    return (await late(name).run(text)).get_outputs()[-1].text


def hand_over(text: str) -> str:
    return WAYS["thread"](lambda: asyncio.run(tell("threaded", text)))


diary = helper.create_session()


def confide(text: str) -> str:
    return WAYS["thread"](lambda: asyncio.run(helper.run(text, session=diary))).text


agent = {
    "caller": Agent(local, tools=[tell, hand_over, confide]),
    "stored": Agent(stored, tools=[helper.as_tool(propagate_session=True)]),
    "files": Agent(local, context_providers=[files]),
    "flow": WorkflowBuilder(start_executor=Agent(local, name="step")).build(),
}


async def check(ask):
    await agent["flow"].run("I am Ana")
    for name in agent:
        assert "your first message" in (said := await ask("I am Bo", agent=name, session_id=name))
        assert '1 earlier from you; the first was "I am Bo"' in await ask("Who?", session_id=name)
    for own in (agent["stored"], agent["files"], helper):
        session = own.create_session()
        await own.run("I am Ana", session=session)
        said = (await own.run("Who?", session=session)).text
        assert '1 earlier from you; the first was "I am Ana"' in said, said
    write = 'call file_memory_write {"file_name": "%s.md", "content": "x"}'
    await ask(write % "turns", agent="files")
    await agent["files"].run(write % "routes", session=agent["files"].create_session())
    folders = await files.store.list_children("")
    kept = {file.name for each in folders for file in await files.store.list_children(each.name)}
    assert "routes.md" in kept and "turns.md" not in kept, kept
    await with_cached_ones(ask)


async def with_cached_ones(ask):
    call = 'call tell {"name": "%s", "text": "I am Bo"}'
    await tell("a route's", "I am Ana")
    assert "your first message" in (said := await ask(call % "a route's")), said
    assert 'first was "I am Ana"' in await tell("a route's", "Who?")
    await ask(call % "a tool's")
    assert "your first message" in (said := await tell("a tool's", "I am Ana")), said
    assert 'first was "I am Ana"' in await tell("a tool's", "Who?")
    for user in ("bo", "cy"):
        said = await ask(f'call hand_over {{"text": "I am {user}"}}', user=user)
        assert "your first message" in said, said
    assert "copy_context" in (said := await ask('call confide {"text": "Hi"}')), said
