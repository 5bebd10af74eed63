"""Which hosts are this machine."""

import ipaddress
from functools import lru_cache
from urllib.parse import urlsplit


@lru_cache(64)
def is_loopback(host: str) -> bool:
    """It may have a port, as in a `Host` header."""
    try:
        if host.count(":") == 1 or host.startswith("["):
            host = urlsplit(f"//{host}").hostname or ""
        if host.lower() == "localhost":
            return True
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def skips_proxy(host: str) -> bool:
    """A proxy would get the request's key, and reach its own machine in place of this one."""
    return is_loopback(host) or host in ("0.0.0.0", "::") or host.endswith(".localhost")
