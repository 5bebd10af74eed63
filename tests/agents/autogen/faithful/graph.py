"""Two branches at once, a join behind a filter, and a loop back to the start."""

from autogen_agentchat.agents import MessageFilterAgent, MessageFilterConfig, PerSourceFilter
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow

from app.faithful._parts import agent, refund
from app.oracle import Approve, Ask, Call, Delay, To


def build_agent():
    last = [PerSourceFilter(source=name, position="last", count=1) for name in ("clerk", "scribe")]
    judge = MessageFilterAgent("judge", agent("judge"), MessageFilterConfig(per_source=last))
    lead, clerk, scribe, closer = (
        agent("lead"),
        agent("clerk", refund),
        agent("scribe"),
        agent("closer"),
    )
    graph = DiGraphBuilder()
    for node in (lead, clerk, scribe, judge, closer):
        graph.add_node(node)
    graph.add_edge(lead, clerk).add_edge(lead, scribe).add_edge(clerk, judge)
    graph.add_edge(scribe, judge).add_edge(judge, lead, "AGAIN").add_edge(judge, closer, "GOOD")
    flow = GraphFlow(graph.get_participants(), graph.set_entry_point(lead).build(), max_turns=20)
    flow.settle_seconds = 2
    return flow


CONVERSATION = [
    Ask(
        "Refund me",
        To("LEAD", "Both of you."),
        To("CLERK", Call("refund", {"amount": 5})),
        To("SCRIBE", Delay(0.2), "Noted."),
    ),
    Approve(
        To("CLERK", "Paid.", Call("refund", {"amount": 6})),
        To("JUDGE", "AGAIN"),
        To("LEAD", "Once more."),
        To("SCRIBE", "Noted twice."),
    ),
    Approve(To("CLERK", "Paid twice."), To("JUDGE", "GOOD"), To("CLOSER", "Closed.")),
]
