import json
import unittest
from datetime import UTC, datetime
from unittest.mock import patch

import connector
from bulkhead import GOOD, Request, SourceError
from bulkhead.http import Response

PAGES = {
    "http://api/tags": {"items": ["flow"], "next": "https://inner.example/v1/tags?page=2"},
    "http://api/tags?page=2": {"items": ["level"], "next": None},
    "http://api/tags/flow/samples": {"items": [{"time": "2026-03-01T07:55:00Z", "value": 1.5}], "next": None},
}
MORNING = Request("flow", datetime(2026, 3, 1, 8, tzinfo=UTC), datetime(2026, 3, 1, 9, tzinfo=UTC))


def source(url: str) -> Response:
    return Response(url, 200, json.dumps(PAGES[url.partition("?from=")[0]]).encode(), {"bulkhead-base-path": "/v1"})


class ConnectorTest(unittest.TestCase):
    @patch("bulkhead.http.send", source)
    def test_lists_the_tags_of_every_page(self) -> None:
        self.assertEqual(list(connector.describe({}).paths), ["flow", "level"])

    @patch("bulkhead.http.send", source)
    def test_keeps_the_leading_row(self) -> None:
        rows = connector.get_range(MORNING, {}).rows
        self.assertEqual(list(rows), [(datetime(2026, 3, 1, 7, 55, tzinfo=UTC), 1.5, GOOD)])

    @patch("bulkhead.http.send", lambda url: Response(url, 200, b"<html>Sign in</html>"))
    def test_a_web_page_is_not_an_empty_catalog(self) -> None:
        self.assertRaises(SourceError, connector.describe, {})
