"""The pairs that run without --all-pairs. CI has no time for every one."""

import pytest

from tests.harness.projects import FRAMEWORKS

CONFORMANCE_LEAVES_OUT = {(name, "sqlite") for name in FRAMEWORKS if name != "strands"}
_PROVIDERS = {
    ("strands", "bedrock"),
    ("adk", "gemini"),
    ("langgraph", "anthropic"),
    ("autogen", "bedrock"),
    ("maf", "azure-openai"),
}
CONVERSATIONS = _PROVIDERS | {("openai-agents", "anthropic")}
ALIVE = _PROVIDERS | {("openai-agents", "responses"), ("maf", "responses")}
ALIVE |= {(name, "openai") for name in FRAMEWORKS}
REAL_MODEL = {"strands", "langgraph"}
FIRST_UPDATED = {
    ("autogen", "agentcore"),
    ("strands", "sqlite"),
    ("openai-agents", "redis"),
    ("langgraph", "postgres"),
}
UPDATED = {
    ("strands", "postgres"),
    ("openai-agents", "sqlite"),
    ("adk", "redis"),
    ("langgraph", "sqlite"),
    ("autogen", "sqlite"),
    ("maf", "redis"),
}


def marks(sampled):
    return [] if sampled else [pytest.mark.all_pairs]
