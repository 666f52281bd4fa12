"""The features that touch a response: the panel, Server-Timing and reports; and LogFormat."""

import gzip
import re

import pytest

from support import MB, backends

PAGE = "<html><body>text</body></html>"
PANEL = b"<memtrack-panel>"
REPORTS = "MemTrackAppReports On\n"


def script(*headers):
    lines = "".join(f"{header}\n" for header in headers)
    return f"#!/bin/sh\ncat <<'END'\nContent-Type: text/plain\n{lines}\nok\nEND\n"


@pytest.fixture(scope="module")
def panelled(shared_httpd):
    return shared_httpd(
        "event", "MemTrackPanel On\nAddOutputFilterByType DEFLATE text/html\nAddEncoding gzip .gz",
        ["filter", "deflate"], {"page.html": PAGE, "packed.html.gz": gzip.compress(PAGE.encode())},
        allow=["MemTrackPanel is on"])


def test_the_panel_follows_the_page_and_is_compressed_with_it(panelled):
    plain = panelled.get("/page.html")
    assert plain.body.startswith(PAGE.encode() + PANEL)
    assert "ETag" not in plain.headers and plain.headers["Cache-Control"] == "no-store"
    assert PANEL in gzip.decompress(
        panelled.get("/page.html", headers={"Accept-Encoding": "gzip"}).body)
    assert panelled.log().count("meant for development") == 1


def test_the_panel_leaves_other_responses_alone(panelled):
    assert panelled.get("/hello.txt").text == "hello\n"
    assert gzip.decompress(panelled.get("/packed.html.gz").body) == PAGE.encode()
    assert panelled.get("/page.html", 206, headers={"Range": "bytes=12-"}).text == PAGE[12:]
    assert panelled.get("/page.html", method="HEAD").headers["Content-Length"] == str(len(PAGE))
    assert PANEL not in panelled.status().body


def test_the_panel_is_not_misled_by_what_mod_headers_sets_later(httpd):
    packed = gzip.compress(PAGE.encode())
    server = httpd("event", """MemTrackPanel On
                               CacheEnable disk /
                               CacheRoot @ROOT@/var
                               Header set Cache-Control max-age=99 "expr=%{CONTENT_TYPE} =~ /html/"
                               <Files packed.html>
                                   Header set Content-Encoding gzip
                               </Files>""", ["headers", "cache", "cache_disk"],
                   {"page.html": PAGE, "packed.html": packed}, allow=["MemTrackPanel is on"])
    assert server.get("/packed.html").body == packed
    for _ in range(2):
        response = server.get("/page.html")
        assert PANEL in response.body and "Age" not in response.headers


def test_server_timing_has_the_figures_so_far_beside_the_applications_own(httpd):
    server = httpd("event", """<Location /habit/>
                                   MemTrackHeaders On
                                   Header set Server-Timing db;dur=5
                               </Location>""", ["headers"])
    timing = server.get("/habit/heap?bytes=3000000&ms=20").headers["Server-Timing"]
    metrics = dict(re.findall(r"(\w+);\w+=([\d.]+)(?:, |$)", timing))
    assert metrics["db"] == "5" and float(metrics["memtrack"]) >= 20
    assert 3 * MB <= int(metrics["memtrack_peak_bytes"]) <= 3.2 * MB
    assert "memtrack_peak_bytes" in server.get("/habit/unknown", 501).headers["Server-Timing"]
    assert "Server-Timing" not in server.get("/hello.txt").headers


def test_an_access_log_has_the_finished_figures(httpd):
    names = "route", "peak_bytes", "heap_calls", "rss_delta_bytes", "nothing"
    fields = " ".join(f"%{{{name}}}^mt" for name in names)
    server = httpd("event",
                   f'CustomLog logs/access.log "{fields}" "expr=%{{REQUEST_URI}} =~ /habit/"')
    server.get("/habit/heap/7?bytes=3000000")
    row = server.snapshot().route("/habit/heap/{id}")
    route, peak, calls, *unknown = server.log("access.log").split()
    assert (route, unknown) == (row["route"], ["-", "-"])
    assert (int(peak), int(calls)) == (row["peak_bytes_max"], row["heap_calls_sum"])


def test_a_report_is_removed_from_errors_redirects_and_cached_copies(httpd):
    report = 'Memtrack-Report: route="{}", gc_runs=1'.format
    server = httpd("prefork", """ScriptAlias /cgi/ @ROOT@/www/cgi/
                                 CacheEnable disk /cgi/cached
                                 CacheRoot @ROOT@/var
                                 <Location /cgi/>
                                     MemTrackAppReports On
                                 </Location>""", ["cgi", "cache", "cache_disk"], {
        "cgi/failing": script("Status: 500 Oops", report("failing")),
        "cgi/inward": script("Location: /hello.txt", report("inward")),
        "cgi/outward": script("Location: http://localhost/", report("outward")),
        "cgi/cached": script("Cache-Control: max-age=99", report("cached"))})
    visits = ("failing", 500), ("inward", 200), ("outward", 302), ("cached", 200), ("cached", 200)
    for path, status in visits:
        assert "Memtrack-Report" not in server.get(f"/cgi/{path}", status).headers
    now = server.snapshot()
    for name in "failing", "inward", "outward", "cached":
        assert now.route(name)["app_gc_runs_sum"] == 1, name
    assert now.route("/cgi/cached", handler="(cache)")["app_gc_runs_sum"] is None


@pytest.mark.parametrize("order", ["", "CacheQuickHandler Off\nSetOutputFilter CACHE"])
def test_a_report_that_the_cache_has_stored_is_neither_sent_nor_counted(httpd, order):
    conf = f"""ScriptAlias /cgi/ @ROOT@/www/cgi/
               CacheEnable disk /cgi/
               CacheRoot @ROOT@/var
               {order}\n"""
    server = httpd("prefork", conf, ["cgi", "cache", "cache_disk"], {
        "cgi/page": script("Cache-Control: max-age=99", "Memtrack-Report: gc_runs=1")})
    assert "Memtrack-Report" in server.get("/cgi/page").headers
    server.settle()
    server.configure(conf + REPORTS)
    server.restart()  # after a graceful one, the old child may still answer
    assert "Memtrack-Report" not in server.get("/cgi/page").headers
    assert server.snapshot().route("/cgi/page", handler="(cache)")["app_reports"] == 0


@pytest.mark.parametrize("document", ["default", "/hello.txt"])
def test_a_report_counts_when_httpd_replaces_the_error_page(httpd, document):
    backend = httpd("event", "Header always set Memtrack-Report gc_runs=4", ["headers"],
                    tracked=False)
    server = httpd("event", f"""{REPORTS}ProxyPass /app/ {backend.url('/habit/')}
                                ProxyErrorOverride On
                                ErrorDocument 501 {document}
                                <Files hello.txt>
                                    Header set Memtrack-Report gc_runs=9
                                </Files>""", [*backends.PROXY, "headers"])
    assert "Memtrack-Report" not in server.get("/app/unknown", 501).headers
    assert server.snapshot().route("/app/unknown")["app_gc_runs_sum"] == 4


def test_bad_reports_are_counted_and_gauge_names_are_bounded(httpd):
    gauges = ", ".join(f"gauge_{n}={n}" for n in range(100))
    reports = {"malformed": "route=\\\"bad\\\", gc_runs=", "long": f"gc_runs=1, a={'x' * 5000}",
               "gauges": gauges}
    backend = httpd("event", "".join(
        f'<Location /habit/ok/{name}>\nHeader set Memtrack-Report "{text}"\n</Location>\n'
        for name, text in reports.items()), ["headers"], tracked=False)
    server = httpd("event", f"{REPORTS}ProxyPass /app/ {backend.url('/habit/ok/')}", backends.PROXY)
    for name in reports:
        assert "Memtrack-Report" not in server.get(f"/app/{name}").headers
    now = server.snapshot()
    assert now["server"]["app_reports_refused"] == 2
    assert now.route("/app/malformed")["app_reports"] == now.route("/app/long")["app_reports"] == 0
    assert len(now.route("/app/gauges")["gauges"]) == 32
    assert server.snapshot("sort=gauge.gauge_7").names()[0] == "/app/gauges"


def test_an_included_page_does_not_report_for_the_whole(httpd):
    server = httpd("event", REPORTS + """Options +Includes
                                         SetOutputFilter INCLUDES
                                         <Location /habit/>
                                             Header set Memtrack-Report 'route="part"'
                                         </Location>""", ["include", "headers"],
                   {"page.html": '<!--#include virtual="/habit/ok" -->'})
    assert server.get("/page.html").text == "ok\n"
    assert server.snapshot().names() == ["/page.html"]
