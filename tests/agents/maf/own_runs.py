from agent_framework import Agent, FileMemoryProvider, InMemoryAgentFileStore, WorkflowBuilder
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient

stored, local = OpenAIChatClient(model="gpt-5"), OpenAIChatCompletionClient(model="gpt-5")
files = FileMemoryProvider(InMemoryAgentFileStore())
helper = Agent(local, name="helper")
agent = {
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
