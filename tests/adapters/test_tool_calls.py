"""A gated call runs at most once, on what its approver saw, whatever a framework asks for."""

from app.server.adapters.tool_calls import ALREADY_RAN, ToolCalls
from app.server.adapters.tool_errors import tool_failure
from app.server.core.errors import ToolError
from app.server.core.events import Answers, Decision, ToolCall

REFUND = ToolCall("call_0", "refund", {"amount": 50})


def deciding(decision):
    return ToolCalls(Answers({REFUND.id: decision}), [REFUND])


def test_it_runs_on_the_approved_arguments():
    calls = deciding(Decision(True))
    assert calls.before(ToolCall(REFUND.id, "refund", {"amount": 500})) == REFUND


def test_a_replay_gets_the_first_runs_result_also_after_another_pause():
    calls = deciding(Decision(True))
    assert [calls.before(REFUND), calls.before(REFUND)] == [REFUND, ALREADY_RAN]
    calls.after(REFUND.id, "Refunded.")
    assert calls.before(REFUND) == "Refunded."
    assert ToolCalls(Answers(), [], calls.spent).before(REFUND) == "Refunded."


def test_another_tools_call_under_the_same_id_does_not_use_up_a_denial():
    calls, other = deciding(Decision(False, reason="Too much")), ToolCall(REFUND.id, "list", {})
    assert calls.before(other) == other
    assert ["Too much" in calls.before(REFUND) for _ in range(2)] == [True, True]


def test_only_errors_meant_for_the_model_are_quoted():
    assert tool_failure(ToolError("Ids start with A-")) == "Error: Ids start with A-"
    assert tool_failure(KeyError("A-"), KeyError) == "Error: 'A-'"
    assert "swordfish" not in tool_failure(OSError("swordfish"), KeyError)
