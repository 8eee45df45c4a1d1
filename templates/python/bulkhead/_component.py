"""The component's entry point, which turns its exports into calls on connector.py."""

import json
import logging
from dataclasses import replace
from datetime import timedelta
from importlib import import_module
from itertools import islice
from math import ceil
from pathlib import Path

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import range as wit
from wit_world.imports import feeds, host, index, rows, subscriptions

from . import Catalog, ConfigurationError, Request, _cells, _host, _needs, _stdlib, _wit, live  # noqa: F401
from ._callbacks import Callbacks
from ._wit import blaming, raising, types

CHUNK_ROWS = 4096

# Last, as its top level may use time zones.
connector = import_module("connector")
for required in "describe", "get_range":
    if not callable(getattr(connector, required, None)):
        raise ImportError(f"connector.py must define `{required}`")


class Range(exports.Range):
    @blaming
    def describe(self) -> wit.Catalog:
        catalog: Catalog = connector.describe(json.loads(host.settings()))
        annotate(catalog)
        pushed = set(catalog.pushed)
        if undeclared := pushed.difference(catalog.paths, catalog.templates):
            raise ValueError(f"{min(undeclared)!r} is pushed, but is none of the catalog's paths and templates")
        declared = (wit.BindingPath_Concrete, catalog.paths), (wit.BindingPath_Template, catalog.templates)
        bindings = [
            wit.Binding(form(path), _wit.schema(layout), columns_vary=False, pushed=path in pushed)
            for form, layouts in declared
            for path, layout in layouts.items()
        ]
        notes = [wit.Note(types.Severity[note.severity.upper()], note.text) for note in catalog.notes]
        return wit.Catalog(bindings, notes, ceil(catalog.refresh.total_seconds()) if catalog.refresh else None)

    def columns(self, target: types.Target) -> types.Schema:
        raise Err(types.Error_Plugin("no binding has `columns-vary`"))

    @blaming
    def get_range(self, request: wit.Request) -> wit.Applied:
        start, end = _cells.from_ticks(request.window.start), _cells.from_ticks(request.window.end)
        asked = Request(request.target.path, start, end, dict(request.target.parameters))
        reply = connector.get_range(asked, json.loads(host.settings()))
        remaining = iter(reply.rows)
        while chunk := list(islice(remaining, CHUNK_ROWS)):
            rows.write(_wit.columns(reply.layout, chunk))
        return wit.Applied(filters=[], sort=False, skip=False, limit=False)


def annotate(catalog: Catalog) -> None:
    for path, label in catalog.labels.items():
        host.label(path, label.unit, label.description)
    for note in catalog.notes:
        if note.path is not None:
            host.scope_note(note.text, note.path)
    if catalog.reach is not None:
        host.declare_reach(catalog.reach // timedelta(seconds=1))
    if catalog.poll_interval is not None:
        host.suggest_poll_interval(catalog.poll_interval // timedelta(milliseconds=1))


class Live(exports.Live):
    # The bindings make a new object for each call.
    callbacks: Callbacks

    @blaming
    def start(self) -> None:
        Live.callbacks = Callbacks(connector, json.loads(host.settings()))

    @blaming
    def subscribe(self, subscription: int, target: types.Target) -> None:
        self.callbacks.subscribe(live.Subscription(subscription, target.path, dict(target.parameters)))

    def unsubscribe(self, subscription: int) -> None:
        try:
            self.callbacks.unsubscribe(subscription)
        except Exception as error:
            logging.error("unsubscribe failed: %r", error)

    @blaming
    def on_event(self, feed: int, event: feeds.Event) -> None:
        happened = live.Event(live.Feed(feed), "tick")
        match event:
            case feeds.Event_FilesChanged():
                happened = replace(happened, kind="files-changed")
            case feeds.Event_Connected():
                happened = replace(happened, kind="connected")
            case feeds.Event_Message(message):
                happened = replace(happened, kind="message", topic=message.topic, payload=message.payload)
            case feeds.Event_Interrupted(reason):
                happened = replace(happened, kind="interrupted", reason=reason)
        self.callbacks.on_event(happened)


class HostLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        levels = {logging.DEBUG: host.Level.DEBUG, logging.INFO: host.Level.INFO, logging.WARNING: host.Level.WARN}
        host.log(levels.get(record.levelno, host.Level.ERROR), record.getMessage())


def folder(name: str) -> Path:
    if not host.is_granted(f"files.{name}"):
        raise ConfigurationError(f"files.{name} is not granted; name it in the manifest and grant it")
    return Path("/", name)


def connect(to: _host.Host) -> None:
    to.is_granted, to.report, to.folder = host.is_granted, host.report, folder
    to.index_get, to.index_put = raising(index.get), raising(index.put)
    to.index_remove_prefix = raising(index.remove_prefix)
    to.timer, to.watch_files, to.close = raising(feeds.timer), raising(feeds.watch_files), feeds.close
    to.emit = lambda subscription, layout, rows: raising(subscriptions.emit)(subscription, _wit.columns(layout, rows))
    to.fault = raising(subscriptions.fault)


connect(_host.current)
logging.basicConfig(level=logging.DEBUG, handlers=[HostLog()], force=True)
