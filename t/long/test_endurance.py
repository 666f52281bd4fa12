"""Mixed load through graceful restarts and killed children, with every request accounted for."""

import itertools
import os
import random
import re
import statistics
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import KB, MPMS
from support.httpd import request_bytes
from support.memory import READABLE_CHILDREN, private_bytes
from support.process import wait_for

CLIENTS = 6
ROUNDS_PER_KILL = 4
CONNECTION_REQUESTS = 50
LONG_LIFE_SHARE, PARTS = 5, 10
SHORTEST_LIFE = 40_000  # requests; a threaded child warms up for the first four parts of these
# Free memory that is cached for each thread grows by chance, as more threads happen to be busy at
# once. Without those caches, and APR's, the noise is about a tenth of FLAT_BYTES.
NO_MALLOC_CACHES = ":".join(f"glibc.malloc.{setting}" for setting in (
    "arena_max=1", "tcache_count=0", "mmap_threshold=16384", "top_pad=0"))
FLAT_BYTES = 200 * KB
MODULES = ["include", "filter", "lua"]
CHILDREN = {"prefork": CLIENTS + 2, "worker": 2, "event": 2}
CONF = f"""
{READABLE_CHILDREN}
Options +Includes
AddOutputFilter INCLUDES .shtml
ErrorDocument 404 /hello.txt
<IfModule memtrack_module>
    <Location /habit/subpool>
        MemTrackProfile On
    </Location>
    <Location /page.shtml>
        MemTrackTrace On
    </Location>
</IfModule>"""
FILES = {"page.shtml": '<!--#include virtual="/habit/pool?bytes=5000" -->',
         "app.lua": 'function handle(r) r:puts("ok\\n") return 0 end'}
# How its routes' names begin: a path, in which {} is a new name each time, and the answer's text.
MIX = {
    "/*.txt": ("/hello.txt", b"hello\n"),
    "(not found)": ("/missing/{}", b"hello\n"),
    "/page.shtml": ("/page.shtml", b"ok\n"),
    "/app.lua": ("/app.lua", b"ok\n"),
    "/habit/ok/": ("/habit/ok/name{}x", b"ok\n"),
    "/habit/heap": ("/habit/heap/{}?bytes=100000", b"ok\n"),
    "/habit/subpool": ("/habit/subpool?bytes=30000", b"ok\n"),
    "/habit/map": ("/habit/map?bytes=20000", b"ok\n"),
    "/habit/cleanup": ("/habit/cleanup?bytes=20000", b"ok\n"),
    "/habit/cache": ("/habit/cache?bytes=2000", b"ok\n"),
}


def ask(connection, kind, number):
    """False if the connection ended before the whole answer came."""
    path, text = MIX[kind]
    answer = b""
    try:
        connection.sendall(request_bytes(path.format(number), keep_alive=True))
        while not answer.endswith(b"\r\n0\r\n\r\n" if b"chunked" in answer else text):
            if not (more := connection.recv(4096)):
                return False
            answer += more
    except ConnectionError:
        return False
    assert answer.startswith(b"HTTP/1.1 404" if kind == "(not found)" else b"HTTP/1.1 200")
    assert text in answer
    return True


class Load:
    """Clients that send at least `quota` requests in all, and go on until the block ends."""

    def __init__(self, server, quota, numbers):
        self.server, self.quota, self.numbers = server, quota, numbers
        self.answered, self.failed = Counter(), 0
        self._ending, self._threads = threading.Event(), ThreadPoolExecutor(CLIENTS)

    def __enter__(self):
        self._clients = [self._threads.submit(self._run) for _ in range(CLIENTS)]
        return self

    def __exit__(self, *error):
        self._ending.set()
        self._threads.shutdown()
        for answered, failed in (client.result() for client in self._clients):
            self.answered += answered
            self.failed += failed

    def _run(self):
        answered, failed, kinds = Counter(), 0, list(MIX)
        while not (self._ending.is_set() and answered.total() * CLIENTS >= self.quota):
            with self.server.connect() as connection:
                for turn in range(CONNECTION_REQUESTS):
                    number = next(self.numbers)
                    if not ask(connection, kind := kinds[number % len(kinds)], number):
                        # A server may close a connection that it has kept alive.
                        failed += turn == 0
                        break
                    answered[kind] += 1
        return answered, failed


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def recorded(server):
    """The requests of each kind, once no connection is open but the one that asks."""
    server.snapshot_when(
        lambda now: sum(child["open_connections"] for child in now["children"]) == 1,
        "connections to close", "limit=1")
    counts = Counter()
    for row in server.status("json&window=all").json()["routes"]:
        [kind] = [kind for kind in MIX if row["route"].startswith(kind)]
        counts[kind] += row["requests"]
    return counts


def disturb(server, chance, kills):
    old = list(filter(is_running, server.children()))
    server.status(chance.choice(["", "auto", "prometheus", "pprof"]))
    if kills:
        # Among those that have started: the module knows nothing of the others yet.
        started = [child["pid"] for child in server.status("json&limit=1").json()["children"]]
        server.kill(chance.choice([pid for pid in old if pid in started]))
    server.graceful()
    wait_for(lambda: not any(map(is_running, old)), "the old children to finish")


def parent_holdings(server):
    process = Path(f"/proc/{server.daemon.pid}")
    return (int(re.search(r"RssAnon:\s+(\d+)", (process / "status").read_text())[1]) * 1024,
            len(os.listdir(process / "fd")), (process / "maps").read_text().count("rw-s"))


@pytest.mark.parametrize("mpm", MPMS)
def test_restarts_and_kills_under_load(httpd, pytestconfig, mpm):
    rounds = pytestconfig.option.restarts
    server = httpd(mpm, CONF, MODULES, FILES, CHILDREN[mpm], allow=[r"\[memtrack:warn.* died "])
    chance, numbers = random.Random(0), itertools.count()
    before, sums, parent = Counter(), Counter(), []
    for turn in range(rounds):
        kills = turn % ROUNDS_PER_KILL == 1
        with Load(server, pytestconfig.option.requests / rounds, numbers) as load:
            disturb(server, chance, kills)
        after = recorded(server)
        lost, extra = load.answered - (after - before), (after - before) - load.answered
        # A kill can fall between a client's last answer and its account, or before its next one.
        assert not before - after
        assert max(lost.total(), extra.total(), load.failed) <= CLIENTS * kills, (turn, lost, extra)
        sums.update(answered=load.answered.total(), kills=int(kills), failed=load.failed,
                    lost=lost.total(), extra=extra.total())
        before = after
        parent.append(parent_holdings(server))

    early, late = parent[rounds // 4], parent[-1]
    print(f"{mpm}: {rounds} restarts, {dict(sums)}; parent's bytes {early[0]:,} to {late[0]:,}")
    assert server.status("json").json()["server"]["deaths"] == sums["kills"]
    assert late[0] - early[0] < 200 * KB and late[1:] == early[1:]


@pytest.mark.parametrize("mpm", MPMS)
def test_a_long_lived_child_is_flat(httpd, pytestconfig, mpm):
    clients, h2 = (1, False) if mpm == "prefork" else (4, mpm == "event")
    server = httpd(mpm, f"{CONF}\nMaxMemFree 1", MODULES + ["http2"] * h2, FILES,
                   env={"GLIBC_TUNABLES": NO_MALLOC_CACHES})
    [child], sizes, numbers = server.children(), [], itertools.count()
    requests = max(pytestconfig.option.requests // LONG_LIFE_SHARE, SHORTEST_LIFE)
    turns = requests // (PARTS * clients * len(MIX))
    for _ in range(PARTS):
        paths = [path.format(next(numbers)) for _ in range(turns) for path, _ in MIX.values()]
        server.load(paths, each=clients, clients=clients, h2=h2)
        sizes.append(private_bytes(child))
    print(f"{mpm}: {server.sent:,} requests; private bytes along the way: {sizes}")
    now = server.snapshot()
    assert now["server"]["requests"] == server.sent and now.growing() == []
    assert statistics.median(sizes[-3:]) - statistics.median(sizes[4:7]) < FLAT_BYTES
