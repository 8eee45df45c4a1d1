"""What the host offers in every call, beside Python's own `logging`."""

from . import _host


def is_granted(need: str) -> bool:
    """Whether a need such as `sql.db` is granted. Only one with `optional = true` may not be."""
    return _host.current.is_granted(need)


def report(subject: str, problem: str, dropped: int = 0) -> None:
    """Tells the operator that `subject` has a `problem` that cost `dropped` values. Say what mends it."""
    _host.current.report(subject, problem, dropped)
