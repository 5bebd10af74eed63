"""What the adapter relies on in LangChain and LangGraph, beyond their public interfaces.

A compiled graph takes no more middleware, so the server wraps the functions with which a graph
starts, a tool runs and a model is called.
"""

from types import SimpleNamespace
from typing import Any

from ...core.patches import Called, Patch, Private

PACKAGE = "langgraph"
TOOL_NODE = "langgraph.prebuilt:ToolNode"
MODEL = "langchain_core.language_models:BaseChatModel"
MIDDLEWARE = "langchain.agents.middleware"


def _model_step(create_agent: Any) -> object:
    from langchain_core.language_models import FakeListChatModel

    from .private import model_step

    return SimpleNamespace(**model_step(create_agent(FakeListChatModel(responses=[]))))


RELIED_ON: list[Private | Called] = [
    Patch(
        "langgraph.pregel:Pregel._defaults",
        "self config stream_mode print_mode output_keys interrupt_before interrupt_after "
        "durability",
    ),
    Patch("langgraph._internal._config:_get_tracing_metadata_defaults", "config"),
    Patch(
        "langchain_core.runnables.config:_get_langsmith_inheritable_metadata_from_config", "config"
    ),
    Patch(f"{TOOL_NODE}._run_one", "self call input_type tool_runtime"),
    Patch(f"{TOOL_NODE}._arun_one", "self call input_type tool_runtime"),
    Patch(f"{TOOL_NODE}._execute_tool_sync", "self request input_type config"),
    Patch(f"{TOOL_NODE}._execute_tool_async", "self request input_type config"),
    Patch("langgraph.prebuilt.tool_node:_handle_tool_error", "e flag"),
    Patch("langchain_core.tools:BaseTool.run", "self tool_input tool_call_id"),
    Patch("langchain_core.tools:BaseTool.arun", "self tool_input tool_call_id"),
    Patch(
        f"{MIDDLEWARE}:ToolRetryMiddleware._format_failure_message", "tool_name exc attempts_made"
    ),
    Patch(f"{MIDDLEWARE}:ModelRetryMiddleware._format_failure_message", "exc attempts_made"),
    # These four are replaced on each subclass, as the fifth hears of it.
    Patch(f"{MODEL}._generate", "self messages"),
    Patch(f"{MODEL}._agenerate", "self messages"),
    Patch(f"{MODEL}._stream", "self messages"),
    Patch(f"{MODEL}._astream", "self messages"),
    Patch("langchain_core.language_models:BaseLanguageModel.__pydantic_init_subclass__", ""),
    Called("langgraph.pregel._read:ChannelRead.do_read", "config select"),
    Called("langgraph.types:Command._update_as_tuples", "self"),
    Called("langgraph._internal._serde:build_serde_allowlist", "schemas"),
    Private("langgraph._internal._config", "DEFAULT_RECURSION_LIMIT"),
    Private("langgraph._internal._typing", "MISSING"),
    Private(
        "langgraph._internal._runnable:RunnableCallable", "func afunc", lambda kind: kind(repr)
    ),
    Private(TOOL_NODE, "_wrap_tool_call _awrap_tool_call", lambda kind: kind([])),
    # filters.py knows it by these. With only those of its base class, its text would stream live.
    Private(
        f"{MIDDLEWARE}:PIIMiddleware",
        "awrap_model_call awrap_tool_call",
        lambda kind: SimpleNamespace(**vars(kind)),
    ),
    # The variables of its model node. The last two are replaced in each agent.
    Private(
        "langchain.agents:create_agent",
        "model wrap_model_call_handler _execute_model_sync _execute_model_async",
        _model_step,
    ),
]
