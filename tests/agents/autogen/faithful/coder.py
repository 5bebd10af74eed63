"""A coder, an executor and the user. The code runs once, however often the user is asked."""

from autogen_agentchat.agents import CodeExecutorAgent, UserProxyAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.code_executor import CodeExecutor, CodeResult

from app.faithful._parts import agent
from app.oracle import Ask, Respond, ran


class Notebook(CodeExecutor):
    start = stop = restart = None

    async def execute_code_blocks(self, code_blocks, cancellation_token):
        ran("execute", code=code_blocks[0].code)
        return CodeResult(exit_code=0, output="4")


def build_agent():
    members = [agent("coder"), CodeExecutorAgent("executor", Notebook()), UserProxyAgent("user")]
    return RoundRobinGroupChat(members, termination_condition=TextMentionTermination("TERMINATE"))


CONVERSATION = [
    Ask("Add two and two", "```python\nprint(2 + 2)\n```"),
    Respond("Multiply them", "```python\nprint(2 * 2)\n```"),
    Respond("Good", "It is 4. TERMINATE"),
]
