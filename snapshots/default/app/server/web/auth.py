"""Who is calling. Only a caller that is listed as a gateway may name another user."""

import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from fastapi import Request

from ..core.context import LOCAL_USER, Caller
from ..core.errors import ApiError, StartupError
from ..core.loopback import is_loopback
from ..core.settings import Settings
from ..stores.contract import is_valid_id
from . import origins

Authenticator = Callable[[Request], Awaitable[Caller]]
"""Names the caller, or raises ApiError("unauthenticated", ...)."""
USER_HEADERS = ("X-User-Id", "X-OpenWebUI-User-Id")
FORWARDING = re.compile(r"x-forwarded-.*|forwarded|x-real-ip|via")


class _EveryRole(frozenset[str]):
    def __contains__(self, role: object) -> bool:
        return True


EVERY_ROLE = _EveryRole()
"""The local user's, while AGENT_AUTH is unset."""


async def require_role(request: Request, role: str) -> Caller:
    """Like `current_caller`, but raises `forbidden` unless the caller has this role."""
    return check_role(await current_caller(request), role)


def check_role(caller: Caller, role: str) -> Caller:
    if role not in caller.roles:
        raise ApiError("forbidden", f"This needs the role {role!r}, which you do not have.")
    return caller


async def current_caller(request: Request) -> Caller:
    """Authenticate a request. In your own routes, use it as `Depends(current_caller)`."""
    return person(request, await authenticated(request))


async def authenticated(request: Request) -> Caller:
    """Like `current_caller`, but it may be a gateway that has named nobody in its headers."""
    server = request.app.state.server
    if not server.authenticate:
        raise not_started()
    origins.refuse_unlisted(request, server.settings.cors_origins)
    caller: Caller = await server.authenticate(request)
    if server.settings.auth in ("jwt", "header"):  # the owner has not chosen these names
        given_out = tuple(f"{gateway}:" for gateway in server.settings.gateways)
        if caller.user == LOCAL_USER or caller.user.startswith(given_out):
            raise ApiError("forbidden", "The server has reserved this user name. Use another.")
    if caller.user in server.settings.gateways:
        users = {user for name in USER_HEADERS for user in header_text(request, name)}
        if len(users) > 1:
            raise ApiError("unauthenticated", "The gateway named more than one user.")
        if any(users):
            return person(request, caller, users.pop())
    return _completed(caller, server.settings)


def not_started() -> ApiError:
    message = (
        "The agent server has not been started. Run its lifespan: in another application, call "
        "mount(outer, path, app) before that starts, in place of outer.mount(path, app)."
    )
    return ApiError("not_started", message)


def person(request: Request, caller: Caller, named: object = None) -> Caller:
    """A gateway never acts for itself, or all of its users would be one."""
    settings = request.app.state.server.settings
    if caller.user not in settings.gateways:
        return caller
    if not (named and isinstance(named, str)):
        raise ApiError("unauthenticated", f"A gateway must name its user in {USER_HEADERS[0]}.")
    if "{{" in named:
        raise ApiError("unauthenticated", "The gateway sent a placeholder in place of its user.")
    # No API key's user has a colon, so a gateway reaches only users of its own.
    return _completed(Caller(f"{caller.user}:{named}", caller.token), settings)


def _completed(caller: Caller, settings: Settings) -> Caller:
    """With the roles that AGENT_ROLES adds. None goes to `local`, who may be anyone."""
    if not is_valid_id(caller.user):
        raise ApiError("unauthenticated", "A user must be 1 to 256 printable characters.")
    if isinstance(caller.roles, str):  # in which `in` would find parts of a name
        caller = replace(caller, roles={caller.roles})
    if caller.user != LOCAL_USER and (listed := settings.roles.get(caller.user)):
        return replace(caller, roles={*caller.roles, *listed})
    return caller


def header_text(request: Request, name: str) -> list[str]:
    """A header's values. Most clients send UTF-8, which Starlette reads as Latin-1."""
    values = []
    for value in request.headers.getlist(name):
        try:
            values.append(value.encode("latin-1").decode())
        except UnicodeDecodeError:
            values.append(value)
    return values


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return (token.strip() or None) if scheme.lower() == "bearer" else None


def built_in(settings: Settings) -> Authenticator:
    match settings.auth:
        case None:
            return _loopback_only
        case "none":
            return _anyone
        case "api-key":
            return _api_keys(settings)
        case "header":
            return _gateway_header(settings)
    raise StartupError("AGENT_AUTH=jwt needs the jwt extra. Choose it with: copier update")


async def _anyone(request: Request) -> Caller:
    return Caller(LOCAL_USER, bearer_token(request))


async def _loopback_only(request: Request) -> Caller:
    # A proxy on this machine also connects from loopback, and a web page can point its own
    # host name at 127.0.0.1, so the peer's address alone proves nothing.
    forwarded = any(map(FORWARDING.fullmatch, request.headers))
    peer = request.client.host if request.client else ""
    if forwarded or not is_loopback(peer) or not is_loopback(request.headers.get("host", "")):
        raise ApiError(
            "forbidden",
            "This server answers only local callers until AGENT_AUTH is set to api-key, jwt, "
            "header or none.",
        )
    return Caller(LOCAL_USER, bearer_token(request), EVERY_ROLE)


def _api_keys(settings: Settings) -> Authenticator:
    users: dict[bytes, str] = {}
    text = settings.api_keys.get_secret_value() if settings.api_keys else ""
    for number, entry in enumerate(text.strip(", ").split(","), 1):
        user, _, key = (part.strip() for part in entry.partition(":"))
        if not (is_valid_id(user) and key and key.isascii()):
            raise StartupError(f"AGENT_API_KEYS must be user:key,user:key. Check entry {number}.")
        if users.setdefault(hashlib.sha256(key.encode()).digest(), user) != user:
            raise StartupError(f"AGENT_API_KEYS gives the key in entry {number} to two users.")

    async def authenticate(request: Request) -> Caller:
        token = bearer_token(request)
        given = hashlib.sha256((token or "").encode()).digest()
        matches = [user for digest, user in users.items() if hmac.compare_digest(digest, given)]
        if not matches:
            raise ApiError("unauthenticated", "Send a valid key as 'Authorization: Bearer <key>'.")
        return Caller(matches[0], token)

    return authenticate


def _gateway_header(settings: Settings) -> Authenticator:
    if not (name := settings.user_header):
        raise StartupError("AGENT_AUTH=header needs AGENT_USER_HEADER: the gateway's user header.")

    async def authenticate(request: Request) -> Caller:
        users = header_text(request, name)
        if len(users) != 1:  # two means that the gateway added to a header the client had set
            raise ApiError("unauthenticated", f"The gateway must send exactly one {name} header.")
        return Caller(users[0], bearer_token(request))

    return authenticate
