"""URLs as text. A query or a `user:password@` may be a live credential, so neither is ever shown."""

import re

from vidlabel_data.errors import without_credentials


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
    return without_credentials(split_query(location)[0])


def file_name(location: str) -> str:
    """The last part of a URL, or of a path of any system."""
    return re.split(r"[/\\]", shown(location))[-1]


def bucket_of(location: str) -> str:
    """A URL's bucket or host. On the Hub, where all owners share one host, it is the repository."""
    parts = split_query(location)[0].split("/")
    if parts[0] != "hf:":
        return "/".join(parts[:3]) if is_url(location) else ""
    has_kind = parts[2] in ("buckets", "datasets", "kernels", "models", "spaces")
    return "/".join(parts[: 4 + has_kind]).partition("@")[0]
