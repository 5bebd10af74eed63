"""A turn's files: checked before any model call, stored once, and committed with the turn."""

import base64
from collections.abc import Iterable

from app.server.errors import ApiError
from app.server.files import File, unsupported
from app.server.providers import transport
from app.server.providers.calls import ModelCalls
from app.server.providers.contract import Media
from app.server.providers.window import MAX_MEDIA, MAX_MEDIA_BYTES
from app.server.sessions.formats import Attachment, Record, encode
from app.server.sessions.views import HeldSession


class Attachments:
    def __init__(self, session: HeldSession, calls: ModelCalls, record: Record) -> None:
        self._session = session
        self._calls = calls
        self._record = record
        self._new: dict[str, bytes] = {}

    def accept(self, files: list[File]) -> None:
        """A prompt's. Raises if any is more than the model or the session can take."""
        media = sum(len(file.data) for file in files if file.is_media) * 4 // 3
        if len(files) > MAX_MEDIA or media > MAX_MEDIA_BYTES:
            raise ApiError(
                "too_large",
                f"One turn takes {MAX_MEDIA} files, with {MAX_MEDIA_BYTES} bytes of images and "
                "PDFs as base64.",
            )
        self._record.files = [self._add(file) for file in files]

    def accept_labelled(self, files: Iterable[File], of_seed: bool) -> None:
        """One that the model or the session cannot take must not cost the rest of the history."""
        for file in files:
            try:
                if of_seed:
                    self._record.seed_files.append(self._add(file))
                else:
                    self.attach(file)
            except ApiError as error:
                self._record.warnings.append(f"The agent does not see a file. {error.message}")

    @property
    def sizes(self) -> dict[str, int]:
        """Of all the session's files, by id."""
        return self._session.head.files | {name: len(data) for name, data in self._new.items()}

    async def load(self, given: list[File] | None) -> list[File]:
        """Ready the window's images and PDFs. Returns the prompt's files, also on a resume."""
        window, media = self._calls.window, self._calls.media
        running = window.turns[-1]
        if given is not None:
            running.files = [file.id for file in given]
            window.add_media({file.id: len(media[file.id].data) for file in given if file.is_media})
        shown = {name for turn in window.turns if turn.form != "hidden" for name in turn.media}
        media |= await self._session.files({*shown, *running.files} - media.keys())
        if given is not None:
            return given
        stored = (media[name] for name in running.files if name in media)
        return [File(each.name, each.media_type, base64.b64decode(each.data)) for each in stored]

    def attach(self, file: File) -> None:
        """A tool's, from any thread."""
        self._record.tool_files.append(self._add(file))
        if file.is_media:
            self._calls.window.add_media({file.id: len(self._calls.media[file.id].data)})

    def commit(self) -> None:
        for file_id, stored in self._new.items():
            self._session.add_file(file_id, stored)

    def _add(self, file: File) -> Attachment:
        if file.is_media and not any(file.media_type in w.media_types for w in transport.WIRES):
            raise unsupported(file.name, f"its provider takes no {file.media_type}")
        data = base64.b64encode(file.data).decode()
        media = Media(name=file.name, media_type=file.media_type, data=data)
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
        self._calls.media[file.id] = media
        return Attachment(
            id=file.id, name=file.name, media_type=file.media_type, size=len(file.data)
        )
