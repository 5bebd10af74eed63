"""From a URL as hosts print it and other clients take it, to one that asyncpg takes."""

import logging
import os
import re
import ssl
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from ...core.errors import StartupError

logger = logging.getLogger(__name__)
# A stray @ or / would make part of the password a host or database, which errors then quote.
URL = re.compile(
    r"(?i:postgres(ql)?)(\+\w+)?(?P<rest>://([^@/?#]*@)?[^@/?#]*(/[^@?#]*)?)(\?(?P<query>[^#]*))?"
)
SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
# asyncpg would send these to the server as settings. The first kind are about poolers.
NEEDLESS = re.compile(r"pgbouncer|supa|(prepared_)?statement_cache_size")
UNSUPPORTED = re.compile(
    r"require_auth|gssencmode|ssl(sni|compression|certmode)|keepalives\w*"
    r"|fallback_application_name|load_balance_hosts|connection_limit|pool_timeout"
)
SAFEGUARD = re.compile(r"require_auth=.+|(gssencmode|sslcertmode)=require")
UNTRUSTED = (
    " With channel_binding=require, as with sslmode=verify-full, the server's certificate is "
    "checked. If the system does not trust it, add sslrootcert=<the file of its authority>."
)


class Address(NamedTuple):
    url: str
    tls: ssl.SSLContext | None
    connect_seconds: float
    """0 if the URL does not say."""


def parse(url: str) -> Address:
    """Raises ValueError."""
    if not (parts := URL.fullmatch(url.strip())):
        raise ValueError
    options = dict(parse_qsl(parts["query"] or "", strict_parsing=True))
    if mode := options.pop("ssl", "").lower():
        options.setdefault("sslmode", SSL_MODES.get(mode, mode))
    seconds = max(int(options.pop("connect_timeout", 0)), 0)
    # asyncpg has no channel binding. Checking the certificate keeps out the same impostor.
    if options.pop("channel_binding", os.environ.get("PGCHANNELBINDING")) == "require":
        options["sslmode"] = "verify-full"
        options.setdefault("sslrootcert", os.environ.get("PGSSLROOTCERT") or "system")
    tls = _trusting_the_system(options) if options.get("sslrootcert") == "system" else None
    for name in filter(UNSUPPORTED.fullmatch, options):
        if SAFEGUARD.fullmatch(option := f"{name}={options[name]}"):
            raise StartupError(
                f"asyncpg cannot enforce {option} in AGENT_STORE_URL. Take it out. To be sure of "
                "the server, use sslmode=verify-full&sslrootcert=system."
            )
        logger.warning("asyncpg does not use %s in AGENT_STORE_URL.", name)
    kept = {
        n: v for n, v in options.items() if not (NEEDLESS.fullmatch(n) or UNSUPPORTED.fullmatch(n))
    }
    return Address(f"postgresql{parts['rest']}?{urlencode(kept)}", tls, seconds)


def _trusting_the_system(options: dict[str, str]) -> ssl.SSLContext:
    """As for psql, that implies verify-full. asyncpg applies no option to a context it is given."""
    tls = ssl.create_default_context()
    if certificate := options.get("sslcert"):
        tls.load_cert_chain(certificate, options.get("sslkey"), options.get("sslpassword"))
    if revoked := options.get("sslcrl"):
        tls.load_verify_locations(revoked)
        tls.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    if least := options.get("ssl_min_protocol_version"):
        tls.minimum_version = ssl.TLSVersion[least.replace(".", "_")]
    if most := options.get("ssl_max_protocol_version"):
        tls.maximum_version = ssl.TLSVersion[most.replace(".", "_")]
    return tls
