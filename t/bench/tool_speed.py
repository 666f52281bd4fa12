#!/usr/bin/python3
"""How fast `memtrack logs` and `memtrack routes` are, each beside a plain copy of the same bytes.

Run it in a built tree. It needs GNU time, curl, Redis and 1 GB for temporary files.
"""

import contextlib
import http.server
import subprocess
import sys
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import paths, samples  # noqa: E402
from support.process import Daemon, output, scratch_folder  # noqa: E402
from support.tool import memtrack, start_redis  # noqa: E402

LINES, HOSTS, ROUTES = 1_000_000, 200, 1000
RUNS = 3


def best_run(command):
    """Its seconds and peak MiB. GNU time starts it, or the peak would be this script's."""
    def once():
        start = time.perf_counter()
        done = subprocess.run(["time", "--format=%M", *map(str, command)], check=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        return time.perf_counter() - start, int(done.stderr.split()[-1]) >> 10
    return min(once() for _ in range(RUNS))


def show(title, arguments, plain_name, plain):
    (seconds, size), (reference, _) = best_run([paths.TOOL, *arguments]), best_run(plain)
    print(f"{title:44}{seconds:6.2f} s in {size:3} MiB, "
          f"{seconds / reference:5.1f} times {plain_name}", flush=True)


def time_logs(folder):
    log = folder / "gcstat.log"
    with open(log, "w") as lines:
        lines.write(samples.HEADER)
        for number in range(LINES):
            lines.write(samples.log_line(
                number, f"/shop/section-{number * 7919 % ROUTES}/{{id}}", pid=number % 16,
                kept_bytes=number if number % 5 == 0 else 0, pool_bytes=number % 90000,
                heap_bytes=number * 31 % 900000, heap_calls=number % 999))
    output("gzip", "--keep", log)
    show("logs, a million lines", ["logs", log], "cut -d, -f31", ["cut", "-d,", "-f31", log])
    show("logs, gzipped", ["logs", f"{log}.gz"], "zcat", ["zcat", f"{log}.gz"])


def busy_route(number):
    figures = {f"{name}_{kind}": 1234567 + number for kind in ("sum", "max", "mean")
               for name in samples.COLUMNS[samples.COLUMNS.index("peak_bytes"):-4]}
    peaks = [{"up_to_bytes": 4096 << bucket, "requests": 100} for bucket in range(10)]
    return samples.route(f"/shop/section-{number}/{{id}}", **figures, peaks=peaks)


def serve(stack, body):
    """A stand-in for one host's status page, since 200 real servers would share our cores."""
    class Page(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)
    server = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Page))
    threading.Thread(target=server.serve_forever, args=[60], daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/memtrack-status"


def time_routes(folder, stack):
    def daemon(command, ready):
        started = Daemon(command, folder / "redis.log", ready)
        stack.callback(started.stop)
        return started
    redis = start_redis(daemon)
    snapshot = samples.save_snapshot(folder / "host.json", *map(busy_route, range(ROUTES)))
    for host in range(HOSTS):
        memtrack("push", "--once", "--redis", redis.url, "--name", f"web{host}", snapshot)
    key = "memtrack:default:host:web0"
    compact = output("redis-cli", "-p", redis.port, "hget", key, "snapshot")
    urls = [serve(stack, compact.encode()) for _ in range(HOSTS)]
    curl = "curl", ["curl", "--silent", *urls]
    title = f"routes, {HOSTS} hosts of {ROUTES:,}"
    show(f"{title} from Redis", ["routes", "--redis", redis.url], *curl)
    show(f"{title} as HTML", ["routes", "--html", "--redis", redis.url], *curl)
    show(f"{title} as JSON", ["routes", "--json", "--redis", redis.url], *curl)
    show(f"{title} from URLs", ["routes", *urls], *curl)
    files = [folder / f"{host}.json" for host in range(HOSTS)]
    for path in files:
        path.symlink_to(snapshot)
    show(f"{title} from JSON files", ["routes", *files], *curl)


with scratch_folder() as scratch, contextlib.ExitStack() as servers:
    time_logs(scratch)
    time_routes(scratch, servers)
