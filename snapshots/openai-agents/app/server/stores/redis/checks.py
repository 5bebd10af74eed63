"""Whether a Redis can be trusted with sessions, as far as it lets a client ask."""

from contextlib import suppress
from typing import Any

from redis import ResponseError
from redis.asyncio import Redis

from ...core.errors import StartupError
from ...core.settings import EnvSettings, load_settings

SCHEMA = 1
DURABLE = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}


class RedisSettings(EnvSettings):
    redis_allow_loss: bool = False


async def check_server(client: Redis, script: bytes) -> None:
    if await client.get("agent:schema") is None:  # asking first, since it may be full
        await client.set("agent:schema", SCHEMA, nx=True)
    if (version := int(await client.get("agent:schema") or 0)) > SCHEMA:
        raise StartupError(f"Redis has schema {version}, from a newer server. Update this one.")
    info: dict[str, Any] = {}
    with suppress(ResponseError):  # some hosts forbid the command
        info = await client.info()
    if info.get("cluster_enabled"):
        raise StartupError("AGENT_STORE_URL names a Redis Cluster. Use a single primary.")
    try:
        await client.evalsha(await client.script_load(script), 0, "release", "", "no lease")
    except ResponseError as error:
        raise StartupError(
            "The Redis at AGENT_STORE_URL must run Lua scripts that declare no keys, which "
            f"ElastiCache Serverless and other clustered hosts do not. It said: {error}"
        ) from None
    # A `volatile-` policy takes only leases, and with no limit nothing is evicted.
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys") and info.get("maxmemory"):
        raise StartupError(
            f"The Redis at AGENT_STORE_URL erases sessions when it is full ({policy}). In its "
            "configuration, or your host's console, set: maxmemory-policy noeviction"
        )
    allows_loss = load_settings(RedisSettings).redis_allow_loss
    if not allows_loss and (risk := await _risk(client, info)):
        raise StartupError(
            f"The Redis at AGENT_STORE_URL {risk}, so a crash or a power cut may lose turns that "
            "were acknowledged. In its configuration, set: "
            f"{', '.join(map(' '.join, DURABLE.items()))}. If your host keeps the data in another "
            "way, or the loss is acceptable, set AGENT_REDIS_ALLOW_LOSS=true."
        )
    if info.get("connected_slaves") and not allows_loss:
        raise StartupError(
            "The Redis at AGENT_STORE_URL has replicas, which get each write only after it is "
            "acknowledged, so a failover may lose turns. If none will take over, or the loss is "
            "acceptable, set AGENT_REDIS_ALLOW_LOSS=true. Or else use a Redis without replicas."
        )


async def _risk(client: Redis, info: dict[str, Any]) -> str | None:
    found: dict[Any, Any] = {"appendonly": "no"} if info.get("aof_enabled") == 0 else {}
    with suppress(ResponseError):
        for name in DURABLE:
            found |= await client.config_get(name)
    for name, wanted in DURABLE.items():
        if found.get(name) != wanted:
            return f"has {name} {found[name]}" if name in found else f"does not show its {name}"
    return None
