"""The answers that the code needs. `copier update` changes them."""

NAME = "My Agent"  # fmt: skip
DEFAULT_MODEL = "global.anthropic.claude-sonnet-4-6"  # fmt: skip
FRAMEWORK = "strands"
PROVIDER = "bedrock"
DURABLE = True
EXTRAS = "jwt memory"
