"""The guilty line and an innocent neighbour, in each embedded interpreter."""

import pytest

from support import KB, MB, compiler
from support.agents import wait_for_culprit
from support.pprof import memtrack
from support.process import wait_for
from support.scripts import EMBEDDED, LUA, PERL, PYTHON


def route_of(server, habit):
    row, = [row for row in server.snapshot()["routes"] if row["route"].endswith(f"/{habit}")]
    return row


def stacks(server):
    """Each stack of the profile as one text, outermost first."""
    server.settle()
    return memtrack("report", "--folded", "--all", server.url()).stdout.splitlines()


@pytest.mark.parametrize("language, mpm", [
    (language, mpm) for language, script in EMBEDDED.items() for mpm in script.mpms])
def test_a_leak_and_a_spike_are_traced_to_their_lines(httpd, language, mpm):
    script = EMBEDDED[language]
    server = script.serve(httpd, mpm)
    server.get("/app/clean")
    leak = wait_for_culprit(server, "/app/leak", script.location("THE LEAK"),
                            lambda: server.load(["/app/leak", "/app/clean"], each=250))
    assert leak["culprits"][0]["kind"] == "kept"
    assert server.snapshot().growing() == ["/app/leak"]
    assert route_of(server, "clean")["culprits"] == []

    server.get("/app/spike")
    spike = wait_for_culprit(server, "/app/spike", script.location("THE SPIKE"))
    assert spike["culprits"][0]["kind"] == "peak"
    assert 10 * MB <= spike["culprits"][0]["bytes"] <= spike["peak_bytes_max"]


@pytest.mark.parametrize("script", [PYTHON, PERL], ids=["python", "perl"])
def test_a_reused_value_belongs_to_its_new_holder(httpd, script):
    server = script.serve(httpd, "prefork")
    server.get("/app/busy")
    server.load(["/app/clean", "/app/small"], each=1000)

    def growing():  # an inspection takes its time, however fast the requests come
        server.load(["/app/clean", "/app/small"], each=50)
        return route_of(server, "small")["kept_bytes"] > 2 * MB and server.snapshot().growing()
    assert wait_for(growing, "the leak's verdict and size") == ["/app/small"]
    assert route_of(server, "small")["requests"] < 4000
    assert route_of(server, "clean")["verdict"] == "ok"
    assert route_of(server, "clean")["kept_bytes"] < 700 * KB


def test_a_lua_leak_keeps_its_verdict_and_its_neighbours_garbage_is_none(httpd):
    server = LUA.serve(httpd, "prefork")
    server.load(["/app/clean", "/app/leak"], each=800)
    for _ in range(5):
        server.load(["/app/clean", "/app/leak"], each=300)
        assert server.snapshot().growing() == ["/app/leak"]
    assert 2 * KB <= route_of(server, "leak")["growth_bytes_per_request"] <= 6 * KB


def test_each_sub_interpreter_of_mod_wsgi_has_its_own_lines(httpd):
    conf = f"{PYTHON.conf}\nWSGIScriptAlias /other @ROOT@/www/größe.py\nMemTrackProfile On"
    server = httpd("prefork", conf, ["wsgi"], {"app.py": PYTHON.text, "größe.py": PYTHON.text},
                   env={"LC_ALL": "C.UTF-8"})
    for name in "app", "other":
        server.get(f"/{name}/spike")
    line = PYTHON.location("THE SPIKE").partition(":")[2]
    wait_for_culprit(server, "/app/spike", f"/app.py:{line}")
    wait_for_culprit(server, "/other/spike", f"/gr%C3%B6%C3%9Fe.py:{line}")


def test_recursion_in_a_library_does_not_hide_its_caller(httpd):
    script = """import copy
def application(environ, start_response):
    nest = [bytearray(30000000)]
    for _ in range(200):
        nest = [nest]
    copy.deepcopy(nest)
    start_response("200 OK", [])
    return []"""
    server = httpd("prefork", f"{PYTHON.conf}\nMemTrackProfile On", ["wsgi"], {"app.py": script})
    server.get("/app")
    deepest = max(stacks(server), key=lambda stack: stack.count("deepcopy"))
    assert deepest.count("deepcopy") > 30
    assert "application (app.py:6);" in deepest


def test_a_c_library_lies_inside_its_script_and_the_interpreter_is_left_out(httpd):
    """bz2 allocates without the GIL."""
    script = """import bz2
def application(environ, start_response):
    bz2.decompress(bz2.compress(b"x"))
    start_response("200 OK", [])
    return []"""
    server = httpd("prefork", f"{PYTHON.conf}\nMemTrackProfile On", ["wsgi"], {"app.py": script})
    server.get("/app")
    inside = [stack for stack in stacks(server) if ";BZ2_bzDecompress;" in stack]
    assert inside
    for stack in inside:
        assert (stack.index("ap_invoke_handler") < stack.index("application (app.py:3)")
                < stack.index("decompress (bz2.py") < stack.index(";BZ2_bzDecompress;"))
        assert "libpython" not in stack and "_PyEval" not in stack


GREENLET = """import ctypes, greenlet
def work():
    main.switch()
    return len([bytearray(1000) for _ in range(60000)])  # THE SPIKE
def down(n, last):
    return list(map(down, [n - 1], [last]))[0] if n else last()  # map makes C frames
def application(environ, start_response):
    global main
    main, other = greenlet.getcurrent(), greenlet.greenlet(work)
    down(60, other.switch)
    ctypes.CDLL('@ROOT@/var/scrub.so').scrub()
    start_response('200 OK', [])
    return [b'%d' % other.switch()]
"""


def test_a_greenlet_that_is_resumed_from_another_depth(httpd):
    server = httpd("prefork", PYTHON.conf + " application-group=%{GLOBAL}", [PYTHON.module],
                   {PYTHON.file: GREENLET})
    compiler.library(server.root / "var", "scrub.c", "#include <string.h>\n"
                     "void scrub(void) { char stack[200000]; memset(stack, 65, sizeof stack); }")
    assert server.get("/app/x").text == "60000"
    wait_for_culprit(server, "/app/x", f"{PYTHON.file}:4")
