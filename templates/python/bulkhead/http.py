"""GET requests to `http://NEED/...`, where NEED is named in manifest.toml.

The host supplies the address, TLS and credentials, follows redirects, and waits out a 429.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode, urljoin, urlsplit

from . import SourceError


@dataclass(frozen=True)
class Response:
    """A whole reply. Header names are in lower case."""

    url: str
    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)

    def json(self) -> Any:
        """The body of a successful reply. Anything else is the source's fault, and never an empty result."""
        url = urlsplit(self.url)
        answered = f"http.{url.netloc}: GET {url.path} answered"
        if self.status in (401, 403):
            raise SourceError(f"{answered} {self.status}; check the credentials in grants.http.{url.netloc}")
        if not 200 <= self.status < 300:
            raise SourceError(f"{answered} {self.status}")
        try:
            return json.loads(self.body)
        except ValueError as error:
            raise SourceError(f"{answered} without JSON ({error}); check grants.http.{url.netloc}.url") from error

    def follow(self, link: str) -> "Response":
        """Gets a link in this reply, such as that to its next page, from the same need whatever host it names."""
        base = self.headers.get("bulkhead-base-path", "")
        here = urlsplit(self.url)
        there = urlsplit(urljoin(here._replace(path=base + here.path).geturl(), link))
        path = there.path.removeprefix(base) if there.path.startswith(f"{base}/") else there.path
        return get(here._replace(path=path, query=there.query).geturl())


def get(url: str, query: Mapping[str, object] | None = None) -> Response:
    """Sends a GET. A status such as 404 is a reply, not an error."""
    return send(f"{url}{'&' if '?' in url else '?'}{urlencode(query)}" if query else url)


def _no_host(url: str) -> Response:
    raise RuntimeError(f"there is no host to send {url} to; in a test, patch bulkhead.http.send")


send: Callable[[str], Response] = _no_host
"""What answers requests: the host in a component, and a stand-in in a test."""
