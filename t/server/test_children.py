"""Children as they live and die, the parent across reloads, and how many children fit."""

import os
import re
from pathlib import Path

import pytest

from support import MB, MPMS, compiler
from support.process import scratch_folder, wait_for


def kernel_bytes(pid, name):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"(?m)^{name}:\s+(\d+) kB", status)[1]) * 1024


def test_each_part_of_a_child_matches_what_was_put_there(httpd):
    server = httpd("event", allow=["/habit/heap", "died at a size"])
    [pid] = wait_for(server.children, "the child")
    server.get("/habit/ok")
    young_bytes = kernel_bytes(pid, "RssAnon")
    server.load(["/habit/leak?bytes=1000000"], each=30, clients=3)
    with server.begin("/habit/heap?bytes=12000000&ms=60000"):
        server.snapshot_when(
            lambda now: now["children"][0]["anon_bytes"] > young_bytes + 41 * MB
            and now["children"][0]["running_bytes"] > 11 * MB,
            "the running request to have its memory")
        [child] = server.snapshot()["children"]
        assert child["rss_bytes"] == pytest.approx(kernel_bytes(pid, "VmRSS"), abs=2 * MB)
        assert child["anon_bytes"] == pytest.approx(kernel_bytes(pid, "RssAnon"), abs=2 * MB)
        server.kill(pid)
    assert child["pid"] == pid and child["requests"] == 31 and child["connections"] >= 4
    assert young_bytes / 3 < child["birth_bytes"] <= young_bytes
    assert child["kept_bytes"] == pytest.approx(30 * MB, rel=0.05)
    assert child["running_bytes"] == pytest.approx(12 * MB, rel=0.1)
    assert child["background_bytes"] < MB and child["pool_cache_bytes"] < 2 * MB
    assert abs(child["unseen_bytes"]) < 4 * MB
    assert child["anon_bytes"] <= child["anon_max_bytes"]


def test_an_idle_child_is_sampled_and_its_pss_follows_its_size(httpd):
    # In a container, root may not read the PSS of another user's process.
    as_one_user = ["setpriv", "--reuid=www-data", "--regid=www-data", "--clear-groups"]
    server = httpd("prefork", children=2, start=False, prefix=[] if os.geteuid() else as_one_user)
    for folder in server.root, server.root / "logs":
        folder.chmod(0o777)
    (server.root / "logs/error.log").touch()
    (server.root / "logs/error.log").chmod(0o666)
    now = server.start().snapshot_when(
        lambda now: sum(bool(child["anon_history"]["bytes"]) for child in now["children"]) == 2,
        "the parent to sample both children")
    assert now["server"]["requests"] == 0
    assert all(0 < child["anon_history"]["bytes"][-1] < 20 * MB for child in now["children"])
    server.get("/habit/leak?bytes=30000000")
    grown, idle = server.snapshot()["children"]
    assert 30 * MB < grown["pss_bytes"] <= grown["rss_bytes"]
    assert 0 < idle["pss_bytes"] < idle["rss_bytes"]


@pytest.mark.parametrize("mpm", MPMS)
def test_a_killed_child_leaves_its_story(httpd, mpm):
    server = httpd(mpm, children=2, allow=["/habit/heap/fatal", "died at a size"])
    server.load(["/habit/ok"], each=10)
    with server.begin("/habit/heap/fatal?bytes=80000000&ms=30000"):
        now = server.snapshot_when(
            lambda now: any(request["bytes"] > 70 * MB for _, request in now.running()),
            "the request to show its bytes")
        [(pid, request)] = now.running()
        assert request["url"].startswith("/habit/heap/fatal") and request["bytes"] < 90 * MB
        assert pid in server.children()
        server.kill(pid)
    now = server.snapshot_when(lambda now: now["deaths"], "the death")
    [death] = now["deaths"]
    assert death["pid"] == pid and 70 * MB <= death["anon_bytes"] <= 100 * MB
    assert [request["url"] for request in death["running"]] == ["/habit/heap/fatal?bytes=&ms="]
    assert pid not in [child["pid"] for child in now["children"]]
    assert now.route("/habit/ok")["requests"] == 10
    wait_for(lambda: "/habit/heap/fatal" in server.log(), "the URL in the error log")


def test_a_crash_is_a_death(httpd):
    server = httpd("prefork", children=2,
                   allow=["/habit/crash", "died at a size", "exit signal Segmentation"])
    with server.begin("/habit/crash"):
        now = server.snapshot_when(lambda now: now["deaths"], "the death")
    assert [request["url"] for request in now["deaths"][0]["running"]] == ["/habit/crash"]


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_a_child_that_retires_is_no_death(httpd, mpm):
    server = httpd(mpm, "MaxConnectionsPerChild 5", children=2)
    first = set(wait_for(server.children, "the children"))
    wait_for(lambda: server.get("/habit/ok") and not first & set(server.children()),
             "the first children to retire")
    now = server.snapshot_when(
        lambda now: not first & {child["pid"] for child in now["children"]}, "their rows to go")
    assert now["deaths"] == []


@pytest.mark.parametrize("conf, verdict", [("HabitParentLeak 300000", "growing"), ("", "ok")])
def test_the_parent_across_reloads(httpd, conf, verdict):
    server = httpd("prefork", conf)
    for _ in range(12):
        server.graceful()
        server.get("/habit/ok")
    now = server.snapshot()
    assert now["parent"]["verdict"] == now["server"]["verdict"] == verdict
    assert len(now["parent"]["generations"]) >= 12
    assert now.growing() == [] and now["deaths"] == []
    if verdict == "growing":
        assert now["parent"]["growth_bytes_per_reload"] == pytest.approx(300_000, rel=0.3)


def test_sizing_uses_the_childs_own_memory(httpd):
    server = httpd("prefork")
    server.load(["/habit/leak?bytes=100000"], each=600)
    sizing = server.snapshot()["sizing"]
    assert sizing["max_request_workers"] == 1
    assert 60 * MB <= sizing["child_bytes"] <= 70 * MB
    assert sizing["saving_bytes"] == pytest.approx(60 * MB, rel=0.1)
    assert 0 < sizing["children_that_fit"] <= sizing["limit_bytes"] / sizing["child_bytes"]
    assert sizing["workers_that_fit_after_fix"] > sizing["workers_that_fit"]


# The kernel counts an earlier request's pages late. A request that touches them looks the same.
LATE_PAGES = """
static void serve(request_rec *r)
{
    static char *rest;
    int bytes = r->args ? atoi(r->args) : 0;
    rest = rest ? rest : malloc(4000000);
    rest = (char *)memset(rest, 1, bytes) + bytes;
    usleep(12000);
}"""


def test_one_batch_of_pages_that_shows_late_makes_no_request_greedy(httpd):
    with scratch_folder() as folder:
        server = httpd("prefork", compiler.module(folder, "pages.c", LATE_PAGES))
    for path in "/pages/first", "/pages/first", "/pages/batch?400000", "/pages/much?3000000":
        server.get(path)
    now = server.snapshot()
    assert now.route("/pages/batch")["rss_delta_bytes_max"] > 256 * 1024
    assert [now.route(f"/pages/{name}")["greedy"] for name in ("batch", "much")] == [0, 1]
