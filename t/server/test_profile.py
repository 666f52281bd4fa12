"""The allocation profiler in a running httpd."""

import os
import re
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from support import paths
from support.config import STATUS
from support.pprof import column, memtrack, report
from support.process import output, wait_for

MB = 1000_000
ADMIN = f"<Location {STATUS}>\nMemTrackAdmin On\n</Location>\n"
LEAK_LINE = "mod_habits.c:%d" % next(
    number for number, text in enumerate(paths.HABITS_SOURCE.read_text().splitlines(), 1)
    if "THE LEAK" in text)


def profile(server, *flags):
    server.settle()
    return report(server.url(), *flags)


def by_route(server, field="allocated_bytes"):
    return column(profile(server)["by_route"], field)


def post(server, body, expect=303, **headers):
    return server.get(STATUS, expect, "POST", body=body,
                      headers={"Content-Type": "application/x-www-form-urlencoded", **headers})


def about(expected, percent=15):
    """At these intervals, that is five standard deviations or more."""
    return pytest.approx(expected, rel=percent / 100)


@pytest.mark.parametrize("mpm, h2", [("prefork", False), ("worker", False), ("event", True)])
def test_the_leaking_line_comes_first(httpd, mpm, h2):
    server = httpd(mpm, "MemTrackProfile On interval=16K", ["http2"] * h2, children=2)
    server.load(["/habit/leak?bytes=20000", "/habit/heap?bytes=40000"], 1000, clients=2, h2=h2)
    first = profile(server)["by_location"][0]
    assert first["name"].endswith(LEAK_LINE)
    assert (first["retained_bytes"], first["retained_count"]) == (about(20 * MB), about(1000))
    churn, = profile(server, "--route=heap", "--module=habits", "--kind=heap")["by_module"]
    assert (churn["allocated_bytes"], churn["allocated_count"]) == (about(40 * MB), about(40000))
    assert churn["retained_bytes"] == 0


@pytest.fixture(scope="module")
def shop(shared_httpd):
    server = shared_httpd("event", "MemTrackProfile On interval=16K\n" + ADMIN)
    server.load([f"/habit/{habit}?bytes=40960" for habit in (
        "leak", "pool", "leak-pool", "map", "leak-map", "give", "take", "connection")], 500)
    server.load(["/habit/leak-map/small?bytes=4096"], 5000)
    server.settle()
    return server


@pytest.mark.parametrize("route, kind, is_retained", [
    ("leak", "heap", True), ("give", "heap", False), ("pool", "pool:request", False),
    ("leak-pool", "pool:habits", True), ("connection", "pool:transaction", False),
    ("map", "mapping", False), ("leak-map", "mapping", True), ("leak-map/small", "mapping", True)])
def test_each_kind_is_estimated(shop, route, kind, is_retained):
    rows = profile(shop, "--by", "route,kind", "--module", "habits")["by_route_kind"]
    row, = [row for row in rows if (row["route"], row["kind"]) == (f"GET /habit/{route}", kind)]
    assert row["allocated_bytes"] == about(20.5 * MB)
    assert row["retained_bytes"] == (about(20.5 * MB) if is_retained else 0)


def test_buckets_are_sampled(httpd):
    server = httpd("event", """
        MemTrackProfile On
        AddOutputFilter SUBSTITUTE txt
        Substitute s/a/b/n""", ["substitute"], {"line.txt": "a " * 50_000})
    server.get("/line.txt")
    assert profile(server, "--kind", "bucket")["allocated_bytes"] > 2 * MB


def test_pprof_reads_it_and_what_pprof_rewrites_is_read(shop, tmp_path):
    def pprof(*arguments):
        return output("go", "tool", "pprof", *arguments, env={**os.environ, "HOME": str(tmp_path)})

    def top_row(source):
        top = pprof("-top", "-lines", "-tagfocus=kind=heap", source)
        assert "Type: inuse_space" in top
        return top.split("cum%\n")[1].splitlines()[0]

    url = shop.url(f"{STATUS}?pprof")
    assert "leak_heap" in top_row(url)
    assert pprof("-top", url).startswith(f"File: {paths.httpd_program().name}\n")
    memtrack("save", url, "-o", tmp_path / "saved")
    assert re.search(f"leak_heap .*{LEAK_LINE}", top_row(tmp_path / "saved"))
    pprof("-proto", "-tagfocus=route=leak$", "-hide=^ap_", f"-output={tmp_path / 'leak'}", url)
    first = report(tmp_path / "leak")["by_location"][0]
    assert first["name"].endswith(LEAK_LINE)
    assert first["retained_bytes"] == by_route(shop, "retained_bytes")["GET /habit/leak"]


def test_the_routes_page_leads_to_the_line(shop, browser):
    browser.get(shop.url(f"{STATUS}?route={shop.snapshot().route('/habit/leak')['id']}"))
    section = browser.find_element(By.ID, "profile")
    assert "one sample for every 16.0 KiB" in section.text
    assert [table.find_element(By.TAG_NAME, "td").text
            for table in section.find_elements(By.TAG_NAME, "table")] == [
                "mod_habits.so", "leak_heap", "heap"]
    flame = section.find_element(By.CLASS_NAME, "flame")
    assert "ap_run_handler" in flame.get_attribute("innerHTML")
    address = re.search(r"memtrack report '(.*)'", section.text)[1]
    found = report(address)
    assert found["by_location"][0]["name"].endswith(LEAK_LINE)
    assert list(column(found["by_route"])) == ["GET /habit/leak"]
    assert browser.get_log("browser") == []


def test_the_page_names_functions(httpd):
    server = httpd("prefork", "MemTrackProfile On")
    server.get("/habit/leak?bytes=9000000")
    server.settle()
    assert "leak_heap" in server.status().text


def test_a_stripped_package_is_named(shop):
    hints = memtrack("report", "--module", "apache2", shop.url()).stderr
    assert "install apache2-bin-dbgsym" in hints or "server/" in str(profile(shop)["by_file"])


def test_reading_the_profile_leaves_the_child_no_larger(httpd):
    server = httpd("prefork", "MemTrackProfile On interval=1")
    server.load([f"/habit/pool/{name}?bytes=1" for name in "abcdefghijklmnopqrstuvwxyz"], 1)
    page = f"route={server.snapshot().route('/habit/pool/a')['id']}"

    def size_kib():
        server.get("/hello.txt")  # the only child answers this after it has finished the last
        status = Path(f"/proc/{server.children()[0]}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    before = size_kib()
    for query in ["pprof", page, ""] * 5:
        server.status(query)
    assert size_kib() - before < 256


def test_retained_bytes_outlive_no_child(httpd):
    server = httpd("prefork", "MemTrackProfile On", allow=["Killed", "died"])
    for end_child in (lambda: server.kill(server.children()[0]), server.graceful):
        server.get("/habit/leak?bytes=30000000")
        assert profile(server, "--module", "habits")["retained_bytes"] == about(30 * MB, 1)
        [child] = server.children()
        end_child()
        wait_for(lambda: child not in server.children(), "the child to end")
        wait_for(lambda: profile(server)["retained_bytes"] == 0, "the child's bytes to go")
    assert profile(server, "--module", "habits")["allocated_bytes"] == about(60 * MB, 1)


def test_scopes_choose_the_requests(httpd):
    server = httpd("event", """
        RewriteEngine On
        RewriteRule ^/front$ /habit/leak?bytes=9000000 [PT]
        <Location /habit/leak/on>
            MemTrackProfile On interval=1M
        </Location>
        <Location /habit/leak/on/off>
            MemTrackProfile Off
        </Location>
        <Location /habit/heap>
            MemTrackProfile On min-peak=20M
        </Location>
        <If "%{HTTP:X-Profile} == 'yes'">
            MemTrackProfile On
        </If>""", ["rewrite"])
    for path in ("on", "on/off", "elsewhere"):
        server.get(f"/habit/leak/{path}?bytes=9000000")
    server.get("/front", headers={"X-Profile": "yes"})
    server.get("/habit/heap/modest?bytes=15000000")
    server.get("/habit/heap/greedy?bytes=25000000")
    assert set(by_route(server)) == {"GET /habit/leak/on", "GET /front", "GET /habit/heap/greedy"}


def test_a_php_line_is_innermost_and_counted_once(httpd):
    script = '<?php\n$title = "x";\n$page = str_repeat("x", 30000000);\n'
    server = httpd("prefork", "MemTrackProfile On", ["php"], {"big.php": script})
    server.get("/big.php")
    first = profile(server, "--all")["by_location"][0]
    assert first["name"] == f"{server.root}/www/big.php:3"
    assert (first["allocated_bytes"], first["retained_bytes"]) == (about(30 * MB, 5), 0)


def test_a_profile_on_demand_covers_its_route_and_stops(httpd):
    server = httpd("event", ADMIN)
    both = ["/habit/leak/a?bytes=9000000", "/habit/leak/b?bytes=9000000"]
    server.load(both, 1)
    assert by_route(server) == {}
    route = server.snapshot().route("/habit/leak/a")["id"]
    post(server, f"action=profile&seconds=3&route={route}")
    server.load(both, 1)
    assert "A profile of this route is running" in server.status(f"route={route}").text
    wait_for(lambda: "is running" not in server.status().text, "the profile to stop")
    server.load(both, 1)
    assert by_route(server) == {"GET /habit/leak/a": about(9 * MB)}

    post(server, "action=profile&seconds=60")
    server.load(both, 1)
    assert len(by_route(server)) == 2
    post(server, "action=reset")
    server.sent = 0
    assert by_route(server) == {}
    server.get(both[1])
    assert by_route(server, "retained_bytes") == {"GET /habit/leak/b": about(9 * MB)}


def test_actions_are_guarded(shop, httpd):
    for body in ("seconds=soon", "seconds=2d", "seconds=5&route=none"):
        post(shop, f"action=profile&{body}", 400)
    post(shop, "action=profile&seconds=60", 403, Origin="http://elsewhere.example")
    shop.status("action=profile&seconds=60")
    assert "is running" not in shop.status().text
    post(httpd("event"), "action=profile&seconds=60", 403)


@pytest.mark.parametrize("mode", ["Off", "Count", "Show"])
def test_duplicate_strings_show_content_only_when_asked(httpd, mode):
    secret = "hunter2-and-then-the-rest-of-it" * 40
    server = httpd("event", f"MemTrackProfile On interval=1K\nMemTrackProfileStrings {mode}\n"
                            f"Header set X-Key {secret}", ["headers"])
    server.load(["/hello.txt"], 200)
    strings = profile(server, "--all", "--by", "string,module")["by_string_module"]
    shown = ': "hunter2-and-then"...' * (mode == "Show")
    assert [(row["string"][9:], row["module"], row["allocated_count"]) for row in strings[:1]] == [
        (f", {len(secret)} bytes{shown}", "mod_headers.so", about(200, 30))] * (mode != "Off")


@pytest.mark.parametrize("directive, named", [
    ("MemTrackProfile Maybe", "Maybe"), ("MemTrackProfile On interval=0", "interval=0"),
    ("MemTrackProfile On min-peak=lots", "lots"), ("MemTrackProfile On depth=3", "depth=3"),
    ("MemTrackProfileStrings On", "Count")])
def test_a_bad_directive_is_refused(httpd, directive, named):
    done = httpd("event", directive, start=False).run("-t")
    assert done.returncode != 0
    assert directive.split()[0] in done.stderr and named in done.stderr


def test_the_tool_uses_tls_and_a_password(httpd):
    server = httpd("event", f"""
        SSLEngine On
        SSLCertificateFile site.pem
        <Location {STATUS}>
            AuthType Basic
            AuthName memory
            AuthUserFile users
            Require valid-user
        </Location>""", ["ssl", "authn_core", "authn_file", "authz_user", "auth_basic"],
                   start=False, allow=["AH019(06|09)", "AH01617", "AH018(73|82)"])
    pem = server.root / "site.pem"
    output("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", pem, "-out", pem,
           "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1")
    (server.root / "users").write_text("ops:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n")  # "secret"
    url = server.start().url().replace("http:", "https:")
    assert "certificate" in memtrack("report", url, expect=2).stderr
    refused = memtrack("report", "--cacert", pem, url.replace("//", "//ops:wrong@"), expect=2)
    assert "401" in refused.stderr and "wrong" not in refused.stderr
    assert report("--cacert", pem, "--user", "ops:secret", url)["allocated_bytes"] == 0
