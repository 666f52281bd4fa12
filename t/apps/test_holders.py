"""What holds a leak is named, with its route and line. Garbage and caches with a limit are cleared.
"""

import json
import os
import signal

import pytest

from support import MB, agents, holders, tool
from support.holders import PYTHON, PYTHON_HOLDERS, RUBY, RUBY_HOLDERS
from support.process import wait_for

SCRIPT = "WSGIScriptAlias /app @ROOT@/www/app.py\n"
EMBEDDED = SCRIPT + "WSGIDestroyInterpreter Off"  # which takes a threaded child ten seconds
DAEMON = SCRIPT + """WSGISocketPrefix @ROOT@/var/wsgi
    WSGIDaemonProcess shop threads=2
    WSGIProcessGroup shop
    """


@pytest.mark.parametrize("kinds", [list(PYTHON_HOLDERS)[:6], list(PYTHON_HOLDERS)[6:]],
                         ids="+".join)
def test_each_kind_of_holder_in_python(httpd, daemon, kinds):
    server = holders.gunicorn(httpd, daemon, "--threads=2")
    now = holders.load_until_named(server, kinds)
    holders.check_named(now, PYTHON, "app.py", PYTHON_HOLDERS, kinds)


def test_each_kind_of_holder_in_ruby(httpd, daemon):
    server = holders.puma(httpd, daemon)
    now = holders.load_until_named(server, list(RUBY_HOLDERS))
    holders.check_named(now, RUBY, "config.ru", RUBY_HOLDERS, RUBY_HOLDERS)
    chain = now.route("/app/chain")
    assert chain["holders"][0]["class"] == "Shop::Visit"
    assert chain["kept_bytes"] >= chain["holders"][0]["bytes"] > MB  # though none came from malloc


@pytest.mark.parametrize("mpm, conf",
                         [("event", DAEMON), ("event", EMBEDDED), ("prefork", EMBEDDED)],
                         ids=["daemon", "embedded on event", "embedded on prefork"])
def test_a_holder_under_mod_wsgi(httpd, mpm, conf):
    server = httpd(mpm, conf, ["wsgi"], {"app.py": PYTHON})
    now = holders.load_until_named(server, ["global"])
    holders.check_named(now, PYTHON, "app.py", PYTHON_HOLDERS, ["global"])
    assert [each["backend"] for each in now["inspections"]] == ["shop" if conf == DAEMON else None]


@pytest.fixture(scope="module")
def leaking(shared_httpd, shared_daemon):
    server = holders.gunicorn(shared_httpd, shared_daemon, conf="MemTrackAdmin On")
    server.named = holders.load_until_named(server, ["global"])
    return server


def test_the_first_sentence_has_the_route_the_holder_and_the_line(leaking):
    summary = leaking.named["server"]["summary"]
    assert summary.startswith("GET /app/global leaks about ")
    line = holders.storing_line(PYTHON, "global")
    assert summary.endswith(f" into app.RECENT, at app.py:{line}.")
    wait_for(lambda: " per request into app.RECENT, at app.py:" in leaking.log(), "the log's line")


def test_the_line_that_allocates_follows_the_one_that_stores(leaking):
    row = leaking.named.route("/app/global")
    assert [culprit["stores"] for culprit in row["culprits"]] == [True, False]
    assert row["culprits"][1]["location"].endswith(f"app.py:{agents.line_of(PYTHON, 'range(20)')}")
    assert row["holders"][0]["path"] == ["app", "RECENT"]


def test_an_inspection_has_the_heap_by_class(leaking):
    [inspection] = leaking.named["inspections"]
    held = inspection["holders"][0]["bytes"]
    assert held < inspection["reachable_bytes"] < inspection["anon_bytes"]
    assert inspection["classes"][0]["name"] == "str"
    assert inspection["classes"][0]["bytes"] > held / 2
    assert inspection["free_bytes"] >= 0 and inspection["garbage_bytes"] < MB


@pytest.mark.parametrize("query, words", [
    ("auto", "Route[0]Holder[0]Name: app.RECENT\n"), ("prometheus", 'holder="app.RECENT"'),
    ("health", '"holder":"app.RECENT"'), ("", "<td class=\"text name\"><code>app.RECENT")])
def test_a_holder_is_in_every_format(leaking, query, words):
    assert words in leaking.get(f"/memtrack-status?{query}", expect=None).text


def test_holders_merge_across_a_fleet(leaking, tmp_path):
    larger = json.loads(json.dumps(leaking.named))
    next(row for row in larger["routes"] if row["holders"])["holders"][0]["bytes"] = 900 * MB
    for name, snapshot in ("one.json", leaking.named), ("two.json", larger):
        (tmp_path / name).write_text(json.dumps(snapshot))
    merged = tool.answer("routes", tmp_path / "one.json", tmp_path / "two.json")
    assert [(holder["name"], holder["bytes"], holder["path"])
            for holder in merged.route("/app/global")["holders"]] == [
                ("app.RECENT", 900 * MB, ["app", "RECENT"])]
    assert "app.RECENT" in tool.memtrack("routes", leaking.url()).stdout


def test_a_holder_outlives_its_worker_and_a_fix_is_seen(httpd, daemon):
    server = holders.gunicorn(httpd, daemon)
    [inspection] = holders.load_until_named(server, ["global"])["inspections"]
    os.kill(inspection["pid"], signal.SIGTERM)
    now = server.snapshot_when(
        lambda now: all(each["pid"] != inspection["pid"] for each in agents.workers(now)), "that")
    holders.check_named(now, PYTHON, "app.py", PYTHON_HOLDERS, ["global"])

    server.write("app.py", PYTHON.replace("RECENT.append(rows)", "RECENT[:] = [rows]"))
    server.master.process.send_signal(signal.SIGHUP)
    now = holders.load_until(server, ["global"], lambda now: not now.growing(), "the fix")
    now = server.snapshot_when(lambda now: now.route("/app/global")["since_reload"] == "fixed",
                               "the word for it")
    assert now.route("/app/global")["holders"] == now.route("/app/global")["culprits"] == []


def load_until_cleared(server, kinds):
    def are_cleared(now):
        assert now["server"]["verdict"] != "growing", now["server"]["summary"]
        rows = [now.route(f"/app/{kind}") for kind in kinds]
        return all(row["judged"] and row["kept_bytes"] > 8 * MB for row in rows)
    return holders.load_until(server, kinds, are_cleared, f"the clearing of {kinds}")


def finding_of(now, route):
    return next(each["text"] for each in now["findings"]
                if each["route_id"] == now.route(route)["id"])


def test_caches_with_a_limit_and_garbage_are_no_leak_in_python(httpd, daemon):
    now = load_until_cleared(holders.gunicorn(httpd, daemon), ["lru", "ring", "cycle"])
    for route, name in ("/app/lru", "app.cached"), ("/app/ring", "app.RING"):
        [cache] = now.route(route)["holders"]
        assert (cache["name"], cache["limit"]) == (name, 100_000)
        assert 1100 * MB < cache["full_bytes"] < 1400 * MB
        assert f"fills the cache {name}, which will stop at about 1." in finding_of(now, route)
    assert "leaves garbage, which is no leak" in finding_of(now, "/app/cycle")


@pytest.mark.parametrize("start, source", [
    (holders.gunicorn, PYTHON.replace("  # dict", """
        if len(SESSIONS) > 600:
            del SESSIONS[next(iter(SESSIONS))]""")),
    (holders.puma, RUBY.replace("'/hash'", "'/dict'").replace(
        " # hash", "; Shop::SESSIONS.shift if Shop::SESSIONS.size > 600"))], ids=["python", "ruby"])
def test_a_cache_that_is_trimmed_by_hand_is_cleared_once_it_is_full(httpd, daemon, start, source):
    server = start(httpd, daemon, source=source)
    holders.load_until(server, ["dict"], lambda now: now.growing(), "its growth")

    def is_cleared(now):
        assert now.route("/app/dict")["requests"] < 5000
        return not now.growing() and now.route("/app/dict")["judged"]
    now = holders.load_until(server, ["dict"], is_cleared, "its clearing")
    assert now.route("/app/dict")["holders"] == []


def test_a_threads_variable_is_not_named_after_a_lock_that_it_holds(httpd, daemon):
    source = RUBY.replace("  rows = make_rows", "  $wanted << 1\n  rows = nil") + """
require 'monitor'
$wanted, Shop::LOCK = Queue.new, Monitor.new
Thread.new do
  Shop::LOCK.synchronize { (Thread.current[:jobs] ||= []) << make_rows while $wanted.pop }
end
"""
    now = holders.load_until(holders.puma(httpd, daemon, source=source), [],
                             lambda now: "leaks into" in now["server"]["summary"], "a holder")
    assert "leaks into Thread.current[:jobs]" in now["server"]["summary"]


def test_a_deque_that_gains_slowly_has_its_line(httpd, daemon):
    """It takes a new block for every 64th item, and its route has one request in 20."""
    server = holders.gunicorn(httpd, daemon)

    def has_line(now):
        assert now.route("/app/deque")["requests"] < 1500
        return any(culprit["stores"] for culprit in now.route("/app/deque")["culprits"]) and now
    now = holders.load_until(server, ["deque", *["neighbour"] * 18], has_line, "its line")
    assert now.route("/app/deque")["culprits"][0]["location"].endswith(
        f"app.py:{holders.storing_line(PYTHON, 'deque')}")


def test_a_leak_of_deques_has_its_true_size(httpd, daemon):
    """Every block of a deque gets a stack, and must not weigh as a random sample does."""
    source = PYTHON.replace("RECENT.append(rows)", "RECENT.append([QUEUE.copy() for _ in rows])")
    source = source.replace("range(20)", "range(10)") + """
plain_rows = make_rows
def make_rows():
    return [str(n) for n in range(3000)] and plain_rows()
"""
    now = holders.load_until_named(holders.gunicorn(httpd, daemon, source=source), ["global"])
    holders.check_named(now, source, "app.py", PYTHON_HOLDERS, ["global"])


def test_rails_memory_store_is_a_cache(httpd, daemon):
    now = load_until_cleared(holders.puma(httpd, daemon), ["store"])
    [cache] = now.route("/app/store")["holders"]
    assert cache["name"] == "Shop::CACHE.@data" and 900 * MB < cache["full_bytes"] < 2500 * MB


def test_a_holder_that_a_thread_fills_blames_no_route(httpd, daemon):
    source = PYTHON + """
wanted = threading.Semaphore(0)
def fill():
    while wanted.acquire():
        RECENT.append(make_rows())  # background
threading.Thread(target=fill, daemon=True).start()
def keep(kind, rows):
    wanted.release()
"""
    server = holders.gunicorn(httpd, daemon, source=source)
    now = holders.load_until(server, [], lambda now: "app.RECENT" in now["server"]["summary"], "it")
    assert now["server"]["verdict"] == "growing" and now["findings"][0]["kind"] == "worker"
    assert f"app.py:{holders.storing_line(source, 'background')}" in now["server"]["summary"]


def test_small_objects_are_seen_again_in_a_worker_that_had_become_flat(httpd, daemon):
    source = PYTHON.replace("def application(environ, start):\n", """\
def application(environ, start):
    if environ['PATH_INFO'] == '/spike':
        [str(n) for n in range(1_000_000)]  # spike
    if environ['PATH_INFO'] == '/hooked':
        allocator = (ctypes.c_void_p * 5)()
        ctypes.pythonapi.PyMem_GetAllocator(2, allocator)
        start('200 OK', [])
        return [str(allocator[1]).encode()]
""")
    server = holders.gunicorn(httpd, daemon, source=source)
    at_first = server.get("/app/hooked").text

    def is_unhooked():
        server.load(["/app/neighbour"], each=400)
        return server.get("/app/hooked").text != at_first
    wait_for(is_unhooked, "Python's own allocator")
    server.get("/app/spike")
    agents.wait_for_culprit(server, "/app/spike", f"app.py:{holders.storing_line(source, 'spike')}")
    wait_for(is_unhooked, "Python's own allocator again")
    holders.check_named(holders.load_until_named(server, ["global"]), source, "app.py",
                        PYTHON_HOLDERS, ["global"])
