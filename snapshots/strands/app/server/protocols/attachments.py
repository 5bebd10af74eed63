"""Files in places that hold only text: imported history, and the results of a client's tools."""

from ..core.files import File

LOST = "Some files in earlier messages could not be read, so the agent does not see them."
NOT_SHOWN = "[A file was attached here. It cannot be shown.]"


def as_text(file: File | None, labelled: list[File] | None = None) -> str:
    """None stands for a file that could not be read. An image or a PDF can be shown only where
    there is a list to add it to, for `TurnRequest.labelled`."""
    if file is None or (file.is_media and labelled is None):
        return NOT_SHOWN
    if file.is_media and labelled is not None and file not in labelled:
        labelled.append(file)
    return file.text
