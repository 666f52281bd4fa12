"""With no directive, a leak and a spike in C are followed to their lines, past what distracts."""

import html
import re

import pytest

from support import KB, MB, MPMS, compiler
from support.process import scratch_folder, wait_for

SOURCE = """
#include <regex.h>
#include <sys/mman.h>
#define FILL(block, bytes) memset(block, 1, bytes)
enum { PER_COLLECTION = 300, CACHED = 50, PRIVATE = MAP_PRIVATE | MAP_ANON };

static void leak(request_rec *r)
{
    static __thread void *garbage[PER_COLLECTION], *cache[CACHED], *warm;
    static __thread unsigned count;
    if (!warm) warm = FILL(malloc(300000), 300000);
    if (++count % PER_COLLECTION == 0)
        for (int i = 0; i < PER_COLLECTION; i++) { free(garbage[i]); garbage[i] = NULL; }
    if (strstr(r->uri, "garbage")) garbage[count % PER_COLLECTION] = FILL(malloc(12000), 12000);
    free(cache[count % CACHED]);
    cache[count % CACHED] = FILL(malloc(6000), 6000);
    for (int i = 0; i < 20; i++) free(FILL(malloc(1000), 1000));
    FILL(malloc(3000), 3000); /* the leak */
}

static void spike(request_rec *r)
{
    void **list = NULL;
    for (int i = 0; i < 30000; i++) {
        apr_pool_t *scratch;
        apr_pool_create(&scratch, r->pool);
        apr_palloc(scratch, 2000);
        apr_pool_destroy(scratch);
        free(FILL(malloc(3000), 3000));
        void **next = FILL(malloc(1000), 1000); /* the most at the peak */
        *next = list, list = next;
        FILL(apr_palloc(r->pool, 400), 400); /* the rest at the peak */
    }
    for (void **next; list; list = next) { next = *list; free(list); }
    free(FILL(malloc(20000000), 20000000));
}

static void serve(request_rec *r)
{
    regex_t pattern;
    if (strstr(r->uri, "leak")) leak(r);
    if (strstr(r->uri, "spike")) spike(r);
    if (strstr(r->uri, "library")) regcomp(&pattern, "^(a|b)+$", REG_EXTENDED); /* the call */
    if (strstr(r->uri, "pool")) FILL(apr_palloc(r->server->process->pool, 4000), 4000); /* pool */
    if (strstr(r->uri, "map")) FILL(mmap(0, 65536, 3, PRIVATE, -1, 0), 65536); /* map */
    static char *text;
    static size_t length, calls;
    if (strstr(r->uri, "append")) text = realloc(text, length += 700); /* append */
    if (strstr(r->uri, "rare") && ++calls % 100 == 0) FILL(malloc(200000), 200000); /* rare */
    if (strstr(r->uri, "block")) free(FILL(malloc(40000000), 40000000)); /* one block */
}
"""


@pytest.fixture(scope="module")
def folder():
    with scratch_folder() as made:
        yield made


@pytest.fixture(scope="module")
def shop(folder):
    return compiler.module(folder, "mod_shop.c", SOURCE).replace("/mod_shop>", "/shop>")


@pytest.fixture(scope="module")
def line(folder, shop):
    lines = (folder / "mod_shop.c").read_text().splitlines()
    return lambda marker: next(f"mod_shop.c:{number}" for number, text in enumerate(lines, 1)
                               if text.endswith(f"/* {marker} */"))


def lines_of(route):
    return [culprit["location"].rpartition("/")[2] for culprit in route["culprits"]]


def until_blamed(server, name, urls=(), each=0):
    """Serves `urls`, and returns a snapshot with the culprits that this has brought to light."""
    if urls:
        server.load(urls, each)
        # Evidence is weighed in order, so all of theirs has been once this one's has.
        server.get("/habit/heap/last?bytes=20000000")
    last = "/habit/heap/last" if urls else name
    server.settle()
    return server.snapshot_when(lambda now: now.route(last)["culprits"], f"a culprit of {last}")


@pytest.mark.parametrize("mpm", MPMS)
def test_a_leak_is_blamed_and_not_the_cache_or_the_scratch_beside_it(httpd, shop, line, mpm):
    server = httpd(mpm, shop)
    urls = ["/shop/leak", "/habit/heap?bytes=50000"]
    # The cache of a thread that is seldom chosen is slow to fill and to turn over.
    for _ in range(1 if mpm == "prefork" else 8):
        now = until_blamed(server, "/shop/leak", urls, each=6000)
        route = now.route("/shop/leak")
        if route["verdict"] == "growing" and len(route["culprits"]) == 1:
            break
    assert lines_of(route) == [line("the leak")]
    [culprit] = route["culprits"]
    assert (culprit["kind"], culprit["function"]) == ("kept", "leak")
    assert culprit["package"] == "mod_shop.so"
    assert 0.7 * route["kept_bytes"] < culprit["bytes"] <= route["kept_bytes"]
    assert [frame["function"] for frame in culprit["stack"]][:2] == ["leak", "serve"]
    assert now.route("/habit/heap")["culprits"] == []
    assert re.fullmatch(r"GET /shop/leak (leaks|is growing by) about [\d.]+ KiB per request, "
                        rf"at {line('the leak')} in the module mod_shop\.so\.",
                        now["server"]["summary"])


def test_a_module_is_blamed_whatever_its_file_is_called(httpd, folder):
    among_the_systems = folder / "ruby"  # as /usr/lib is, where a test may not write
    among_the_systems.mkdir()
    server = httpd("prefork", compiler.module(among_the_systems, "shop.c", SOURCE))
    culprit, = wait_for(lambda: until_blamed(server, "/shop/map", ["/shop/map"], 500).route(
        "/shop/map")["culprits"], "a culprit")
    assert (culprit["function"], culprit["package"], culprit["package_kind"]) == (
        "serve", "shop.so", "module")


def test_garbage_is_not_blamed_though_there_is_more_of_it(httpd, shop, line):
    server = httpd("prefork", shop)
    now = until_blamed(server, "/shop/leak/garbage", ["/shop/leak/garbage"], each=6000)
    assert lines_of(now.route("/shop/leak/garbage")) == [line("the leak")]


@pytest.mark.parametrize("name, marker",
                         [("library", "the call"), ("pool", "pool"), ("map", "map")])
def test_each_kind_of_kept_memory_leads_to_the_users_line(httpd, shop, line, name, marker):
    server = httpd("prefork", shop)
    until_blamed(server, f"/shop/{name}", [f"/shop/{name}"], each=500)
    now = until_blamed(server, f"/shop/{name}")  # libc's frames may still lack their symbols
    assert lines_of(now.route(f"/shop/{name}")) == [line(marker)]


@pytest.mark.parametrize("name", ["append", "rare"])
def test_a_leak_that_few_samples_show_leads_to_its_line(httpd, shop, line, name):
    server = httpd("prefork", shop)
    now = until_blamed(server, f"/shop/{name}", [f"/shop/{name}"], each=8000)
    assert lines_of(now.route(f"/shop/{name}")) == [line(name)]


def test_a_route_is_followed_whose_paths_never_repeat(httpd, shop, line):
    server = httpd("prefork", f"{shop}<Location /shop/>\nMemTrackRoute named\n</Location>")
    words = ("".join(chr(ord("a") + int(digit)) for digit in str(n)) for n in range(3000))
    now = until_blamed(server, "named", [f"/shop/leak/{word}" for word in words], each=1)
    assert lines_of(now.route("named")) == [line("the leak")]


def test_the_first_spike_shows_what_was_held_at_its_peak(httpd, shop, line):
    server = httpd("event", shop)
    server.get("/shop/spike")
    now = until_blamed(server, "/shop/spike")
    route = now.route("/shop/spike")
    assert lines_of(route) == [line("the most at the peak"), line("the rest at the peak")]
    most, rest = route["culprits"]
    assert most["kind"] == "peak" and 13 * MB < most["bytes"] < 36 * MB
    assert 3 * MB < rest["bytes"] < 17 * MB
    assert line("the most at the peak") in now["server"]["summary"]


def test_a_culprit_shows_everywhere_and_outlives_its_worker(httpd, shop, line):
    server = httpd("prefork", shop)
    server.get("/shop/block")
    until_blamed(server, "/shop/block")
    wait_for(lambda: line("one block") in server.log(), "the error log's line")
    server.graceful()
    server.get("/shop/block")
    route = server.snapshot().route("/shop/block")
    assert route["culprits"][0]["bytes"] == pytest.approx(40 * MB, abs=100 * KB)
    for query in "", "auto", "health", f"route={route['id']}":
        assert line("one block") in server.status(query).text
    server.stop()
    assert len([said for said in server.log().splitlines() if line("one block") in said]) == 1


def test_a_leak_keeps_its_line_through_a_reload_and_a_reset(httpd, shop, line):
    server = httpd("prefork", f"{shop}MemTrackAdmin On")
    until_blamed(server, "/shop/leak", ["/shop/leak"], each=3000)
    server.graceful()
    server.status(method="POST", body="action=reset", expect=None,
                  headers={"Content-Type": "application/x-www-form-urlencoded"})
    now = server.snapshot(requests=0)
    assert now["server"]["requests"] == 0
    assert lines_of(now.route("/shop/leak")) == [line("the leak")]
    assert "too early to tell" in now["server"]["summary"]


def test_diagnosis_can_be_turned_off_for_a_location(httpd, shop):
    server = httpd("prefork", f"{shop}<Location /shop/>\nMemTrackDiagnose Off\n</Location>")
    server.get("/shop/block")
    server.load(["/shop/leak"], each=3000)
    server.get("/habit/heap?bytes=30000000")
    now = until_blamed(server, "/habit/heap")
    assert now.growing() == ["/shop/leak"]
    assert now.route("/shop/block")["culprits"] == now.route("/shop/leak")["culprits"] == []


def test_the_operator_says_whose_code_is_whose(httpd):
    files = {"page.php": "<?php\nrequire 'lib/rows.php';\nrows();\n",
             "lib/rows.php": "<?php\nfunction rows() { return range(1, 2000000); }\n"}
    server = httpd("prefork", "", ["php"], files)
    server.get("/page.php")
    assert lines_of(until_blamed(server, "/page.php").route("/page.php")) == ["rows.php:2"]
    server.configure("MemTrackOwnCode !@ROOT@/www/lib")
    server.graceful()
    wait_for(lambda: server.get("/page.php") and
             lines_of(server.snapshot().route("/page.php")) == ["page.php:3"], "the caller's line")


def test_a_spike_that_fits_in_phps_spare_chunks_gets_its_line_the_second_time(httpd):
    rows = "<?php for ($i = 0; $i < %d; $i++) $rows[] = str_repeat('x', 1000) . $i;"
    server = httpd("prefork", "", ["php"], {"large.php": rows % 70000, "small.php": rows % 20000})
    for name in "large", "large", "small", "small":
        server.get(f"/{name}.php")
    assert lines_of(until_blamed(server, "/small.php").route("/small.php")) == ["small.php:1"]


def test_a_files_name_stays_text(httpd):
    name = 'x"<b>&\té.php'
    server = httpd("prefork", "", ["php"], {name: "<?php $rows = range(1, 2000000);",
                                            "page.php": f"<?php require '{name}';"})
    server.get("/page.php")
    route = until_blamed(server, "/page.php").route("/page.php")
    assert lines_of(route) == ['x"<b>&%09%C3%A9.php:1']
    for query in "", f"route={route['id']}":
        page = server.status(query).text
        assert 'x"<b>' in html.unescape(page) and 'x"<b>' not in page
