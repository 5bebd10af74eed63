"""Whether a Redis can be trusted with sessions, as far as it lets a client ask."""

import logging
from contextlib import suppress
from typing import Any

from redis import ResponseError
from redis.asyncio import Redis

from ...core.errors import StartupError

logger = logging.getLogger(__name__)
SCHEMA = 1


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
    await _warn_if_unflushed(client, info)


async def _warn_if_unflushed(client: Redis, info: dict[str, Any]) -> None:
    """No refusal: hosts keep data by replicas or storage of their own, which no client can see."""
    if info.get("aof_enabled") == 0:
        logger.warning(
            "Redis loses recent turns if it crashes. Set: appendonly yes, and appendfsync always"
        )
        return
    with suppress(ResponseError):
        if (await client.config_get("appendfsync")).get("appendfsync", "always") != "always":
            logger.warning("Redis loses the latest turns in a power cut. Set: appendfsync always")
