"""However httpd schedules a request, it is counted once and charged its own bytes."""

import socket

import pytest

from support import KB, MB, MPMS
from support.httpd import read_to_end, request_bytes
from support.process import free_port, output, wait_for

HEAVY, LIGHT = "/habit/heap?bytes=5000000", "/habit/ok"


def assert_heavy_and_light(now, each):
    heavy, light = now.route("/habit/heap"), now.route(LIGHT)
    assert now["server"]["requests"] == 2 * each
    assert heavy["requests"] == light["requests"] == each
    assert each * 5 * MB <= heavy["heap_bytes_sum"] <= each * 5.3 * MB
    assert light["peak_bytes_max"] < 200 * KB


def all_closed(now):
    """Only the connection that asks is open."""
    return sum(child["open_connections"] for child in now["children"]) <= 1


@pytest.mark.parametrize("mpm", MPMS)
def test_an_idle_connection_is_no_request(httpd, mpm):
    server = httpd(mpm, "KeepAliveTimeout 60", children=3)
    with server.connect(request_bytes(LIGHT, keep_alive=True)) as idle, server.connect():
        assert idle.recv(12) == b"HTTP/1.1 200"
        assert server.snapshot(requests=1).running() == []
    now = server.snapshot_when(all_closed, "the connections to close")
    assert now.names() == [LIGHT] and now["server"]["requests"] == 1


@pytest.mark.parametrize("mpm", MPMS)
def test_pipelined_requests(httpd, mpm):
    server = httpd(mpm)
    pipeline = [request_bytes(path, keep_alive=True) for path in [HEAVY, LIGHT] * 10]
    pipeline[-1] = request_bytes(LIGHT)
    with server.connect(b"".join(pipeline)) as connection:
        assert read_to_end(connection).count(b"200 OK") == 20
    assert_heavy_and_light(server.snapshot(requests=20), each=10)


def test_a_slow_client_is_suspended_and_resumed(httpd):
    server = httpd("event", "SendBufferSize 4096\nEnableSendfile On",
                   files={"slow/big.txt": b"x" * (2 * MB)})
    with server.begin("/slow/big.txt") as slow:
        received = len(slow.recv(1000))
        for _ in range(5):
            server.load([HEAVY, LIGHT], each=4, clients=4)
            received += len(slow.recv(100 * KB, socket.MSG_WAITALL))
        assert received + len(read_to_end(slow)) > 2 * MB
    now = server.snapshot(requests=41)
    assert now.route("/slow/*.txt")["requests"] == 1
    assert now.route("/slow/*.txt")["peak_bytes_max"] < 300 * KB
    assert 20 * 5 * MB <= now.route("/habit/heap")["heap_bytes_sum"] <= 20 * 5.3 * MB


@pytest.mark.parametrize("mpm", MPMS)
def test_a_client_that_leaves_early(httpd, mpm):
    server = httpd(mpm)
    with server.begin("/habit/pool?bytes=2000000&body=50000000") as connection:
        connection.recv(1000)
    row = server.snapshot(requests=1).route("/habit/pool")
    assert row["requests"] == 1 and row["pool_bytes_max"] >= 2 * MB
    assert row["kept_bytes"] < 200 * KB


def test_http2_streams_that_end_on_another_thread(httpd):
    server = httpd("event", modules=["http2"])
    server.load([HEAVY, LIGHT], each=200, clients=4, h2=True)
    now = server.snapshot()
    assert_heavy_and_light(now, each=200)
    assert now.route("/habit/heap")["kept_bytes"] < 300 * KB


def test_an_upgrade_to_http2_is_one_request(httpd):
    server = httpd("event", modules=["http2"])
    for path in HEAVY, LIGHT:
        assert output("nghttp", "--upgrade", server.url(path)) == "ok\n"
    server.snapshot_when(all_closed, "the connections to close")
    assert_heavy_and_light(server.snapshot(requests=2), each=1)


@pytest.mark.parametrize("mpm", MPMS)
def test_requests_refused_before_they_have_a_path(httpd, mpm):
    server = httpd(mpm, "Timeout 1")
    for data in b"nonsense\r\n\r\n", request_bytes("/" + "x" * 9000), b"GET /unfinish":
        with server.connect(data) as connection:
            read_to_end(connection)
    now = server.snapshot(requests=3)
    rows = now["routes"]
    assert sorted(request["status"] for request in now["worst"]) == [400, 408, 414]
    assert {(row["route"], row["handler"]) for row in rows} == {("(bad request)", "(none)")}
    assert sum(row["requests"] for row in rows) == 3


def test_an_internal_redirect_is_one_request_with_the_last_handler(httpd):
    conf = """<Directory @ROOT@/www/shop>
                  RewriteEngine On
                  RewriteRule . /habit/pool?bytes=2000000 [L]
              </Directory>"""
    server = httpd("event", conf, ["rewrite"], {"shop/.keep": ""})
    server.get("/shop/basket")
    now = server.snapshot()
    assert now.names() == ["/shop/basket"] and now["server"]["requests"] == 1
    assert now.route("/shop/basket", handler="habit")["pool_bytes_max"] >= 2 * MB


def test_the_handler_is_the_one_that_answered(httpd):
    conf = """AddType habit .typed
              <Location /closed>
                  Require all denied
              </Location>"""
    server = httpd("event", conf, files={"x/ok/run.typed": ""}, allow=["AH01630", "AH01599"])
    assert server.get("/x/ok/run.typed").text == "ok\n"
    server.get("/closed/a.txt", expect=403)
    server.get("/hello.txt")
    handlers = {row["route"]: row["handler"] for row in server.snapshot()["routes"]}
    assert handlers == {"/x/ok/run.typed": "habit", "/closed/a.txt": "(none)",
                        "/*.txt": "default-handler"}


def test_fallback_and_index_keep_the_path_that_was_asked_for(httpd):
    conf = """DirectoryIndex /habit/ok/index
              <Directory @ROOT@/www/app>
                  FallbackResource /habit/ok/front
              </Directory>"""
    server = httpd("event", conf, files=dict.fromkeys(
        ["app/.keep", "docs/.keep", "habit/ok/index", "habit/ok/front"], ""))
    server.get("/app/orders/7")
    server.get("/docs/")
    rows = {(row["route"], row["handler"]) for row in server.snapshot()["routes"]}
    assert rows == {("/app/orders/{id}", "habit"), ("/docs/", "habit")}


def test_includes_are_charged_to_their_page(httpd):
    page = (f'<!--#include virtual="{HEAVY}" -->'
            '<!--#include virtual="/habit/cleanup?bytes=900000" -->')
    server = httpd("event", "Options +Includes\nAddOutputFilter INCLUDES .shtml", ["include"],
                   {"page.shtml": page})
    assert server.get("/page.shtml").text == "ok\nok\n"
    [row] = server.snapshot()["routes"]
    assert row["requests"] == 1
    assert 5.9 * MB <= row["heap_bytes_sum"] <= 6.3 * MB
    assert 5 * MB <= row["peak_bytes_max"] <= 5.4 * MB
    assert row["kept_bytes"] < 200 * KB


def test_a_cache_hit_runs_no_handler(httpd):
    conf = """CacheRoot @ROOT@/var
              CacheEnable disk /habit/
              Header set Cache-Control max-age=600"""
    server = httpd("event", conf, ["cache", "cache_disk", "headers"])
    server.load(["/habit/heap?bytes=5000000"], each=4)
    now = server.snapshot()
    assert now.route("/habit/heap", handler="habit")["requests"] == 1
    hits = now.route("/habit/heap", handler="(cache)")
    assert hits["requests"] == 3 and hits["peak_bytes_max"] < 200 * KB


@pytest.mark.parametrize("mpm", MPMS)
def test_counts_outlive_restarts(httpd, mpm):
    server = httpd(mpm, children=3)
    for restart in server.graceful, server.restart, server.graceful:
        server.load([LIGHT, "/hello.txt"], each=1500, clients=3)
        server.settle()
        restart()
    now = server.snapshot()
    assert now.route(LIGHT)["requests"] == now.route("/*.txt")["requests"] == 4500
    assert now["server"]["requests"] == 9000
    assert now["deaths"] == []


def test_a_request_that_outlasts_a_graceful_restart_is_counted(httpd):
    server = httpd("event")
    [old] = wait_for(server.children, "a child")
    with server.begin(f"{HEAVY}&ms=2500") as connection:
        server.snapshot_when(lambda now: now.running(), "the request to start")
        server.graceful()
        now = server.snapshot_when(lambda now: len(now["children"]) == 2, "both generations")
        generations = {child["pid"]: child["generation"] for child in now["children"]}
        assert generations[old] == now["server"]["generation"] - 1
        assert read_to_end(connection).endswith(b"ok\n")
    assert server.snapshot(requests=1).route("/habit/heap")["peak_bytes_max"] >= 5 * MB


def test_tls_is_charged_to_no_route_as_a_leak(httpd):
    conf = "SSLEngine On\nSSLCertificateFile var/tls.pem"
    server = httpd("event", f"Listen 127.0.0.1:{(port := free_port())}\n"
                   f"<VirtualHost *:{port}>\n{conf}\n</VirtualHost>", ["ssl"], start=False,
                   allow=["AH01873", "AH01882", "AH01906"])
    pem = server.root / "var/tls.pem"
    pem.write_text(output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                          "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-",
                          "-subj", "/CN=localhost"))
    server.start()
    for _ in range(5):
        output("h2load", "--h1", "-n", 200, "-c", 10, f"https://127.0.0.1:{port}/hello.txt")
    now = server.snapshot(requests=1000)
    assert now.route("/*.txt")["verdict"] == "ok"
    assert now.route("/*.txt")["kept_bytes"] < 300 * KB
