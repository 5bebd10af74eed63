"""One request's documents, which share a limit on their size and one on their time."""

import io
import json
import logging
import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import replace
from pathlib import Path

from ...core.errors import ApiError
from ...core.files import File, unsupported
from ...core.settings import MIB

logger = logging.getLogger(__name__)
WORKER = Path(__file__).with_name("worker.py")
RUNNING = threading.BoundedSemaphore(2)
MEMORY_PER_BYTE, LEAST_MEMORY = 32, 512 * MIB
ZIP, OLE, RTF = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", b"{\\rtf"
MANIFESTS = {"[Content_Types].xml", "mimetype"}
"""An archive with neither is no document."""

OFFICE = "application/vnd.openxmlformats-officedocument"
OPEN = "application/vnd.oasis.opendocument"
OF_TEXT = "pictures, comments, headers and footers"
OF_SHEETS = (
    "pictures, charts, comments, hidden rows, columns and sheets, and formulas that have no "
    "saved result"
)
OF_SLIDES = "pictures and comments"
# By the library's name for each: its media type, and what its text may lack.
FORMATS = {
    "docx": (f"{OFFICE}.wordprocessingml.document", OF_TEXT),
    "doc": ("application/msword", OF_TEXT),
    "odt": (f"{OPEN}.text", OF_TEXT),
    "rtf": ("application/rtf", OF_TEXT),
    "xlsx": (f"{OFFICE}.spreadsheetml.sheet", OF_SHEETS),
    "xls": ("application/vnd.ms-excel", OF_SHEETS),
    "ods": (f"{OPEN}.spreadsheet", OF_SHEETS),
    "pptx": (f"{OFFICE}.presentationml.presentation", OF_SLIDES),
    "ppt": ("application/vnd.ms-powerpoint", OF_SLIDES),
    "odp": (f"{OPEN}.presentation", OF_SLIDES),
}
DAMAGED = "it is damaged or cut short, or no Word, Excel or PowerPoint file"
ENCRYPTED = "it has a password. Save a copy without one"


class Conversions:
    def __init__(self, max_bytes: int, seconds: float) -> None:
        self._max_bytes = self._bytes_left = max_bytes
        self._seconds = self._seconds_left = seconds

    def convert(self, file: File) -> File | None:
        if not file.data.startswith((ZIP, OLE, RTF)) or (size := _unpacked_size(file)) is None:
            return None
        if size > self._bytes_left:
            raise self._too_large(file)
        match self._run_worker(file):
            case {"format": str(kind), "text": str(text)} if kind in FORMATS:
                if (size := max(size, len(text.encode()))) > self._bytes_left:
                    raise self._too_large(file)
                self._bytes_left -= size
                is_xls = kind == "xlsx" and file.data.startswith(OLE)
                media_type, lacking = FORMATS["xls" if is_xls else kind]
                content = f"{text.strip()}\n\n[This is the file's text. It may lack {lacking}.]"
                return replace(file, media_type=media_type, charset=None, content=content.lstrip())
            case {"problem": "size"}:
                raise self._too_large(file)
            case {"problem": "password"}:
                raise unsupported(file.name, ENCRYPTED)
        raise unsupported(file.name, DAMAGED)

    def _run_worker(self, file: File) -> object:
        memory = max(LEAST_MEMORY, MEMORY_PER_BYTE * self._max_bytes)
        command = [sys.executable, "-P", str(WORKER), str(memory), str(self._bytes_left)]
        if self._seconds_left <= 0:
            raise self._too_slow(file)
        with RUNNING:
            began = time.monotonic()
            try:
                done = subprocess.run(
                    command, input=file.data, capture_output=True, timeout=self._seconds_left
                )
            except subprocess.TimeoutExpired:
                raise self._too_slow(file) from None
            finally:
                self._seconds_left -= time.monotonic() - began
        if done.returncode < 0:  # a signal, which is how it ends when its memory runs out
            raise self._too_large(file)
        if done.returncode:  # its output may quote the file
            logger.error("The documents worker exited with %d", done.returncode)
            raise ApiError("turn_failed", f"The server could not convert {file.name!r}.")
        return json.loads(done.stdout)

    def _too_large(self, file: File) -> ApiError:
        return ApiError(
            "too_large",
            f"{file.name!r} is too large: a request's documents may expand to {self._max_bytes} "
            "bytes (AGENT_DOCUMENTS_MAX_BYTES).",
        )

    def _too_slow(self, file: File) -> ApiError:
        return ApiError(
            "too_large",
            f"{file.name!r} is too large: a request's documents may take {self._seconds:g} s to "
            "read (AGENT_DOCUMENTS_SECONDS).",
        )


def _unpacked_size(file: File) -> int | None:
    """As its directory states it, so nothing is unpacked. None for an archive of another kind."""
    if not file.data.startswith(ZIP):
        return len(file.data)
    try:
        with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise unsupported(file.name, DAMAGED) from None
    if MANIFESTS.isdisjoint(part.filename for part in parts):
        return None
    return sum(part.file_size for part in parts)
