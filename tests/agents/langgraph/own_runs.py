from typing import Annotated, TypedDict

from handing import WAYS
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph, add_messages

model = ChatOpenAI(model="gpt-5")


def extended(messages, writes):
    return add_messages(messages, [message for write in writes for message in write])


class State(TypedDict):
    messages: Annotated[list, DeltaChannel(extended)]


async def answer(state):
    return {"messages": [await model.ainvoke(state["messages"])]}


inner = StateGraph(State).add_node(answer).set_entry_point("answer").compile()
graph = StateGraph(State).add_node("inner", inner).set_entry_point("inner").compile(InMemorySaver())
helper = create_agent(model, checkpointer=InMemorySaver())


def hand_over(text: str) -> str:
    """Ask the helper."""
    given = {"messages": [("user", text)]}, {"configurable": {"thread_id": "one"}}
    return WAYS["pool"](lambda: helper.invoke(*given))["messages"][-1].text


agent = {"graph": graph, "caller": create_agent(model, [hand_over])}


async def check(ask):
    thread = {"configurable": {"thread_id": "ana"}}
    for prompt in ("I am Ana", "From Lima", "Hello"):
        await graph.ainvoke({"messages": [HumanMessage(prompt, id=prompt)]}, thread)
    assert "your first message" in await ask("I am Bo", session_id="bo")
    assert '"I am Bo"' in await ask("Who?", session_id="bo")
    state = await graph.ainvoke({"messages": [HumanMessage("Who?", id="who")]}, thread)
    said = state["messages"][-1].text
    assert '3 earlier from you; the first was "I am Ana"' in said, said
    for each in (graph, inner):
        assert isinstance(each.channels["messages"], DeltaChannel)  # which says how it is stored
    call = 'call hand_over {"text": "I am %s"}'
    for user in ("bo", "cy"):
        said = await ask(call % user, agent="caller", user=user)
        assert "your first message" in said, said
