"""Start-up refusals: what sessions would share or lose."""

from typing import Any

from agents import Agent, AsyncComputer, Computer, ComputerTool
from agents.sandbox import SandboxAgent

from ...core.errors import StartupError
from ..inspection import fixed_history
from . import private
from .team import Team


def check(team: Team) -> None:
    for agent in team.speakers.values():
        _refuse_sandbox(agent)
    for agent in team.agents.values():
        _refuse_shared_state(agent)
        if agent.prompt and not agent.model:
            raise StartupError(
                f"The agent {agent.name!r} has a stored `prompt` and no `model`. Only OpenAI's "
                "Responses API reads such a prompt, so give the agent an OpenAIResponsesModel."
            )


def _refuse_sandbox(agent: Agent) -> None:
    if isinstance(agent, SandboxAgent):
        raise StartupError(
            f"{agent.name!r} is a SandboxAgent, whose workspace cannot be saved with a session. "
            "Give it to a plain Agent as a tool, with a new workspace for each call: "
            "as_tool(..., run_config=RunConfig(sandbox=SandboxRunConfig(client=...)))."
        )


def _refuse_shared_state(agent: Agent) -> None:
    for tool in agent.tools:
        if isinstance(tool, ComputerTool) and isinstance(tool.computer, Computer | AsyncComputer):
            raise StartupError(
                f"The agent {agent.name!r} has one computer, whose screen all users would share. "
                "Use ComputerTool(ComputerProvider(create=...)), and give each user their own."
            )
    settings: list[Any] = [agent.model_settings]
    options = [private.helper_options(tool) for tool in agent.tools if private.helper_of(tool)]
    for config in filter(None, (each["run_config"] for each in options)):
        settings.append(config.model_settings)
        if config.sandbox and (config.sandbox.session or config.sandbox.session_state):
            raise StartupError(
                f"A helper of {agent.name!r} has a fixed sandbox session, so all users would "
                "share one workspace. Give SandboxRunConfig only a `client`."
            )
    extras = [given for each in settings if each for given in (each.extra_args, each.extra_body)]
    if problem := fixed_history(*options, *extras):
        raise StartupError(
            f"The agent {agent.name!r} cannot be served. {problem} For a helper that remembers, "
            "use as_tool(session=...)."
        )
