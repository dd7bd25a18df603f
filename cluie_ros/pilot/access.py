"""Who may use the page: which sites, and where it is open to a network, who has its token."""

import contextlib
import hmac
import ipaddress
import logging
import os
import re
import secrets
import socket
from collections.abc import Sequence
from email.message import Message
from typing import NamedTuple

import psutil

from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import config_folder
from cluie_ros.pilot.addresses import FILE_ORIGIN, Address

log = logging.getLogger(__name__)

TOKEN_VARIABLE = "CLUIE_VIEW_TOKEN"
COOKIE = "cluie_token"
COOKIE_SECONDS = 400 * 86400  # the longest that browsers keep one
NO_TOKEN = "This page needs its token. Open the address that the command printed, which ends in ?token=..."
FOREIGN = "Open the page by this computer's address or its own name."
_TOKEN = re.compile(r"[\w.~-]{1,200}", re.ASCII)  # what needs no escaping in an address or a cookie


def load_token() -> str:
    """The variable's, or else one that is made once and kept, so that tablets and widgets outlast a restart."""
    source, token = TOKEN_VARIABLE, os.environ.get(TOKEN_VARIABLE)
    if not token:
        file = config_folder() / "view_token"
        try:
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch(0o600)
                file.write_text(secrets.token_urlsafe(18))
            source, token = str(file), file.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            log.warning("the page's token can't be kept (%s), so a restart changes it; set %s", error, TOKEN_VARIABLE)
            return secrets.token_urlsafe(18)
    if not _TOKEN.fullmatch(token.strip()):
        raise CluieError(f"the token in {source} must be 1 to 200 letters, digits or any of - _ . ~")
    return token.strip()


class Verdict(NamedTuple):
    refusal: str  # empty if the request is admitted
    headers: dict[str, str]  # for the reply


class AccessPolicy:
    """`host` is the address that the server is bound to, and `address` what the user gave."""

    def __init__(self, address: Address, host: str, origins: Sequence[str]) -> None:
        own_name = socket.gethostname().lower()
        self._address = address
        self._names = {"localhost", address.host.lower(), own_name, f"{own_name}.local"}
        self._origins = origins
        self._cookie = f"{COOKIE}_{address.port}"  # a browser shares one host's cookies among all its ports
        self._host = ipaddress.ip_address(host)
        # A desktop program asks for an image with no word of who it is, and so can any site.
        self._token = load_token() if not self._host.is_loopback or FILE_ORIGIN in origins else ""

    def addresses(self) -> list[str]:
        """At which to open the page."""
        hosts = [self._address.host]
        if self._host.is_unspecified:
            interfaces = (each for listed in psutil.net_if_addrs().values() for each in listed)
            hosts = [each.address for each in interfaces if each.family == socket.AF_INET] or ["localhost"]
        query = f"?token={self._token}" if self._token else ""
        return [f"http://{Address(host, self._address.port)}/{query}" for host in hosts]

    def judge(self, headers: Message, token: str, is_page: bool) -> Verdict:
        """`token` is the one in the request's address."""
        token = token.strip()  # as a phone pastes it
        has_token = self._is_token(token)
        cookies = re.findall(rf"(?:^|;\s*){self._cookie}=([^;]*)", headers.get("Cookie", ""))
        if not (self._host.is_loopback or has_token or any(map(self._is_token, cookies))):
            return Verdict(NO_TOKEN, {})
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if not self._is_our_name(host):
            return Verdict(FOREIGN, {})
        reply = {}
        if has_token and is_page:
            reply["Set-Cookie"] = f"{self._cookie}={token}; Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
        # A page that is a file has the origin null, and so has any site's sandboxed frame. Only the token tells.
        is_allowed = origin in self._origins or (origin == "null" and has_token and FILE_ORIGIN in self._origins)
        if is_allowed:
            reply |= {"Access-Control-Allow-Origin": str(origin), "Access-Control-Expose-Headers": "Frame, Live-For"}
        if is_allowed or (not origin and (has_token or self._is_referred_by_an_allowed_site(headers))):
            return Verdict("", reply | {"Cross-Origin-Resource-Policy": "cross-origin"})
        is_near = is_page or headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        return Verdict("", reply) if is_near and origin in (None, f"http://{host}") else Verdict(FOREIGN, {})

    def _is_token(self, text: str) -> bool:
        return bool(self._token) and hmac.compare_digest(text.encode(errors="replace"), self._token.encode())

    def _is_our_name(self, host: str) -> bool:
        """Another site can point a name of its own at this computer, so the name must be one that it can't own."""
        name = re.sub(r":\d+$", "", host).strip("[]").lower()
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(name) is not None
        return name in self._names

    def _is_referred_by_an_allowed_site(self, headers: Message) -> bool:
        """An image is asked for with no Origin."""
        referrer = re.match(r"https?://[^/?#]*", headers.get("Referer", ""))
        return referrer is not None and referrer[0] in self._origins
