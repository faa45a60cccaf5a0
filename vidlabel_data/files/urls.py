"""URLs as text. A query or a `user:password@` may be a live credential, so neither is ever shown."""

import re
from urllib.parse import unquote

_LOGIN = re.compile(r"(?:(?<=http://)|(?<=https://))[^/?#]*@|(?<=://)[^/?#:]*:[^/?#]*@", re.IGNORECASE)


def is_url(location: str) -> bool:
    return "://" in location


def is_web(location: str) -> bool:
    """Also behind one of fsspec's chained protocols, as in `simplecache::https://`."""
    return re.search(r"(^|::)https?://", location, re.IGNORECASE) is not None


def split_query(location: str) -> tuple[str, str]:
    """The address, and the rest from `?` on. Only the web has queries: elsewhere a name may hold a `?`."""
    address, mark, query = location.partition("?") if is_web(location) else (location, "", "")
    return address, mark + query


def shown(location: str) -> str:
    """The location as messages, ids and locks may have it."""
    return _LOGIN.sub("", split_query(location)[0])


def file_name(location: str) -> str:
    """The last part of a URL, or of a path of any system."""
    name = re.split(r"[/\\]", shown(location))[-1]
    return unquote(name) if is_web(location) else name


def scrubbed(text: str) -> str:
    """A client's message without the credentials of the URLs in it, those that it was redirected to included."""
    return re.sub(r"\?\S+", "", _LOGIN.sub("", text))
