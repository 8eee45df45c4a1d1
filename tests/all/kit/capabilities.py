from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from bulkhead import GOOD, Catalog, Note, Reply, files, http, index, live, series, sql
from bulkhead.look_back import REACH, look_back

TEXT = series("text")
STORED = datetime(2026, 3, 1, 3, tzinfo=UTC)
beats = 0


def describe(settings):
    folder = files.folder("logs")
    logs = list(folder.rglob("*.log"))
    index.put("log", f"{logs[0].relative_to(folder)}: {logs[0].read_text('utf-8-sig')}".encode())
    notes = [Note("warning", f"{len(logs)} log", "beats")]
    return Catalog({"beats": TEXT}, {"case/[Case]": TEXT}, notes=notes, pushed=["beats"], reach=REACH)


def get_range(request, settings):
    time, value = request.start, None
    match request.parameters.get("Case"):
        case "index":
            value = index.get("log").decode()
        case "post":
            value = "{} {}".format(*http.post("http://api/echo", headers={"X-Plant": "Graz"}, json="x" * 10_000).json())
        case "sql":
            statement = "SELECT $1::timestamptz AS t, $2::text AS s, $3::int8 AS n, $4::bool AS b, $5::float8 AS x"
            [(time, text, number, flag, nothing)] = sql.query("db", statement, request.end, "it's", 7, True, None)
            value = f"{text} {number} {str(flag).lower()} {'null' if nothing is None else nothing}"
        case "look-back":
            time, value = look_back(time, lambda start, end: (STORED, "found") if start <= STORED <= end else None)
        case "zone":
            local = [at.astimezone(ZoneInfo("Europe/Berlin")) for at in (time, time + timedelta(days=90))]
            value = " and ".join(at.strftime("%H:%M %Z") for at in local)
            time = datetime.strptime("01.03.2026 07:00", "%d.%m.%Y %H:%M").replace(tzinfo=ZoneInfo("America/New_York"))
        case "no-file":
            (files.folder("logs") / "gone.log").read_text()
        case "no-table":
            sql.query("db", "SELECT * FROM nowhere")
        case "write-index":
            index.put("log", b"")
        case None:
            return Reply(TEXT, [])
    return Reply(TEXT, [(time, value, GOOD)])


def start(settings):
    live.timer(timedelta(milliseconds=50))


def on_event(event, settings):
    global beats
    for subscription in live.subscriptions():
        beats += 1
        subscription.emit(TEXT, [(datetime.now(UTC), f"beat {beats}", GOOD)])
