"""Children as they live and die, the parent across reloads, and how many children fit."""

import os

import pytest

from support import MB, MPMS
from support.process import wait_for

PARTS = ["birth", "kept", "running", "background", "pool_cache", "unseen"]


def resident_bytes(pid):
    with open(f"/proc/{pid}/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_childs_figures_match_the_kernels_and_add_up(httpd):
    server = httpd("event")
    server.load(["/habit/leak?bytes=1000000"], each=30, clients=3)
    [child] = server.snapshot()["children"]
    assert [child["pid"]] == server.children()
    assert child["requests"] == 30 and child["connections"] >= 3
    assert child["rss_bytes"] == pytest.approx(resident_bytes(child["pid"]), abs=2 * MB)
    assert child["kept_bytes"] == pytest.approx(30 * MB, rel=0.05)
    assert sum(child[f"{part}_bytes"] for part in PARTS) == child["anon_bytes"]
    assert abs(child["unseen_bytes"]) < 4 * MB
    assert child["birth_bytes"] < child["anon_bytes"] <= child["anon_max_bytes"]


def test_an_idle_child_is_sampled_and_its_pss_follows_its_size(httpd):
    server = httpd("prefork", children=2)
    now = server.snapshot_when(
        lambda now: sum(bool(child["anon_history"]["bytes"]) for child in now["children"]) == 2,
        "the parent to sample both children")
    assert now["server"]["requests"] == 0
    assert all(0 < child["anon_history"]["bytes"][-1] < 20 * MB for child in now["children"])
    server.get("/habit/leak?bytes=30000000")
    grown = server.snapshot()["children"][0]
    # A container may deny the parent its children's PSS.
    assert grown["pss_bytes"] is None or 30 * MB < grown["pss_bytes"] <= grown["rss_bytes"]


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
