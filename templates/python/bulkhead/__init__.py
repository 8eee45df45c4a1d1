"""What a connector's `describe` and `get_range` take and give. It needs no WebAssembly, so tests run natively."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, TypeAlias

GOOD = 192
"""The OPC quality of a sound value."""
UNCERTAIN = 64
"""The OPC quality of a doubtful value."""
BAD = 0
"""The OPC quality of a value that cannot be trusted."""

Kind: TypeAlias = Literal["date-time", "double", "int", "long", "boolean", "text", "guid"]
Settings: TypeAlias = Mapping[str, Any]
"""The connector's `settings` table."""


class NotServed(Exception):
    """The source has nothing at this path. This is not a failure."""


class ConfigurationError(Exception):
    """A setting or grant is wrong, which the operator can mend."""


class SourceError(Exception):
    """The source is down, or sent something unusable. Any other exception counts as a bug in the connector."""


@dataclass(frozen=True)
class Layout:
    """The names and kinds of a row's cells, in order. Without a time axis, it is a rowset."""

    columns: Mapping[str, Kind]
    time_axis: str | None = None


def series(value: Kind) -> Layout:
    """`Timestamp`, `Value` and `Quality`: the names that Atlas's trends look for."""
    return Layout({"Timestamp": "date-time", "Value": value, "Quality": "int"}, time_axis="Timestamp")


@dataclass(frozen=True)
class Label:
    """What `bulkhead paths` and the console say of a path."""

    unit: str | None = None
    description: str | None = None


@dataclass(frozen=True)
class Note:
    """A remark for the operator. A warning says that not all is served, and an error that something is not."""

    severity: Literal["info", "warning", "error"]
    text: str
    path: str | None = None
    """The path that it is about, with those below it, if not all."""


@dataclass(frozen=True)
class Catalog:
    """Everything that a connector serves."""

    paths: Mapping[str, Layout] = field(default_factory=dict)
    templates: Mapping[str, Layout] = field(default_factory=dict)
    """Such as `Truck/[Id]`, or `Mill/[Tag:path]`, whose last parameter may hold `/`."""
    refresh: timedelta | None = None
    """How soon `describe` should run again."""
    labels: Mapping[str, Label] = field(default_factory=dict)
    """By path or template."""
    notes: Sequence[Note] = ()
    pushed: Collection[str] = ()
    """The paths and templates whose live values the connector emits. The host polls the others."""
    poll_interval: timedelta | None = None
    """How often the host should poll, unless the operator has said."""
    reach: timedelta | None = None
    """How far before a window the leading row is searched for, if the search gives up."""


@dataclass(frozen=True)
class Request:
    """A path and a window, which includes both of its ends. They are in UTC, rounded down to the microsecond."""

    path: str
    start: datetime
    end: datetime
    parameters: Mapping[str, str] = field(default_factory=dict)
    """The values of a template's parameters, by name."""


@dataclass(frozen=True)
class Reply:
    """Rows, oldest first: the last at or before the request's start, and all from there to its end.

    `rows` may be a generator. `None` is a null cell, and a `datetime` must have a time zone.
    """

    layout: Layout
    rows: Iterable[Sequence[object]]
