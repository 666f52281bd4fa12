#!/usr/bin/python3
"""The CPU time and memory of the commands that read large inputs.

Run it in a built tree. It needs GNU time, Redis and 1 GB for temporary files.
"""

import contextlib
import http.server
import random
import subprocess
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import paths, pprof, samples  # noqa: E402
from support.process import Daemon, output, scratch_folder  # noqa: E402
from support.tool import memtrack, start_redis  # noqa: E402

LINES, HOSTS, ROUTES = 1_000_000, 200, 1000
RUNS = 3


def show(title, *arguments):
    """The best of several runs. GNU time starts them, or the peak would be this script's."""
    def once():
        done = subprocess.run(["time", "--format=%U %S %M", paths.TOOL, *map(str, arguments)],
                              check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        user, system, kibibytes = map(float, done.stderr.split()[-3:])
        return user + system, kibibytes / 1024
    seconds, size = min(once() for _ in range(RUNS))
    print(f"| {title} | {seconds:.2f} s | {size:.0f} MiB |", flush=True)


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
    show("`logs`, a million lines", "logs", log)
    show("The same gzipped", "logs", f"{log}.gz")


def save_profile(path, stacks, dice):
    """Each stack is 40 of 4,000 frames deep, and has its outer half in common with many."""
    frames = [pprof.Frame(f"step_{n}", f"/srv/shop/part_{n % 300}.rb", n, offset=n)
              for n in range(4000)]
    trunks = [dice.sample(frames, 20) for _ in range(50)]
    path.write_bytes(pprof.encode(*(
        (dice.sample(frames, 20) + dice.choice(trunks), [9, dice.randrange(1 << 24), 1, 1 << 16],
         {"route": f"/shop/section-{number % 200}"}) for number in range(stacks))))
    return path


def time_profiles(folder, stacks):
    dice = random.Random(1)
    first, second = (save_profile(folder / name, stacks, dice) for name in ("a.pb.gz", "b.pb.gz"))
    show(f"`report`, {stacks:,} stacks", "report", first)
    show("The same with `--flame`", "report", "--flame", first)
    show("`save` of it", "save", "--output=/dev/null", first)
    show("`diff` of two", "diff", first, second)
    show("`merge` of two", "merge", "--output=/dev/null", first, second)


def time_check(folder, routes):
    snapshot = samples.save_snapshot(folder / "check.json", *map(busy_route, range(routes)))
    memtrack("check", "--save", folder / "baseline", snapshot)
    show(f"`check`, {routes:,} routes against a baseline", "check", "--baseline",
         folder / "baseline", snapshot)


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
    show(f"`routes`, {HOSTS} hosts of {ROUTES:,} routes, from Redis", "routes", "--redis",
         redis.url)
    show("The same with `--html`", "routes", "--html", "--redis", redis.url)
    show("The same with `--json`", "routes", "--json", "--redis", redis.url)
    show("The same from URLs", "routes", *urls)
    files = [folder / f"{host}.json" for host in range(HOSTS)]
    for path in files:
        path.symlink_to(snapshot)
    show("The same from saved `?json` files", "routes", *files)
    show("`push` of one host", "push", "--once", "--redis", redis.url, snapshot)


with scratch_folder() as scratch, contextlib.ExitStack() as servers:
    print("| Task | CPU time | Peak memory |\n|---|--:|--:|")
    for size in 1000, 10000:
        time_profiles(scratch, size)
        time_check(scratch, size)
    time_logs(scratch)
    time_routes(scratch, servers)
