import unittest
from datetime import UTC, datetime

import connector
from bulkhead.sql import Rows
from bulkhead.testing import Harness

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


class HarnessTest(unittest.TestCase):
    def test_stands_in_for_every_capability(self):
        harness = Harness(
            connector,
            folders={"logs": "logs"},
            http={"api": lambda sent: [sent.headers["x-plant"], sent.method]},
            sql={"db": lambda statement, parameters: Rows({}, iter([tuple(parameters)]))},
        )
        harness.describe()
        values = [harness.get_range(f"case/{case}", NOON, NOON)[0][1] for case in ("index", "post", "sql")]
        self.assertEqual(values, ["site/kiln.log: Öl 61.5", "Graz POST", "it's 7 true null"])
        self.assertRaisesRegex(RuntimeError, "only the describe", harness.get_range, "case/write-index", NOON, NOON)

        subscription = harness.subscribe("beats")
        harness.deliver()
        harness.unsubscribe(subscription)
        harness.deliver()
        self.assertEqual([(path, row[1]) for path, row in harness.emitted], [("beats", "beat 1")])
