"""The guilty route is named, and no other."""

import pytest

from support import KB, MB, PROTOCOLS

INNOCENT = ["/habit/ok", "/hello.txt", "/habit/heap?bytes=20000", "/habit/pool?bytes=50000"]


@pytest.mark.parametrize("way", PROTOCOLS, ids=str)
def test_a_400_byte_leak_in_mixed_traffic(httpd, way):
    server = httpd(way.mpm, modules=way.modules, children=2)
    server.load(["/habit/leak?bytes=400", *INNOCENT[1:3]], each=20000, clients=2, h2=way.h2)
    now = server.snapshot()
    leak = now["routes"][0]
    assert now.growing() == [leak["route"]] == ["/habit/leak"]
    assert 5.5 * MB <= leak["kept_heap_bytes"] <= 11 * MB
    assert 200 <= leak["growth_bytes_per_request"] <= 650
    assert now["server"]["verdict"] == "growing" and "/habit/leak" in now["server"]["summary"]


def test_leaks_in_pools_and_mappings_are_told_apart(httpd):
    server = httpd()
    leaks = ["/habit/leak-map?bytes=8192", "/habit/leak-orphan?bytes=5000",
             "/habit/leak-pool?bytes=1000"]
    server.load(leaks + INNOCENT, each=3000, clients=4)
    now = server.snapshot()
    assert now.growing() == [path.split("?")[0] for path in leaks]
    mapped, orphaned, pooled = map(now.route, now.growing())
    assert mapped["kept_mapped_bytes"] == pytest.approx(3000 * 8192, rel=0.03)
    assert 3000 * 5000 <= orphaned["kept_pool_bytes"] <= 3000 * 8500
    assert pooled["kept_pool_bytes"] == pytest.approx(3 * MB, rel=0.05)
    for row in mapped, orphaned, pooled:
        kinds = [row[f"kept_{kind}_bytes"] for kind in ("heap", "pool", "mapped")]
        assert sum(kinds) == row["kept_bytes"] and max(kinds) > 0.95 * sum(kinds)


@pytest.mark.parametrize("route", ["/habit/leak-realloc", "/habit/leak-mremap"])
def test_a_block_that_every_request_lengthens_is_a_leak_and_no_spike(httpd, route):
    server = httpd()
    server.load([f"{route}?bytes=40960"], each=500)
    row = server.snapshot().route(route)
    assert row["verdict"] == "growing" and row["kept_bytes"] == pytest.approx(20.5 * MB, rel=0.01)
    assert 40 * KB <= row["peak_bytes_max"] <= 100 * KB


def test_strings_copied_into_a_lasting_pool_count_once(httpd):
    server = httpd("prefork")
    server.load(["/habit/leak-strings?bytes=60000"], each=100)
    kept = server.snapshot().route("/habit/leak-strings")["kept_pool_bytes"]
    assert kept == pytest.approx(6 * MB, rel=0.02)


def test_a_request_that_sleeps_beside_a_leak_is_innocent(httpd):
    server = httpd()
    with server.begin("/habit/ok?ms=1500") as sleeper:
        server.snapshot_when(lambda now: now.running(), "the sleeper to start")
        server.load(["/habit/leak?bytes=1000000"], each=50)
        sleeper.recv(1)
    now = server.snapshot(requests=51)
    assert now.names()[0] == "/habit/leak"
    assert now.route("/habit/leak")["kept_bytes"] == pytest.approx(50 * MB, rel=0.05)
    asleep = now.route("/habit/ok")
    assert asleep["kept_bytes"] < 300 * KB and asleep["peak_bytes_max"] < 300 * KB
    assert (asleep["overlapped"], asleep["greedy"], asleep["verdict"]) == (1, 0, "ok")


@pytest.fixture(scope="module")
def lookalikes(shared_httpd):
    """After traffic that holds on to memory in ways that are no leak."""
    server = shared_httpd()
    server.load(["/habit/cache?bytes=64000", "/habit/give?bytes=64000", "/habit/take",
                 "/habit/connection?bytes=2000", "/habit/warm-up?bytes=5000000",
                 "/habit/sawtooth?bytes=50000", *INNOCENT], each=3000, clients=4)
    server.load(["/habit/heap/big?bytes=40000000"], each=3)
    return server.snapshot()


def test_nothing_that_only_looks_like_a_leak_is_growing(lookalikes):
    assert lookalikes.growing() == []
    assert lookalikes["server"]["verdict"] == "spike"


@pytest.mark.parametrize("route, verdict, least_kept, most_kept", [
    ("/habit/cache", "plateau", 6 * MB, 10.5 * MB),
    ("/habit/warm-up", "plateau", 2.8 * MB, 7.5 * MB),
    ("/habit/give", "ok", 0, 500 * KB),
    ("/habit/take", "ok", 0, 200 * KB),
    ("/habit/connection", "ok", 0, 500 * KB),
    ("/habit/sawtooth", "ok", 0, 500 * KB),
    ("/habit/heap/big", "spike", 0, 500 * KB),
])
def test_what_each_lookalike_is_called(lookalikes, route, verdict, least_kept, most_kept):
    row = lookalikes.route(route)
    assert row["verdict"] == verdict
    assert least_kept <= row["kept_bytes"] <= most_kept


def test_recycled_children_that_each_warm_up_are_no_leak(httpd):
    server = httpd("prefork", "MaxConnectionsPerChild 1", children=8)
    for _ in range(2):
        server.load(["/habit/warm-up?bytes=2000000"], each=8 * 300, clients=8)
    now = server.snapshot()
    assert now.growing() == [] and now["deaths"] == []


def test_a_leak_leaves_with_its_child(httpd):
    server = httpd()
    server.load(["/habit/leak?bytes=100000"], each=100)
    assert server.snapshot().route("/habit/leak")["kept_bytes"] > 8 * MB
    server.graceful()
    server.snapshot_when(lambda now: now.route("/habit/leak")["kept_bytes"] == 0,
                         "the old child's bytes to be dropped")


def test_a_leak_that_has_stopped_is_a_plateau(httpd):
    server = httpd()
    server.load(["/habit/leak?bytes=20000"], each=600)
    assert server.snapshot().growing() == ["/habit/leak"]
    server.load(["/habit/leak?bytes=0"], each=3000)
    assert server.snapshot().route("/habit/leak")["verdict"] == "plateau"


def test_a_leak_in_every_request_points_to_a_module(httpd):
    server = httpd("event", "HabitHookLeak 4000")
    server.load(INNOCENT, each=2000, clients=2)
    now = server.snapshot()
    assert len(now.growing()) == len(INNOCENT)
    assert "module" in now["server"]["summary"]


def test_a_leak_in_one_route_does_not(httpd):
    server = httpd()
    server.load(["/habit/leak?bytes=4000", *INNOCENT], each=2000, clients=2)
    assert [finding["kind"] for finding in server.snapshot()["findings"]] == ["growing"]


def test_a_background_thread_is_nobodys_route(httpd):
    server = httpd()
    server.load(["/habit/leak-thread?bytes=100000"], each=400)
    now = server.snapshot()
    assert now.growing() == [] and now.route("/habit/leak-thread")["kept_bytes"] < 500 * KB
    now = server.snapshot_when(lambda now: now["children"][0]["background_bytes"] > 30 * MB,
                               "the thread's bytes to show")
    assert now["children"][0]["background_bytes"] < 50 * MB


def test_fragmentation_is_not_called_a_leak(httpd):
    server = httpd("prefork")
    server.get("/habit/fragment?bytes=200000000")
    now = server.snapshot()
    assert now.growing() == [] and now.route("/habit/fragment")["kept_bytes"] < 3 * MB
    assert now["children"][0]["unseen_bytes"] > 180 * MB
    assert any("MaxMemFree" in finding["advice"] for finding in now["findings"])


def test_a_full_ledger_coarsens_and_still_sees(httpd):
    server = httpd("prefork")
    server.load(["/habit/leak-untouched?bytes=40000"], each=40000)
    now = server.snapshot()
    assert now["children"][0]["ledger_interval_bytes"] > 32 * 1024
    assert now.route("/habit/leak-untouched")["kept_bytes"] == pytest.approx(1600 * MB, rel=0.05)
