"""What a memory profile tells of Ruby's and Python's objects: classes, reachability and strings."""

import re

import pytest

from support import MB, agents
from support.pprof import column, report
from support.process import wait_for

ON = "MemTrackProfile On interval=8K\n"
SECRET = "sesame-0123456789-open"
# Collectors are off, so that garbage stays, and only reachability can tell it from what is kept.
PYTHON = f"""import gc
gc.disable()
KEPT = []
class Cart: __slots__ = ['a', 'b']
class Scrap: __slots__ = ['a', 'b']
def keep(): KEPT.extend(Cart() for _ in range(20000))
def waste():
    for _ in range(20000):
        scrap = Scrap()
        scrap.a = scrap
def repeat():
    for i in range(20000): ''.join(['{SECRET}', '!'])
    for i in range(20000): ''.join(['unique-', str(i)])
def application(environ, start):
    globals()[environ['PATH_INFO'][1:]]()
    start('200 OK', [])
    return [b'ok']
"""
RUBY = f"""GC.disable
KEPT = []
class Cart; end
class Scrap; end
def keep = 20_000.times {{ KEPT << Cart.new }}
def waste = 20_000.times {{ Scrap.new }}
def large = Array.new(500) {{ 'x' * 20_000 }}
def churn = [GC.enable, 40.times {{ waste }}, GC.start]
def forget = [GC.enable, KEPT.clear, GC.start]
def repeat = 20_000.times {{ |i| ['{SECRET}!'.dup, "unique-#{{i}}"] }}
run ->(env) {{ send(env['PATH_INFO'][1..]); [200, {{}}, ['ok']] }}
"""
DAEMON = """WSGIRestrictEmbedded On
    WSGIDaemonProcess app threads=2
    WSGIScriptAlias /app @ROOT@/www/app.py process-group=app
    """


def start(kind, httpd, daemon, conf):
    if kind == "mod_wsgi":
        return httpd("event", DAEMON + conf, ["wsgi"], {"app.py": PYTHON})
    server = agents.front(httpd, agents.PROXY, {"app.py": PYTHON, "config.ru": RUBY}, conf)
    getattr(agents, kind)(daemon, server)
    return server


def of_class(server, name, field):
    rows = column(report("--all", server.url()).get("by_class") or [], field)
    return sum(figure for each, figure in rows.items() if each.split(".")[-1] == name)


@pytest.mark.parametrize("kind", ["mod_wsgi", "gunicorn", "puma"])
def test_classes_are_counted_and_garbage_is_not_retained(httpd, daemon, kind):
    server = start(kind, httpd, daemon, ON)
    server.load(["/app/keep", "/app/waste"], each=5)
    wait_for(lambda: of_class(server, "Cart", "retained_count") > 85000, "the carts")
    assert of_class(server, "Cart", "retained_count") < 115000
    wait_for(lambda: of_class(server, "Scrap", "allocated_count") > 85000, "the scraps")
    assert of_class(server, "Scrap", "allocated_count") < 115000
    assert of_class(server, "Scrap", "retained_count") < 1000


def test_a_ruby_string_counts_once_and_with_its_contents(httpd, daemon):
    server = start("puma", httpd, daemon, ON)
    server.load(["/app/large"], each=4)
    wait_for(lambda: of_class(server, "String", "allocated_bytes") > 36 * MB, "the strings")
    assert of_class(server, "String", "allocated_bytes") < 46 * MB
    assert 1800 < of_class(server, "String", "allocated_count") < 5000


def test_rubys_collector_neither_hides_a_class_nor_leaves_the_dead_retained(httpd, daemon):
    server = start("puma", httpd, daemon, "<Location ~ keep|churn>\n" + ON + "</Location>\n")
    server.get("/app/churn")
    server.get("/app/keep")
    wait_for(lambda: of_class(server, "Cart", "retained_count") > 12000, "the carts")
    assert 720000 < of_class(server, "Scrap", "allocated_count") < 880000
    server.get("/app/forget")
    wait_for(lambda: of_class(server, "Cart", "retained_count") < 1000, "the fall")


@pytest.mark.parametrize("mode", ["Off", "Count", "Show"])
@pytest.mark.parametrize("kind", ["gunicorn", "puma"])
def test_duplicate_strings_show_no_more_than_the_directive_allows(httpd, daemon, kind, mode):
    server = start(kind, httpd, daemon, f"{ON}MemTrackProfileStrings {mode}\n")
    server.load(["/app/repeat"], each=2)
    name = "String" if kind == "puma" else "str"
    wait_for(lambda: of_class(server, name, "allocated_count") > 70000, "the strings")
    whole = report("--all", server.url())
    rows = whole.get("by_string") or []
    assert SECRET not in str(whole) and (SECRET[:6] in str(whole)) == (mode == "Show")
    assert bool(rows) == (mode != "Off")
    if rows:
        top = max(rows, key=lambda row: row["allocated_count"])
        shown = rf': "{SECRET[:16]}"\.\.\.' if mode == "Show" else ""
        assert re.fullmatch(rf"#[0-9a-f]{{8}}, {len(SECRET) + 1} bytes{shown}", top["name"])
        assert top["allocated_count"] > 30000
