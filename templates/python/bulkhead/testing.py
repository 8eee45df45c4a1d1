"""Runs a connector natively, so that `unittest` and a debugger work on it with no WebAssembly."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

from . import Catalog, ConfigurationError, Layout, NotServed, Request, Settings, _cells, _host, live
from ._callbacks import Callbacks
from .http import Response
from .sql import Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Sent:
    """A request, as a stand-in for an HTTP source gets it."""

    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes


class Harness:
    """Stands in for the host. It keeps each phase's rights and checks rows against the catalog, but mends nothing.

    `http` has a function for each need, which takes a `Sent` and gives a `Response`, or a value to send as JSON.
    `sql` has one that takes a statement and its parameters, and gives `Rows`.
    """

    def __init__(
        self,
        connector: ModuleType,
        settings: Settings | None = None,
        *,
        folders: Mapping[str, str | Path] | None = None,
        http: Mapping[str, Callable[[Sent], object]] | None = None,
        sql: Mapping[str, Callable[[str, Sequence[object]], Rows]] | None = None,
    ) -> None:
        self.catalog = Catalog()
        self.index: dict[str, bytes] = {}
        self.emitted: list[tuple[str, tuple[object, ...]]] = []
        """Each emitted row, with its path."""
        self.faulted: list[tuple[str, str]] = []
        """Each faulted subscription's path, with the reason."""
        self.reports: list[tuple[str, str, int]] = []
        self.feeds: list[live.Feed] = []
        self._connector, self._settings = connector, settings or {}
        self._folders, self._http, self._sql = folders or {}, http or {}, sql or {}
        self._callbacks: Callbacks | None = None
        self._paths: dict[int, str] = {}
        self._ids = count(1)

    def describe(self) -> Catalog:
        """Runs `describe`, and publishes its catalog and index if it succeeds."""
        draft = dict(self.index)
        with self._serving("describe", draft):
            catalog: Catalog = self._connector.describe(self._settings)
        self.catalog, self.index = catalog, draft
        return catalog

    def get_range(self, path: str, start: datetime, end: datetime) -> list[tuple[object, ...]]:
        """Reads a window of a path that the last `describe` declared."""
        _, parameters = self._route(path)
        with self._serving("get_range", self.index):
            reply = self._connector.get_range(Request(path, start, end, parameters), self._settings)
            return self._checked(path, reply.layout, list(reply.rows))

    def subscribe(self, path: str) -> live.Subscription:
        subscription = live.Subscription(next(self._ids), path, self._route(path)[1])
        self._paths[subscription.id] = path
        with self._live() as callbacks:
            callbacks.subscribe(subscription)
        return subscription

    def unsubscribe(self, subscription: live.Subscription) -> None:
        with self._live() as callbacks:
            callbacks.unsubscribe(subscription.id)

    def deliver(self, kind: Any = "tick", **fields: Any) -> None:
        """Delivers an event of this `kind` on every open feed."""
        with self._live() as callbacks:
            for feed in list(self.feeds):
                callbacks.on_event(live.Event(feed, kind, **fields))

    def _route(self, path: str) -> tuple[Layout, dict[str, str]]:
        if path in self.catalog.paths:
            return self.catalog.paths[path], {}
        for template, layout in self.catalog.templates.items():
            if found := re.fullmatch("/".join(map(_segment_pattern, template.split("/"))), path):
                return layout, dict(zip(re.findall(r"(?:^|/)\[([^]:]+)", template), found.groups(), strict=True))
        raise NotServed

    def _checked(self, path: str, layout: Layout, rows: Sequence[Sequence[object]]) -> list[tuple[object, ...]]:
        if dict(layout.columns) != dict(declared := self._route(path)[0].columns):
            raise TypeError(f"{path} has the columns {declared}, not {layout.columns}")
        _cells.by_column(layout, rows)
        return [tuple(row) for row in rows]

    @contextmanager
    def _live(self) -> Iterator[Callbacks]:
        with self._serving("live", self.index):
            self._callbacks = self._callbacks or Callbacks(self._connector, self._settings)
            yield self._callbacks

    @contextmanager
    def _serving(self, phase: str, index: dict[str, bytes]) -> Iterator[None]:
        before, _host.current = _host.current, self._host_in(phase, index)
        try:
            yield
        finally:
            _host.current = before

    def _host_in(self, phase: str, index: dict[str, bytes]) -> _host.Host:
        def only_in(allowed: str, what: str, call: Callable[..., T]) -> Callable[..., T]:
            def refuse(*args: object) -> T:
                raise RuntimeError(f"only the {allowed} phase may {what}")

            return call if phase == allowed else refuse

        def remove_prefix(prefix: str) -> None:
            for key in [key for key in index if key.startswith(prefix)]:
                del index[key]

        host = _host.Host()
        host.is_granted = lambda need: need in self._needs()
        host.report = lambda subject, problem, dropped: self.reports.append((subject, problem, dropped))
        host.folder = lambda name: Path(_granted("files", self._folders, name))
        host.send = self._send
        host.query = lambda name, statement, parameters: _granted("sql", self._sql, name)(statement, parameters)
        host.index_get = index.get
        host.index_put = only_in("describe", "write the index", index.__setitem__)
        host.index_remove_prefix = only_in("describe", "write the index", remove_prefix)
        host.timer = host.watch_files = host.event_source = only_in("live", "open a feed", self._open_feed)
        host.close = lambda feed: self.feeds.remove(live.Feed(feed))
        host.emit = only_in("live", "emit", self._emit)
        host.fault = only_in("live", "fault", lambda which, reason: self.faulted.append((self._paths[which], reason)))
        return host

    def _needs(self) -> list[str]:
        granted = {"files": self._folders.keys(), "http": self._http.keys(), "sql": self._sql.keys()}
        return [f"{capability}.{name}" for capability, names in granted.items() for name in names]

    def _send(self, url: str, method: str, headers: Mapping[str, str] | None, body: bytes) -> Response:
        parts = urlsplit(url)
        sent = Sent(method, parts.path, dict(parse_qsl(parts.query)), headers or {}, body)
        answer = _granted("http", self._http, parts.netloc)(sent)
        response = answer if isinstance(answer, Response) else Response(url, 200, json.dumps(answer).encode())
        return replace(response, url=url, method=method)

    def _open_feed(self, *what: object) -> int:
        self.feeds.append(live.Feed(next(self._ids)))
        return self.feeds[-1].id

    def _emit(self, subscription: int, layout: Layout, rows: Sequence[Sequence[object]]) -> None:
        path = self._paths[subscription]
        self.emitted += [(path, row) for row in self._checked(path, layout, rows)]


def _granted(capability: str, grants: Mapping[str, T], name: str) -> T:
    if name not in grants:
        raise ConfigurationError(f"{capability}.{name} is not granted; give it to the Harness")
    return grants[name]


def _segment_pattern(segment: str) -> str:
    if not segment.startswith("["):
        return re.escape(segment)
    return "(.+)" if segment.endswith(":path]") else "([^/]+)"
