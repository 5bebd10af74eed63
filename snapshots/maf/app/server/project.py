"""The answers that the code needs. `copier update` changes them."""

NAME = "My Agent"  # fmt: skip
DEFAULT_MODEL = "gpt-5.4-mini"  # fmt: skip
FRAMEWORK = "maf"
PROVIDER = "azure-openai"
DURABLE = True
EXTRAS = "chat-page jwt mcp memory telemetry"
