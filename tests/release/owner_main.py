"""An owner's app/main.py, which uses every name that the release made public."""

from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import Annotated

from fastapi import Depends
from pydantic import SecretStr

from app.agent import build_agent
from app.server import (
    ApiError,
    Caller,
    Settings,
    create_app,
    current_caller,
    current_turn,  # noqa: F401 (the tools call it)
    load_settings,
    model_name,
    require_env,
)

if find_spec("autogen_core"):
    from app.server.adapters.autogen import needs_approval  # noqa: F401


class MySettings(Settings):
    key_prefix: SecretStr = SecretStr("unset")


settings = load_settings(MySettings)
opened = []


@asynccontextmanager
async def lifespan(app):
    opened.append(require_env("OPENAI_API_KEY"))
    yield


async def authenticate(request):
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    user = token.removeprefix(settings.key_prefix.get_secret_value())
    if user == token:
        raise ApiError("unauthenticated", "Send your key.")
    return Caller(user, token)


app = create_app(build_agent, settings=settings, lifespan=lifespan, authenticate=authenticate)


@app.get("/me")
async def me(caller: Annotated[Caller, Depends(current_caller)]):
    return {"user": caller.user, "token": caller.token, "model": model_name(), "opened": opened}


@app.get("/refuse/{code}")
async def refuse(code: str):
    raise ApiError(code, "The owner says no.")
