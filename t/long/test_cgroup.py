"""Sizing, inspections and the OOM killer under a real limit, in a control group of the test's own.

The group is made below the one that the tests run in, so any limit on that one still holds."""

import os
import re
from pathlib import Path

import pytest

from support import MB, agents, holders
from support.process import wait_for

LIMIT = 300 << 20
PHP = {"small.php": "<?php echo strlen(str_repeat('x', 40000000));",
       "export.php": "<?php while (true) { $rows[] = str_repeat('x', 1000000); usleep(1000); }"}


class Group:
    def __init__(self):
        own = Path("/proc/self/cgroup").read_text()
        self.is_version_1 = ":memory:" in own
        parent = re.search(r":memory:(.*)" if self.is_version_1 else r"(?m)^0::(.*)", own)[1]
        self.folder = Path("/sys/fs/cgroup" + "/memory" * self.is_version_1 + parent,
                           f"memtrack-test-{os.getpid()}")
        self.prefix = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self.folder]

    def limit(self):
        memory, swap = (("memory.limit_in_bytes", "memory.swappiness") if self.is_version_1
                        else ("memory.max", "memory.swap.max"))
        assert (self.folder / memory).exists(), \
            f"{self.folder.parent} must pass its memory controller on"
        (self.folder / memory).write_text(str(LIMIT))
        if (self.folder / swap).exists():
            (self.folder / swap).write_text("0")

    def kills(self):
        events = self.folder / ("memory.oom_control" if self.is_version_1 else "memory.events")
        return int(re.search(r"(?m)^oom_kill (\d+)", events.read_text())[1])


@pytest.fixture
def group():
    """It comes first among a test's fixtures, so that it goes after their processes."""
    made = Group()
    made.folder.mkdir()
    try:
        made.limit()
        yield made
    finally:
        wait_for(lambda: not (made.folder / "cgroup.procs").read_text(), "the group to empty")
        made.folder.rmdir()


def test_as_many_children_as_are_advised_fit_and_twice_as_many_do_not(group, httpd):
    spike = "/habit/heap?bytes=40000000"

    def spike_in_all(children):
        server = httpd("prefork", children=children, prefix=group.prefix, allow=["died "])
        connections = [server.begin(f"{spike}&ms=3000") for _ in range(children)]
        for connection in connections:
            with connection:
                connection.recv(1)
        return server

    server = spike_in_all(1)
    sizing = server.snapshot(requests=1)["sizing"]
    server.stop()
    assert (sizing["limit_source"], sizing["limit_bytes"]) == ("cgroup", LIMIT)
    assert 4 <= sizing["children_that_fit"] <= 7
    spike_in_all(sizing["children_that_fit"]).stop()
    assert group.kills() == 0
    spike_in_all(2 * sizing["children_that_fit"])
    assert group.kills() > 0


def test_the_request_for_which_a_child_is_killed_is_named(group, httpd):
    server = httpd("prefork", children=2, prefix=group.prefix, allow=["died "])
    with server.begin(f"/habit/heap/fatal?bytes={2 * LIMIT}"):
        now = server.snapshot_when(lambda now: now["deaths"], "the death")
    assert group.kills() == len(now["deaths"]) == 1
    assert "/habit/heap/fatal" in now["server"]["summary"]


def test_the_request_for_which_a_worker_is_killed_is_named(group, httpd, daemon):
    server = agents.front(httpd, agents.FASTCGI, PHP, allow=["died ", r"\[proxy_fcgi:"])
    agents.php_fpm(daemon, server, settings=["memory_limit=-1"], prefix=group.prefix)
    server.get("/small.php")
    now = server.snapshot_when(
        lambda now: any((each["sizing"]["worker_bytes"] or 0) > 40 * MB
                        for each in now["backends"] if each["agent"]), "the pool's peak")
    [sizing] = [each["sizing"] for each in now["backends"] if each["agent"]]
    assert sizing["limit_bytes"] == LIMIT and 4 <= sizing["workers_that_fit"] <= 6

    server.get("/export.php", expect=503)
    now = server.snapshot_when(lambda now: now["deaths"], "the death")
    [death] = now["deaths"]
    assert group.kills() == 1 and death["backend"] == "shop" and death["anon_bytes"] > LIMIT / 2
    assert "/export.php" in now["server"]["summary"]


def test_a_worker_near_its_limit_is_not_copied(group, httpd, daemon):
    source = f"{holders.PYTHON}\nBALLAST = b'x' * {LIMIT * 3 // 4}"
    server = holders.gunicorn(httpd, daemon, source=source, conf="MemTrackAdmin On",
                              program=[*group.prefix, "gunicorn"])
    worker = server.get("/app/neighbour").text
    server.snapshot_when(lambda now: now["server"]["inspectable"], "the first request's record")
    server.get("/memtrack-status", 303, "POST", body="action=inspect")
    server.get("/app/neighbour")
    server.snapshot_when(lambda now: "too little memory is free" in str(now["server"]["notices"]),
                         "the refusal")
    assert server.get("/app/neighbour").text == worker and group.kills() == 0
