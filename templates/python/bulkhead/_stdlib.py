"""Prepares what Python's standard library would load late, from files that a plugin does not have."""

import io
import zoneinfo
from importlib import import_module

LATE_IMPORTS = ["_strptime", "encodings.cp1252", "encodings.latin_1", "encodings.utf_8_sig", "encodings.utf_16"]
# `bulkhead build` supplies this module.
ZONES: dict[str, bytes] = import_module("bulkhead_tzdata").ZONES


def load_zone(key: str) -> io.BytesIO:
    if key not in ZONES:
        raise zoneinfo.ZoneInfoNotFoundError(f"there is no time zone {key!r}; give an IANA name such as Europe/Berlin")
    return io.BytesIO(ZONES[key])


for module in LATE_IMPORTS:
    import_module(module)
zoneinfo.reset_tzpath([])
setattr(import_module("zoneinfo._common"), "load_tzdata", load_zone)  # noqa: B010
zoneinfo.available_timezones = lambda: set(ZONES)
