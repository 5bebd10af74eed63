"""All that the adapter relies on in ADK, beyond its public interface."""

import re
from collections.abc import Iterator
from importlib.resources import files

from ...core.patches import Called, Patch, Private

PACKAGE = "google-adk"


class InSource(Private):
    """Names in a module that needs a package which may not be installed, so it is only read."""

    def problems(self) -> Iterator[str]:
        path = self.holder.removeprefix("google.adk.").replace(".", "/")
        file = files("google.adk") / f"{path}.py"
        source = file.read_text("utf-8") if file.is_file() else ""
        for name in self.names.split():
            if not re.search(rf"(class |self\.){name}\b", source):
                yield f"it has no {self.holder}.{name}"


INTERRUPTS = "google.adk.workflow.utils._workflow_hitl_utils"
REPLAY = "google.adk.workflow.utils._rehydration_utils"
FUNCTION = "google.adk.workflow:FunctionNode"
SESSIONS = "google.adk.sessions:InMemorySessionService"
MEMORIES = "google.adk.memory:InMemoryMemoryService"
ARTIFACTS = "google.adk.artifacts:InMemoryArtifactService"
USER = "self app_name user_id"

RELIED_ON: list[Private | Called] = [
    # model_calls.py. It replaces the method in each subclass.
    Patch("google.adk.models:BaseLlm.generate_content_async", "self llm_request stream"),
    Patch("google.adk.models:BaseLlm.__pydantic_init_subclass__", ""),
    Private("google.adk.flows.llm_flows.core._model_call", "ADK_AGENT_NAME_LABEL_KEY"),
    # tool_calls.py
    Patch("google.adk.runners:Runner.run_async", "self user_id session_id"),
    Patch(f"{FUNCTION}._run_impl", "self ctx node_input"),
    Called(f"{FUNCTION}._bind_parameters", "self ctx node_input"),
    Called(f"{FUNCTION}._coerce_param", "self param_name value annotated_type"),
    Private(FUNCTION, "_type_hints", lambda node: node(func=lambda: None, name="sample")),
    Called(f"{INTERRUPTS}:confirmation_interrupt_id", "node_path"),
    Called(f"{INTERRUPTS}:parse_tool_confirmation", "response"),
    # sharing.py
    Patch(f"{SESSIONS}.create_session", f"{USER} session_id state"),
    Patch(f"{SESSIONS}.append_event", "self session event"),
    Patch(f"{SESSIONS}.get_session", f"{USER} session_id"),
    Patch(f"{SESSIONS}.get_user_state", USER),
    Patch(f"{MEMORIES}.add_session_to_memory", "self session"),
    Patch(f"{MEMORIES}.add_events_to_memory", f"{USER} events"),
    Patch(f"{MEMORIES}.search_memory", f"{USER} query"),
    Patch(f"{ARTIFACTS}.save_artifact", f"{USER} session_id filename artifact"),
    Patch(f"{ARTIFACTS}.load_artifact", f"{USER} session_id filename"),
    # Running, pausing and resuming
    Called("google.adk.runners:Runner._find_agent_to_run", "self session root_agent"),
    Called("google.adk.agents._agent_router:find_agent_to_run", "session root_agent"),
    Called("google.adk.utils._sync_runner:use_sync_callable_runner", "runner"),
    Called("google.adk.utils._schema_utils:validate_schema", "schema json_text"),
    Called(f"{REPLAY}:_schema_expects_text", "schema"),
    Called(f"{REPLAY}:_unwrap_response", "data parse_json"),
    Called(f"{REPLAY}:_validate_resume_response", "response_data schema"),
    Private("google.adk.events._abort_events", "_INVOCATION_ABORTED"),
    Private("google.adk.events._internal_metadata", "RESTORED_EVENT_KEY"),
    Private("google.adk.workflow._errors", "NodeInterruptedError"),
    # Looking over the agent. If a class in filters.py's lists is renamed, replies are only held.
    Called("google.adk.tools.base_tool:BaseTool._get_declaration", "self"),
    Private("google.adk.tools:FunctionTool", "_require_confirmation", lambda tool: tool(print)),
    Private("google.adk.tools._node_tool", "NodeTool"),
    Private("google.adk.workflow._tool_node", "_ToolNode"),
    InSource("google.adk.workflow._parallel_worker", "_ParallelWorker _node"),
    InSource("google.adk.tools.mcp_tool.mcp_tool", "McpTool _require_confirmation"),
    InSource("google.adk.tools.mcp_tool.mcp_toolset", "McpToolset _require_confirmation"),
    InSource("google.adk.models.lite_llm", "LiteLlm _additional_args"),
    InSource("google.adk.agents.langgraph_agent", "LangGraphAgent"),
    InSource("google.adk.agents._managed_agent", "ManagedAgent"),
    InSource("google.adk.a2a.agent._remote_a2a_agent", "RemoteA2aAgent"),
]
