"""The two patches that start-up would be too late for. The owner's files make teams as they are
imported, and a script may use `get_model()` with no server."""

from ...core.importing import when_imported
from .addresses import guard_address
from .limits import note_default_limit

when_imported("autogen_ext.models.openai", lambda m: guard_address(m.OpenAIChatCompletionClient))
when_imported("autogen_agentchat.teams", lambda m: note_default_limit(m.MagenticOneGroupChat))
