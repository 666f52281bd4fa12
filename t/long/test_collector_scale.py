"""The collector at ten times the usual children and routes, and at more than it can take."""

import os
import re
import signal
import time

from support import MB
from support.memory import READABLE_CHILDREN, private_bytes
from support.process import wait_for

PARTS = 6


def lines_in(log):
    with log.open("rb") as file:
        return sum(not line.startswith(b"#") for line in file)


def cpu_seconds(pid):
    with open(f"/proc/{pid}/schedstat") as file:
        return int(file.read().split()[0]) / 1e9


def sizes_at_rest(pid):
    """Those of /proc/PID/status, at a moment when it waits for work."""
    def look():
        with open(f"/proc/{pid}/status") as file:
            status = file.read()
        found = re.findall(r"(\w+):\s+(\d+) kB", status)
        return "State:\tS" in status and {name: int(size) * 1024 for name, size in found}
    return wait_for(look, "the collector to rest")


def peak_anon_bytes(pid):
    """Its peak resident size, less the pages of files and of the segment that it has now."""
    sizes = sizes_at_rest(pid)
    return sizes["VmHWM"] - sizes["RssShmem"] - sizes["RssFile"]


def test_it_stays_small_and_flat_with_many_children_and_routes(httpd, pytestconfig):
    children, routes = pytestconfig.option.children, pytestconfig.option.routes
    server = httpd("prefork", f"{READABLE_CHILDREN}\nMemTrackMaxRoutes {routes}\n"
                   'MemTrackRoute "%{QUERY_STRING}"', children=children)
    server.snapshot_when(lambda now: now["server"]["children"] == children, "all children",
                         "limit=1")
    collector, sizes = server.collector(), []
    paths = [f"/habit/ok?route{number}" for number in range(routes)]
    before = cpu_seconds(collector)
    for _ in range(PARTS):
        server.load(paths, each=1)
        server.load(paths[:20], each=children - 2, clients=children - 2)
        sizes.append(sizes_at_rest(collector)["RssAnon"])
    hours, loaded = server.root / "logs/memtrack/state.json.hours", time.time()

    def is_summed_up():
        server.load(paths[:100], each=children - 2, clients=children - 2)
        return hours.stat().st_mtime > loaded
    wait_for(is_summed_up, "a minute's summary while all children log", seconds=120)
    sizes.append(sizes_at_rest(collector)["RssAnon"])
    now = server.snapshot("limit=1")["server"]
    most = peak_anon_bytes(collector)
    micros = (cpu_seconds(collector) - before) / server.sent * 1e6
    print(f"{children} children, {now['routes']:,} routes, {server.sent:,} requests at "
          f"{micros:.1f} us each; bytes at rest {sizes}; at most {most:,} for a moment")
    assert server.collector() == collector and now["routes"] >= 0.99 * routes
    assert hours.stat().st_size > 0.4 * MB
    assert most < 30 * MB and min(sizes[-3:]) - min(sizes[:3]) < 2 * MB


def test_what_it_cannot_take_is_dropped_and_counted(httpd, pytestconfig):
    """No client can send ten times as fast as httpd answers, so the collector is slowed instead:
    it may run for 10 ms after each 20,000 requests."""
    server = httpd("event", f"{READABLE_CHILDREN}\nMemTrackGcstatLog logs/gcstat.log", children=2)
    collector, sizes = server.collector(), []
    for _ in range(PARTS):
        os.kill(collector, signal.SIGSTOP)
        server.load(["/hello.txt"], each=20_000, clients=4)
        sizes.append(private_bytes(collector))
        os.kill(collector, signal.SIGCONT)
        time.sleep(0.01)

    def balances():
        now = server.snapshot("limit=1")["server"]
        lines = lines_in(server.root / "logs/gcstat.log")
        return lines + now["dropped_messages"] == now["requests"] == server.sent and now
    now = wait_for(balances, "each request to be logged or counted as dropped")
    print(f"{now['dropped_messages']:,} of {server.sent:,} dropped; private bytes {sizes}")
    assert now["dropped_messages"] > 0 and max(sizes) < 30 * MB
