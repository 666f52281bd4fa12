"""The status handler: its queries, its machine formats, and who may see it."""

import pytest

from support import MB


@pytest.fixture(scope="module")
def server(shared_httpd):
    server = shared_httpd()
    server.load(["/habit/pool?bytes=500000", "/habit/heap?bytes=2000000"], each=5)
    server.load(["/hello.txt"], each=8)
    server.settle()
    return server


def test_auto_agrees_with_json(server):
    top = server.snapshot("sort=pool_bytes_max")["routes"][0]
    response = server.status("auto&sort=pool_bytes_max")
    values = dict(line.split(": ", 1) for line in response.text.splitlines())
    assert response.headers.get_content_type() == "text/plain"
    assert values["Requests"] == "18" and values["ProbesHeap"] == "on"
    assert values["Route[0]Route"] == top["route"] == "/habit/pool"
    assert values["Route[0]PoolBytesMax"] == str(top["pool_bytes_max"])
    assert values["Child[0]Pid"] == str(server.children()[0])
    assert values["ParentVerdict"] == "ok"
    assert top["app_peak_bytes_max"] is None and "Route[0]AppPeakBytesMax" not in values


@pytest.mark.parametrize("query, names", [
    ("", ["/habit/heap", "/habit/pool", "/*.txt"]),
    ("sort=requests&limit=1", ["/*.txt"]),
    ("sort=route", ["/*.txt", "/habit/heap", "/habit/pool"]),
    ("filter=%2Fhabit%2Fp", ["/habit/pool"]),
    ("filter=/auto", []),
    ("scraper=7&limit=2", ["/habit/heap", "/habit/pool"]),
])
def test_sort_limit_and_filter(server, query, names):
    assert server.snapshot(query).names() == names


def test_every_choice_of_sort_works_where_routes_have_no_value(server):
    choices = server.status("sort=nonsense", expect=400).text.split("it takes ")[1].split(", ")[:-1]
    assert {"backend", "since_reload", "verdict"} <= set(choices)
    for field in choices:
        assert len(server.snapshot(f"sort={field}")["routes"]) == 3
        assert len(server.snapshot(f"sort={field}&group=handler")["routes"]) == 2


def test_groups_add_up(server):
    by_handler = {row["handler"]: row for row in server.snapshot("group=handler")["routes"]}
    assert by_handler["habit"]["requests"] == 10 and by_handler["default-handler"]["requests"] == 8
    assert by_handler["habit"]["peak_bytes_max"] >= 2 * MB
    assert [row["requests"] for row in server.snapshot("group=vhost")["routes"]] == [18]


@pytest.mark.parametrize("query, choice", [
    ("sort=nonsense", "peak_bytes_max"), ("group=colour", "vhost"), ("window=some", "all"),
    ("limit=-1", "limit"), ("refresh=soon", "refresh"),
])
def test_a_bad_value_gets_the_choices(server, query, choice):
    assert choice in server.status(query, expect=400).text


@pytest.mark.parametrize("query, seconds", [("refresh=7", "7"), ("refresh", "10"), ("", None)])
def test_refresh(server, query, seconds):
    response = server.status(query)
    assert response.headers["Refresh"] == seconds
    assert "<table" in response.text and "/habit/pool" in response.text


@pytest.mark.parametrize("query", ["", "auto=", "json="])
def test_no_answer_is_cached(server, query):
    assert "no-store" in server.status(query).headers["Cache-Control"]


def test_the_worst_requests_are_listed_highest_first(server):
    worst = server.snapshot()["worst"]
    peaks = [request["peak_bytes"] for request in worst]
    assert peaks == sorted(peaks, reverse=True) and peaks[0] >= 2 * MB
    assert (worst[0]["url"], worst[0]["status"]) == ("/habit/heap?bytes=", 200)
    assert worst[0]["pid"] in server.children() and worst[0]["micros"] > 0


def test_odd_urls_stay_text_and_query_values_stay_secret(httpd):
    server = httpd()
    server.get("/habit/heap/%3Cscript%3Ealert(1)%22%0AForged:%201%ff?bytes=20000000&token=s3cret")
    server.get('/habit/heap/<b>bold"?bytes=20000000')
    assert len(server.snapshot()["routes"]) == 2
    page, *texts = (server.status(query).text for query in ("", "auto", "json"))
    server.stop()
    texts += [path.read_text() for path in (server.root / "logs").rglob("*.log")]
    assert "<script>alert" not in page and "<b>bold" not in page
    assert not any("\nForged" in text for text in texts)
    assert not any("s3cret" in text for text in [page, *texts])


@pytest.mark.parametrize("htaccess", [
    "SetHandler memtrack-status", "AddHandler memtrack-status .txt", "ForceType memtrack-status",
    "RewriteEngine On\nRewriteRule . - [H=memtrack-status]",
    "<If true>\nSetHandler memtrack-status\n</If>",
    "<Files a.txt>\nSetHandler MemTrack-Status\n</Files>",
])
def test_htaccess_cannot_open_the_page(httpd, htaccess):
    files = {".htaccess": "DirectoryIndex hello.txt\n", "tenant/.htaccess": htaccess + "\n",
             "tenant/a.txt": ""}
    server = httpd("event", "<Directory @ROOT@/www>\nAllowOverride All\n</Directory>",
                   ["rewrite"], files, allow=["only SetHandler in the server's own"])
    server.get("/habit/ok/private")
    assert "/habit/ok/private" in server.snapshot().names()
    assert "private" not in server.get("/tenant/a.txt?auto", expect=None).text
