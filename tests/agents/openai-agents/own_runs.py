from agents import Agent, FunctionTool, Runner


async def charge(context, arguments):
    raise ValueError("declined")


tool = FunctionTool("charge", "Charges.", {"type": "object", "properties": {}}, charge)
agent = Agent("Support", model="gpt-5", tools=[tool])


async def check(ask):
    assert "ValueError" in await ask("call charge")
    try:
        said = (await Runner.run(agent, "call charge")).final_output
    except Exception as error:
        said = f"raised {error}"
    assert said.startswith("raised") and "declined" in said, said
