"""The answers that the code needs. `copier update` changes them."""

NAME = "My Agent"  # fmt: skip
DEFAULT_MODEL = "claude-sonnet-4-6"  # fmt: skip
FRAMEWORK = "langgraph"
PROVIDER = "anthropic"
DURABLE = True
EXTRAS = "memory telemetry"
