"""Which row a request goes to, and what happens when the table is full."""

import pytest

from support import MB

CONF = """
MemTrackRouteQuery do
<Location /habit/ok/named>
    MemTrackRoute "by-%{REQUEST_METHOD}"
</Location>
<Location /habit/ok/optional>
    MemTrackRoute "%{req:X-Action}"
</Location>"""


@pytest.fixture(scope="module")
def site(shared_httpd):
    return shared_httpd("event", CONF, files={"img/a.png": "", "img/b.png": ""})


@pytest.mark.parametrize("route, paths", [
    ("/habit/ok/orders/{id}/edit", ["/habit/ok/orders/12/edit?x=1",
                                    "/habit/ok/orders/9f1c2d3e-0a4b-4c5d-8e6f-7a8b9c0d1e2f/edit",
                                    "/habit/ok/orders/5d41402abc4b2a76b9719d911017c592/edit"]),
    ("/habit/ok/facade", ["/habit/ok/facade"]),
    ("/img/*.png", ["/img/a.png", "/img/b.png"]),
    ("/habit/ok?do=search", ["/habit/ok?id=7&do=search", "/habit/ok?do=search&id=8"]),
    ("by-GET", ["/habit/ok/named/a", "/habit/ok/named/b"]),
    ("/habit/ok/optional", ["/habit/ok/optional"]),
    ("(not found)", ["/missing/1", "/img/c.png"]),
])
def test_paths_that_share_a_row(site, route, paths):
    for path in paths:
        site.get(path, expect=None)
    assert site.snapshot().route(route)["requests"] == len(paths)


def test_naming_a_route_by_a_header_adds_no_vary(site):
    response = site.get("/habit/ok/optional", headers={"X-Action": "checkout"})
    assert "Vary" not in response.headers
    assert site.snapshot().route("checkout")["requests"] == 1


def test_unknown_methods_share_a_row(site):
    for method in "POST", "FROB", "NICATE":
        site.get("/habit/ok/methods", method=method)
    rows = site.snapshot("filter=/methods")["routes"]
    assert {row["method"]: row["requests"] for row in rows} == {"POST": 1, "OTHER": 2}


def test_the_vhost_is_the_configured_one(httpd):
    conf = """<VirtualHost *:@PORT@>
                  ServerName shop.test
              </VirtualHost>
              <VirtualHost *:@PORT@>
                  ServerName blog.test
                  ServerAlias *.blog.test
              </VirtualHost>"""
    server = httpd("event", conf)
    for host in "shop.test", "unknown.invalid", "blog.test", "a.blog.test", "b.blog.test":
        server.get("/habit/ok", headers={"Host": host})
    counts = {row["vhost"].split(":")[0]: row["requests"] for row in server.snapshot()["routes"]}
    assert counts == {"shop.test": 2, "blog.test": 3}


def test_an_error_document_changes_neither_route_nor_handler(httpd):
    conf = """ErrorDocument 501 /hello.txt
              ErrorDocument 403 /habit/ok/denied
              ErrorDocument 404 /habit/ok/missing
              <Location /closed>
                  Require all denied
              </Location>"""
    server = httpd("event", conf, allow=["AH01630"])
    assert server.get("/habit/unknown", expect=501).text == "hello\n"
    assert server.get("/closed", expect=403).text == "ok\n"
    assert server.get("/missing", expect=404).text == "ok\n"
    rows = {(row["route"], row["handler"]) for row in server.snapshot()["routes"]}
    assert rows == {("/habit/unknown", "habit"), ("/closed", "(none)"),
                    ("(not found)", "default-handler")}


def test_the_last_name_set_across_redirects_wins(httpd):
    conf = """<Directory @ROOT@/www/shop>
                  MemTrackRoute first
                  RewriteEngine On
                  RewriteRule (.+) /habit/ok/$1 [L]
              </Directory>
              <Location /habit/ok/renamed>
                  MemTrackRoute second
              </Location>"""
    server = httpd("event", conf, ["rewrite"], {"shop/.keep": ""})
    server.get("/shop/plain")
    server.get("/shop/renamed")
    assert sorted(server.snapshot().names()) == ["first", "second"]


def test_untracked_places_and_the_status_page_are_not_recorded(httpd):
    server = httpd("prefork", "<Location /habit/heap>\nMemTrack Off\n</Location>")
    server.get("/habit/heap?bytes=20000000")
    server.status()
    server.graceful()  # prefork wakes its children with connections of its own
    server.get("/habit/ok")
    now = server.snapshot(requests=1)
    assert now.names() == ["/habit/ok"] and now["server"]["requests"] == 1


def letters(number):
    """A name that does not look like an id."""
    return "post-" + "".join(chr(ord("g") + int(digit)) for digit in str(number))


def test_many_names_in_one_folder_become_one_row(httpd):
    server = httpd()
    server.load([f"/habit/ok/blog/{letters(number)}" for number in range(500)], each=1)
    server.get("/habit/ok/about")
    now = server.snapshot()
    assert now.route("/habit/ok/blog/{name}")["requests"] == 500 - 64
    assert now.route("/habit/ok/about")["requests"] == 1


def test_a_site_that_is_heavy_all_over_is_said_once(httpd):
    server = httpd("prefork", "MemTrackGreedy 1M")
    server.load([f"/habit/heap/{letters(n)}?bytes=2000000" for n in range(300)], each=1)
    server.get("/habit/heap/export?bytes=30000000")
    now = server.snapshot()
    assert len(now["routes"]) < 90 and now.route("/habit/heap/{name}")["verdict"] == "spike"
    first, second = (found for found in now["findings"] if found["kind"] in ("spike", "site"))
    assert first["route_id"] == now.route("/habit/heap/export")["id"]
    assert second["text"].startswith("The whole of localhost is heavy")

    def other_with_a_line(now):
        named = {found["route_id"] for found in now["findings"]}
        return next((row for row in now["routes"] if row["culprits"] and row["id"] not in named), 0)
    row = other_with_a_line(server.snapshot_when(other_with_a_line, "a culprit"))
    page = server.status(f"route={row['id']}").text
    assert "This route takes up to 1.9" in page and "no spike." not in page
    assert "mod_habits" in page.split("id=answer")[1].split("<section")[0]


def test_a_page_with_includes_has_its_own_row_and_keeps_its_name(httpd):
    include = '<!--#include virtual="/part.lua" -->'
    files = {"news/a.shtml": include, "news/b.shtml": include, "part.lua": """
        function handle(r) require("memtrack").route("part") r:puts("in") return apache2.OK end"""}
    server = httpd("event", "Options +Includes\nAddOutputFilter INCLUDES .shtml",
                   ["include", "lua"], files)
    for path in "/news/a.shtml", "/news/b.shtml", "/part.lua":
        assert server.get(path).text == "in"
    assert sorted(server.snapshot().names()) == ["/news/a.shtml", "/news/b.shtml", "part"]


@pytest.fixture
def flooded(httpd):
    server = httpd("event", "MemTrackMaxRoutes 32")
    server.flood = [f"/habit/ok/{letters(n % 40)}/{letters(n % 37)}/{letters(n)}"
                    for n in range(3000)]
    server.load(server.flood, each=1)
    return server


def test_a_flood_is_counted_and_cannot_hide_a_greedy_route(flooded):
    flooded.get("/habit/heap?bytes=30000000")
    flooded.load(flooded.flood, each=1)
    now = flooded.snapshot()
    assert len(now["routes"]) <= 33 and "(other)" in now.names()
    assert sum(row["requests"] for row in now["routes"]) == now["server"]["requests"] == 6001
    assert now.names()[0] == "/habit/heap"
    assert 30 * MB <= now.route("/habit/heap")["peak_bytes_max"] <= 32 * MB


def test_a_flood_cannot_hide_a_small_leak(flooded):
    flooded.load(["/habit/leak?bytes=4000"], each=3000)
    flooded.load(flooded.flood, each=1)
    assert flooded.snapshot().growing() == ["/habit/leak"]


def test_no_rows_keeps_the_totals(httpd):
    server = httpd("event", "MemTrackMaxRoutes 0")
    server.get("/habit/ok")
    server.get("/habit/heap?bytes=30000000")
    now = server.snapshot()
    assert now.names() == ["(other)"] and now["server"]["requests"] == 2
    assert now.route("(other)")["peak_bytes_max"] >= 30 * MB


def test_the_window_slides_and_the_totals_stay(httpd):
    server = httpd("event", "MemTrackWindow 4s")
    server.get("/habit/pool?bytes=100000")
    assert server.snapshot().route("/habit/pool")["requests"] == 1
    server.snapshot_when(lambda now: now["server"]["requests"] == 0, "the window to pass")
    assert server.snapshot("window=all").route("/habit/pool")["requests"] == 1
