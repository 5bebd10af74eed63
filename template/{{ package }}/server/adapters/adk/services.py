"""ADK's artifact and memory services. What outlasts a session is the extra `memory`'s to keep."""

from typing import Any, NoReturn, Protocol

from google.adk.artifacts.base_artifact_service import ArtifactVersion, BaseArtifactService
from google.adk.memory import BaseMemoryService
from google.adk.sessions import State
from google.genai.types import Part

from ...core.context import current_turn
from ...core.errors import ApiError
from ...core.memory import NO_MEMORY
from ..contract import RUN

Version = dict[str, Any]
NO_APP_STATE = (
    "All users would share an `app:` key, and the server keeps nothing that they share. Drop the "
    "prefix to keep it for the session, or keep the value in a constant or your own database."
)


def refuse(error: ApiError) -> NoReturn:
    """Fail the turn, even if a tool or ADK catches the error."""
    if run := RUN.get():
        run.model_calls.refusal = run.model_calls.refusal or error
    raise error


def refuse_without_memory(what: str) -> NoReturn:
    reason = NO_MEMORY
    try:
        current_turn().memory  # noqa: B018 - it raises the reason
    except ApiError as error:
        reason = error.message
    refuse(ApiError("turn_failed", f"The turn was not saved: the agent used {what}. {reason}"))


class Files(Protocol):
    def names(self) -> list[str]: ...

    def versions(self, name: str) -> list[Version]:
        """Oldest first."""

    def add(self, name: str, version: Version) -> None: ...

    def delete(self, name: str) -> None: ...


class SessionFiles:
    def __init__(self, saved: dict[str, list[Version]]) -> None:
        self._saved = saved

    def names(self) -> list[str]:
        return list(self._saved)

    def versions(self, name: str) -> list[Version]:
        return self._saved.get(name, [])

    def add(self, name: str, version: Version) -> None:
        self._saved.setdefault(name, []).append(version)

    def delete(self, name: str) -> None:
        self._saved.pop(name, None)


class Artifacts(BaseArtifactService):
    """One turn's. It passes over the ids that ADK gives it, so no other user's can be named."""

    def __init__(self, of_session: Files, of_user: Files | None) -> None:
        self._of_session = of_session
        self._of_user = of_user

    async def save_artifact(
        self,
        *,
        filename: str,
        artifact: Part | dict[str, Any],
        custom_metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> int:
        files, part = self._files(filename), Part.model_validate(artifact)
        number, data = len(files.versions(filename)), part.inline_data or part.file_data
        about = ArtifactVersion(
            version=number,
            canonical_uri=f"memory://artifacts/{filename}/versions/{number}",
            custom_metadata=custom_metadata or {},
            mime_type=data.mime_type if data else "text/plain",
        )
        content = part.model_dump(mode="json", exclude_none=True)
        files.add(filename, {"about": about.model_dump(mode="json"), "part": content})
        return number

    async def load_artifact(
        self, *, filename: str, version: int | None = None, **_: Any
    ) -> Part | None:
        found = self._pick(filename, version)
        return Part.model_validate(found["part"]) if found else None

    async def list_artifact_keys(self, **_: Any) -> list[str]:
        return sorted(self._of_session.names() + (self._of_user.names() if self._of_user else []))

    async def delete_artifact(self, *, filename: str, **_: Any) -> None:
        self._files(filename).delete(filename)

    async def list_versions(self, *, filename: str, **_: Any) -> list[int]:
        return list(range(len(self._versions(filename))))

    async def list_artifact_versions(self, *, filename: str, **_: Any) -> list[ArtifactVersion]:
        return [ArtifactVersion(**each["about"]) for each in self._versions(filename)]

    async def get_artifact_version(
        self, *, filename: str, version: int | None = None, **_: Any
    ) -> ArtifactVersion | None:
        found = self._pick(filename, version)
        return ArtifactVersion(**found["about"]) if found else None

    def _pick(self, name: str, number: int | None) -> Version | None:
        latest_first = reversed(self._versions(name))
        return next((v for v in latest_first if number in (None, v["about"]["version"])), None)

    def _versions(self, name: str) -> list[Version]:
        """Numbered by place, since two sessions that save at once each take the same number."""
        saved = enumerate(self._files(name).versions(name))
        return [each | {"about": each["about"] | {"version": number}} for number, each in saved]

    def _files(self, name: str) -> Files:
        if not name.startswith(State.USER_PREFIX):
            return self._of_session
        if not self._of_user:
            refuse_without_memory("a `user:` artifact")
        return self._of_user


class NoMemories(BaseMemoryService):
    """Says what is missing. With no service, an AgentTool would make one that forgets."""

    async def search_memory(self, *_: Any, **__: Any) -> NoReturn:
        refuse_without_memory("ADK's memory service")

    add_session_to_memory = add_events_to_memory = add_memory = search_memory
