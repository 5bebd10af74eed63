"""Lets a sequence, loop or parallel group go on after the step that paused.

ADK does that only for a resumable app's root. Below an agent it skips the remaining steps, and in
a workflow it drops the approved call too.
"""

from collections.abc import Iterable
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.apps import App, ResumabilityConfig
from google.adk.runners import Runner
from google.adk.sessions import Session
from google.adk.workflow import BaseNode

from ..contract import RUN

RERUNS = "rerun_on_resume"


def make_resumable(app: App, nodes: Iterable[BaseNode]) -> None:
    if any(map(_is_group, nodes)):
        app.resumability_config = ResumabilityConfig(is_resumable=True)
        setattr(BaseAgent, RERUNS, _RerunsInTurns())


class _RerunsInTurns:
    """The application's own runs of a group keep its setting."""

    def __get__(self, agent: BaseAgent | None, kind: type | None = None) -> Any:
        if agent is None:  # Pydantic would take it for a subclass's default
            raise AttributeError(RERUNS)
        return vars(agent)[RERUNS] or bool(RUN.get() and _is_group(agent) and agent.sub_agents)

    def __set__(self, agent: BaseAgent, value: bool) -> None:
        vars(agent)[RERUNS] = value


class GroupRunner(Runner):
    def _find_agent_to_run(self, session: Session, root_agent: BaseAgent) -> BaseAgent:
        """The outermost group around the agent that ADK would go on with."""
        chosen = agent = super()._find_agent_to_run(session, root_agent)
        while agent.parent_agent:
            agent = agent.parent_agent
            if _is_group(agent):
                chosen = agent
        return chosen


def restore_progress(context: InvocationContext) -> None:
    """Tell each group which step it had reached."""
    if context.end_of_agents:  # ADK has done it
        return
    events = [e for e in context.session.events if e.invocation_id == context.invocation_id]
    for event in events:
        state, ended = event.actions.agent_state, bool(event.actions.end_of_agent)
        if state is None and not ended:
            continue
        key = event.node_info.path if event.node_info.name == event.author else event.author
        context.end_of_agents[key] = ended
        if state is None:
            context.agent_states.pop(key, None)
        else:
            context.agent_states[key] = state
        if context.agent and _is_group(context.agent) and event.author == context.agent.name:
            context.branch = event.branch  # ADK takes that of the step that paused


def _is_group(node: BaseNode) -> bool:
    return isinstance(node, BaseAgent) and not isinstance(node, LlmAgent)
