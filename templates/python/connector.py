"""Serves each tag of a JSON API as a time series."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from bulkhead import GOOD, Catalog, NotServed, Reply, Request, Settings, http, series

SERIES = series("double")


def describe(settings: Settings) -> Catalog:
    tags = items(http.get("http://api/tags"))
    return Catalog(paths=dict.fromkeys(tags, SERIES), refresh=timedelta(minutes=5))


def get_range(request: Request, settings: Settings) -> Reply:
    # This API starts with the last sample at or before `from`, which is the leading row that Atlas needs.
    window = {"from": request.start.isoformat(), "to": request.end.isoformat()}
    response = http.get(f"http://api/tags/{quote(request.path, safe='')}/samples", window)
    if response.status == 404:
        raise NotServed
    return Reply(SERIES, ((datetime.fromisoformat(item["time"]), item["value"], GOOD) for item in items(response)))


def items(response: http.Response) -> Iterator[Any]:
    """The items of a page, and of each page after it."""
    while True:
        page = response.json()
        yield from page["items"]
        if not page["next"]:
            return
        response = response.follow(page["next"])
