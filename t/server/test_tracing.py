"""Traces: phases, redirects, subrequests, and spans from C and Lua."""

import base64

import pytest

from support import KB, MB, PROTOCOLS, paths
from support.snapshot import walk_spans

TRACE = "MemTrackTrace On\nOptions +Includes\nAddOutputFilter INCLUDES .shtml\n"
CALLER = f"""LoadModule caller_module {paths.CALLER}
             <Location /caller>
                 SetHandler caller
             </Location>\n"""


def includes(*urls):
    return "".join(f'<!--#include virtual="{url}" -->' for url in urls)


def trace_of(server, url):
    return next(trace for trace in server.snapshot()["traces"] if trace["url"] == url)


def span_of(node, name):
    return next(span for span in walk_spans(node) if span["name"] == name)


def names(node):
    return [span["name"] for span in node["spans"]]


@pytest.mark.parametrize("protocol", PROTOCOLS, ids=str)
def test_each_include_has_its_own_figures_and_the_tree_adds_up(httpd, protocol):
    server = httpd(protocol.mpm, TRACE, ["include", *protocol.modules], {
        "page.shtml": includes("/habit/pool?bytes=2000000", "/part.shtml", "/hello.txt"),
        "part.shtml": includes("/habit/heap?bytes=3000000", "/habit/ok")})
    server.load(["/page.shtml"], each=1, h2=protocol.h2)
    trace = trace_of(server, "/page.shtml")
    handler, part = span_of(trace, "handler"), span_of(trace, "/part.shtml")
    assert names(trace) == ["read", "quick handler", "translate", "map to storage", "headers",
                            "access", "type", "fixups", "handler", "log"]
    assert names(handler) == ["/habit/pool", "/part.shtml", "/hello.txt"]
    assert names(part) == ["/habit/heap", "/habit/ok"]
    assert {(span["kind"], span["count"]) for span in walk_spans(handler)} == {("subrequest", 1)}

    assert 2 * MB <= span_of(trace, "/habit/pool")["pool_bytes"] <= 2.1 * MB
    assert 3 * MB <= span_of(trace, "/habit/heap")["peak_bytes"] <= part["peak_bytes"] <= 3.2 * MB
    assert 3000 <= span_of(trace, "/habit/heap")["heap_calls"] <= 3010
    for light in part["self"], handler["self"], span_of(trace, "/habit/ok"):
        assert light["peak_bytes"] < 100 * KB
    row = server.snapshot().route("/page.shtml")
    assert 5 * MB <= handler["peak_bytes"] <= trace["peak_bytes"] == row["peak_bytes_max"]
    assert sum(span["heap_bytes"] for span in trace["spans"]) == row["heap_bytes_sum"]


def test_a_greedy_authentication_module_shows_before_the_handler(httpd):
    conf = TRACE + """HabitAccessCheck 1000000
                      <Location /habit/>
                          LuaHookCheckUserID @ROOT@/www/auth.lua check
                          AuthType Basic
                          AuthName test
                          Require valid-user
                      </Location>"""
    script = "function check(r) r.user = ('x'):rep(4e6):sub(1, 3); return apache2.OK end"
    server = httpd("event", conf, ["lua", "authn_core", "authz_user"], {"auth.lua": script})
    server.get("/habit/ok", headers={"Authorization": b"Basic " + base64.b64encode(b"a:b")})
    trace = trace_of(server, "/habit/ok")
    assert 1 * MB <= span_of(trace, "access")["peak_bytes"] <= 1.1 * MB
    assert span_of(trace, "authentication")["peak_bytes"] >= 4 * MB
    assert span_of(trace, "authorization")["peak_bytes"] < 100 * KB
    assert span_of(trace, "handler")["peak_bytes"] < 100 * KB


def test_a_redirect_has_phases_of_its_own_and_can_start_the_trace(httpd):
    server = httpd("event", """ErrorDocument 404 /habit/heap/sorry?bytes=2000000
                               <LocationMatch ^/(habit|traced)/>
                                   MemTrackTrace On
                               </LocationMatch>""")
    server.get("/hello.txt")
    server.get("/traced/missing", 404)
    server.get("/missing", 404)
    assert [trace["url"] for trace in server.snapshot()["traces"]] == [
        "/missing", "/traced/missing"]
    redirect = span_of(trace_of(server, "/traced/missing"), "/habit/heap/sorry")
    assert redirect["kind"] == "redirect" and span_of(redirect, "handler")["peak_bytes"] >= 2 * MB
    late = trace_of(server, "/missing")
    assert names(late)[0] == "earlier phases" and span_of(late, "handler")["peak_bytes"] >= 2 * MB


def test_siblings_fold_and_a_late_heavy_one_keeps_its_name(httpd):
    alike = [f"/habit/ok/{n}?secret={n}" for n in range(300)]
    unlike = [f"/habit/ok/part-{n}" for n in range(400)]
    page = includes(*alike, *unlike, "/habit/heap/late?bytes=3000000", *unlike[:50])
    server = httpd("event", TRACE, ["include"], {"page.shtml": page})
    server.get("/page.shtml")
    handler = span_of(trace_of(server, "/page.shtml"), "handler")
    assert span_of(handler, "/habit/ok/{id}")["count"] == 300
    assert span_of(handler, "/habit/heap/late")["peak_bytes"] >= 3 * MB
    assert span_of(handler, "(other)")["count"] > 200
    assert sum(span["count"] for span in handler["spans"]) == 751


def test_the_latest_and_the_worst_are_kept_and_no_more(httpd):
    server = httpd("event", TRACE + "MemTrackAdmin On")
    server.get("/habit/heap?bytes=9000000")
    server.load(["/habit/heap/middling?bytes=90000"], each=100)
    server.settle()
    server.get("/habit/ok")
    traces = server.snapshot()["traces"]
    assert 17 <= len(traces) <= 32
    assert [(trace["url"], trace["worst"]) for trace in (traces[0], traces[-1])] == [
        ("/habit/ok", False), ("/habit/heap?bytes=", True)]


def test_without_interception_a_trace_has_pools_and_time_only(httpd):
    server = httpd("event", TRACE + "MemTrackIntercept Off", ["include"],
                   {"page.shtml": includes("/habit/ok", "/habit/pool?bytes=2000000&ms=20")})
    server.get("/page.shtml")
    part = span_of(trace_of(server, "/page.shtml"), "/habit/pool")
    assert 2 * MB <= part["pool_bytes"] <= 2.1 * MB and part["micros"] >= 20_000
    assert part["peak_bytes"] is part["heap_bytes"] is None


def test_a_php_include_has_its_true_peak(httpd):
    server = httpd("prefork", TRACE, ["include", "php"], {
        "page.shtml": includes("/big.php", "/habit/ok"),
        "big.php": "<?php echo strlen(str_repeat('x', 20000000));"})
    server.get("/page.shtml")
    trace = trace_of(server, "/page.shtml")
    assert 20 * MB <= span_of(trace, "/big.php")["peak_bytes"] <= 21 * MB
    assert span_of(trace, "/habit/ok")["peak_bytes"] < 100 * KB


def test_a_module_opens_spans_reads_figures_and_names_its_route(httpd):
    server = httpd("event", TRACE + CALLER)
    peak, nothing, gauges_taken = server.get("/caller").json()
    assert 4 * MB <= peak <= 4.1 * MB and (nothing, gauges_taken) == (-1, 2)
    outer = span_of(trace_of(server, "/caller"), "outer")
    assert names(outer) == ["inner <b>%0A"]
    assert 4 * MB <= outer["peak_bytes"] <= 4.1 * MB
    assert 1 * MB <= outer["self"]["peak_bytes"] <= 1.01 * MB
    now = server.snapshot()
    assert now.route("named by a module")["gauges"] == [{"name": "queue", "value": 7.5}]
    assert now["server"]["gauges"] == [{"name": "cache.items", "value": 12}]
    assert "inner &#60;b&#62;" in server.status().text


def test_a_caller_works_without_a_trace_and_without_the_module(httpd):
    server = httpd("event", CALLER)
    assert server.get("/caller").json()[0] >= 4 * MB
    assert server.snapshot()["traces"] == []
    assert httpd("event", CALLER, tracked=False).get("/caller").json() == [-1, -1, 0]


def test_misused_spans_harm_nothing(httpd):
    server = httpd("event", TRACE + CALLER)
    server.load(["/caller?misuse"], each=2)
    assert server.snapshot().names() == ["/caller"]
    trace = trace_of(server, "/caller?misuse")
    assert names(span_of(trace, "handler")) == ["closed twice", "never closed"]
    assert span_of(trace, "never closed")["self"]["peak_bytes"] >= 2 * MB
    assert names(span_of(trace, "never closed")) == ["deep"]
    assert names(trace)[-1] == "log" and trace["dropped_spans"] > 900


def test_a_lua_script_wraps_blocks_in_spans(httpd):
    script = """
        function handle(r)
            local memtrack = require "memtrack"
            local length, word = memtrack.span("build", function(size)
                return #("x"):rep(size), "second"
            end, 2000000)
            local _, failure = pcall(memtrack.span, "failing", error, "mine")
            local resume = coroutine.wrap(memtrack.span)
            local yielded = resume("yielding", coroutine.yield, "paused")
            memtrack.route("lua#page")
            r:puts(table.concat({length, word, failure, yielded, resume("resumed"),
                                 tostring(memtrack.figure("peak_bytes") > length),
                                 tostring(memtrack.figure("nothing")),
                                 tostring(memtrack.gauge("rows", 3))}, " "))
            return apache2.OK
        end"""
    server = httpd("event", TRACE, ["lua"], {"page.lua": script})
    server.get("/page.lua")
    server.graceful()
    assert server.get("/page.lua").text == "2000000 second mine paused resumed true nil true"
    handler = span_of(trace_of(server, "/page.lua"), "handler")
    assert names(handler) == ["build", "failing", "yielding"]
    assert span_of(handler, "build")["peak_bytes"] >= 2 * MB
    assert server.snapshot().route("lua#page")["gauges"] == [{"name": "rows", "value": 3}]
