"""Agents that must stream live, and those that must be held, by a word of the reason."""

from strands import Agent, hooks
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.handlers import CompositeCallbackHandler
from strands.middleware import InvokeModelStage
from strands.models import BedrockModel
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder, MultiAgentBase, Swarm
from strands.vended_interventions.hitl import HumanInTheLoop
from strands.vended_memory_stores.file_memory_store import FileMemoryStore

from app.model import get_model


def opening(event: hooks.BeforeInvocationEvent):
    pass


def before_call(event: hooks.BeforeToolCallEvent):
    pass


def shorten(context):
    return context


class Wrapped(OpenAIModel):
    pass


class Gate(HumanInTheLoop):
    pass


class Node(MultiAgentBase):
    async def invoke_async(self, task, invocation_state=None, **options):
        pass


def agent(**options):
    return Agent(**{"model": get_model()} | options)


def graph(node):
    builder = GraphBuilder()
    builder.add_node(node, "only")
    return builder.build()


def bedrock(**settings):
    return agent(model=BedrockModel(model_id="any", region_name="us-east-1", **settings))


def with_input():
    (made := agent()).add_middleware(InvokeModelStage.Input, shorten)
    return made


LIVE = {
    "gate": lambda: agent(interventions=[HumanInTheLoop()]),
    "opening hook": lambda: agent(hooks=[opening]),
    "context": lambda: agent(context_manager="auto"),
    "agentic": lambda: agent(context_manager="agentic"),
    "summary": lambda: agent(conversation_manager=SummarizingConversationManager()),
    "memory": lambda: agent(
        memory_manager={"stores": [FileMemoryStore(name="a", extraction=True)]}
    ),
    "teams": lambda: graph(Swarm([agent(tools=[agent().as_tool(name="a", delegate=True)])])),
    "bedrock": bedrock,
}
HELD = {
    "guardrail_id": lambda: bedrock(
        guardrail_id="a", guardrail_version="1", guardrail_redact_output=True
    ),
    "guardrailConfig": lambda: bedrock(additional_args={"guardrailConfig": {"trace": "enabled"}}),
    "Wrapped": lambda: agent(model=Wrapped(model_id="any")),
    "Gate": lambda: agent(interventions=[Gate()]),
    "before_call": lambda: agent(hooks=[before_call]),
    "opening of member /only": lambda: graph(agent(hooks=[opening])),
    "member /only/a": lambda: graph(agent(tools=[agent(hooks=[before_call]).as_tool(name="a")])),
    "node only": lambda: graph(Node()),
    "shorten": with_input,
    "callback_handler": lambda: agent(callback_handler=CompositeCallbackHandler(print)),
}
