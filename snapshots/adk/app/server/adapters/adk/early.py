"""Start-up would be too late for this, since a script may use `get_model()` with no server."""

from ...core.importing import when_imported
from ..litellm_names import guard_names

when_imported("litellm", guard_names)
