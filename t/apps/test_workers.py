"""A worker's size is accounted for where no route leaks: growth, start-up and free space."""

import pytest

from support import MB, agents
from support.process import free_port, wait_for

POLLER = """
import threading, time
SEEN = []
def poll():
    start = time.monotonic()
    while len(SEEN) < 600:
        SEEN.append(b'x' * 400000 + b'%d' % len(SEEN))
        time.sleep(max(start + len(SEEN) / 5 - time.monotonic(), 0))
threading.Thread(target=poll, daemon=True).start()
def application(environ, start):
    start('200 OK', [])
    return [b'ok']
"""


def test_a_worker_behind_tcp_grows_with_no_agent(httpd, daemon):
    port = free_port()
    server = httpd("event", f"ProxyPass /app/ http://127.0.0.1:{port}/", ["proxy", "proxy_http"],
                   {"app.py": POLLER})
    master = agents.gunicorn(daemon, server, f"--bind=127.0.0.1:{port}", has_agent=False)
    server.get("/app/home")

    def is_growing():
        now = server.snapshot()
        return now["server"]["verdict"] == "growing" and now
    now = wait_for(is_growing, "the worker to grow", seconds=120)
    [worker] = agents.children(master)
    assert now["server"]["summary"].startswith(f"Worker {worker} of 127.0.0.1:{port} is growing")
    assert now["findings"][0]["kind"] == "worker" and now.growing() == []
    assert "memtrack run -- gunicorn" in now["findings"][0]["advice"]


LAZY_PYTHON = {"names.py": "NAMES = [str(i) * 50 for i in range(120000)]\n", "app.py": """
def application(environ, start):
    import names
    if environ['PATH_INFO'] == '/report':
        rows = b'x' * 40000000
    start('200 OK', [])
    return [b'ok']
"""}
LAZY_RUBY = {"names.rb": "NAMES = Array.new(4000) { 'n' * 10_000 }\n", "config.ru": """
run lambda { |env|
  require './names'
  rows = 'x' * 40_000_000 if env['PATH_INFO'] == '/report'
  [200, {}, ['ok']]
}
"""}
SERVERS = pytest.mark.parametrize(
    "start, files", [(agents.gunicorn, LAZY_PYTHON), (agents.puma, LAZY_RUBY)],
    ids=["python", "ruby"])


@SERVERS
def test_what_a_request_loads_once_is_no_spike(httpd, daemon, start, files):
    server = agents.front(httpd, agents.PROXY, files)
    start(daemon, server)
    server.get("/app/login")
    now = server.snapshot()
    assert agents.workers(now)[0]["anon_bytes"] > 40 * MB
    assert now.route("/app/login")["peak_bytes_max"] < 8 * MB
    assert now["server"]["verdict"] == "ok"


@SERVERS
def test_a_spike_in_the_request_that_loads_is_one(httpd, daemon, start, files):
    server = agents.front(httpd, agents.PROXY, files)
    start(daemon, server)
    server.get("/app/report")
    row = server.snapshot().route("/app/report")
    assert row["spikes"] == 1 and row["peak_bytes_max"] == pytest.approx(42 * MB, abs=6 * MB)


THREADED_RUBY = """
run lambda { |_env|
  chunks = Array.new(200) { 'c' * rand(4_000..60_000) }
  sleep 0.01
  [200, {}, [chunks.size.to_s]]
}
"""


def test_free_space_in_the_arenas_of_many_threads(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"config.ru": THREADED_RUBY})
    agents.puma(daemon, server, "--threads", "12:12")

    def is_explained():
        server.load(["/app/list"], each=120, clients=12)
        now = server.snapshot()
        assert now["server"]["verdict"] != "growing", now["server"]["summary"]
        return [each for each in now["findings"] if each["kind"] == "fragmentation"]
    [finding] = wait_for(is_explained, "malloc's free space to be named")
    assert "MALLOC_ARENA_MAX=2" in finding["advice"]
