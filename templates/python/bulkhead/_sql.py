"""Statements over the host's `sql`."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from wit_world.imports import sql

from . import _cells, _host
from ._wit import ENCODINGS, raising, types
from .sql import Rows

KINDS = {encoding.kind: kind for kind, encoding in ENCODINGS.items()}


def query(name: str, statement: str, parameters: Sequence[object]) -> Rows:
    cursor = raising(sql.query)(name, statement, [scalar(parameter) for parameter in parameters])
    return Rows({column.field.name: KINDS[column.field.kind] for column in cursor.columns()}, rows(cursor))


def rows(cursor: sql.Cursor) -> Iterator[tuple[Any, ...]]:
    with cursor:
        while (chunk := raising(cursor.fetch)()) is not None:
            yield from zip(*map(cells, chunk), strict=True)


def cells(column: types.Column) -> list[Any]:
    values: list[Any] = column.values.value
    if isinstance(column.values, types.Values_DateTime):
        values = [_cells.from_ticks(ticks) for ticks in values]
    if column.nulls:
        values = [None if is_null else value for value, is_null in zip(values, column.nulls, strict=True)]
    return values


def scalar(value: object) -> types.Scalar:
    match value:
        case None:
            return types.Scalar_Null()
        case bool():
            return types.Scalar_Boolean(value)
        case int():
            return types.Scalar_Integer(_cells.integer(64)(value))
        case float():
            return types.Scalar_Double(value)
        case datetime():
            return types.Scalar_DateTime(_cells.to_ticks(value))
        case _:
            return types.Scalar_Text(str(value))


_host.current.query = query
