"""`bulkhead build` writes this file from the manifest. Each of these modules adds a capability to the host."""

from importlib import import_module

CAPABILITIES: list[str] = [
    "._sql",  # needs.sql
    "._wasi",  # needs.http
]

for capability in CAPABILITIES:
    import_module(capability, __package__)
