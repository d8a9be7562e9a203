"""Who may ask: whoever has the key or, with no key, this machine's programs and our own page."""

from __future__ import annotations

import hmac
import ipaddress
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from serving.protocol.errors import AuthError, ForeignError

# These hold nothing about any person. Every other path needs the key, if there is one.
PUBLIC = frozenset({"/", "/healthz", "/readyz", "/metrics", "/openapi.json"})


def is_public(path: str) -> bool:
    return path in PUBLIC or path.startswith("/page/")


def check_access(key: str | None, path: str, headers: Mapping[bytes, bytes]) -> None:
    if key is None:
        _check_local(path, headers)
    elif not is_public(path):
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), key.encode()):
            raise AuthError("this server needs its API key, as Authorization: Bearer KEY")


def _check_local(path: str, headers: Mapping[bytes, bytes]) -> None:
    """A browser lets any site send to loopback, and read the answer if its name resolves there."""
    host = headers.get(b"host", b"")
    if not _names_loopback(host):
        raise ForeignError("with no REID_API_KEY, the Host must be localhost or a loopback address")
    following_link = path == "/" and headers.get(b"sec-fetch-dest") == b"document"
    own_origin = headers.get(b"origin") in (None, b"http://" + host, b"https://" + host)
    own_site = headers.get(b"sec-fetch-site") in (None, b"same-origin", b"none")
    if not (own_origin and own_site) and not following_link:
        raise ForeignError("other sites' pages may not use this server")


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
