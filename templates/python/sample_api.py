"""A made-up source to try the connector on: `python3 sample_api.py [PORT]`. Delete it once you have a real one."""

import json
import sys
from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

TAGS = ["flow", "level", "pressure", "speed", "water temperature"]
STEP = 300
NEWEST = datetime.fromtimestamp(datetime.now(UTC).timestamp() // STEP * STEP, UTC)
COMMISSIONED = datetime(2026, 1, 5, 8, tzinfo=UTC)
TIMES = [COMMISSIONED] + [NEWEST - timedelta(seconds=age) for age in range(20 * 86_400, -1, -STEP)]
REQUESTS = count()


def sample(time: datetime) -> dict[str, object]:
    return {"time": time.isoformat(), "value": 12.75 if time == COMMISSIONED else time.minute / 2}


class Api(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        offset = int(query.get("offset", 0))
        items: list[str] | list[dict[str, object]]
        match [unquote(segment) for segment in url.path.split("/")]:
            case _ if next(REQUESTS) % 25 == 1:
                return self.answer(429, "slow down")
            case ["", "v1", "tags"]:
                total, items = len(TAGS), TAGS[offset : offset + 2]
            case ["", "v1", "tags", tag, "samples"] if tag in TAGS:
                after_start, end = (bisect_right(TIMES, datetime.fromisoformat(query[key])) for key in ("from", "to"))
                times = TIMES[max(after_start - 1, 0) : end]
                total = len(times)
                items = [sample(time) for time in times[offset : offset + 2000]]
            case _:
                return self.answer(404, "no such tag")
        offset += len(items)
        following = f"http://{self.headers['Host']}{url.path}?{urlencode({**query, 'offset': offset})}"
        self.answer(200, {"items": items, "next": following if offset < total else None})

    def answer(self, status: int, body: object) -> None:
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 8700), Api)
    print(f"serving http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
