"""Files in messages, and in places that hold only text, such as imported history."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel

from ..core.errors import ApiError
from ..core.files import File
from ..turns.reading import Reader

LOST = "Some files in earlier messages could not be read, so the agent does not see them."
NOT_SHOWN = "[A file was attached here. It cannot be shown.]"


class FileHolder(BaseModel):
    """A part of a message. A request is sorted several times, so `read_ahead` reads its file."""

    _read: File | ApiError | None = None

    def as_file(self) -> File:
        if isinstance(self._read, File):
            return self._read
        raise self._read or ApiError("invalid_request", "Send a file's bytes, not a reference.")


Holder = TypeVar("Holder", bound=FileHolder)


async def read_ahead(
    parts: Sequence[Holder], given: Callable[[Holder], tuple[str, str]], reader: Reader
) -> None:
    """`given` finds a part's name and data. An error is kept for whoever asks for that file."""
    for part in reversed(parts):  # so that the reader's limits cost the oldest files
        try:
            name, data = given(part)
            part._read = await reader.read(name, None, data)
        except ApiError as error:
            part._read = error


def as_text(file: File | None, labelled: list[File] | None = None) -> str:
    """None stands for a file that could not be read. An image or a PDF can be shown only where
    there is a list to add it to, for `TurnRequest.labelled`."""
    if file is None or (file.is_media and labelled is None):
        return NOT_SHOWN
    if file.is_media and labelled is not None and file not in labelled:
        labelled.append(file)
    return file.text
