"""The answers that the code needs. `copier update` changes them."""

NAME = "My Agent"  # fmt: skip
DEFAULT_MODEL = "gpt-5.4-mini"  # fmt: skip
FRAMEWORK = "openai-agents"
PROVIDER = "openai"
DURABLE = True
EXTRAS = "mcp memory summaries"
