"""What the conformance suite runs on, and with which settings."""

from tests.harness import FRAMEWORKS

TARGETS = [
    *((framework, store) for framework in FRAMEWORKS for store in ("memory", "sqlite")),
    ("strands", "postgres"),
    ("langgraph", "postgres"),
    ("openai-agents", "redis"),
    ("maf", "redis"),
    ("adk", "agentcore"),
    ("autogen", "agentcore"),
]
# Small limits, so that one server per target can reach them all.
WINDOW, CACHED, QUEUED, MODEL_CALLS, MAX_BODY, MAX_SESSION = 4, 6, 4, 6, 400_000, 600_000
SETTINGS = {
    "AGENT_AUTH": "api-key",
    "AGENT_API_KEYS": "ana:key-of-ana,ben:key-of-ben",
    "AGENT_HISTORY_TURNS": WINDOW,
    "AGENT_CACHE_MAX_SESSIONS": CACHED,
    "AGENT_MAX_QUEUED_TURNS": QUEUED,
    "AGENT_MAX_MODEL_CALLS": MODEL_CALLS,
    "AGENT_MAX_BODY_BYTES": MAX_BODY,
    "AGENT_MAX_SESSION_BYTES": MAX_SESSION,
}
BEN = {"Authorization": "Bearer key-of-ben"}
