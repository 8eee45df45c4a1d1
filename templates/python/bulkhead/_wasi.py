"""Requests over `wasi:http`."""

from urllib.parse import urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

from . import ConfigurationError, SourceError
from .http import Response

READ_BYTES = 64 << 10


def send(url: str) -> Response:
    parts = urlsplit(url)
    request = wasi.OutgoingRequest(wasi.Fields())
    try:
        request.set_scheme(wasi.Scheme_Http())
        request.set_authority(parts.netloc)
        request.set_path_with_query(parts._replace(scheme="", netloc="", fragment="").geturl())
        pending = outgoing_handler.handle(request, None)
    except Err:
        raise ValueError(f"{url!r} is malformed; escape its parts with urllib.parse.quote") from None
    with pending, pending.subscribe() as answered:
        answered.block()
        match pending.get():
            case Ok(Ok(response)):
                return read(url, response)
            case Ok(Err(wasi.ErrorCode_InternalError(str(text)))):
                # The host's errors read `BLAME: MESSAGE`.
                blame, _, message = text.partition(": ")
                raise {"source": SourceError, "configuration": ConfigurationError}.get(blame, RuntimeError)(message)
            case other:
                raise RuntimeError(f"the request for {url} failed: {other}")


def read(url: str, response: wasi.IncomingResponse) -> Response:
    with response, response.headers() as fields, response.consume() as body, body.stream() as stream:
        headers = {name: value.decode("latin-1") for name, value in fields.entries()}
        content = bytearray()
        try:
            while True:
                content += stream.blocking_read(READ_BYTES)
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise SourceError(f"the reply from {url} broke off") from None
        return Response(url, response.status(), bytes(content), headers)
