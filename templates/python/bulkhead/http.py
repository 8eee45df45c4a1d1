"""Requests to `http://NEED/...`, where NEED is named in manifest.toml.

The host supplies the address, TLS and credentials, follows redirects, and waits out a 429.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from json import dumps, loads
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from . import SourceError, _host


@dataclass(frozen=True)
class Response:
    """A whole reply. Header names are in lower case."""

    url: str
    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)
    method: str = "GET"

    def json(self) -> Any:
        """The body of a successful reply. Anything else is the source's fault, and never an empty result."""
        url = urlsplit(self.url)
        answered = f"http.{url.netloc}: {self.method} {url.path} answered"
        if self.status in (401, 403):
            raise SourceError(f"{answered} {self.status}; check the credentials in grants.http.{url.netloc}")
        if not 200 <= self.status < 300:
            raise SourceError(f"{answered} {self.status}")
        try:
            return loads(self.body)
        except ValueError as error:
            raise SourceError(f"{answered} without JSON ({error}); check grants.http.{url.netloc}.url") from error

    def follow(self, link: str, headers: Mapping[str, str] | None = None) -> "Response":
        """Gets a link in this reply, such as that to its next page, from the same need whatever host it names."""
        base = self.headers.get("bulkhead-base-path", "")
        here = urlsplit(self.url)
        there = urlsplit(urljoin(here._replace(path=base + here.path).geturl(), link))
        path = there.path.removeprefix(base) if there.path.startswith(f"{base}/") else there.path
        return get(here._replace(path=path, query=there.query).geturl(), headers=headers)


def get(url: str, query: Mapping[str, object] | None = None, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a GET. A status such as 404 is a reply, not an error. The host denies headers that carry credentials."""
    url = _with_query(url, query)
    return send(url, headers=headers) if headers else send(url)


def post(
    url: str,
    query: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    json: object = None,
    body: bytes = b"",
) -> Response:
    """Sends a POST that only reads. Both the manifest and the grant must list its path under `post_reads`."""
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = dumps(json).encode()
        headers.setdefault("content-type", "application/json")
    return send(_with_query(url, query), "POST", headers, body)


def send(url: str, method: str = "GET", headers: Mapping[str, str] | None = None, body: bytes = b"") -> Response:
    """Sends a GET, HEAD or POST just as it is given."""
    return _host.current.send(url, method, headers, body)


def _with_query(url: str, query: Mapping[str, object] | None) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(query)}" if query else url
