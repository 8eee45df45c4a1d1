"""Finding the last row before a window, at a source that cannot be asked for it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TypeVar

from ._cells import MICROSECOND, YEAR_ONE

REACH = timedelta(days=30)
"""How far back the search goes unless it is told. State it as the catalog's `reach`."""
FIRST_SPAN = timedelta(minutes=5)
GROWTH = 8

T = TypeVar("T")


def look_back(
    before: datetime,
    last_in: Callable[[datetime, datetime], T | None],
    reach: timedelta = REACH,
    max_span: timedelta = timedelta.max,
) -> T | None:
    """Calls `last_in(start, end)` for windows that touch and grow, newest first, until it gives a row."""
    if max_span < MICROSECOND:
        raise ValueError("max_span must be positive")
    left, span = min(reach, before - YEAR_ONE), FIRST_SPAN
    while left > timedelta():
        span = min(span, max_span, left)
        if (row := last_in(before - span, before - MICROSECOND)) is not None:
            return row
        before, left, span = before - span, left - span, span * GROWTH
    return None
