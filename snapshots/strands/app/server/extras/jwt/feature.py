"""Names the caller from a token that an identity provider signed."""

import jwt
from fastapi import FastAPI, Request
from pydantic import Field, HttpUrl

from app.server.context import Caller
from app.server.errors import ApiError
from app.server.extras.jwt.keys import SigningKeys
from app.server.settings import EnvSettings, Seconds, load_settings
from app.server.web.auth import Authenticator, bearer_token
from app.server.web.server import Server

CLOCK_SKEW_SECONDS = 30
# PyJWT's own messages can quote parts of the token.
REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidIssuerError: "its issuer is not AGENT_JWT_ISSUER",
    jwt.InvalidAudienceError: "its audience is not AGENT_JWT_AUDIENCE",
    jwt.MissingRequiredClaimError: "it needs the claims exp, iss and aud",
    jwt.InvalidAlgorithmError: "its algorithm is not its key's",
    jwt.InvalidSignatureError: "its signature is wrong",
}


class JwtSettings(EnvSettings):
    jwt_jwks_url: HttpUrl
    jwt_issuer: str = Field(min_length=1)
    jwt_audience: str = Field(min_length=1)
    jwt_user_claim: str = Field(default="sub", min_length=1)
    jwt_cache_seconds: Seconds = 300


def install(app: FastAPI, server: Server) -> None:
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
                audience=settings.jwt_audience,
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud"]},
            )
        except jwt.PyJWTError as error:
            raise _refusal(REASONS.get(type(error), "it is not a well-formed JWT")) from None
        if not isinstance(user := claims.get(settings.jwt_user_claim), str):
            raise _refusal(f"it has no text in {settings.jwt_user_claim} (AGENT_JWT_USER_CLAIM)")
        return Caller(user, token)

    return authenticate


def _refusal(reason: str) -> ApiError:
    return ApiError("unauthenticated", f"The token was refused: {reason}.")
