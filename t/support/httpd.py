"""A private httpd on loopback, with mod_memtrack and the fixture module mod_habits."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from . import config, paths
from .config import STATUS
from .process import PATIENCE_SECONDS, Daemon, free_port, is_listening, output, wait_for
from .snapshot import Snapshot

STARTED = "resuming normal operations"
COLLECTOR = "httpd-memtrack"
ROUTINE_LOG_LINES = [
    r"^\[[^]]*\] \[\w*:(notice|info|debug|trace\d)\](?!.*exit signal)",
    # With a fixed number of children, a busy server is at its limit by design.
    r"AH(00161|00286|00287|00484|10159):",
    # A stop closes the socket of a request that has just been answered.
    r"Bad file descriptor: AH03092:",
]


def request_bytes(path, keep_alive=False):
    connection = "keep-alive" if keep_alive else "close"
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: {connection}\r\n\r\n".encode()


def read_to_end(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Httpd:
    """One server in the folder `root`: www/ is served, var/ is writable, logs/ is as Debian's.

    `conf`     directives; in them and in `files`, @ROOT@ and @PORT@ are filled in
    `modules`  stock modules by name: "php", "http2", "rewrite"
    `files`    {path under www/: text or bytes}; a text that starts with #! is executable
    `tracked`  False leaves mod_memtrack out
    `allow`    patterns of the error-log lines that the test expects
    `env`, `prefix`  more environment, and a command that runs httpd
    """

    def __init__(self, root, mpm="event", conf="", modules=(), files=None, children=1,
                 tracked=True, allow=(), env=None, prefix=(), port=None):
        assert paths.MODULE.exists() and paths.HABITS.exists(), "run `make test-programs` first"
        self.root, self.allow, self.env, self.tracked = root, list(allow), env, tracked
        self.port = port or free_port()
        self.command = [*prefix, paths.httpd_program(), "-f", root / "httpd.conf"]
        self.daemon = None
        self.sent = 0  # requests so far, apart from those for the status page
        self._base = config.base(mpm, modules, children, tracked)
        (root / "logs").mkdir(mode=0o750)
        (root / "var").mkdir()
        (root / "var").chmod(0o777)
        (root / "mime.types").write_text(config.MIME_TYPES)
        self.configure(conf)
        for name, content in {"hello.txt": "hello\n", **(files or {})}.items():
            self.write(name, content)

    def _fill_in(self, text):
        return text.replace("@ROOT@", str(self.root)).replace("@PORT@", str(self.port))

    def configure(self, conf):
        """Replaces the test's directives, for the next start or graceful restart."""
        (self.root / "httpd.conf").write_text(self._fill_in(f"{self._base}{conf}\n"))

    def write(self, name, content):
        path = self.root / "www" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else self._fill_in(content).encode()
        path.write_bytes(data)
        path.chmod(0o755 if data.startswith(b"#!") else 0o644)

    # The process.

    def run(self, *options):
        """Runs httpd once on this configuration, as for -t or -L."""
        return subprocess.run([*self.command, *options], capture_output=True, text=True,
                              timeout=PATIENCE_SECONDS)

    def start(self):
        starts = self._starts()
        self.daemon = Daemon([*self.command, "-DFOREGROUND"], self.root / "logs/error.log",
                             ready=lambda: self._starts() > starts, env=self.env)
        self._let_collector_name_itself()
        return self

    def _let_collector_name_itself(self):
        """Until then it looks like a child. Some servers have none, so this gives up quietly."""
        deadline = time.monotonic() + (1 if self.tracked else 0)
        with contextlib.suppress(FileNotFoundError):
            wait_for(lambda: time.monotonic() >= deadline or self.collectors(), "the collector")

    def stop(self):
        if self.daemon:
            # Debian 13's event MPM can crash by itself if it is stopped as a connection closes.
            time.sleep(0.03)
            self.daemon.stop()

    def graceful(self):
        self._restart(signal.SIGUSR1)

    def restart(self):
        self._restart(signal.SIGHUP)

    def _restart(self, by_signal):
        starts = self._starts()
        self.daemon.process.send_signal(by_signal)
        wait_for(lambda: self._starts() > starts, "httpd to restart")

    def _starts(self):
        return self.log().count(STARTED)

    def _offspring(self):
        """{pid: name} of every process that the parent has started."""
        pid, names = self.daemon.pid, {}
        for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                names[int(word)] = Path(f"/proc/{word}/comm").read_text().strip()
        return names

    def children(self):
        """The pids of the parent's children, apart from the collector."""
        return [pid for pid, name in self._offspring().items() if name != COLLECTOR]

    def collectors(self):
        return [pid for pid, name in self._offspring().items() if name == COLLECTOR]

    def collector(self):
        """Its pid, once there is exactly one."""
        return wait_for(lambda: len(pids := self.collectors()) == 1 and pids[0], "one collector")

    def kill(self, child):
        """Returns once the parent has reaped it.

        Until then it may still accept a connection, and httpd itself loses count of its children
        if it restarts.
        """
        os.kill(child, signal.SIGKILL)
        wait_for(lambda: child not in self._offspring(), "the parent to learn of the death")

    def kill_all(self):
        """As the OOM killer can. Returns once the server can be started again."""
        self.daemon.kill()
        self.allow.append("AH00098: pid file")
        wait_for(lambda: not is_listening(self.port), "the children to go")

    def log(self, name="error.log"):
        path = self.root / "logs" / name
        return path.read_text(errors="replace") if path.exists() else ""

    def complaints(self):
        """The error log's warnings, crashes and stray output that the test did not expect."""
        expected = [*ROUTINE_LOG_LINES, *self.allow]
        return [line for line in self.log().splitlines()
                if not any(re.search(pattern, line) for pattern in expected)]

    # Requests.

    def url(self, path=STATUS):
        return f"http://127.0.0.1:{self.port}{path}"

    def get(self, path, expect=200, method="GET", headers=None, body=None):
        """One request on a connection of its own. `expect=None` accepts any status.

        It returns when httpd hangs up, so that requests end in the order in which they were sent.
        """
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        with contextlib.closing(client):
            client.request(method, path, body, {"Connection": "close", **(headers or {})})
            with client.sock.dup() as connection:
                answer = client.getresponse()
                response = Response(answer.status, answer.headers, answer.read())
                with contextlib.suppress(ConnectionResetError):
                    read_to_end(connection)
        if not path.startswith(STATUS):
            self.sent += 1
        assert expect in (None, response.status), \
            f"{path} answered {response.status}, not {expect}: {response.body[:300]}"
        return response

    def connect(self, data=b""):
        """A bare connection that has sent `data`. Its requests are not counted in `sent`."""
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        connection.sendall(data)
        return connection

    def begin(self, path):
        """Sends a request without waiting for its answer, and returns the connection."""
        return self.connect(f"GET {path} HTTP/1.0\r\n\r\n".encode())

    def load(self, urls, each, clients=1, h2=False):
        """Every path in `urls` `each` times, in turn, on `clients` kept-alive connections."""
        assert each % clients == 0, "each client must go through the whole list"
        total = len(urls) * each
        said = output("h2load", "-n", total, "-c", clients, "-i", "-",
                      *(["-m", 4] if h2 else ["--h1"]),
                      input="".join(f"{self.url(path)}\n" for path in urls))
        assert all(part in said for part in (f" {total} done", " 0 errored", " 0 5xx")), said
        self.sent += total

    # The status handler.

    def status(self, query="", **options):
        return self.get(f"{STATUS}?{query}" if query else STATUS, **options)

    def settle(self, requests=None):
        """Waits until `requests` are recorded since the start, by default all that were sent.

        A request's account closes a moment after its response has gone out.
        """
        wanted = self.sent if requests is None else requests
        self.snapshot_when(lambda now: now["server"]["requests"] >= wanted,
                           f"{wanted} requests to be recorded", "window=all&limit=1")

    def snapshot(self, query="", requests=None):
        """The ?json answer, once the server has settled."""
        self.settle(requests)
        return self._read_snapshot(query)

    def snapshot_when(self, condition, what, query=""):
        """The first ?json answer that meets `condition`."""
        def look():
            now = self._read_snapshot(query)
            return condition(now) and now
        return wait_for(look, what)

    def _read_snapshot(self, query):
        return Snapshot(self.status(f"json&{query}").json())
