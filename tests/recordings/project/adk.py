from google.adk.agents import Agent, Context
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import START, JoinNode, Workflow
from google.genai.types import Part

from app import kit
from app.model import get_model


async def keep(label: str, tool_context: ToolContext) -> str:
    """Write to the state and to an artifact."""
    kit.RUNS.append(label)
    state = tool_context.state
    state["kept"], state["user:last"] = [*state.get("kept", []), label], label
    state["temp:seen"] = state.get("temp:seen", "") + state["temp:basket"].add(label)
    return f"{state['temp:seen']} {await tool_context.save_artifact('kept', Part(text=label))}"


def agent(role, *tools, **options):
    tools = [keep, *kit.PLAIN, *tools]
    return Agent(name=role, model=get_model(), instruction=f"ROLE {role}", tools=tools, **options)


advisor = AgentTool(agent("advisor"))


async def consult(label: str, tool_context: ToolContext) -> str:
    """Ask another agent."""
    answer = await advisor.run_async(args={"request": "Advise"}, tool_context=tool_context)
    return kit.write(label) + answer


async def stamp(ctx: Context):
    kit.RUNS.append("stamp")
    ctx.state["stamp"], ctx.route = 7, "both"
    return "Stamped"


def workflow():
    both = agent("left"), agent("right")
    edges = [(START, stamp), (stamp, {"both": both}), (both, JoinNode(name="join"))]
    return Workflow(name="flow", edges=edges)


class Executor(BaseCodeExecutor):
    def execute_code(self, invocation_context, code_execution_input):
        return CodeExecutionResult(stdout=kit.write("code"))


AGENTS = {
    "other": lambda: agent("coder", code_executor=Executor()),
    "single": lambda: agent("lead", consult, AgentTool(agent("helper"))),
    "team": lambda: agent("front", sub_agents=[agent("back")]),
    "workflow": workflow,
    "approval": lambda: agent("payer", FunctionTool(kit.spend, require_confirmation=True)),
}


async def context(turn):
    return {"temp:basket": kit.Basket()}


OPTIONS = {"context": context}
