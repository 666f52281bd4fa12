"""What goes wrong around the module, or to it, costs the server no request."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from support import MB, MPMS, config
from support.httpd import read_to_end
from support.memory import shared_segments
from support.mounts import after_mounting
from support.process import wait_for

WARNING = r"\[memtrack:warn"
MIXED = ["/hello.txt", "/habit/leak?bytes=20000", "/habit/pool/a?bytes=100000"]
FORMATS = ["", "auto", "json", "compact", "prometheus", "health", "pprof", "window=all",
           "group=handler", "json&sort=kept_bytes&window=all"]


def serves(server, each=40):
    server.load(MIXED, each=each, clients=2)


def read_every_format(server):
    for query in FORMATS:
        server.status(query)
    routes = server.status("json&limit=3").json()["routes"]
    for route in routes:
        server.status(f"route={route['id']}")


def scribble(server):
    segment = max(shared_segments(server.daemon.pid), key=len)
    with open(f"/proc/{server.daemon.pid}/mem", "r+b") as memory:
        memory.seek(segment.start)
        memory.write(random.Random(0).randbytes(len(segment)))


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_a_segment_of_random_bytes(httpd, mpm):
    server = httpd(mpm, "MemTrackAdmin On\nMemTrackTrace On\nMemTrackProfile On interval=4K",
                   children=2, allow=[WARNING])
    serves(server)
    server.settle()
    scribble(server)
    assert server.status("json").json()["server"]["requests"] != server.sent
    read_every_format(server)
    serves(server)

    server.kill(server.children()[0])
    server.graceful()
    serves(server)
    server.status(method="POST", body="action=reset", expect=303)
    read_every_format(server)

    # The parent's next round frees the slots of pids that are not its children.
    scribble(server)
    server.snapshot_when(lambda now: len(now["children"]) <= 4, "the parent's round", "limit=1")
    serves(server)
    read_every_format(server)


def test_a_death_just_before_a_reload_is_not_lost(httpd):
    server = httpd("prefork", children=2, allow=[WARNING])
    victim = server.snapshot()["children"][0]["pid"]
    server.daemon.process.send_signal(signal.SIGSTOP)
    os.kill(victim, signal.SIGKILL)
    wait_for(lambda: "zombie" in Path(f"/proc/{victim}/status").read_text(), "the child to die")
    server.daemon.process.send_signal(signal.SIGUSR1)
    server.daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: f"child {victim} died" in server.log(), "the death to be logged")
    assert [death["pid"] for death in server.snapshot()["deaths"]] == [victim]


def test_a_disk_that_fills_and_is_cleared(httpd):
    server = httpd("prefork", "MemTrackGcstatLog var/gcstat/%P.log\nMemTrackUrlLog var/urls.log",
                   children=2, start=False, allow=[WARNING])
    server.command[:0] = after_mounting(f"-t tmpfs -o size=8m small {server.root}/var")
    disk = Path(f"/proc/{server.start().daemon.pid}/root{server.root}/var")
    # Its room must also hold the lines that a slow collector has yet to write.
    (disk / "ballast").write_bytes(bytes((8 << 20) - 60_000))
    serves(server, each=1000)
    wait_for(lambda: server.log().count("No space left") == 2, "both logs to fail")
    now = server.snapshot()
    assert os.statvfs(disk).f_bavail == 0
    assert now["server"]["requests"] == server.sent
    assert [notice["subject"] for notice in now["server"]["notices"]].count("logs") == 2
    assert server.log().count("No space left on device") == 2

    (disk / "ballast").unlink()
    server.get("/habit/ok/afterwards")
    [line] = wait_for(lambda: [line for line in (disk / "urls.log").read_text().splitlines()
                               if "afterwards" in line], "the log to resume")
    assert line.count("GET") == 1, "a line that the full disk cut is not joined to the next"


@pytest.mark.parametrize("reader", ["/bin/true", "/usr/bin/head -c 5000", "/no/such/program"])
def test_a_log_pipe_whose_reader_dies(httpd, reader):
    conf = f'MemTrackGcstatLog "|${reader} >/dev/null 2>&1"'
    server = httpd("event", conf, allow=[WARNING, "AH00104", "AH00106", "AH00488"])
    serves(server, each=600)
    wait_for(lambda: re.search("AH0010[46]", server.log()), "httpd to find the reader dead")
    server.graceful()
    serves(server, each=600)
    assert server.snapshot()["server"]["requests"] == server.sent


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_no_proc(httpd, mpm):
    server = httpd(mpm, "MemTrackProfile On interval=4K", children=2,
                   prefix=after_mounting("-t tmpfs empty /proc"))
    serves(server)
    server.graceful()
    serves(server)
    now = server.snapshot()
    assert now["server"]["probes"]["process"] == "off" and now["parent"]["anon_bytes"] is None
    assert now["server"]["requests"] == server.sent
    assert now.route("/habit/leak")["heap_bytes_max"] >= 20000
    read_every_format(server)


def reload_during_a_request(server, conf):
    """An old child is still at work, with the old segment, when the new ones start."""
    with server.begin("/habit/heap?bytes=5000000&ms=1000") as connection:
        server.snapshot_when(lambda now: now.running(), "the slow request to start")
        old = {child["pid"] for child in server.status("json").json()["children"]}
        server.configure(conf)
        server.graceful()
        assert read_to_end(connection).endswith(b"ok\n")
    wait_for(lambda: not old & set(server.children()), "the old children to exit")


@pytest.mark.parametrize("mpm", MPMS)
def test_a_reload_that_changes_the_tables_size(httpd, mpm):
    server = httpd(mpm, children=2)
    segments = len(shared_segments(server.daemon.pid))
    for rows in 2, 20000:
        serves(server)
        reload_during_a_request(server, f"MemTrackMaxRoutes {rows}")
        server.sent = 0
        serves(server)
        now = server.snapshot()
        assert now["server"]["max_routes"] == rows and now["server"]["requests"] == server.sent
        assert now["deaths"] == []
    assert len(shared_segments(server.daemon.pid)) == segments


@pytest.mark.parametrize("mpm", MPMS)
def test_a_reload_that_drops_the_module_and_one_that_brings_it_back(httpd, mpm):
    server = httpd(mpm, config.MEMTRACK, children=2, tracked=False)
    serves(server)
    recorded = server.sent + 1
    reload_during_a_request(server, "")
    serves(server)
    server.status(expect=404)

    old = set(server.children())
    server.configure(config.MEMTRACK)
    server.graceful()
    wait_for(lambda: not old & set(server.children()), "the children without it to exit")
    server.get("/habit/leak/again?bytes=5000000")
    now = server.snapshot(requests=recorded + 1)
    assert now["server"]["requests"] == recorded + 1
    assert now["server"]["kept_bytes"] == pytest.approx(5 * MB, rel=0.1)
    assert {child["pid"] for child in now["children"]} <= set(server.children())
    assert now["deaths"] == []
