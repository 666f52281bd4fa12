"""httpd and its backends under load, while processes are killed, stopped and reloaded at random
and the disk fills. No answer may change, and whatever is lost must be owned up to. Application
servers are also inspected without a break, and no copy may stay behind."""

import contextlib
import http.client
import os
import random
import re
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import MB, agents, servers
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


def client(server, answers, ending, quota):
    """Counts what came of its requests: `answered` or `failed`."""
    outcomes = Counter()
    while not (ending.is_set() and outcomes["answered"] >= quota):
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)
        with contextlib.closing(connection):
            for turn, path in enumerate(list(answers) * 5):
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
                assert (response.status, body) == (200, answers[path])
                outcomes["answered"] += 1
    return outcomes


class Havoc:
    """`costs` names the methods that disturb, and says what each may cost."""

    costs = {"kill_child": "requests", "kill_worker": "requests",
             # It ends mod_wsgi's daemons with the requests that they are serving.
             "reload_httpd": "requests",
             "kill_collector": "lines", "stop_collector": "lines",
             "stop_child": "nothing", "stop_worker": "nothing"}

    def __init__(self, server):
        self.server, self.chance = server, random.Random(0)

    def rounds(self, count, answers, requests):
        """Disturbs that often under load, and yields how, and what the clients saw."""
        kinds = list(self.costs)
        for turn in range(count):
            if turn % len(kinds) == 0:
                self.chance.shuffle(kinds)
            kind, ending = kinds[turn % len(kinds)], threading.Event()
            with ThreadPoolExecutor(CLIENTS) as threads:
                clients = [threads.submit(client, self.server, answers, ending,
                                          requests / count / CLIENTS) for _ in range(CLIENTS)]
                try:
                    time.sleep(self.chance.uniform(0.05, 0.3))
                    getattr(self, kind)()
                finally:
                    ending.set()
            outcomes = sum((each.result() for each in clients), Counter())
            assert self.costs[kind] == "requests" or not outcomes["failed"], kind
            yield kind, outcomes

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


class HavocWithPhp(Havoc):
    costs = {**Havoc.costs, "reload_php": "requests", "fill_disk": "lines"}

    def __init__(self, server, php, disk):
        super().__init__(server)
        self.php, self.disk = php, disk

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
    havoc, books = HavocWithPhp(server, php, disk), Books(server, disk / "gcstat.log")
    sums, sizes = Counter(), []
    for kind, outcomes in havoc.rounds(rounds, ANSWERS, requests):
        cost = havoc.costs[kind]
        figures = balance(books, outcomes, cost)
        print(kind, dict(outcomes + figures))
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


# Each has enough objects for its copy to be caught at work, and computes its answer from them.
RUBY = """ROWS = Array.new(150_000) { |n| { number: n, text: n.to_s } }
SEEN = []
run lambda { |env|
  SEEN << 'x' * 3000 if env['PATH_INFO'] == '/leak'
  first = rand(ROWS.size - 100)
  rows = ROWS[first, 100] = ROWS[first, 100].map { _1.transform_values(&:dup) }
  [200, {}, [rows.sum { _1[:text].to_i - first }.to_s]]
}
"""
ASGI = """import asyncio, random
ROWS = [{'number': [n], 'text': str(n)} for n in range(150_000)]
SEEN = []
async def application(scope, receive, send):
    if scope['type'] != 'http':
        return
    if scope['path'] == '/leak':
        SEEN.append(bytearray(3000))
    first = random.randrange(len(ROWS) - 100)
    rows = ROWS[first:first + 100] = [dict(row) for row in ROWS[first:first + 100]]
    await asyncio.sleep(0)
    await send({'type': 'http.response.start', 'status': 200, 'headers': []})
    await send({'type': 'http.response.body',
                'body': b'%d' % sum(int(row['text']) - first for row in rows)})
"""
APP_ANSWERS = {f"/app/{name}": b"4950" for name in ("leak", "sum", "profiled")}
INSPECTED = "MemTrackAdmin On\n<Location /app/profiled>\nMemTrackProfile On\n</Location>\n"
FORGIVING_PROXY = {**agents.PROXY, "conf": agents.PROXY["conf"].replace("\n", " retry=0\n")}


def state_of(pid):
    """Its name and the letter of its state, or None once it has been reaped."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return re.search(r"\((.*)\) (.)", Path(f"/proc/{pid}/stat").read_text()).groups()


class HavocWithCopies(Havoc):
    """Workers and collectors are disturbed while a copy is at work. `revive` does a service
    manager's job, and `seen` has every copy that was met."""

    costs = {**Havoc.costs, "kill_copy": "nothing", "stop_copy": "nothing",
             "abandon_copy": "nothing", "orphan_stopped_copy": "requests"}

    def __init__(self, server, revive):
        super().__init__(server)
        self.revive, self.seen = revive, set()

    def workers(self):
        listed = agents.workers(self.server.status("json&limit=1").json())
        return {each["pid"] for each in listed if (state_of(each["pid"]) or "Z")[-1] != "Z"}

    def copies(self, workers):
        """{copy: its worker}"""
        found = {copy: worker for worker in workers for copy in agents.copies_of(worker)}
        self.seen.update(found)
        return found

    def _catch_copy(self):
        """Returns a copy that has been stopped in its walk, and its worker."""
        def catch():
            self.server.get("/memtrack-status", None, "POST", body="action=inspect")
            for copy, worker in self.copies(self.workers()).items():
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    if "Seccomp:\t2" in Path(f"/proc/{copy}/status").read_text():
                        os.kill(copy, signal.SIGSTOP)
                        wait_for(lambda: (state_of(copy) or "Z")[-1] in "TZ", "the copy to stop")
                        return state_of(copy) == ("memtrack-copy", "T") and (copy, worker)
        return wait_for(catch, "a copy at work")

    def _worker(self):
        copy, worker = self._catch_copy()
        os.kill(copy, signal.SIGCONT)
        return worker

    def kill_worker(self):
        self._kill_worker(self._worker())

    def _kill_worker(self, worker):
        os.kill(worker, signal.SIGKILL)
        self.revive()

    def kill_collector(self):
        self._worker()
        super().kill_collector()

    def stop_collector(self):
        self._worker()
        super().stop_collector()

    def kill_copy(self):
        os.kill(self._catch_copy()[0], signal.SIGKILL)

    def stop_copy(self):
        self._pause(self._catch_copy()[0])

    def abandon_copy(self):
        copy, _ = self._catch_copy()
        wait_for(lambda: not state_of(copy), "the end of a copy that nobody continues")

    def orphan_stopped_copy(self):
        self._kill_worker(self._catch_copy()[1])


@contextlib.contextmanager
def demanding_inspections(server):
    """Yields the inspections that are seen meanwhile, and what the page says of failed ones."""
    ending, done, notices = threading.Event(), set(), set()

    def demand():
        while not ending.wait(0.1):
            with contextlib.suppress(ConnectionError, http.client.HTTPException):
                server.get("/memtrack-status", None, "POST", body="action=inspect")
                now = server.status("json&limit=1").json()
                done.update((each["pid"], each["cpu_micros"]) for each in now["inspections"])
                notices.update(each["text"] for each in now["server"]["notices"]
                               if each["subject"] == "inspections")
    with ThreadPoolExecutor() as threads:
        demands = threads.submit(demand)
        try:
            yield done, notices
        finally:
            ending.set()
    demands.result()


def puma(httpd, daemon):
    server = agents.front(httpd, FORGIVING_PROXY, {"config.ru": RUBY}, INSPECTED, children=2,
                          allow=EXPECTED_LINES)
    agents.puma(daemon, server, "--workers", 2, "--threads", "3:3", "--preload")
    agents.wait_for_workers(server, 2)
    return server, lambda: None


def passenger(httpd, daemon):
    return servers.passenger(httpd, {"config.ru": RUBY}, INSPECTED, children=2,
                             allow=[*EXPECTED_LINES, r"\[:error\]"]), lambda: None


def uvicorn(httpd, daemon):
    server = agents.front(httpd, FORGIVING_PROXY, {"app.py": ASGI}, INSPECTED, children=2,
                          allow=EXPECTED_LINES)
    started = []

    def start():
        if started:
            started.pop().process.wait()
        started.append(agents.run(daemon, server, "uvicorn", "--no-access-log", "--uds",
                                  server.root / "var/app.sock", "app:application"))
    start()
    return server, start


@pytest.mark.parametrize("start", [puma, passenger, uvicorn])
def test_havoc_amid_inspections(httpd, daemon, pytestconfig, start):
    server, revive = start(httpd, daemon)
    havoc, sums = HavocWithCopies(server, revive), Counter()
    rounds = max(pytestconfig.option.restarts // 3, len(havoc.costs))
    server.get("/app/sum")
    workers = wait_for(havoc.workers, "a worker")
    with demanding_inspections(server) as (inspections, notices):
        for kind, outcomes in havoc.rounds(rounds, APP_ANSWERS, 200 * rounds):
            print(kind, dict(outcomes), len(inspections))
            sums += outcomes
            ended = {pid for pid in workers if (state_of(pid) or "Z")[-1] == "Z"}
            if kind != "reload_httpd" or start != passenger:
                assert len(ended) <= (kind in ("kill_worker", "orphan_stopped_copy")), kind
            count = len(inspections)
            wait_for(lambda: server.get("/app/sum", None).status == 200
                     and len(inspections) > count + 1, f"inspections to go on after {kind}")
            workers = havoc.workers()
    print(f"{rounds} rounds: {dict(sums)}; {len(inspections)} inspections; {notices}")
    assert set(re.findall(r"signal (\d+)", str(notices))) <= {str(signal.SIGKILL.value)}
    wait_for(lambda: not havoc.copies(workers) and not any(map(state_of, havoc.seen)),
             "every copy to end and be reaped")
    assert not {"/app/sum", "/app/profiled"} & set(server.snapshot(requests=0).growing())
