"""RTSP passwords, which belong in ~/.netrc and not on a command line."""

import netrc
import re
from urllib.parse import quote, unquote, urlsplit

from cluie_ros.base.errors import CluieError
from cluie_ros.base.system import rewrite_command_line

# A password, or a query, which may hold one. Either ends where its argument does, or the next address begins.
_UNTIL_NEXT = rb"(?:(?!,\s*\w+://)[^\0])*"
_SECRETS = (
    re.compile(rb"(rtsps?://[^:/\0]*:)(%b)(?=@)" % _UNTIL_NEXT),
    re.compile(rb"(rtsps?://%b\?)(%b)" % (_UNTIL_NEXT, _UNTIL_NEXT)),
)


def with_credentials(url: str) -> str:
    """With the login that ~/.netrc has for its host, unless it holds a password. The `default` entry is never sent."""
    parts = urlsplit(url)
    if parts.password:
        return url
    try:
        login, _, password = netrc.netrc().hosts.get(parts.hostname or "", ("", None, ""))
    except (FileNotFoundError, NotADirectoryError):
        return url
    except netrc.NetrcParseError as error:  # whose text may quote the password
        cause = f"line {error.lineno} can't be read" if error.lineno else "others may read it; run chmod 600 ~/.netrc"
        raise CluieError(f"~/.netrc is unusable: {cause}") from None
    except (OSError, UnicodeError) as error:
        raise CluieError(f"~/.netrc can't be read ({type(error).__name__})") from None
    if not password or unquote(parts.username or login) != login:
        return url
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=f"{quote(login, safe='')}:{quote(password, safe='')}@{host}").geturl()


def without_secrets(command_line: bytes) -> bytes:
    """Of the same length."""
    for secret in _SECRETS:
        command_line = secret.sub(lambda found: found[1] + b"*" * len(found[2]), command_line)
    return command_line


def hide_typed_passwords() -> None:
    """From the list of processes. Python has its own copy of the arguments."""
    rewrite_command_line(without_secrets)
