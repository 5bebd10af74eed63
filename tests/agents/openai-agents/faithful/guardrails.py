"""Input and output guardrails, one of which asks an agent of its own."""

from agents import Agent, GuardrailFunctionOutput, Runner, input_guardrail, output_guardrail
from pydantic import BaseModel

from app.model import get_model
from app.oracle import Ask, To, ran


class Verdict(BaseModel):
    is_homework: bool


@input_guardrail(run_in_parallel=False)
async def no_homework(ctx, agent, items):
    judge = Agent(
        "Judge", instructions="You are the JUDGE.", model=get_model(), output_type=Verdict
    )
    verdict = (await Runner.run(judge, items, context=ctx.context)).final_output
    return GuardrailFunctionOutput(verdict, tripwire_triggered=verdict.is_homework)


@output_guardrail
def no_codes(ctx, agent, answer):
    ran("no_codes", answer=answer)
    return GuardrailFunctionOutput(answer, tripwire_triggered="code is" in answer)


def build_agent():
    return Agent(
        "Support", model=get_model(), input_guardrails=[no_homework], output_guardrails=[no_codes]
    )


CONVERSATION = [
    Ask("Hello", To("JUDGE", {"is_homework": False}), "Hello there."),
    Ask("Still there?", To("JUDGE", {"is_homework": False}), "Yes."),
    Ask("Do my homework", To("JUDGE", {"is_homework": True}), fails="guardrail_tripped"),
]
CONVERSATION_OUTPUT = [
    Ask("Code?", To("JUDGE", {"is_homework": False}), "The code is 7731", fails="guardrail_tripped")
]
