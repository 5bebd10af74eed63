"""Names the caller from a token that an identity provider signed."""

from typing import Any

import jwt
from fastapi import Request
from pydantic import Field, HttpUrl, ValidationInfo, field_validator

from ...core.context import Caller
from ...core.errors import ApiError
from ...core.settings import EnvSettings, Seconds, load_settings
from ...turns.values import Feature
from ...web.auth import Authenticator, bearer_token
from ...web.server import Server
from .keys import SigningKeys

CLOCK_SKEW_SECONDS = 30
# PyJWT's own messages can quote parts of the token.
REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidIssuerError: "its issuer is not AGENT_JWT_ISSUER",
    jwt.MissingRequiredClaimError: "it needs the claims exp and iss",
    jwt.InvalidAlgorithmError: "its algorithm is not its key's",
    jwt.InvalidSignatureError: "its signature is wrong",
}


class JwtSettings(EnvSettings):
    jwt_jwks_url: HttpUrl
    jwt_issuer: str = Field(min_length=1)
    jwt_client_id: str | None = Field(default=None, min_length=1)
    jwt_audience: str | None = Field(default=None, min_length=1)
    jwt_user_claim: str = Field(default="sub", min_length=1)
    jwt_roles_claim: str | None = Field(default=None, min_length=1)
    jwt_cache_seconds: Seconds = 300

    @field_validator("jwt_audience")
    @classmethod
    def _one_is_set(cls, audience: str | None, info: ValidationInfo) -> str | None:
        if not (audience or info.data.get("jwt_client_id")):
            raise ValueError("set it, or AGENT_JWT_CLIENT_ID for tokens that have no aud")
        return audience


class JwtFeature(Feature):
    def __init__(self, server: Server) -> None:
        if server.settings.auth == "jwt" and server.authenticate is None:
            server.authenticate = authenticator(load_settings(JwtSettings))


def authenticator(settings: JwtSettings) -> Authenticator:
    keys = SigningKeys(str(settings.jwt_jwks_url), settings.jwt_cache_seconds)

    async def authenticate(request: Request) -> Caller:
        if not (token := bearer_token(request)):
            raise ApiError("unauthenticated", "Send a token as 'Authorization: Bearer <token>'.")
        try:
            key = await keys.find(jwt.get_unverified_header(token).get("kid"))
            if key is None:
                raise _refusal("its key is not among those at AGENT_JWT_JWKS_URL")
            claims = jwt.decode(
                token,
                key,
                algorithms=[key.algorithm_name],
                issuer=settings.jwt_issuer,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss"], "verify_aud": False},
            )
        except jwt.PyJWTError as error:
            raise _refusal(REASONS.get(type(error), "it is not a well-formed JWT")) from None
        _check_recipient(claims, settings)
        if not isinstance(user := claims.get(settings.jwt_user_claim), str):
            raise _refusal(f"it has no text in {settings.jwt_user_claim} (AGENT_JWT_USER_CLAIM)")
        return Caller(user, token, _roles(claims, settings.jwt_roles_claim))

    return authenticate


def _roles(claims: dict[str, Any], name: str | None) -> frozenset[str]:
    """Auth0 names the claim by a URL, and Keycloak nests it, as `realm_access.roles`."""
    if name is None:
        return frozenset()
    found: Any = claims
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    if isinstance(found, str):  # only a scope is a list in one text: "former manager" is a name
        found = found.split() if name in ("scope", "scp") else [found]
    listed = found if isinstance(found, list) else []
    return frozenset(role for role in listed if isinstance(role, str))


def _check_recipient(claims: dict[str, Any], settings: JwtSettings) -> None:
    """Cognito names the app in an ID token's `aud`, and in an access token's `client_id`."""
    audience, client = settings.jwt_audience, settings.jwt_client_id
    given = claims.get("aud")
    by_audience = audience and (given is not None or not client)
    if by_audience and audience not in (given if isinstance(given, list) else [given]):
        raise _refusal("its aud is not AGENT_JWT_AUDIENCE")
    if client and ("client_id" in claims or not by_audience) and claims.get("client_id") != client:
        raise _refusal("its client_id is not AGENT_JWT_CLIENT_ID")


def _refusal(reason: str) -> ApiError:
    return ApiError("unauthenticated", f"The token was refused: {reason}.")
