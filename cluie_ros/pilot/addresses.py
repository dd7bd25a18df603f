"""The addresses that users give for a source, a destination and the page."""

import re
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from cluie_ros.base.errors import CluieError

LOOPBACK, EVERYWHERE = "127.0.0.1", "0.0.0.0"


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


def view_address(text: str) -> Address:
    if not (address := _address(text.strip() if ":" in text else f":{text.strip()}", LOOPBACK)):
        raise CluieError(f"the page's address is '{text}'; expected PORT or HOST:PORT, with a port from 1 to 65535")
    return address


def refusal(address: Address, error: OSError, remedy: str) -> CluieError:
    return CluieError(f"can't listen on {address}: {error.strerror or error}; {remedy}")
