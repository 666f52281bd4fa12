"""Findings on real servers. t/unit/test_findings.c has the borderline cases."""

import pytest

from support.process import wait_for

LETTERS = "abcdefghijklmnopqrst"
MIXED = ["/habit/ok", "/habit/pool?bytes=50000", "/hello.txt"]


def kinds(snapshot):
    return [finding["kind"] for finding in snapshot["findings"]]


def test_a_sound_server_has_no_finding(httpd):
    server = httpd("event", children=2)
    server.load([*MIXED, "/habit/heap?bytes=1000000"], each=1000, clients=8)
    now = server.snapshot()
    assert kinds(now) == []
    assert now["server"]["summary"].startswith("No route is growing: after 4,000 requests")
    assert now["sizing"]["child_bytes"] < max(child["rss_bytes"] for child in now["children"]) + 4e6
    assert now["sizing"]["workers_that_fit"] == 16 * now["sizing"]["children_that_fit"] > 32


def test_a_leak_in_a_hook_is_laid_to_a_module_and_no_route(httpd):
    server = httpd("event", "HabitHookLeak 4000")
    server.load(MIXED, each=3000)
    now = server.snapshot()
    assert kinds(now) == ["module"]
    assert now["server"]["verdict"] == "growing"


def test_leaks_in_three_routes_are_not(httpd):
    server = httpd()
    server.load([*(f"/habit/leak/{name}?bytes=4000" for name in "xyz"), "/hello.txt"], each=3000)
    assert kinds(server.snapshot()) == ["growing"] * 3


@pytest.mark.parametrize("conf, wanted", [("HabitParentLeak 300000", ["parent"]), ("", [])])
def test_the_parent(httpd, conf, wanted):
    server = httpd("prefork", conf)
    for _ in range(12):
        server.graceful()
    now = server.snapshot()
    assert kinds(now) == wanted
    assert now["parent"]["growth_bytes_per_reload"] == pytest.approx(300000 if conf else 0, abs=3e4)


def test_a_background_thread_is_blamed_on_no_route(httpd):
    server = httpd()
    server.load(["/habit/leak-thread?bytes=1000000"], each=20)
    assert kinds(server.snapshot()) == ["background"]


def test_fragmentation_is_not_called_a_leak(httpd):
    server = httpd("prefork", "MemTrackGreedy 100M")
    server.get("/habit/fragment?bytes=40000000")
    now = server.snapshot()
    assert kinds(now) == ["fragmentation"]
    assert now["server"]["summary"].startswith("No route is growing. Child ")


@pytest.mark.parametrize("max_mem_free, wanted",
                         [(0, ["spike", "fragmentation"]), (2048, ["spike"])])
def test_the_advice_about_maxmemfree_helps(httpd, max_mem_free, wanted):
    server = httpd("prefork", f"MaxMemFree {max_mem_free}")
    server.get("/habit/pool?bytes=40000000")
    assert kinds(server.snapshot()) == wanted


def test_without_probes_a_leak_is_not_denied(httpd):
    server = httpd("prefork", "MemTrackIntercept Off", allow=["probe"])
    server.load(["/habit/leak?bytes=20000"], each=1000)
    now = server.snapshot()
    assert kinds(now) == ["probes"]
    assert "cannot be told" in now["server"]["summary"]


def test_a_leak_with_too_few_requests_is_not_said_to_have_stopped(httpd):
    server = httpd("prefork", "MemTrackRoute page")
    server.load(["/habit/leak?bytes=1000000"], each=4)
    finding, = server.snapshot()["findings"]
    assert finding["kind"] == "plateau" and "too early to call it a leak" in finding["text"]
    server.load(["/habit/ok"], each=1000)
    assert server.snapshot()["findings"][0]["text"].endswith("but is not growing.")


def test_a_leak_that_is_spread_over_many_routes_is_named_by_its_line(httpd):
    server = httpd("prefork")
    paths = [f"/habit/leak/{folder}/{page}?bytes=20000" for folder in LETTERS for page in LETTERS]

    def is_named():
        server.load(paths, each=1)
        now = server.snapshot()
        return "mod_habits.c" in now["server"]["summary"] and now
    server.load(paths, each=1)
    assert server.snapshot()["server"]["verdict"] == "ok", "each route may set something up"
    now = wait_for(is_named, "the line")
    assert now["server"]["summary"].startswith("Code that many routes share ")
    assert now.growing() == ["(other)"]
    server.load(paths, each=4)  # the first estimate rests on few samples
    rate = server.snapshot().route("(other)")["growth_bytes_per_request"]
    assert rate == pytest.approx(20000, rel=0.3)
