"""Which ends of a worker are deaths, and what is told of them and of a run that was killed."""

import contextlib
import json
import mmap
import os
import signal
from pathlib import Path

import pytest

from support import MB, agents, compiler
from support.process import wait_for

FILES = {"big.php": "<?php $text = str_repeat('x', 100000000); sleep(60);",
         "wait.php": "<?php touch('@ROOT@/var/waiting'); sleep(60);",
         "small.php": "<?php"}
LAZY = """
static void serve(request_rec *r)
{
    void *volatile block = malloc(100000000);
    sleep(60);
    free(block);
}"""
BROKEN = ["AH01067|AH01075|died"]
MOD_PHP = dict(conf="php_admin_value memory_limit 512M", modules=["php"], files=FILES, allow=BROKEN)


def start(httpd, daemon, workers=1, pool=""):
    server = agents.front(httpd, agents.FASTCGI, FILES, allow=BROKEN)
    master = agents.php_fpm(daemon, server, f"pm = static\npm.max_children = {workers}\n{pool}",
                            ["memory_limit=512M"])
    wait_for(lambda: len(agents.children(master)) == workers, "the workers")
    return server, master


def wait_for_size(pid, size):
    """Not through the status page, which would read the size for the module."""
    def anon_bytes():
        _, resident, shared = map(int, Path(f"/proc/{pid}/statm").read_text().split()[:3])
        return (resident - shared) * mmap.PAGESIZE
    wait_for(lambda: anon_bytes() > size, "the pages to be touched")


def the_death(server):
    [death] = server.snapshot_when(lambda now: now["deaths"], "the death")["deaths"]
    return death


def saved_run(server):
    return json.loads((server.root / "logs/memtrack/state.json").read_text())["runs"][0]


@pytest.mark.parametrize("by_signal", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_that_is_killed_after_one_allocation_has_its_size(httpd, daemon, by_signal):
    server, master = start(httpd, daemon)
    [pid] = agents.children(master)
    with server.begin("/big.php"):
        wait_for_size(pid, 100 * MB)
        os.kill(pid, by_signal)
        wait_for(lambda: pid not in agents.children(master), "its end")
        death = the_death(server)
    assert (death["backend"], death["pid"]) == ("shop", pid)
    assert 100 * MB < death["anon_bytes"] < 115 * MB
    assert 100 * MB < server.snapshot()["backends"][0]["sizing"]["worker_bytes"] < 115 * MB


def test_of_workers_that_die_together_the_largest_is_told(httpd, daemon):
    server, master = start(httpd, daemon, workers=3)
    server.load(["/small.php"], each=30)
    with server.begin("/big.php"):
        [(busy, _)] = wait_for(lambda: [(worker["pid"], request) for worker
                                        in agents.workers(server.snapshot())
                                        for request in worker["running"]], "the request")
        wait_for_size(busy, 100 * MB)
        for pid in sorted(agents.children(master), key=lambda pid: pid != busy):
            os.kill(pid, signal.SIGKILL)
        # The largest takes the longest to end.
        now = server.snapshot_when(lambda now: len(now["deaths"]) > 1 and busy in [
            death["pid"] for death in now["deaths"]], "the deaths")
    assert f"Worker {busy} of shop died" in now["server"]["summary"]
    assert "while GET /big.php held" in now["server"]["summary"]


def test_an_allocation_that_stays_untouched_is_not_taken_for_size(httpd, tmp_path):
    server = httpd("prefork", compiler.module(tmp_path, "lazy.c", LAZY), allow=BROKEN)
    [pid] = wait_for(server.children, "the child")
    server.get("/habit/ok")
    wait_for(lambda: (server.root / "logs/memtrack/state.json").exists(), "the state")
    with server.begin("/lazy/"):
        wait_for(lambda: (run := saved_run(server))["running"] and not run["estimated"]
                 and run["running"][0]["bytes"] >= 100 * MB, "the size to be measured")
        server.kill(pid)
    death = the_death(server)
    assert death["anon_bytes"] < 20 * MB and not death["estimated"]


def test_sigterm_in_a_small_request_is_a_death_that_names_it(httpd, daemon):
    server, master = start(httpd, daemon)
    with server.begin("/wait.php"):
        wait_for((server.root / "var/waiting").exists, "the script")
        os.kill(agents.children(master)[0], signal.SIGTERM)
        assert [request["url"] for request in the_death(server)["running"]] == ["/wait.php"]


def test_sigterm_ends_a_child_in_a_request_as_a_death_and_an_idle_one_as_none(httpd):
    server = httpd("prefork", children=2, **MOD_PHP)
    wait_for(lambda: len(server.children()) == 2, "the children")
    first = server.children()
    with server.begin("/wait.php"):
        wait_for((server.root / "var/waiting").exists, "the script")
        [(busy, _)] = server.snapshot().running()
        for pid in first:
            os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not set(first) & set(server.children()), "their end")
    death = the_death(server)
    assert (death["pid"], death["running"][0]["url"]) == (busy, "/wait.php")


def test_a_request_that_a_hard_restart_cuts_short_is_no_death(httpd):
    server = httpd("prefork", children=2, **MOD_PHP)
    with server.begin("/wait.php"):
        wait_for((server.root / "var/waiting").exists, "the script")
        server.restart()
    assert server.snapshot(requests=0)["deaths"] == []


@pytest.mark.parametrize("by_signal, deaths", [(signal.SIGKILL, 1), (signal.SIGTERM, 0)])
def test_a_workers_end_just_after_a_reload_of_httpd(httpd, daemon, by_signal, deaths):
    server, master = start(httpd, daemon)
    server.get("/small.php")
    [worker] = agents.workers(agents.wait_for_workers(server, 1))
    server.graceful()
    os.kill(worker["pid"], by_signal)
    server.get("/habit/ok")
    now = server.snapshot_when(
        lambda now: worker["pid"] not in [each["pid"] for each in agents.workers(now)], "its end")
    assert len(now["deaths"]) == deaths
    if deaths:
        assert now["deaths"][0]["running_requests"] is None
        assert "not known: an agent tells only of large requests" in server.status().text


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_a_child_that_is_killed_just_after_a_reload_is_a_death(httpd, mpm):
    server = httpd(mpm, children=2, allow=BROKEN)
    wait_for(lambda: len(server.children()) == 2, "the children")
    with server.begin("/habit/heap?bytes=30000000&ms=60000"):
        [(pid, _)] = server.snapshot_when(lambda now: now.running(), "the request").running()
        server.graceful()
        server.kill(pid)
        assert the_death(server)["pid"] == pid
    server.kill_all()  # httpd can take ten seconds to stop the spare child that it starts now


@pytest.mark.parametrize("ending", ["stop", "reload", "all at once"])
def test_workers_that_get_no_cpu_when_php_fpm_ends_them_are_no_deaths(httpd, daemon, ending):
    server, master = start(httpd, daemon, workers=40)
    server.load(["/small.php"], each=120)
    workers = agents.children(master)
    with server.begin("/wait.php"):
        wait_for((server.root / "var/waiting").exists, "the script")
        if ending == "all at once":
            os.killpg(master.pid, signal.SIGTERM)
        else:
            for pid in workers:
                os.kill(pid, signal.SIGSTOP)
            os.kill(master.pid, signal.SIGTERM if ending == "stop" else signal.SIGUSR2)
        now = server.snapshot_when(
            lambda now: not set(workers) & {each["pid"] for each in agents.workers(now)},
            "the workers to go")
    assert now["deaths"] == []
    if ending == "reload":
        server.get("/small.php")


def test_requests_that_fill_a_child_together_are_said_to(httpd):
    server = httpd("event", allow=BROKEN)
    [pid] = wait_for(server.children, "the child")
    with contextlib.ExitStack() as stack:
        for number in range(10):
            stack.enter_context(server.begin(f"/habit/heap/{number}?bytes=10000000&ms=60000"))
        wait_for_size(pid, 100 * MB)
        server.snapshot_when(lambda now: now["children"][0]["running_bytes"] > 91 * MB, "all ten")
        server.kill(pid)
    death = the_death(server)
    assert death["running_requests"] == 10 and 91 * MB < death["running_bytes"] < 102 * MB
    summary = server.snapshot()["server"]["summary"]
    assert "10 requests held " in summary and "mostly for GET /habit/heap/{id}" in summary


@pytest.mark.parametrize("child_goes_first", [False, True])
def test_a_killed_run_tells_of_a_request_of_one_allocation(httpd, child_goes_first):
    server = httpd("prefork", **MOD_PHP)
    [pid] = wait_for(server.children, "the child")
    wait_for((server.root / "logs/memtrack/state.json").exists, "the state")
    with server.begin("/big.php"):
        wait_for_size(pid, 100 * MB)
        wait_for(lambda: saved_run(server)["running"], "the request to be saved")
        if child_goes_first:
            server.kill(pid)
            server.get("/habit/ok")
            wait_for(lambda: saved_run(server)["deaths"], "the death to be saved")
        server.kill_all()
    now = server.start().snapshot(requests=0)
    assert 100 * MB < now["previous_runs"][0]["largest_anon_bytes"] < 115 * MB
    assert "was killed while GET /big.php held" in now["server"]["summary"]
