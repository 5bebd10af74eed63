"""Runs a Graph or a Swarm, and saves what it holds beside its agents."""

from collections.abc import Iterator
from contextlib import aclosing
from typing import Any

from strands import Agent
from strands.agent import AgentResult
from strands.multiagent import MultiAgentResult, Status, Swarm

from ...core.errors import ApiError
from .events import Events
from .members import Runner, Team

UNFINISHED = (
    "The turn was not saved: the {} failed before it had finished, as it does at its limit of "
    "steps or of time."
)


async def run(team: Team, stream: Any, events: Events) -> tuple[Any, Any]:
    """Its interrupts and its output, which is that of the node that finished last."""
    failure: Exception | None = None
    refusal: dict[str, Any] | None = None
    try:
        async with aclosing(stream):
            async for outer in stream:
                node, event = _unwrapped(team, outer)
                ended = None if isinstance(node, Team) else event.get("node_result")
                if event.get("type") == "multiagent_node_cancel":
                    refusal = event
                elif ended and isinstance(ended.result, Exception):
                    failure = failure or ended.result  # a Swarm swallows it
    except RuntimeError:  # which is how a Graph ends after a hook has cancelled a node
        if not refusal:
            raise
    if refusal and not team._interrupt_state.activated:
        events.say(refusal["node_id"], refusal["message"])
        return (), refusal["message"]
    if failure:
        raise failure
    if outer["result"].status is Status.FAILED:
        raise ApiError("turn_failed", UNFINISHED.format(type(team).__name__))
    last = events.latest.get(id(team))
    return outer["result"].interrupts, last and events.output_of(last)


def after_node(team: Team, name: str, events: Events) -> None:
    node = team.nodes[name].executor
    if not isinstance(node, Runner):  # the owner's own kind, or a remote agent
        for result in _answers(team, name):
            events.answer(name, result)
            events.latest[id(node)] = result
    review(team, events, name)
    if id(node) in events.latest:
        events.latest[id(team)] = events.latest[id(node)]


def review(team: Team, events: Events, only: str | None = None) -> None:
    """A team's hook may have put another answer in the place of a node's."""
    for name in [only] if only else team.nodes:
        heard, kept = events.latest.get(id(team.nodes[name].executor)), _answers(team, name)
        if heard and kept and all(each.message is not heard.message for each in kept):
            heard.message, heard.structured_output = kept[-1].message, kept[-1].structured_output


def dump(team: Team) -> dict[str, Any]:
    saved: dict[str, Any] = {}
    if isinstance(team, Swarm):
        saved["shared"] = team.shared_context.context
    if team._interrupt_state.activated:
        saved["paused"] = team.serialize_state()
        saved["objects"] = {  # which Strands leaves out, though edges and later nodes read them
            path: result.structured_output.model_dump(mode="json", by_alias=True)
            for path, _, result in _results(team, team.state.results)
            if result.structured_output
        }
    return saved


def load(team: Team, saved: dict[str, Any]) -> None:
    if isinstance(team, Swarm):
        team.shared_context.context = saved.get("shared", {})
    if not (paused := saved.get("paused")):
        return
    waiting = paused["interrupted_nodes" if paused["type"] == "graph" else "next_nodes_to_execute"]
    if isinstance(team, Swarm) != (paused["type"] == "swarm") or set(waiting) - team.nodes.keys():
        raise LookupError("the node that paused is gone")
    team.deserialize_state(paused)
    for path, agent, result in _results(team, team.state.results):
        if (kind := agent._default_structured_output_model) and path in saved["objects"]:
            result.structured_output = kind.model_validate(saved["objects"][path])


def _answers(team: Team, name: str) -> list[AgentResult]:
    return team.state.results[name].get_agent_results() if name in team.state.results else []


def _unwrapped(team: Any, event: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """An event of a node at any depth, with what that node runs."""
    node = team.nodes[event["node_id"]].executor if "node_id" in event else None
    if event.get("type") == "multiagent_node_stream" and isinstance(node, Team):
        return _unwrapped(node, event["event"])
    return node, event


def _results(team: Team, results: Any) -> Iterator[tuple[str, Agent, AgentResult]]:
    for name, ended in results.items():
        node = team.nodes[name].executor
        if isinstance(node, Agent) and isinstance(ended.result, AgentResult):
            yield name, node, ended.result
        elif isinstance(node, Team) and isinstance(ended.result, MultiAgentResult):
            for path, agent, result in _results(node, ended.result.results):
                yield f"{name}/{path}", agent, result
