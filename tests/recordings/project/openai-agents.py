import asyncio
from dataclasses import dataclass, field

from agents import (
    Agent,
    AsyncComputer,
    ComputerTool,
    CustomTool,
    Model,
    ModelResponse,
    RunContextWrapper,
    Runner,
    SQLiteSession,
    Usage,
    function_tool,
)
from openai.types.responses import (
    ResponseComputerToolCall,
    ResponseCustomToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

from app import kit
from app.model import get_model


@dataclass
class Desk:
    kept: list[str] = field(default_factory=list)
    is_open: bool = False


@function_tool
async def keep(context: RunContextWrapper[Desk], label: str) -> str:
    """Write to the context."""
    kit.RUNS.append(label)
    context.context.kept.append(label)
    context.context.is_open = not context.context.is_open
    return str(context.context)


def agent(role, *tools, **options):
    tools = [keep, *map(function_tool, kit.PLAIN), *tools]
    return Agent(role, instructions=f"ROLE {role}", model=get_model(), tools=tools, **options)


advisor, history = agent("advisor"), SQLiteSession("advisor")


@function_tool
async def consult(label: str) -> str:
    """Ask an agent that keeps its history."""
    answer = await Runner.run(advisor, "Advise", session=history)
    return kit.write(label) + answer.final_output


async def workflow(prompt):
    stamp = await kit.stamp()
    both = await asyncio.gather(*(Runner.run(agent(role), prompt) for role in ("left", "right")))
    return f"{stamp} {[each.final_output for each in both]}"


class Screen(AsyncComputer):
    async def screenshot(self):
        return "cG5n"

    async def wait(self):
        kit.write("screen")

    click = double_click = drag = keypress = move = scroll = type = wait


class Operator(Model):
    """The scripted model has no such calls."""

    async def get_response(self, system_instructions, input, *_, **__):
        done = {"id": "1", "status": "completed"}
        text = ResponseOutputText(type="output_text", text=str(input[1:]), annotations=[])
        replies = [
            ResponseCustomToolCall(
                type="custom_tool_call", call_id="a", name="say", input="custom"
            ),
            ResponseComputerToolCall(
                type="computer_call",
                call_id="b",
                action={"type": "wait"},
                pending_safety_checks=[],
                **done,
            ),
            ResponseOutputMessage(type="message", role="assistant", content=[text], **done),
        ]
        return ModelResponse([replies[len(input) // 2]], Usage(), None)

    stream_response = get_response


async def other(prompt):
    tools = [CustomTool("say", "Says", lambda _, text: kit.write(text)), ComputerTool(Screen())]
    return (await Runner.run(Agent("operator", model=Operator(), tools=tools), prompt)).final_output


AGENTS = {
    "other": other,
    "single": lambda: agent("lead", consult, agent("helper").as_tool("helper", "Helps")),
    "team": lambda: agent("front", handoffs=[agent("back")]),
    "workflow": workflow,
    "approval": lambda: agent("payer", function_tool(kit.spend, needs_approval=True)),
}
OPTIONS = {"context": lambda turn: Desk()}
