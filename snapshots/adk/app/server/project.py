"""The answers that the code needs. `copier update` changes them."""

NAME = "My Agent"  # fmt: skip
DEFAULT_MODEL = "gemini-flash-latest"  # fmt: skip
FRAMEWORK = "adk"
PROVIDER = "gemini"
DURABLE = True
EXTRAS = "chat-page memory"
