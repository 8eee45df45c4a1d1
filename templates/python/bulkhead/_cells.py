"""Between Python's values and the host's columns.

Cells are checked here because the bindings trap on a wrong one, with no word of which it was.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from operator import index
from typing import Any, NamedTuple
from uuid import UUID

from wit_world.imports import bulkhead_connector_types as wit

from . import Kind, Layout

YEAR_ONE = datetime.min.replace(tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
TICKS_PER_MICROSECOND = 10


def from_ticks(ticks: int) -> datetime:
    return YEAR_ONE + ticks // TICKS_PER_MICROSECOND * MICROSECOND


def to_ticks(time: datetime) -> int:
    return (time - YEAR_ONE) // MICROSECOND * TICKS_PER_MICROSECOND


def integer(bits: int) -> Callable[[Any], int]:
    limit = 1 << (bits - 1)

    def convert(cell: Any) -> int:
        if not -limit <= cell < limit:
            raise OverflowError(f"{cell} takes more than {bits} bits")
        return index(cell)

    return convert


def only(expected: type) -> Callable[[object], object]:
    def convert(cell: object) -> object:
        if not isinstance(cell, expected):
            raise TypeError(f"{cell!r} is not a {expected.__name__}")
        return cell

    return convert


class Encoding(NamedTuple):
    kind: wit.Kind
    values: Callable[[list[Any]], wit.Values]
    convert: Callable[[Any], object]
    in_place_of_null: object


ENCODINGS: dict[Kind, Encoding] = {
    "date-time": Encoding(wit.Kind.DATE_TIME, wit.Values_DateTime, to_ticks, 0),
    "double": Encoding(wit.Kind.DOUBLE, wit.Values_Double, float, 0.0),
    "int": Encoding(wit.Kind.INT, wit.Values_Int, integer(32), 0),
    "long": Encoding(wit.Kind.LONG, wit.Values_Long, integer(64), 0),
    "boolean": Encoding(wit.Kind.BOOLEAN, wit.Values_Boolean, only(bool), False),
    "text": Encoding(wit.Kind.TEXT, wit.Values_Text, only(str), ""),
    "guid": Encoding(wit.Kind.GUID, wit.Values_Guid, lambda cell: str(UUID(str(cell))), str(UUID(int=0))),
}


def schema(layout: Layout) -> wit.Schema:
    fields = [wit.Field(name, ENCODINGS[kind].kind) for name, kind in layout.columns.items()]
    return wit.Schema(fields, layout.time_axis)


def columns(layout: Layout, rows: Sequence[Sequence[object]]) -> list[wit.Column]:
    if any(len(row) != len(layout.columns) for row in rows):
        raise ValueError(f"each row must have one cell for each of {', '.join(layout.columns)}")
    by_column = zip(layout.columns.items(), zip(*rows, strict=True), strict=True)
    return [column(name, kind, cells) for (name, kind), cells in by_column]


def column(name: str, kind: Kind, cells: Sequence[object]) -> wit.Column:
    _, values, convert, in_place_of_null = ENCODINGS[kind]
    try:
        converted = [in_place_of_null if cell is None else convert(cell) for cell in cells]
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"a cell does not fit the {kind} column {name}: {error}") from None
    return wit.Column(name, values(converted), [cell is None for cell in cells] if None in cells else [])
