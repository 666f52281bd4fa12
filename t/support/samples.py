"""Snapshots and gcstat logs with known contents, written without the module."""

import csv
import io
import json
import time
from datetime import datetime, timedelta

MIB = 1 << 20
COLUMNS = """time pid vhost method handler route status micros rss_bytes anon_bytes vsize_bytes
    kept_bytes size_read overlapped external spike greedy peak_bytes pool_bytes pool_calls
    heap_bytes heap_calls connection_bytes rss_delta_bytes vsize_delta_bytes grows releases
    app_peak_bytes app_gc_runs app_gc_micros app_objects""".split()
HEADER = "#" + ",".join(COLUMNS) + "\n"
START = datetime(2026, 2, 28, 23, 59, 50)


def log_line(number, route, **cells):
    """The line of the `number`th request, a hundred to the second."""
    moment = START + timedelta(milliseconds=10 * number)
    cells = {"time": moment.isoformat(timespec="milliseconds") + "Z", "pid": 100,
             "vhost": "shop.example:443", "method": "GET", "handler": "php", "route": route,
             "status": 200, "micros": 900, "rss_bytes": 30 * MIB, "anon_bytes": 10 * MIB,
             "vsize_bytes": 300 * MIB, "size_read": 1, "peak_bytes": 20000, **cells}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(
        cells.get(name, "" if name.startswith("app_") else 0) for name in COLUMNS)
    return text.getvalue()


def route(name, requests=1000, peak=MIB, **members):
    return {"id": name, "vhost": "shop.example:443", "method": "GET", "handler": "php",
            "route": name, "verdict": "ok", "requests": requests, "peak_bytes_max": peak,
            "peak_bytes_sum": peak * requests, "kept_bytes": 0,
            "peaks": [{"up_to_bytes": peak, "requests": requests}], **members}


def growing(name, per_request, **members):
    return route(name, verdict="growing", growth_bytes_per_request=per_request,
                 kept_bytes=1000 * per_request, **members)


def culprit(size, location="/srv/export.php:41", kind="kept"):
    frame = {"location": location, "function": "rows", "package": "shop"}
    return {**frame, "package_kind": "plugin", "kind": kind, "bytes": size, "percent": 100,
            "stack": [frame]}


def save_snapshot(path, *routes, age_seconds=0, boot_bytes=8 * MIB, **members):
    path.write_text(json.dumps({
        "format": 1,
        "server": {"time": int(time.time()) - age_seconds, "generation": 0, "verdict": "ok",
                   "window_seconds": 14400, "requests": sum(row["requests"] for row in routes)},
        "children": [{"pid": 7, "generation": 0, "birth_bytes": boot_bytes}],
        "routes": routes, **members}))
    return path
