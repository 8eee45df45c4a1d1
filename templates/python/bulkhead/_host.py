"""The host as the helper sees it: real in a component, and the harness's stand-in in a test."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from . import Layout

if TYPE_CHECKING:
    from .http import Response
    from .sql import Rows


def missing(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError(f"there is no {what}; name its need in manifest.toml, or in a test use bulkhead.testing")

    return refuse


class Host:
    def __init__(self) -> None:
        self.is_granted: Callable[[str], bool] = missing("host")
        self.report: Callable[[str, str, int], None] = missing("host")
        self.folder: Callable[[str], Path] = missing("folder")
        self.send: Callable[..., Response] = missing("HTTP source")
        self.query: Callable[[str, str, Sequence[object]], Rows] = missing("database")
        self.index_get: Callable[[str], bytes | None] = missing("index")
        self.index_put: Callable[[str, bytes], None] = missing("index")
        self.index_remove_prefix: Callable[[str], None] = missing("index")
        self.timer: Callable[[int], int] = missing("host")
        self.watch_files: Callable[[str], int] = missing("folder")
        self.event_source: Callable[[str, str], int] = missing("HTTP source")
        self.close: Callable[[int], None] = missing("host")
        self.emit: Callable[[int, Layout, Sequence[Sequence[object]]], None] = missing("host")
        self.fault: Callable[[int, str], None] = missing("host")


current = Host()
