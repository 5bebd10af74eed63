"""Files in places that hold only text: imported history, and the results of a client's tools."""

from app.server.files import File

LOST = (
    "Files in earlier messages were not imported, so the agent does not see them. Send them again."
)
NOT_SHOWN = "[A file was attached here. It cannot be shown.]"


def as_text(file: File | None) -> str:
    """None stands for a file that could not be read."""
    return NOT_SHOWN if file is None or file.is_media else file.text
