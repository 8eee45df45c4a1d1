"""Requests over `wasi:http`."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import event_source, outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

from . import ConfigurationError, SourceError, _host
from ._wit import raising
from .http import Response

READ_BYTES = 64 << 10
# The most that WASI takes at once.
WRITE_BYTES = 4096
METHODS: dict[str, wasi.Method] = {"GET": wasi.Method_Get(), "HEAD": wasi.Method_Head(), "POST": wasi.Method_Post()}


def send(url: str, method: str = "GET", headers: Mapping[str, str] | None = None, body: bytes = b"") -> Response:
    parts, fields = urlsplit(url), wasi.Fields()
    for name, value in (headers or {}).items():
        try:
            fields.append(name, value.encode())
        except Err:
            raise ValueError(f"the header {name!r} is malformed") from None
    request = wasi.OutgoingRequest(fields)
    try:
        request.set_method(METHODS[method])
        request.set_scheme(wasi.Scheme_Http())
        request.set_authority(parts.netloc)
        request.set_path_with_query(parts._replace(scheme="", netloc="", fragment="").geturl())
        outgoing = request.body()
        pending = outgoing_handler.handle(request, None)
    except Err:
        raise ValueError(f"{url!r} is malformed; escape its parts with urllib.parse.quote") from None
    # A write fails when the host has refused the request already, and then its answer says why.
    with suppress(Err):
        with outgoing.write() as stream:
            for start in range(0, len(body), WRITE_BYTES):
                stream.blocking_write_and_flush(body[start : start + WRITE_BYTES])
        wasi.OutgoingBody.finish(outgoing, None)
    with pending, pending.subscribe() as answered:
        answered.block()
        match pending.get():
            case Ok(Ok(response)):
                return read(url, method, response)
            case Ok(Err(wasi.ErrorCode_InternalError(str(text)))):
                # The host's errors read `BLAME: MESSAGE`.
                blame, _, message = text.partition(": ")
                raise {"source": SourceError, "configuration": ConfigurationError}.get(blame, RuntimeError)(message)
            case other:
                raise RuntimeError(f"the request for {url} failed: {other}")


def read(url: str, method: str, response: wasi.IncomingResponse) -> Response:
    with response, response.headers() as fields, response.consume() as body, body.stream() as stream:
        headers = {name: value.decode("latin-1") for name, value in fields.entries()}
        content = bytearray()
        try:
            while True:
                content += stream.blocking_read(READ_BYTES)
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise SourceError(f"the reply from {url} broke off") from None
        return Response(url, response.status(), bytes(content), headers, method)


_host.current.send = send
_host.current.event_source = raising(event_source.open)
