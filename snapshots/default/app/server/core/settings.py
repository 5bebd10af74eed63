"""Settings, from the environment or a `.env` file in the working folder."""

import logging
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from . import environment
from .environment import PREFIX, SERVICE_LINK, source_of
from .errors import StartupError
from .owner import is_servers

logger = logging.getLogger(__name__)
MIB = 1024 * 1024
DEFAULT_PORT = 8080
PLAIN_PATH = re.compile(r"(/(?!\.)[\w.~@:+=-]{1,128}){0,16}", re.ASCII)
"""Safe in a page, a script or a header, and no way to another host or a parent folder."""
Word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _names(value: Any) -> Any:
    return [*filter(None, map(str.strip, value.split(",")))] if isinstance(value, str) else value


def _origins(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    origins = [item.rstrip("/").lower() for item in _names(value)]
    if not all(origin == "*" or "://" in origin for origin in origins):
        raise ValueError("list origins such as https://app.example.com, separated by commas")
    return origins


def _roles(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    roles: dict[str, set[str]] = {}
    for entry in _names(value):
        user, _, role = (part.strip() for part in entry.rpartition(":"))  # a user may have colons
        if not (user and role):
            raise ValueError("list user:role,user:role")
        roles.setdefault(user, set()).add(role)
    return roles


def _prefix(value: str) -> str:
    if not PLAIN_PATH.fullmatch(path := f"/{value.strip('/')}".rstrip("/")):
        raise ValueError("give only a path, such as /bot")
    return path


def _port(value: Any) -> Any:
    return DEFAULT_PORT if str(value).startswith(SERVICE_LINK) else value


class EnvSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True, populate_by_name=True
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: Any,
        env_settings: Any,
        dotenv_settings: Any,
        file_secret_settings: Any,
    ) -> tuple[Any, ...]:
        spelt = str if env_settings.case_sensitive else str.lower
        given = environment.for_settings()
        env_settings.env_vars = {spelt(name): value for name, value in given.items()}
        return init_settings, env_settings, dotenv_settings, file_secret_settings


class Settings(EnvSettings):
    """`.env.example` explains each one. Subclass this to add your own."""

    host: str = "127.0.0.1"
    port: Annotated[int, BeforeValidator(_port)] = Field(
        default=DEFAULT_PORT, ge=0, le=65535, validation_alias="PORT"
    )
    root_path: Annotated[str, AfterValidator(_prefix)] = ""
    keep_alive_seconds: Seconds = 75
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Word] = "info"
    store_url: SecretStr | None = None
    cache_max_sessions: Count = 1024
    cache_max_bytes: Count = 256 * MIB
    retention_seconds: Seconds | None = None
    history_turns: int = Field(default=50, ge=0)
    history_step: Count | None = None
    history_tokens: Count | None = None
    max_tool_result_bytes: Count | None = None
    max_turn_tokens: Count | None = None
    user_daily_tokens: Count | None = None
    prompt_cache: bool = True
    checkpoint_turns: int = Field(default=10, ge=0)
    max_body_bytes: Count = 10 * MIB
    max_body_elements: Count = 200_000
    request_timeout_seconds: Seconds = 60
    max_session_bytes: Count = 32 * MIB
    max_session_file_bytes: Count = 128 * MIB
    turn_timeout_seconds: Seconds = 300
    background_timeout_seconds: Seconds = 3600
    max_model_calls: Count = 100
    background_max_model_calls: Count = 1000
    max_queued_turns: int = Field(default=16, ge=0)
    max_running_turns: Count = 512
    max_turns_per_user: Count | None = None
    lease_seconds: Seconds = 15
    shutdown_seconds: float = Field(default=25, ge=0, allow_inf_nan=False)
    stream_text: Annotated[Literal["auto", "live", "checked"], Word] = "auto"
    join_text: bool = True
    show_reasoning: bool = False
    text_approvals: bool = True
    on_disconnect: Annotated[Literal["finish", "cancel"], Word] = "finish"
    on_unreadable_state: Annotated[Literal["fail", "recover"], Word] = "fail"
    auth: Annotated[Literal["none", "api-key", "jwt", "header"] | None, Word] = None
    api_keys: SecretStr | None = None
    gateways: Annotated[list[str], NoDecode, BeforeValidator(_names)] = []
    roles: Annotated[dict[str, set[str]], NoDecode, BeforeValidator(_roles)] = {}
    user_header: str | None = None
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_origins)] = []

    @property
    def window_step(self) -> int:
        """An owner who has chosen the window's length gets exactly that."""
        return self.history_step or (1 if "history_turns" in self.model_fields_set else 25)

    def model_call_limit(self, background: bool) -> tuple[int, str]:
        """With its setting's name. An owner who has set only the first has capped every turn."""
        chosen = self.model_fields_set
        if background and (
            "background_max_model_calls" in chosen or "max_model_calls" not in chosen
        ):
            return self.background_max_model_calls, "AGENT_BACKGROUND_MAX_MODEL_CALLS"
        return self.max_model_calls, "AGENT_MAX_MODEL_CALLS"


S = TypeVar("S", bound=EnvSettings)


def load_settings(kind: type[S]) -> S:
    """Read a settings class, or exit with the name of each bad setting."""
    try:
        return kind()
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            name = "_".join(map(str, problem["loc"][:1])).upper()
            variable = name and source_of(name if name == "PORT" else PREFIX + name)
            problems.append(f"Bad setting {variable}: {problem['msg']}")
        raise SystemExit("\n".join(problems)) from None


def require_env(name: str) -> str:
    """A variable that the model client cannot work without."""
    value = environment.variable(source_of(name) if name.startswith(PREFIX) else name).strip()
    if not value:
        raise StartupError(
            f"{name} is not set. Put it in .env (see .env.example), or try the server with a "
            "scripted model: agent serve --demo"
        )
    # With its key and without its address, a client would send prompts to the wrong place.
    vendor = name.upper().partition("_")[0]
    unseen = {other for other in environment.unloaded() if vendor in other.split("_")}
    if vendor != "AWS":  # whose clients read even the region for themselves
        unseen.discard(name.upper())
    if unseen and not name.startswith(PREFIX):
        raise StartupError(
            f"A client would not see {', '.join(sorted(unseen))} in .env, since the server leaves "
            "this process's environment alone. Load the file first, with load_dotenv() or "
            "uvicorn's --env-file .env"
        )
    return value


def name_those_in_env_file(listens: bool) -> None:
    """For a `.env` that was there before the server, and may mean something else by them."""
    names = {*_variables_of(EnvSettings), "AGENT_MODEL", "PORT"}
    names -= set() if listens else {"PORT", "AGENT_PORT", "AGENT_HOST"}
    names &= environment.env_file().keys()
    if taken := sorted(name for name in names if source_of(name) == name):
        logger.warning(
            "the agent server takes %s in .env for its own. Write its settings as AGENTSERVER_*, "
            "and set AGENTSERVER_ONLY=true if AGENT_* or PORT mean something else to you.",
            ", ".join(taken),
        )


def _variables_of(kind: type[EnvSettings]) -> Iterator[str]:
    if is_servers(kind.__module__):
        yield from (PREFIX + field.upper() for field in kind.model_fields)
        for subclass in kind.__subclasses__():
            yield from _variables_of(subclass)
