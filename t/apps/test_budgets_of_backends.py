"""Baselines, boot sizes and gauges of Ruby and Python workers."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import MB, agents
from support.tool import answer, memtrack

# Each route's first request is far heavier than the rest, and garbage piles up between them.
RACK = """require 'json'
require 'heavy'
ROWS, WARM, SEEN = Integer(ENV['ROWS']), {}, []
run lambda { |env|
  path = env['PATH_INFO']
  WARM[path] ||= Array.new(100_000) { |n| n.to_s }.size
  rows = Array.new(path == '/orders' ? ROWS : 2000) { |n| { id: n, note: 'x' * 700 } }
  [200, {}, [JSON.generate(rows).size.to_s]]
}
"""
WSGI = """import json, os, heavy
ROWS, WARM = int(os.environ['ROWS']), {}
def application(environ, start):
    path = environ['PATH_INFO']
    if path not in WARM:
        WARM[path] = len([str(n) for n in range(20_000)])
    rows = [{'id': n, 'note': 'x' * 7 + str(n)} for n in range(ROWS if path == '/orders' else 2000)]
    start('200 OK', [])
    return [b'%d' % len(json.dumps(rows))]
"""
FILES = {"config.ru": RACK, "app.py": WSGI,
         "gems/heavy-1.0/lib/heavy.rb": "require 'light'\nHEAVY = 'x' * 20_000_000",
         "gems/light-1.0/lib/light.rb": "LIGHT = 'x' * 5_000_000",
         "site-packages/heavy/__init__.py": "import light\nHEAVY = b'x' * 20_000_000",
         "site-packages/light.py": "LIGHT = b'x' * 5_000_000"}


def serve(httpd, daemon, language, rows=2000, conf="", workers=2):
    server = agents.front(httpd, agents.PROXY, FILES, conf)
    if language == "ruby":
        agents.puma(daemon, server, "--workers", workers, "--include",
                    "gems/heavy-1.0/lib:gems/light-1.0/lib", env={"ROWS": str(rows)})
    else:
        agents.gunicorn(daemon, server, "--workers", workers, "--pythonpath", "site-packages",
                        env={"ROWS": str(rows)})
    agents.wait_for_workers(server, workers)
    return server


def visit(server, each=8):
    for path in ["/app/orders", "/app/cart"] * each:
        server.get(path)
    server.snapshot(requests=2 * each)
    return server.url()


def failures(*arguments):
    return {(found["subject"], found["figure"])
            for found in answer("check", *arguments, expect=1)["failures"]}


@pytest.mark.parametrize("language, conf, figures", [
    ("ruby", "", ["objects", "allocated_bytes"]),
    ("python", "", ["allocated_bytes"]),
    ("python", "MemTrackProfile On", ["objects", "allocated_bytes"])])
def test_a_baseline_holds_until_a_route_allocates_more(httpd, daemon, tmp_path, language, conf,
                                                       figures):
    def run(rows, each=8):
        return visit(serve(httpd, daemon, language, rows, conf), each)
    baseline = tmp_path / "memory.json"
    memtrack("check", "--save", baseline, run(2000))
    assert set(figures) <= set(json.loads(baseline.read_text())["routes"]["GET /app/cart"])
    memtrack("check", "--baseline", baseline, run(2000, each=5))
    found = failures("--baseline", baseline, run(3000))
    assert {subject for subject, _ in found} == {"GET /app/orders"}
    assert set(figures) <= {figure for _, figure in found}


def test_bytes_that_only_company_causes_fail_no_baseline(httpd, daemon, tmp_path):
    def run(clients):
        server = agents.front(httpd, agents.PROXY, {"app.py": f"""import threading
MEETING = threading.Barrier({clients})
def application(environ, start):
    MEETING.wait(30)
    rows = [len(bytearray(10000)) for _ in range(100 * {clients})]
    start('200 OK', [])
    return [b'ok']
"""})
        agents.gunicorn(daemon, server, "--threads", 2)
        with ThreadPoolExecutor(clients) as threads:
            for _ in range(12):
                list(threads.map(server.get, ["/app/cart"] * clients))
                server.settle()
        return server.url()
    baseline = tmp_path / "memory.json"
    memtrack("check", "--save", baseline, run(clients=1))
    doubts = answer("check", "--baseline", baseline, run(clients=2))["not_judged"]
    assert any(doubt["figure"] == "allocated_bytes" and "ran alone" in doubt["reason"]
               for doubt in doubts)


def test_a_limit_on_objects_leaves_warm_up_out(httpd, daemon):
    server = serve(httpd, daemon, "ruby", rows=8000, workers=1)
    url = visit(server, each=1)
    said = memtrack("check", "--max-objects=20000", url, expect=2).stdout
    assert said.startswith("Nothing was checked") and "besides each worker's first" in said
    memtrack("check", "--max-objects=1000000", url)
    assert failures("--max-objects=20000", visit(server)) == {("GET /app/orders", "objects")}


@pytest.mark.parametrize("language, gauge", [("ruby", "ruby_minor_gc_count"),
                                             ("python", "python_gen0_collections")])
def test_a_worker_tells_what_it_loaded_and_collected(httpd, daemon, language, gauge):
    server = serve(httpd, daemon, language)
    backend, = answer("boot", server.url())["backends"]
    costs = {package["name"]: package["bytes"] for package in backend["packages"]}
    assert costs["heavy"] == pytest.approx(20e6, rel=0.1)
    assert costs["light"] == pytest.approx(5e6, rel=0.2)
    assert sum(costs.values()) < backend["boot_bytes"] < 80 * MB
    assert not backend["before_application"]
    assert "MiB  " in next(line for line in memtrack("boot", server.url()).stdout.splitlines()
                           if line.endswith(" heavy"))
    assert failures("--max-boot=20M", server.url()) == {
        ("a backend's fresh worker", "worker_boot_bytes")}
    visit(server, each=1)
    gauges = server.snapshot().route("/app/cart")["gauges"]
    assert next(found["value"] for found in gauges if found["name"] == gauge) > 0


def test_a_boot_size_says_when_it_leaves_the_application_out(httpd, daemon):
    server = httpd("event", """WSGIRestrictEmbedded On
        WSGIDaemonProcess app python-path=@ROOT@/www/site-packages
        WSGIScriptAlias /app @ROOT@/www/app.py process-group=app
        """, ["wsgi"], FILES, env={"ROWS": "1"})
    visit(server, each=1)
    server.snapshot_when(lambda now: agents.workers(now)[0]["anon_bytes"] > 25e6, "its size")
    backend, = answer("boot", server.url())["backends"]
    assert backend["before_application"] and backend["boot_bytes"] < 20e6
    said = " ".join(memtrack("boot", server.url()).stdout.split())
    assert re.search(r"before it loads the application.* now has [2-9]\d\.\d MiB, after 2 r", said)


def test_a_mean_of_rare_collections_is_not_zero(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"config.ru": """run lambda { |env|
        GC.enable && GC.start if env['QUERY_STRING'] == 'collect'
        GC.disable
        [200, {}, ['ok']] }"""})
    agents.puma(daemon, server)
    agents.wait_for_workers(server, 1)
    server.get("/app/warm-up")
    for query in "", "collect", "":
        server.get(f"/app/rare?{query}")
    row = server.snapshot(requests=4).route("/app/rare")
    assert row["app_gc_runs_mean"] == 0.333 and isinstance(row["peak_bytes_mean"], int)
    assert "AppGcRunsMean: 0.333\n" in server.status("auto").text
    assert "<td>0.333<" in server.status(f"route={row['id']}").text
    assert answer("routes", server.url()).route("/app/rare")["app_gc_runs_mean"] == 0.333


# Several of each route's first requests fill a cache, which is far more than a short run can leak.
KEEPING = {"config.ru": """KEPT, CACHE, LEAKS = [], {}, Integer(ENV['LEAKS'])
run lambda { |env|
  path = env['PATH_INFO']
  CACHE[[path, env['QUERY_STRING']]] ||= Array.new(2000) { |n| n.to_s * 20 }
  rows = (1..3000).reduce { |chain, n| [chain, n] }
  KEPT << rows if path == '/orders' && LEAKS == 1
  [200, {}, ['ok']]
}
""", "app.py": """import os
KEPT, CACHE, LEAKS = [], {}, int(os.environ['LEAKS'])
def application(environ, start):
    path = environ['PATH_INFO']
    CACHE.setdefault((path, environ['QUERY_STRING']), [str(n) * 20 for n in range(2000)])
    rows = [str(n) for n in range(2000)]
    if path == '/orders' and LEAKS:
        KEPT.append(rows)
    start('200 OK', [])
    return [b'ok']
"""}


@pytest.mark.parametrize("kind", ["puma", "gunicorn"])
def test_a_leak_fails_by_name_in_a_short_run(httpd, daemon, tmp_path, kind):
    def run(leaks, variants):
        server = agents.front(httpd, agents.PROXY, KEEPING, "MemTrackProfile On interval=8K")
        getattr(agents, kind)(daemon, server, env={"LEAKS": str(leaks)})
        for number in range(12):
            for path in "orders", "cart":
                server.get(f"/app/{path}?{number % variants}")
        server.snapshot(requests=24)
        return server.url()
    baseline = tmp_path / "memory.json"
    memtrack("check", "--save", baseline, run(leaks=0, variants=1))
    left = ["--baseline", baseline, "--tolerance=100"]
    memtrack("check", *left, run(leaks=0, variants=3))
    failure, = answer("check", *left, run(leaks=1, variants=1), expect=1)["failures"]
    assert (failure["subject"], failure["figure"]) == ("GET /app/orders", "left_bytes")
    assert 60000 < failure["found"] < 240000 and failure["reason"].endswith("KEPT")
