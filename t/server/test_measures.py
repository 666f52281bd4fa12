"""Requests that use a known amount of memory are charged that amount."""

import pytest

from support import KB, MB, PROTOCOLS, compiler

KNOWN_AMOUNTS = ["/habit/pool?bytes=1000000", "/habit/subpool?bytes=2000000",
                 "/habit/heap?bytes=3000000", "/habit/map?bytes=4000000",
                 "/habit/connection?bytes=5000", "/habit/cleanup?bytes=600000", "/habit/ok"]
EACH = 40


@pytest.fixture(scope="module", params=PROTOCOLS, ids=str)
def known(request, shared_httpd):
    """The snapshot after mixed, concurrent traffic to two children."""
    way = request.param
    server = shared_httpd(way.mpm, modules=way.modules, children=2)
    server.load(KNOWN_AMOUNTS, EACH, clients=2 if way.mpm == "prefork" else 8, h2=way.h2)
    now = server.snapshot()
    server.stop()
    return now


def test_every_request_is_in_its_own_row(known):
    assert {(row["requests"], row["handler"]) for row in known["routes"]} == {(EACH, "habit")}
    assert known["server"]["requests"] == EACH * len(KNOWN_AMOUNTS)


def test_the_request_pool(known):
    row = known.route("/habit/pool")
    assert 1 * MB <= row["pool_bytes_max"] <= 1.05 * MB
    assert 1000 <= row["pool_calls_max"] <= 1500
    assert 1 * MB <= row["peak_bytes_max"] <= 1.3 * MB


def test_subpools_in_turn_count_once(known):
    row = known.route("/habit/subpool")
    assert 2 * MB <= row["pool_bytes_max"] <= 2.05 * MB
    assert 6000 <= row["pool_calls_max"] <= 6500


def test_the_heap(known):
    row = known.route("/habit/heap")
    assert EACH * 3 * MB <= row["heap_bytes_sum"] <= EACH * 3.15 * MB
    assert 3000 <= row["heap_calls_max"] <= 3200
    assert 3 * MB <= row["peak_bytes_max"] <= 3.3 * MB
    assert 3 * MB <= row["peak_bytes_p50"] <= row["peak_bytes_p99"] <= row["peak_bytes_max"]


def test_a_mapping(known):
    row = known.route("/habit/map")
    assert 4 * MB <= row["peak_bytes_max"] <= 4.3 * MB
    assert row["grows_sum"] >= EACH and row["releases_sum"] >= EACH


def test_an_allocators_arena_is_not_charged_to_whoever_first_needs_it(httpd, tmp_path):
    server = httpd("prefork", compiler.module(tmp_path, "arena.c", """
        #include <sys/mman.h>
        static void serve(request_rec *r) {
            mmap(0, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
        }"""))
    server.get("/arena")
    row = server.snapshot().route("/arena")
    assert row["peak_bytes_max"] < MB and row["kept_bytes"] < MB


def test_the_connection_pool(known):
    assert EACH * 5000 <= known.route("/habit/connection")["connection_bytes_sum"] <= EACH * 8000


def test_what_a_cleanup_frees_is_not_kept(known):
    row = known.route("/habit/cleanup")
    assert 600 * KB <= row["peak_bytes_max"] <= 800 * KB
    assert row["kept_bytes"] <= 200 * KB


def test_a_modest_request_gets_none_of_its_neighbours_bytes(known):
    assert 0 < known.route("/habit/ok")["peak_bytes_max"] <= 200 * KB


def test_process_memory_is_read_around_the_request(httpd):
    server = httpd("prefork")
    for path in "/habit/ok/first", "/habit/leak?bytes=20000000", "/habit/ok":
        server.get(path)
    now = server.snapshot()
    assert now.route("/habit/leak")["rss_delta_bytes_sum"] == pytest.approx(20 * MB, rel=0.05)
    assert now.route("/habit/leak")["vsize_delta_bytes_sum"] == pytest.approx(20 * MB, rel=0.05)
    assert abs(now.route("/habit/ok")["rss_delta_bytes_sum"]) < 500 * KB
    assert now.route("/habit/leak")["overlapped"] == 0


def test_the_closing_size_is_read_after_the_pool_is_gone(httpd):
    server = httpd("prefork", "MaxMemFree 64")
    server.load(["/habit/pool?bytes=30000000"], each=3)
    row = server.snapshot().route("/habit/pool")
    assert row["peak_bytes_max"] >= 30 * MB
    assert row["rss_delta_bytes_max"] < 2 * MB


def test_only_fresh_memory_counts_as_growth(httpd):
    server = httpd("prefork")
    server.load(["/habit/ok/first"], each=20)
    server.load(["/habit/ok", "/habit/leak?bytes=5000000", "/habit/leak-map?bytes=5000000"], each=4)
    now = server.snapshot()
    assert 4 <= now.route("/habit/leak")["grows_sum"] <= 12
    assert 4 <= now.route("/habit/leak-map")["grows_sum"] <= 12
    assert now.route("/habit/ok")["grows_sum"] <= 1


def test_a_huge_directory_listing_is_on_top(httpd):
    files = {f"big/file-{number:06}-with-a-longer-name.txt": "" for number in range(10000)}
    server = httpd("prefork", "Options +Indexes\nIndexOptions FancyIndexing", ["autoindex"], files)
    server.load(["/big/", "/hello.txt"], each=3)
    now = server.snapshot()
    assert now.names()[0] == "/big/"
    assert 1.3 * MB <= now.route("/big/")["peak_bytes_max"] <= 6 * MB
    assert now.growing() == []


def test_an_output_filters_buckets_count(httpd):
    conf = """<Location /docs>
                  SetOutputFilter SUBSTITUTE
                  Substitute "s|staging.test|www.example.org|"
              </Location>"""
    server = httpd("prefork", conf, ["substitute"], {"docs/line.html": "staging.test " * 55000})
    server.get("/docs/line.html")
    server.get("/hello.txt")
    now = server.snapshot()
    assert 12 * MB <= now.route("/docs/*.html")["peak_bytes_max"] <= 40 * MB
    assert now["worst"][0]["url"] == "/docs/line.html"
