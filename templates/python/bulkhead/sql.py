"""Read-only SQL on a PostgreSQL, MySQL or MariaDB database that the operator granted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import Kind, _host


@dataclass(frozen=True)
class Rows:
    """A running statement. Its rows can be gone through once."""

    columns: Mapping[str, Kind]
    rows: Iterator[tuple[Any, ...]]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self.rows


def query(name: str, statement: str, *parameters: object) -> Rows:
    """Runs one query on the need `sql.NAME`, with `parameters` for `$1`, `$2` and so on."""
    return _host.current.query(name, statement, parameters)
