"""Private key-value data on disk, so that a connector can parse once in `describe` and answer each range with a seek.

`describe` starts from what the last one left, and alone may write. Its changes are published with its catalog.
"""

from . import _host


def get(key: str) -> bytes | None:
    return _host.current.index_get(key)


def put(key: str, value: bytes) -> None:
    """Stores a value of up to 16 MiB under a key of up to 1 KiB."""
    _host.current.index_put(key, value)


def remove_prefix(prefix: str) -> None:
    _host.current.index_remove_prefix(prefix)
