from agents import Agent, FunctionTool, Runner, SQLiteSession, function_tool
from handing import WAYS

helper, diary = Agent("Helper", model="gpt-5"), SQLiteSession("diary")


async def charge(context, arguments):
    raise ValueError("declined")


@function_tool
def hand_over(text: str) -> str:
    return WAYS["pool"](lambda: Runner.run_sync(helper, text, session=diary)).final_output


tool = FunctionTool("charge", "Charges.", {"type": "object", "properties": {}}, charge)
agent = Agent("Support", model="gpt-5", tools=[tool, hand_over])


async def check(ask):
    assert "ValueError" in await ask("call charge")
    try:
        said = (await Runner.run(agent, "call charge")).final_output
    except Exception as error:
        said = f"raised {error}"
    assert said.startswith("raised") and "declined" in said, said
    call = 'call hand_over {"text": "I am %s"}'
    for user in ("bo", "cy"):
        said = await ask(call % user, user=user)
        assert "copy_context" in said, said
