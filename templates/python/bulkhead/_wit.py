"""Between the helper's types and the host's."""

import traceback
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar
from uuid import UUID

from componentize_py_types import Err

from . import ConfigurationError, Kind, Layout, NotServed, SourceError, _cells

# The bindings give this module its long name only where another interface is also called `types`.
try:
    from wit_world.imports import bulkhead_connector_types as types
except ImportError:
    from wit_world.imports import types  # type: ignore[attr-defined,no-redef]

__all__ = ["ENCODINGS", "blaming", "columns", "raising", "schema", "types"]

P = ParamSpec("P")
T = TypeVar("T")


class Encoding(NamedTuple):
    kind: types.Kind
    values: Callable[[list[Any]], types.Values]
    in_place_of_null: object


ENCODINGS: dict[Kind, Encoding] = {
    "date-time": Encoding(types.Kind.DATE_TIME, types.Values_DateTime, 0),
    "double": Encoding(types.Kind.DOUBLE, types.Values_Double, 0.0),
    "int": Encoding(types.Kind.INT, types.Values_Int, 0),
    "long": Encoding(types.Kind.LONG, types.Values_Long, 0),
    "boolean": Encoding(types.Kind.BOOLEAN, types.Values_Boolean, False),
    "text": Encoding(types.Kind.TEXT, types.Values_Text, ""),
    "guid": Encoding(types.Kind.GUID, types.Values_Guid, str(UUID(int=0))),
}


def schema(layout: Layout) -> types.Schema:
    fields = [types.Field(name, ENCODINGS[kind].kind) for name, kind in layout.columns.items()]
    return types.Schema(fields, layout.time_axis)


def columns(layout: Layout, rows: Sequence[Sequence[object]]) -> list[types.Column]:
    named = zip(layout.columns.items(), _cells.by_column(layout, rows), strict=True)
    return [column(name, ENCODINGS[kind], cells) for (name, kind), cells in named]


def column(name: str, encoding: Encoding, cells: list[Any]) -> types.Column:
    if None not in cells:
        return types.Column(name, encoding.values(cells), [])
    filled = [encoding.in_place_of_null if cell is None else cell for cell in cells]
    return types.Column(name, encoding.values(filled), [cell is None for cell in cells])


def blaming(call: Callable[P, T]) -> Callable[P, T]:
    """Turns exceptions into errors that say who can mend them. One that escaped would be a bare trap."""

    @wraps(call)
    def blamed(*args: P.args, **kwargs: P.kwargs) -> T:
        blame: types.Error
        try:
            return call(*args, **kwargs)
        except NotServed:
            blame = types.Error_NotServed()
        except ConfigurationError as error:
            blame = types.Error_Configuration(str(error))
        except (SourceError, OSError) as error:
            blame = types.Error_Source(str(error))
        except Exception as error:
            frames = reversed(list(traceback.walk_tb(error.__traceback__)))
            places = "".join(f", in {frame.f_code.co_name} at line {line}" for frame, line in frames)
            blame = types.Error_Plugin(f"{type(error).__name__}: {error}{places}")
        raise Err(blame)

    return blamed


def raising(call: Callable[P, T]) -> Callable[P, T]:
    """The other way: turns the host's errors into exceptions."""

    def raised(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return call(*args, **kwargs)
        except Err as error:
            match error.value:
                case types.Error_NotServed():
                    raise NotServed from None
                case types.Error_Configuration(message):
                    raise ConfigurationError(message) from None
                case types.Error_Source(message):
                    raise SourceError(message) from None
                case other:
                    raise RuntimeError(other.value) from None

    return raised
