"""A turn's files: checked before any model call, stored once, and committed with the turn."""

import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..core.errors import ApiError
from ..core.events import Answers, Prompt
from ..core.files import PDF, File
from ..sessions.formats import Attachment, Record, encode
from ..sessions.views import HeldSession
from ..window.messages import Media
from ..window.window import MAX_MEDIA, MAX_MEDIA_BYTES, Window


class Attachments:
    def __init__(self, session: HeldSession, record: Record) -> None:
        self.media: dict[str, Media] = {}
        """By id, those that the model may be sent."""
        self._session = session
        self._record = record
        self._new: dict[str, bytes] = {}

    @property
    def sizes(self) -> dict[str, int]:
        """Of all the session's files, by id."""
        return self._session.head.files | {name: len(data) for name, data in self._new.items()}

    def accept(self, files: list[File], of_seed: Iterable[File]) -> None:
        """Raises if a prompt's are more than a turn or the session can take."""
        media = sum(len(file.data) for file in files if file.is_media) * 4 // 3
        if len(files) > MAX_MEDIA or media > MAX_MEDIA_BYTES:
            raise ApiError(
                "too_large",
                f"One turn takes {MAX_MEDIA} files, with {MAX_MEDIA_BYTES} bytes of images and "
                "PDFs as base64.",
            )
        self._record.files = [self._add(file) for file in files]
        for file in of_seed:
            with self._optional():
                self._record.seed_files.append(self._add(file))

    async def load(
        self, window: Window, given: Prompt | Answers, of_results: Iterable[File]
    ) -> list[File]:
        """Ready the window's images and PDFs. Returns the prompt's files, also on a resume."""
        media, running = self.media, window.turns[-1]
        if isinstance(given, Prompt):
            running.files = [file.id for file in given.files]
            window.add_media({f.id: len(media[f.id].data) for f in given.files if f.is_media})
        shown = {name for turn in window.turns if turn.form != "hidden" for name in turn.media}
        stored = await self._session.files({*shown, *running.files} - media.keys())
        media |= {name: _as_sent(each) for name, each in stored.items()}
        if isinstance(given, Prompt):
            return given.files
        for file in of_results:
            with self._optional():
                self.attach(file, window)
        sent = (stored[name] for name in running.files if name in stored)
        return [File.unread(it.name, it.media_type, base64.b64decode(it.data)) for it in sent]

    def attach(self, file: File, window: Window) -> None:
        """A tool's, from any thread."""
        if (listed := self._add(file)) not in self._record.tool_files:
            self._record.tool_files.append(listed)
        if file.is_media and (size := len(self.media[file.id].data)) <= MAX_MEDIA_BYTES:
            window.add_media({file.id: size})

    def named_in(self, results: Iterable[str]) -> list[Attachment]:
        """Of those that tools have attached."""
        text = "".join(results)
        return [file for file in self._record.tool_files if file.id in text]

    def commit(self, only: Iterable[Attachment] | None = None) -> None:
        for file_id in [*self._new] if only is None else [file.id for file in only]:
            if stored := self._new.get(file_id):
                self._session.add_file(file_id, stored)

    @contextmanager
    def _optional(self) -> Iterator[None]:
        """A file that the session cannot take must not cost the text around it."""
        try:
            yield
        except ApiError as error:
            self._record.warnings.append(f"The agent does not see a file. {error.message}")

    def _add(self, file: File) -> Attachment:
        data = base64.b64encode(file.data).decode()
        declared = f"{file.media_type}; charset={file.charset}" if file.charset else file.media_type
        media = Media(name=file.name, media_type=declared, data=data)
        is_stored = file.id in self._session.head.files and not self._session.may_expire()
        if not is_stored and file.id not in self._new:
            used = sum(self.sizes.values()) - self.sizes.get(file.id, 0)
            if used + len(stored := encode(media)) > self._session.max_file_bytes:
                raise ApiError(
                    "session_full",
                    f"The session has no room for {file.name!r} (AGENT_MAX_SESSION_FILE_BYTES). "
                    "It still takes text.",
                )
            self._new[file.id] = stored
        self.media[file.id] = _as_sent(media)
        return Attachment(
            id=file.id, name=file.name, media_type=file.media_type, size=len(file.data)
        )


def _as_sent(media: Media) -> Media:
    """Readers of PDFs pass over what comes before the header, but providers may not."""
    if media.media_type != PDF or base64.b64decode(media.data[:8]).startswith(b"%PDF-"):
        return media
    data = base64.b64decode(media.data)
    return media.model_copy(update={"data": base64.b64encode(data[data.find(b"%PDF-") :]).decode()})
