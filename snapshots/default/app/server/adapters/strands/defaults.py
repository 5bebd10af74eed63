"""Replaces those of Strands' defaults and options that suit a terminal or a short job."""

import copy
import math
import sys
from inspect import signature
from typing import Any, cast
from weakref import WeakKeyDictionary

from strands import Agent, ModelRetryStrategy
from strands.agent.conversation_manager import (
    NullConversationManager,
    SlidingWindowConversationManager,
)
from strands.handlers import PrintingCallbackHandler, null_callback_handler
from strands.models import Model
from strands.multiagent import Swarm
from strands.session import FileSessionManager, S3SessionManager, SnapshotSessionManager
from strands.vended_interventions.hitl import HumanInTheLoop
from strands.vended_interventions.hitl.hitl import _create_stdio_ask

from ...core.context import CURRENT
from .members import Runner
from .sharing import kind_of

DEFAULT_WINDOW = vars(SlidingWindowConversationManager()).items()
READS_STDIN = cast(Any, _create_stdio_ask(False)).__code__
UNLIMITED: dict[str, Any] = {"max_handoffs": sys.maxsize, "max_iterations": sys.maxsize}
UNLIMITED |= {"execution_timeout": math.inf, "node_timeout": None}
LIMITS = {name: signature(Swarm).parameters[name].default for name in UNLIMITED}
ONLY_SAVE = FileSessionManager, S3SessionManager, SnapshotSessionManager
"""The session managers that do nothing which the server does not."""
chosen: WeakKeyDictionary[Runner, set[str]] = WeakKeyDictionary()
"""The options that each Swarm was made with."""


class _OnceInTurns(ModelRetryStrategy):
    """The provider's client has already retried. The owner's own runs share this object."""

    _max_attempts: Any = property(
        lambda own: 1 if CURRENT.get(None) else vars(own)["_max_attempts"]
    )


def replace_defaults(agent: Runner) -> None:
    for name, default in LIMITS.items() if isinstance(agent, Swarm) else ():
        if getattr(agent, name) == default and name not in chosen.get(agent, ()):
            setattr(agent, name, UNLIMITED[name])  # the server's limits end a long job
    if not isinstance(agent, Agent):
        return
    if type(agent.callback_handler) is PrintingCallbackHandler:
        agent.callback_handler = null_callback_handler
    manager, retries = agent.conversation_manager, agent._retry_strategy
    is_window = kind_of(manager) is SlidingWindowConversationManager
    if is_window and vars(manager).items() >= DEFAULT_WINDOW and not agent._session_manager:
        agent.conversation_manager = NullConversationManager()
    settings = retries._max_attempts, retries._initial_delay
    if type(retries) is ModelRetryStrategy and settings == (6, 4):
        retries.__class__ = _OnceInTurns
    for gate in agent._intervention_registry.handlers:
        if isinstance(gate, HumanInTheLoop) and getattr(gate._ask, "__code__", None) is READS_STDIN:
            gate._ask = None  # it then interrupts
    agent._checkpointing = False  # a turn is saved whole or not at all
    agent.model = without_chaining(agent.model)


def without_chaining(model: Model) -> Model:
    """A stateful Responses model that is sent its history, and still asks the provider to store."""
    config = config_of(model)
    if not config.get("stateful"):
        return model
    params = config.get("params") or {}
    params = params | {"extra_body": {"store": True, **(params.get("extra_body") or {})}}
    twin: Any = copy.copy(model)
    twin.config = config | {"stateful": False, "params": params}
    return cast(Model, twin)


def config_of(model: Model) -> dict[str, Any]:
    config = model.get_config()
    return config if isinstance(config, dict) else {}
