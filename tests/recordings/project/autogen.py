from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_core.code_executor import CodeExecutor, CodeResult

from app import kit
from app.model import get_model
from app.server.adapters.autogen import needs_approval


async def keep(label: str) -> str:
    """Write to the state."""
    return kit.write(label)


def agent(role, *tools, **options):
    return AssistantAgent(
        role,
        get_model(),
        system_message=f"ROLE {role}",
        tools=[keep, *kit.PLAIN, *tools],
        model_client_stream=role != "helper",
        max_tool_iterations=100,
        **options,
    )


advisor = agent("advisor")


async def consult(label: str) -> str:
    """Ask an agent that keeps its history."""
    answer = await advisor.run(task="Advise")
    return kit.write(label) + answer.messages[-1].to_text()


def team():
    members = [agent("front", handoffs=["back"]), agent("back")]
    return Swarm(members, termination_condition=TextMentionTermination("back-done"))


def workflow():
    builder = DiGraphBuilder().add_node(agent("left")).add_node(agent("right"))
    return GraphFlow(builder.get_participants(), builder.build())


class Executor(CodeExecutor):
    async def execute_code_blocks(self, code_blocks, cancellation_token):
        return CodeResult(0, kit.write("code"))

    async def start(self):
        pass

    stop = restart = start


AGENTS = {
    "other": lambda: CodeExecutorAgent(
        "coder", Executor(), model_client=get_model(), system_message="ROLE coder"
    ),
    "single": lambda: agent("lead", consult, AgentTool(agent("helper"))),
    "team": team,
    "workflow": workflow,
    "approval": lambda: agent("payer", needs_approval(kit.spend)),
}
OPTIONS = {}
