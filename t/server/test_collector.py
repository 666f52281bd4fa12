"""The collector's life: who starts it, as whom it runs, and what ends it."""

import os
import signal
import time
from pathlib import Path

import pytest

from support import MPMS
from support.memory import READABLE_CHILDREN
from support.process import output, wait_for


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def has_ended(pid):
    try:
        return status_of(pid)["State"][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("mpm", MPMS)
def test_there_is_one_through_reloads_and_none_after_a_stop(httpd, mpm):
    server = httpd(mpm, children=2)
    for reload in (server.graceful, server.restart, server.graceful):
        reload()
    collector = server.collector()
    wait_for(lambda: "0" not in status_of(collector)["Uid"], "it to give up root")
    assert int(status_of(collector)["CapPrm"][0], 16) == 0
    assert collector not in [child["pid"] for child in server.snapshot()["children"]]
    server.stop()
    assert has_ended(collector)
    assert "the collector has ended" not in server.log()


@pytest.mark.parametrize("by_signal", [signal.SIGKILL, signal.SIGTERM])
def test_the_parent_starts_another(httpd, by_signal):
    server = httpd()
    first = server.collector()
    os.kill(first, by_signal)
    wait_for(lambda: set(server.collectors()) - {first}, "another collector")
    assert server.snapshot()["deaths"] == []


def test_it_ends_with_a_killed_parent_even_if_it_is_stopped(httpd):
    server = httpd("prefork")
    collector = server.collector()
    wait_for(lambda: int(status_of(collector)["voluntary_ctxt_switches"][0]) > 3, "its loop")
    os.kill(collector, signal.SIGSTOP)
    os.kill(server.daemon.pid, signal.SIGKILL)
    try:
        wait_for(lambda: has_ended(collector), "the collector to end")
    finally:
        server.daemon.kill()


def logged(server):
    """How many requests have a line in the children's files."""
    return sum(line[0] != "#" for path in (server.root / "logs/memtrack").glob("gcstat*")
               for line in path.read_text().splitlines())


def test_a_stopped_one_costs_no_request_and_what_is_dropped_is_counted(httpd):
    server = httpd("event")
    collector = server.collector()
    os.kill(collector, signal.SIGSTOP)
    server.load(["/hello.txt"], each=20_000, clients=4)
    now = server.snapshot()["server"]
    assert now["requests"] == 20_000 and now["dropped_messages"] > 0
    os.kill(collector, signal.SIGCONT)

    def dropped():
        return server.snapshot()["server"]["dropped_messages"]
    wait_for(lambda: logged(server) + dropped() == 20_000, "each line to be written or counted")
    assert f"\nmemtrack_dropped_messages_total {dropped()}\n" in server.status("prometheus").text
    assert f"DroppedMessages: {dropped()}\n" in server.status("auto").text
    assert f"{dropped()} log lines" in server.status().text


def test_lines_wait_for_the_next_collector_and_outlive_their_child(httpd):
    server = httpd("prefork", allow=["child .* died"])
    collector = server.collector()
    os.kill(collector, signal.SIGSTOP)
    server.load(["/hello.txt"], each=100)
    server.settle()
    server.kill(*server.children())
    server.kill(collector)
    wait_for(lambda: logged(server) == 100, "the next collector to write them")


def test_it_follows_logrotate_and_a_new_path(httpd):
    server = httpd("event", "MemTrackUrlLog logs/urls.log all")
    logs = server.root / "logs"
    for name in ("first", "second", "third"):
        server.get(f"/habit/ok/{name}")
        server.settle()
        if name == "first":
            (logs / "urls.log").rename(logs / "urls.log.1")
        else:
            server.configure("MemTrackUrlLog logs/moved.log all")
        server.graceful()
    for log, name in {"urls.log.1": "first", "urls.log": "second", "moved.log": "third"}.items():
        [line] = server.log(log).splitlines()
        assert f"/habit/ok/{name}" in line


def test_children_make_no_system_call_for_a_line(httpd):
    def writes(tracked):
        server = httpd("prefork", f"KeepAlive Off\n{READABLE_CHILDREN}", tracked=tracked)
        server.load(["/hello.txt"], each=1000)
        [child] = server.children()
        counters = output("setpriv", "--reuid", status_of(child)["Uid"][0], "--regid",
                          status_of(child)["Gid"][0], "--keep-groups", "cat", f"/proc/{child}/io")
        return int(counters.partition("syscw:")[2].split()[0])
    assert writes(tracked=True) - writes(tracked=False) < 100


def test_it_sleeps_while_the_server_is_idle_and_wakes_for_a_request(httpd):
    server = httpd()
    collector = server.collector()

    def sleeps_for_a_second():
        before = status_of(collector)["voluntary_ctxt_switches"]
        time.sleep(1)
        return status_of(collector)["voluntary_ctxt_switches"] == before
    wait_for(sleeps_for_a_second, "the collector to sleep")
    server.get("/hello.txt")
    wait_for(lambda: logged(server) == 1, "the line, well before its next tick", seconds=5)
