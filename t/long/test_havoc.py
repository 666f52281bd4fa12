"""httpd and its backends under load, while processes are killed, stopped and reloaded at random
and the disk fills. No answer may change, and whatever is lost must be owned up to."""

import contextlib
import http.client
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import MB, agents
from support.memory import READABLE_CHILDREN, private_bytes
from support.mounts import after_mounting
from support.process import PATIENCE_SECONDS, wait_for

CLIENTS = 4
CONF = f"""
{READABLE_CHILDREN}
MemTrackGreedy 2M
MemTrackGcstatLog disk/gcstat.log
MemTrackUrlLog off
MemTrackState disk/state.json
WSGIDaemonProcess shop processes=2 threads=2
WSGIScriptAlias /python @ROOT@/www/app.py process-group=shop application-group=%{{GLOBAL}}
"""
FILES = {
    "page.php": '<?php echo "page\\n";',
    "spike.php": '<?php $rows = str_repeat("x", 3000000); echo strlen($rows);',
    "app.py": """kept = []
def application(environ, start):
    kept.append(bytearray(3000) if environ['PATH_INFO'] == '/leak' else None)
    start('200 OK', [('Content-Length', '7')])
    return [b'python\\n']
"""}
ANSWERS = {"/hello.txt": b"hello\n", "/habit/leak?bytes=2000": b"ok\n",
           "/habit/heap?bytes=3000000": b"ok\n", "/page.php": b"page\n", "/spike.php": b"3000000",
           "/python/leak": b"python\n"}
# What httpd and mod_wsgi say of a worker that has gone, and the module of a death or a full disk.
EXPECTED_LINES = [r"\[memtrack:warn.*( died |No space left)", r"\[(proxy\w*|wsgi):", "AH00011"]


def client(server, ending, quota):
    """Counts what came of its requests: `answered` or `failed`."""
    outcomes = Counter()
    while not (ending.is_set() and outcomes["answered"] >= quota):
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)
        with contextlib.closing(connection):
            for turn, path in enumerate(list(ANSWERS) * 5):
                try:
                    connection.request("GET", path)
                    response = connection.getresponse()
                    body = response.read()
                except (ConnectionError, http.client.HTTPException):
                    outcomes["failed"] += turn == 0  # a server may close a kept-alive connection
                    break
                if response.status >= 500:
                    outcomes["failed"] += 1
                    break
                assert (response.status, body) == (200, ANSWERS[path])
                outcomes["answered"] += 1
    return outcomes


class Havoc:
    """Each public method is one disturbance. `costs` says what it may cost."""

    costs = {"kill_child": "requests", "kill_worker": "requests", "reload_php": "requests",
             # It ends mod_wsgi's daemons with the requests that they are serving.
             "reload_httpd": "requests",
             "kill_collector": "lines", "stop_collector": "lines", "fill_disk": "lines",
             "stop_child": "nothing", "stop_worker": "nothing"}

    def __init__(self, server, php, disk):
        self.server, self.php, self.disk, self.chance = server, php, disk, random.Random(0)

    def _child(self):
        return self.chance.choice(self.server.status("json&limit=1").json()["children"])["pid"]

    def _worker(self):
        now = self.server.snapshot_when(agents.workers, "a worker", "limit=1")
        return self.chance.choice(agents.workers(now))["pid"]

    def _pause(self, pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(self.chance.uniform(0.1, 2))
            os.kill(pid, signal.SIGCONT)

    def kill_child(self):
        with contextlib.suppress(ProcessLookupError):
            self.server.kill(self._child())

    def kill_worker(self):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._worker(), signal.SIGKILL)

    def kill_collector(self):
        self.server.kill(self.server.collector())

    def stop_child(self):
        self._pause(self._child())

    def stop_worker(self):
        self._pause(self._worker())

    def stop_collector(self):
        self._pause(self.server.collector())

    def reload_httpd(self):
        self.server.graceful()

    def reload_php(self):
        old = set(agents.children(self.php))
        os.kill(self.php.pid, signal.SIGUSR2)
        wait_for(lambda: set(agents.children(self.php)) - old, "php-fpm's new workers")

    def fill_disk(self):
        with (self.disk / "ballast").open("wb", buffering=0) as file:
            with contextlib.suppress(OSError):
                while file.write(bytes(MB)):
                    pass
        time.sleep(1)
        (self.disk / "ballast").unlink()


class Books:
    """What the server says that it has counted, dropped and written, since the last reading."""

    def __init__(self, server, log):
        self.server, self.log, self.before = server, log, Counter()
        self.commas = log.read_text().splitlines()[0].count(",")

    def read(self):
        now = self.server.status("json&window=all&limit=1").json()["server"]
        self.totals = Counter(counted=now["requests"],
                              dropped=now["dropped_messages"] + now["dropped_log_lines"])
        lines = [line for line in self.log.read_text().splitlines() if line[:1] != "#"]
        return self.totals - self.before + Counter(
            written=sum(line.count(",") == self.commas for line in lines))

    def close(self):
        self.before = self.totals
        os.truncate(self.log, 0)


def balance(books, outcomes, cost):
    """The round's figures once they add up. A request that was cut off may or may not count."""
    slack = CLIENTS if cost == "requests" else 0
    readings = []

    def adds_up():
        readings.append(now := books.read())
        return (readings[-2:-1] == [now]
                and outcomes["answered"] - slack <= now["counted"]
                <= outcomes["answered"] + outcomes["failed"] + slack
                and now["counted"] - slack <= now["written"] + now["dropped"]
                and now["written"] <= now["counted"])
    try:
        wait_for(lambda: time.sleep(0.3) or adds_up(), "the books to balance")
    except AssertionError as error:
        raise AssertionError(f"clients saw {outcomes}, and the server {readings[-1]}") from error
    books.close()
    return readings[-1]


def test_havoc(httpd, daemon, pytestconfig):
    rounds, requests = pytestconfig.option.restarts, pytestconfig.option.requests
    server = agents.front(httpd, agents.FASTCGI, FILES, CONF, ["wsgi"], children=2, start=False,
                          allow=EXPECTED_LINES)
    (server.root / "disk").mkdir()
    server.command[:0] = after_mounting(f"-t tmpfs -o size=32m small {server.root}/disk")
    disk = Path(f"/proc/{server.start().daemon.pid}/root{server.root}/disk")
    php = agents.php_fpm(daemon, server, "pm = static\npm.max_children = 2")
    wait_for((disk / "gcstat.log").read_text, "the header")
    havoc, books = Havoc(server, php, disk), Books(server, disk / "gcstat.log")
    kinds, sums, sizes = list(Havoc.costs), Counter(), []
    for turn in range(rounds):
        if turn % len(kinds) == 0:
            havoc.chance.shuffle(kinds)
        kind, ending = kinds[turn % len(kinds)], threading.Event()
        cost = Havoc.costs[kind]
        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [threads.submit(client, server, ending, requests / rounds / CLIENTS)
                       for _ in range(CLIENTS)]
            try:
                time.sleep(havoc.chance.uniform(0.05, 0.3))
                getattr(havoc, kind)()
            finally:
                ending.set()
        outcomes = sum((each.result() for each in clients), Counter())
        figures = balance(books, outcomes, cost)
        print(kind, dict(outcomes + figures))
        assert cost == "requests" or not outcomes["failed"]
        assert cost != "nothing" or figures["dropped"] <= 1, "one message may be cut off"
        sums += outcomes + figures
        sizes.append(private_bytes(server.collector()))

    now = server.status("json&window=all").json()
    culprits = {row["route"]: row["culprits"][0]["location"] for row in now["routes"]
                if row["culprits"]}
    print(f"{rounds} rounds: {dict(sums)}; the collector had at most {max(sizes):,} bytes")
    assert culprits["/spike.php"].endswith("spike.php:1")
    assert "mod_habits.c:" in culprits["/habit/heap"]
    assert max(sizes) < 30 * MB and "set aside" not in server.log()
