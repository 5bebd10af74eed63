"""The ways in which LangChain's guides filter an answer. The answer's first word picks one."""

from langchain.agents import create_agent
from langchain.agents.middleware import after_agent, after_model, wrap_model_call
from langchain.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from app.model import get_model
from app.oracle import Ask


def cleaned(message):
    return message.text.replace("4417", "[hidden]")


@wrap_model_call
async def wrap(request, handler):
    [answer] = (await handler(request)).result
    if answer.text.startswith("retry"):
        return await handler(request)
    return AIMessage(cleaned(answer)) if answer.text.startswith("wrap") else answer


@after_model
def rewrite(state, runtime):
    *earlier, answer = state["messages"]
    match answer.text.partition(" ")[0]:
        case "swap":
            return {"messages": [RemoveMessage(answer.id), AIMessage(cleaned(answer))]}
        case "remove":
            return {"messages": [RemoveMessage(answer.id)]}
        case "rebuild":
            kinds = {"human": HumanMessage, "ai": AIMessage}
            copies = [kinds[each.type](cleaned(each)) for each in state["messages"]]
            return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *copies]}
        case "forget":
            return {"messages": [RemoveMessage(each.id) for each in earlier]}


@after_agent
def in_place(state, runtime):
    if (answer := state["messages"][-1]).text.startswith("mutate"):
        answer.content = cleaned(answer)


def build_agent():
    return create_agent(get_model(), middleware=[wrap, rewrite, in_place])


CONVERSATION = [
    Ask("One", "wrap 4417"),
    Ask("Two", "swap 4417"),
    Ask("Three", "retry 4417", "Better."),
    Ask("Four", "rebuild 4417"),
    Ask("Five", "forget it"),
    Ask("Six", "Fine."),
]
