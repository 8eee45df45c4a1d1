"""Pushing the live values of the catalog's `pushed` paths.

connector.py may define `start(settings)`, `subscribe(subscription, settings)`, `unsubscribe(subscription, settings)`
and `on_event(event, settings)`. They share one instance, so its globals last. Only they may use this module.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal
from urllib.parse import urlsplit

from . import Layout, _host


@dataclass(frozen=True)
class Subscription:
    """Atlas's interest in one path. If nothing is emitted when it starts, the host reads the current value."""

    id: int
    path: str
    parameters: Mapping[str, str] = field(default_factory=dict, compare=False)

    def emit(self, layout: Layout, rows: Iterable[Sequence[object]]) -> None:
        if rows := list(rows):
            _host.current.emit(self.id, layout, rows)

    def fault(self, reason: str) -> None:
        """Ends it because its values can no longer be trusted. The host marks them as bad, and subscribes again."""
        _host.current.fault(self.id, reason)
        _open.pop(self.id, None)


@dataclass(frozen=True)
class Feed:
    """A timer or a connection, which the host owns."""

    id: int

    def close(self) -> None:
        _host.current.close(self.id)


@dataclass(frozen=True)
class Event:
    """What a feed reports. After `interrupted`, fault the subscriptions that depend on it."""

    feed: Feed
    kind: Literal["tick", "files-changed", "connected", "message", "interrupted"]
    topic: str = ""
    """A message's name."""
    payload: bytes = b""
    reason: str = ""
    """Why the connection was lost."""


_open: dict[int, Subscription] = {}


def subscriptions() -> list[Subscription]:
    """Those that have begun, and not ended."""
    return list(_open.values())


def timer(interval: timedelta) -> Feed:
    """Ticks at each multiple of `interval` since the Unix epoch."""
    return Feed(_host.current.timer(interval // timedelta(milliseconds=1)))


def watch_files(name: str) -> Feed:
    """Reports changes in the folder granted for `files.NAME`, and once at the start."""
    return Feed(_host.current.watch_files(name))


def event_source(url: str) -> Feed:
    """Follows the server-sent events at `http://NEED/...`."""
    parts = urlsplit(url)
    return Feed(_host.current.event_source(parts.netloc, parts._replace(scheme="", netloc="").geturl()))
