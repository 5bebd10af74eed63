"""A router, then a pipeline with no `messages` of its own, an @entrypoint or a rewrapping node."""

from typing import Literal, TypedDict

from langchain.agents import create_agent
from langchain.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Ask, To


class Route(BaseModel):
    step: Literal["joke", "poem", "research"]


class Joke(TypedDict):
    topic: str
    text: str


def draft(state: Joke):
    return {"text": get_model().invoke(f"Joke about {state['topic']}").text}


def polish(state: Joke):
    return {"text": get_model().invoke(f"Improve {state['text']}").text}


@task
def verse(topic):
    return get_model().invoke(f"A verse on {topic}").text


@entrypoint()
def poet(topic):
    return verse(topic).result()


def build_agent():
    jokes = StateGraph(Joke).add_sequence([draft, polish]).add_edge(START, "draft").compile()
    researcher = create_agent(get_model(), system_prompt="You are the RESEARCHER.")

    def route(state):
        chosen = get_model().with_structured_output(Route).invoke(state["messages"])
        return Command(goto=chosen.step)

    def joke(state):
        return {"messages": [("ai", jokes.invoke({"topic": state["messages"][-1].text})["text"])]}

    def poem(state):
        return {
            "messages": [{"role": "assistant", "content": poet.invoke(state["messages"][-1].text)}]
        }

    def research(state):
        found = researcher.invoke(state)["messages"][-1].text
        return {"messages": [HumanMessage(found, name="researcher")]}

    async def edit(state):
        answer = await get_model().ainvoke(
            [SystemMessage("You are the EDITOR."), *state["messages"]]
        )
        return {"messages": [AIMessage(answer.text)]}

    graph = StateGraph(MessagesState).add_node(route).add_node(joke).add_node(poem)
    return graph.add_sequence([research, edit]).add_edge(START, "route").compile()


CONVERSATION = [
    Ask("Cats", {"step": "joke"}, "A rough joke.", "A fine joke."),
    Ask("Rain", {"step": "poem"}, "It falls."),
    Ask(
        "Tides",
        {"step": "research"},
        To("RESEARCHER", "The moon."),
        To("EDITOR", "It is the moon."),
    ),
]
