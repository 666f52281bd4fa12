"""The collector's life: who starts it, as whom it runs, and what ends it."""

import os
import signal
from pathlib import Path

import pytest

from support import MPMS
from support.process import wait_for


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
