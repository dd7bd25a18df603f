"""The addresses that users give for a source, a destination and the page."""

import contextlib
import re
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from cluie_ros.base.errors import CluieError

LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"
FILE_ORIGIN = "file://"
_MAX_DESTINATIONS = 16


class Address(NamedTuple):
    host: str
    port: int

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def public(url: str) -> str:
    """Fit for a log or a page: a password may stand before the host, or in the query."""
    return re.sub(r"\?.*", "?***", re.sub(r"(?s)^(\w+:/*)?.*@", r"\1***@", url)) if ":" in url else url


def _address(netloc: str, default_host: str) -> Address | None:
    try:
        parts = urlsplit(f"//{netloc}")
        whole = parts.port and not (parts.path.strip("/") or parts.query or parts.username)
        return Address(parts.hostname or default_host, parts.port or 0) if whole else None
    except ValueError:
        return None


def udp_address(url: str, role: str, default_host: str = "") -> Address:
    scheme, _, netloc = url.strip().partition("://")
    if scheme.lower() not in ("udp", "rtp") or not (address := _address(netloc, default_host)) or not address.host:
        raise CluieError(f"the {role} is '{public(url)}'; expected udp://HOST:PORT, with a port from 1 to 65535")
    try:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise CluieError(f"the {role}'s host '{address.host}' is not known; give its IP address") from error
    return Address(str(min(found)[4][0]), address.port)  # IPv4 first, which is what viewers listen on


def is_rtsp(url: str) -> bool:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("rtsp", "rtsps") and bool(parts.hostname) and parts.port != 0
    return False


def split_urls(text: str) -> list[str]:
    """At the commas that stand before an address, since a password may hold one too."""
    return list(filter(None, re.split(r"\s*,\s*(?=\w+://|$)", text.strip())))


def destinations(text: str) -> list[Address | str]:
    """Viewers' UDP addresses, and RTSP servers' URLs."""
    found: list[Address | str] = []
    for url in split_urls(text):
        if url.lower().startswith("rtsp") and not (is_rtsp(url) and urlsplit(url).path.strip("/")):
            raise CluieError(f"the destination is '{public(url)}'; expected rtsp://HOST:PORT/PATH")
        found.append(url if is_rtsp(url) else udp_address(url, "destination"))
    if len(found) > _MAX_DESTINATIONS:
        raise CluieError(f"there are {len(found)} destinations; give {_MAX_DESTINATIONS} at most, or an RTSP server")
    return list(dict.fromkeys(found))


def origins(text: str) -> list[str]:
    """As a browser spells them. `file://` is a desktop program's own page."""
    found = []
    for given in text.replace(",", " ").split():
        match = re.fullmatch(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+])(:\d{1,5})?/?(#.*)?", given.lower())
        if not match and given.lower() not in (FILE_ORIGIN, f"{FILE_ORIGIN}/"):
            expected = f"http://HOST or http://HOST:PORT, with no path or wildcard, or {FILE_ORIGIN}"
            raise CluieError(f"the origin to allow is '{public(given)}'; expected {expected}")
        usual = match and (match[1], match[3]) in (("http", ":80"), ("https", ":443"))
        found.append(f"{match[1]}://{match[2]}{'' if usual else match[3] or ''}" if match else FILE_ORIGIN)
    return found


def view_address(text: str) -> Address:
    if not (address := _address(text.strip() if ":" in text else f":{text.strip()}", LOOPBACK)):
        raise CluieError(f"the page's address is '{text}'; expected PORT or HOST:PORT, with a port from 1 to 65535")
    return address


def refusal(address: Address, error: OSError, remedy: str) -> CluieError:
    return CluieError(f"can't listen on {address}: {error.strerror or error}; {remedy}")
