"""Checks cells, because the bindings trap on a wrong one, with no word of which it was."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from operator import index
from typing import Any
from uuid import UUID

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


CONVERSIONS: dict[Kind, Callable[[Any], object]] = {
    "date-time": to_ticks,
    "double": float,
    "int": integer(32),
    "long": integer(64),
    "boolean": only(bool),
    "text": only(str),
    "guid": lambda cell: str(UUID(str(cell))),
}


def by_column(layout: Layout, rows: Sequence[Sequence[object]]) -> list[list[Any]]:
    """Each column's cells as the host takes them, with `None` for null."""
    if any(len(row) != len(layout.columns) for row in rows):
        raise ValueError(f"each row must have one cell for each of {', '.join(layout.columns)}")
    columns = []
    for position, (name, kind) in enumerate(layout.columns.items()):
        convert = CONVERSIONS[kind]
        try:
            columns.append([None if row[position] is None else convert(row[position]) for row in rows])
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"a cell does not fit the {kind} column {name}: {error}") from None
    return columns
