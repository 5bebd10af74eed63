class CommandError(Exception):
    """The command cannot go on. The message names the remedy, and is shown with no traceback."""
