"""A verdict is pooled over children, and stands until there is evidence against it."""

import pytest

from support import MB, compiler

LEAK = "/habit/leak"
# While var/fixed is missing, /page leaks.
DEPLOYABLE = ("RewriteEngine On\nRewriteCond @ROOT@/var/fixed !-f\n"
              "RewriteRule ^/page$ /habit/leak?bytes=16000 [PT]\n"
              "RewriteRule ^/page$ /habit/ok [PT]\nMemTrackAdmin On")


def test_a_leak_in_children_that_are_recycled_is_named_and_their_warm_up_is_not(httpd):
    # A connection carries 150 requests, and then its child exits.
    server = httpd("prefork", "MaxKeepAliveRequests 149\nMaxConnectionsPerChild 1", children=24)
    server.load([f"{LEAK}?bytes=1000", "/habit/warm-up?bytes=2000000"], each=48 * 75)
    now = server.snapshot()
    assert now.growing() == [LEAK]
    assert 450 <= now.route(LEAK)["growth_bytes_per_request"] <= 1600
    assert now.route("/habit/warm-up")["judged"]


def test_a_rare_request_that_keeps_much_is_named_within_40_calls(httpd):
    server = httpd("prefork", children=2)
    for _ in range(40):
        server.get(f"{LEAK}?bytes=200000")
    assert server.snapshot().growing() == [LEAK]


def test_a_suspect_is_sampled_finely_enough_to_show_20_bytes(httpd):
    server = httpd("prefork")
    server.load([f"{LEAK}?bytes=20"], each=25000)
    now = server.snapshot()
    assert now.growing() == [LEAK]
    assert 5 <= now.route(LEAK)["growth_bytes_per_request"] <= 60


def test_it_says_how_many_more_requests_it_needs(httpd):
    server = httpd("prefork")
    server.load(["/habit/ok"], each=100)
    young = server.snapshot().route("/habit/ok")
    assert (young["verdict"], young["judged"]) == ("ok", False)
    assert 156 <= young["requests_needed"] <= 200
    server.load(["/habit/ok"], each=young["requests_needed"])
    grown = server.snapshot().route("/habit/ok")
    assert (grown["verdict"], grown["judged"], grown["requests_needed"]) == ("ok", True, 0)


def test_after_a_reload_it_is_too_early_and_then_still_leaking_or_paused(httpd):
    server = httpd("prefork", DEPLOYABLE, ["rewrite"])

    def after(requests):
        server.load(["/page"], each=requests)
        row = server.snapshot().route("/page")
        return row["verdict"], row["since_reload"]

    assert after(400) == ("growing", None)
    server.graceful()
    assert after(50) == ("growing", "too early")
    assert after(350) == ("growing", "still leaking")
    (server.root / "var/fixed").touch()
    server.graceful()
    assert after(50) == ("growing", "too early")
    assert after(350) == ("ok", "paused")


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_a_growing_route_stays_listed_with_no_child_and_no_request_to_show(httpd, mpm):
    server = httpd(mpm, "MemTrackAdmin On")
    server.load([f"{LEAK}?bytes=200000"], each=80)
    server.settle()
    server.restart()
    server.status(method="POST", body="action=reset", expect=303)
    now = server.snapshot_when(lambda now: now["server"]["requests"] == 0, "the reset")
    assert now.growing() == [LEAK] and now.route(LEAK)["kept_bytes"] == 0


# Each block is freed where no probe sees it, and its address is never used again.
UNSEEN_FREE = """
#include <malloc.h>
#include <sys/mman.h>
static void (*stored_free)(void *);
#define PREPARE stored_free = free, mallopt(M_MMAP_THRESHOLD, 128 << 10)
static void serve(request_rec *r)
{
    char *block = memset(malloc(300000), 1, 300000);
    stored_free(block);
    mmap(block - 16, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}"""


@pytest.mark.parametrize("mpm", ["prefork", "event"])
def test_what_the_kernel_contradicts_is_no_finding(httpd, mpm):
    server = httpd(mpm, start=False)
    server.configure(compiler.module(server.root, "unseen.c", UNSEEN_FREE))
    server.start().load(["/unseen"], each=1000)
    now = server.snapshot()
    assert now.growing() == [] and now.route("/unseen")["kept_bytes"] < 3 * MB
    assert any("cannot see it" in notice["text"] for notice in now["server"]["notices"])


def test_memory_that_was_never_touched_is_not_contradicted(httpd):
    server = httpd("event")
    server.load(["/habit/leak-untouched?bytes=1000000"], each=200)
    now = server.snapshot()
    assert now["children"][0]["anon_bytes"] < 20 * MB
    assert now.route("/habit/leak-untouched")["kept_bytes"] == pytest.approx(200 * MB, rel=0.05)
    assert now.growing() == ["/habit/leak-untouched"]
