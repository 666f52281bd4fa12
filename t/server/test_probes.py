"""A probe that is off says so, and its figures are absent rather than zero."""

import pytest

from support import MB, MPMS, paths

HEAP_FIGURES = ["heap_bytes_sum", "heap_calls_max", "pool_calls_sum", "kept_bytes"]


def send_known_amounts(server):
    for path in "/habit/ok", "/habit/leak?bytes=20000000", "/habit/pool?bytes=1000000":
        server.get(path)
        server.settle()
    return server.snapshot()


def without(fault):
    """The environment of an httpd whose system refuses one thing; see t/site/faults.c."""
    return {"LD_PRELOAD": str(paths.FAULTS), "MEMTRACK_TEST_FAULT": fault}


def assert_said_once(server, now, probe):
    [notice] = [notice["text"] for notice in now["server"]["notices"] if notice["subject"] == probe]
    assert server.log().count(notice) == 1


@pytest.mark.parametrize("mpm", MPMS)
def test_all_are_on_by_default(httpd, mpm):
    probes = httpd(mpm).snapshot()["server"]["probes"]
    assert probes["process"] == probes["pools"] == probes["heap"] == "on"


@pytest.mark.parametrize("mpm", MPMS)
def test_without_interception_sizes_and_request_pools_remain(httpd, mpm):
    now = send_known_amounts(httpd(mpm, "MemTrackIntercept Off"))
    leak = now.route("/habit/leak")
    assert now["server"]["probes"]["heap"] == "off"
    assert leak["rss_delta_bytes_sum"] == pytest.approx(20 * MB, rel=0.1)
    assert [leak[figure] for figure in HEAP_FIGURES] == [None] * len(HEAP_FIGURES)
    assert 1 * MB <= now.route("/habit/pool")["pool_bytes_max"] <= 1.05 * MB


def test_without_interception_a_spike_is_told_by_its_pool(httpd):
    server = httpd(conf="MemTrackIntercept Off")
    server.get(f"/habit/pool?bytes={30 << 20}")
    spike = server.snapshot()["findings"][0]
    assert spike["text"] == "GET /habit/pool takes up to 30.0 MiB from its pool in one request."
    assert "median" not in spike["evidence"]


def test_a_denied_mprotect_turns_the_heap_probe_off(httpd):
    server = httpd("prefork", children=3, env=without("mprotect"), allow=[r"\[memtrack:warn"])
    now = send_known_amounts(server)
    assert now["server"]["probes"]["heap"] == "off"
    assert now.route("/habit/leak")["heap_bytes_sum"] is None
    assert now.route("/habit/leak")["rss_delta_bytes_sum"] >= 19 * MB
    assert_said_once(server, now, "heap")


def test_a_missing_proc_turns_the_process_probe_off(httpd):
    server = httpd("prefork", children=3, env=without("proc"), allow=[r"\[memtrack:warn"])
    now = send_known_amounts(server)
    assert now["server"]["probes"]["process"] == "off"
    assert now.route("/habit/leak")["rss_delta_bytes_sum"] is None
    assert now.route("/habit/leak")["kept_bytes"] == pytest.approx(20 * MB, rel=0.05)
    assert [child["anon_bytes"] for child in now["children"]] == [None] * len(now["children"])
    assert_said_once(server, now, "process")
