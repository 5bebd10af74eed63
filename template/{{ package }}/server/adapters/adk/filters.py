"""What in an agent may change or refuse its reply: all but what is known not to."""

from collections.abc import Iterator, Mapping
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.planners import BuiltInPlanner
from google.adk.plugins import BasePlugin
from google.adk.workflow import START, BaseNode, FunctionNode, JoinNode, Workflow
from google.adk.workflow._parallel_worker import _ParallelWorker
from google.adk.workflow._tool_node import _ToolNode
from google.genai.types import GenerateContentConfig

from . import agents

HOOKS = [name for name in vars(BasePlugin) if name.endswith("_callback")]
AFTER_AGENT = "after_agent_callback"
HARMLESS_HOOKS = {
    "on_user_message_callback",  # these two come before anything is said
    "before_run_callback",
    "on_agent_error_callback",  # these two are told of a failure, and cannot change it
    "on_run_error_callback",
}
# ADK's own, by name, since importing these needs packages that may not be installed.
PLAIN_PLUGINS = {
    "BigQueryAgentAnalyticsPlugin",
    "ContextFilterPlugin",
    "DebugLoggingPlugin",
    "GlobalInstructionPlugin",
    "LoggingPlugin",
    "SaveFilesAsArtifactsPlugin",
}
PLAIN_MODELS = {
    "AnthropicLlm",
    "AzureOpenAIResponsesLlm",
    "Claude",
    "FallbackModel",
    "Gemini",
    "LiteLlm",
    "OpenAILlm",
    "OpenAIResponsesLlm",
}


def filters_in(app: App, root: BaseNode) -> list[str]:
    found = [
        f"the {hook} of the plugin {plugin.name}"
        for plugin in app.plugins
        for hook in _hooks_of_plugin(plugin)
    ]
    found += [f"the {type(node).__name__} {node.name}" for node in _own_code(root)]
    for node in agents.everyone(root):
        found += [f"the {each} of {node.name}" for each in _in_node(node, node is root)]
    return found


def filters_after_pause(app: App, root: BaseNode) -> bool:
    """Whether something that may refuse what was said has yet to see it when the run pauses.

    An agent's last callback runs at its own pause, but not at a helper's or a later step's.
    """
    nodes = list(agents.participants(root))
    at_end = any(getattr(node, AFTER_AGENT, None) for node in nodes) or any(
        AFTER_AGENT in _hooks_of_plugin(plugin) for plugin in app.plugins
    )
    return any(_own_code(root)) or (at_end and len(nodes) > 1)


def _own_code(root: BaseNode) -> Iterator[BaseNode]:
    plain = (LlmAgent, SequentialAgent, LoopAgent, ParallelAgent, Workflow, JoinNode)
    steps = {id(step) for node in agents.everyone(root) for step in agents.children(node)}
    for node in agents.everyone(root):
        is_tool = type(node) is FunctionNode and node is not root and id(node) not in steps
        if not (is_tool or node is START or type(node) in (*plain, _ToolNode, _ParallelWorker)):
            yield node


def _hooks_of_plugin(plugin: BasePlugin) -> Iterator[str]:
    for hook in () if _is_one_of(plugin, PLAIN_PLUGINS) else HOOKS:
        is_used = getattr(getattr(plugin, hook), "__func__", None) is not vars(BasePlugin)[hook]
        if is_used and hook not in HARMLESS_HOOKS:
            yield hook


def _in_node(node: BaseNode, is_root: bool) -> Iterator[str]:
    starts_once = is_root and not (isinstance(node, LlmAgent) and node.sub_agents)
    for hook in HOOKS if isinstance(node, BaseAgent) else ():
        callbacks = getattr(node, f"canonical_{hook}s", ())
        is_first = starts_once and hook == "before_agent_callback"
        if callbacks and not is_first:
            yield hook
    if node.output_schema and not isinstance(node, FunctionNode):  # it may reject the answer
        yield "output_schema"
    if isinstance(node, LlmAgent):
        if node.planner and type(node.planner) is not BuiltInPlanner:
            yield "planner"
        if node.code_executor:  # it drops what follows the first block of code
            yield "code_executor"
        yield from _in_config(node.generate_content_config or GenerateContentConfig())
        try:
            yield from _in_model(node.canonical_model)
        except (ValueError, ImportError):
            yield "model"


def _in_config(config: GenerateContentConfig) -> Iterator[str]:
    if any(each.threshold not in ("OFF", "BLOCK_NONE") for each in config.safety_settings or ()):
        yield "safety_settings"
    if config.model_armor_config:
        yield "model_armor_config"
    if config.http_options and _names_guard(config.http_options.model_dump(exclude_none=True)):
        yield "http_options"


def _in_model(model: Any) -> Iterator[str]:
    if not _is_one_of(model, PLAIN_MODELS):
        yield f"model {type(model).__name__}"
    elif type(model).__name__ == "FallbackModel":
        for each in model.models:
            yield from _in_model(LlmAgent(name="fallback", model=each).canonical_model)
    elif hasattr(model, "llm_client") and not _is_one_of(model.llm_client, {"LiteLLMClient"}):
        yield "model's llm_client"
    elif _names_guard(
        getattr(model, "_additional_args", getattr(model, "extra_request_args", None))
    ):
        yield "model's guardrail"


def _names_guard(options: Any) -> bool:
    return isinstance(options, Mapping) and any(
        "guardrail" in str(name).lower() or "moderation" in str(name).lower() or _names_guard(value)
        for name, value in options.items()
    )


def _is_one_of(thing: object, names: set[str]) -> bool:
    kind = type(thing)
    return kind.__name__ in names and kind.__module__.startswith("google.adk.")
