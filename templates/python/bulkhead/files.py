"""Read-only access to the folders that the operator granted."""

from pathlib import Path

from . import _host


def folder(name: str) -> Path:
    """The folder granted for the need `files.NAME`. `describe` runs again whenever something in it changes."""
    return _host.current.folder(name)
