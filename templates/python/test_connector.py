import unittest
from datetime import UTC, datetime

import connector
from bulkhead import GOOD, SourceError
from bulkhead.http import Response
from bulkhead.testing import Harness, Sent


def source(request: Sent) -> object:
    match request.path, request.query.get("page"):
        case "/tags", None:
            return {"items": ["flow"], "next": "https://inner.example/tags?page=2"}
        case "/tags", "2":
            return {"items": ["level"], "next": None}
        case _:
            return {"items": [{"time": "2026-03-01T07:55:00Z", "value": 1.5}], "next": None}


class ConnectorTest(unittest.TestCase):
    def test_lists_the_tags_of_every_page(self) -> None:
        self.assertEqual(list(Harness(connector, http={"api": source}).describe().paths), ["flow", "level"])

    def test_keeps_the_leading_row(self) -> None:
        harness = Harness(connector, http={"api": source})
        harness.describe()
        rows = harness.get_range("flow", datetime(2026, 3, 1, 8, tzinfo=UTC), datetime(2026, 3, 1, 9, tzinfo=UTC))
        self.assertEqual(rows, [(datetime(2026, 3, 1, 7, 55, tzinfo=UTC), 1.5, GOOD)])

    def test_a_web_page_is_not_an_empty_catalog(self) -> None:
        harness = Harness(connector, http={"api": lambda request: Response("", 200, b"<html>Sign in</html>")})
        self.assertRaises(SourceError, harness.describe)
