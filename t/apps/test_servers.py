"""Every application server gives the same answers."""

import os
import re
import signal
import threading

import pytest

from support import MB, agents, holders, shops, tool
from support.process import wait_for
from support.servers import SERVERS, UWSGI_COMMAND, under_run

PYTHON = """import os
RECENT = []


def work(path):
    rows = [{'number': n, 'text': str(n) + 'r' * 400} for n in range(20)]
    if path == '/keep':
        RECENT.append(rows)  # keep
    elif path == '/heavy':
        RECENT.append(b'h' * 200_000)
    elif path == '/report':
        rows = [bytearray(1000) for _ in range(60_000)]  # report
    return str(os.getpid()).encode()
"""
WSGI = PYTHON + """

def application(environ, start):
    start('200 OK', [])
    if environ['PATH_INFO'] == '/environment':
        return [repr([*environ, *os.environ.items()]).encode()]
    return [work(environ['PATH_INFO'])]
"""
ASGI = PYTHON + """

async def application(scope, receive, send):
    await send({'type': 'http.response.start', 'status': 200, 'headers': []})
    seen = repr([scope, *os.environ.items()]).encode() if scope['path'] == '/environment' else None
    await send({'type': 'http.response.body', 'body': seen or work(scope['path'])})
"""
RACK = """RECENT = []
run lambda { |env|
  rows = Array.new(20) { |n| { number: n, text: n.to_s + 'r' * 400 } }
  case env['PATH_INFO']
  when '/keep' then RECENT << rows # keep
  when '/heavy' then RECENT << 'h' * 200_000
  when '/report' then Array.new(60_000) { 'x' * 1000 } # report
  when '/environment' then next [200, {}, [[*env.keys, *ENV].inspect]]
  end
  [200, {}, [Process.pid.to_s]]
}
"""
# The application, and the backend's kind and setting.
CASES = {
    "passenger ruby": (RACK, "passenger", "PassengerMaxPoolSize"),
    "passenger python": (WSGI, "passenger", "PassengerMaxPoolSize"),
    "uwsgi": (WSGI, "uwsgi", "processes"),
    "uwsgi http": (WSGI, "uwsgi", "processes"),
    "unicorn": (RACK, "unicorn", "worker_processes"),
    "uvicorn": (ASGI, "uvicorn", "--workers"),
    "gunicorn uvicorn": (ASGI, "gunicorn", "workers"),
    "gunicorn gevent": (WSGI, "gunicorn", "workers"),
}


@pytest.fixture(params=CASES)
def name(request):
    return request.param


@pytest.fixture
def start(name, httpd, daemon):
    return lambda conf="", **options: SERVERS[name](httpd, daemon, CASES[name][0], conf, **options)


def test_a_leak_a_spike_and_a_death(name, start):
    source, kind, setting = CASES[name]
    file, holder = ("config.ru", "RECENT") if source is RACK else ("app.py", "app.RECENT")
    source = "\n" + source if name == "unicorn" else source  # as it evaluates config.ru
    server = start(allow=["died at a size", "leaks about", "needed"])
    seen = server.get("/app/environment").text
    assert not re.search(r"memtrack.(ticket|socket|passenger|servers)|libs?/agent", seen, re.I)

    now = holders.load_until_named(server, ["keep"])
    holders.check_named(now, source, file, {"keep": holder}, ["keep"])
    for _ in range(2):
        pid = int(server.get("/app/report").text)
    row = agents.wait_for_culprit(server, "/app/report",
                                  f"{file}:{holders.storing_line(source, 'report')}")
    assert 55 * MB < row["peak_bytes_max"] < 85 * MB

    now = server.snapshot()
    [backend] = now["backends"]
    assert (backend["kind"], backend["agent"], backend["workers"][0]["pid"]) == (kind, True, pid)
    assert (backend["sizing"]["setting"], backend["sizing"]["max_workers"]) == (setting, 1)
    os.kill(pid, signal.SIGKILL)
    now = server.snapshot_when(lambda now: now["deaths"], "the death")
    assert [death["pid"] for death in now["deaths"]] == [pid]


def test_a_profile_and_an_orderly_end(name, start):
    server = start("MemTrackProfile On")

    def has_own_code():
        server.load(["/app/plain"], each=50)
        report = tool.memtrack("report", "--all", "--by", "file", server.url(), expect=None).stdout
        return "app.py" in report or "config.ru" in report
    wait_for(has_own_code, "the application in the profile")
    server.graceful() if name.startswith("passenger") else server.master.stop()
    now = server.snapshot_when(lambda now: not agents.workers(now), "the worker's end")
    assert now["deaths"] == []


@pytest.mark.parametrize("name", [name for name in CASES if name != "uvicorn"])
def test_a_worker_retires_and_no_request_fails(start):
    server = start("MemTrackRetire 30M", allow=["leaks about"])
    first = server.get("/app/plain").text
    agents.load_until_retired(server, "/app/heavy", 1)
    wait_for(lambda: server.get("/app/plain").text != first, "another worker")
    wait_for(lambda: int(first) not in [each["pid"] for each in agents.workers(server.snapshot())],
             "the first worker to end")
    assert server.snapshot()["deaths"] == []


@pytest.mark.parametrize("source, command", [
    (ASGI, "uvicorn --workers 2 --uds SOCKET app:application"),
    (WSGI, f"{UWSGI_COMMAND} --processes 2 --lazy-apps --thunder-lock --http-socket SOCKET"),
], ids=["uvicorn", "uwsgi"])
def test_workers_that_each_load_the_code_are_one_backend(httpd, daemon, source, command):
    server = under_run("app.py", command)(httpd, daemon, source, allow=["leaks about"])
    now = holders.load_until_named(server, ["keep"])
    holders.check_named(now, source, "app.py", {"keep": "app.RECENT"}, ["keep"])
    now = agents.wait_for_workers(server, 2)
    assert [backend["sizing"]["max_workers"] for backend in now["backends"]] == [2]
    assert now.route("/app/keep")["since_reload"] is None


def test_uwsgi_with_an_event_loop_runs_unharmed_and_is_not_cleared(httpd, daemon):
    command = f"{UWSGI_COMMAND} --async 4 --http-socket SOCKET"
    server = under_run("app.py", command)(httpd, daemon, shops.PYTHON)
    shops.check_refusal(server, "uWSGI runs with --async")


def test_uwsgi_still_sends_a_wrapped_file_that_can_only_be_read(httpd, daemon):
    server = SERVERS["uwsgi http"](httpd, daemon, """import io
class Download:
    def __init__(self): self.read = io.BytesIO(b'whole').read
def application(environ, start):
    start('200 OK', [])
    return environ['wsgi.file_wrapper'](Download())
""")
    assert [server.get("/app/download").text for _ in range(2)] == ["whole"] * 2
    assert server.snapshot().route("/app/download")["verdict"] != "external"


def test_a_second_server_in_a_worker_leaves_the_first_measured(httpd, daemon):
    server = SERVERS["uvicorn"](httpd, daemon, """import asyncio, uvicorn
async def application(scope, receive, send):
    if scope['path'] == '/second':
        second = uvicorn.Server(uvicorn.Config(application, uds='@ROOT@/var/2', lifespan='off'))
        second.install_signal_handlers = lambda: None
        task = asyncio.create_task(second.serve())
        while not second.started:
            await asyncio.sleep(0.01)
        second.should_exit = True
        await task
    await send({'type': 'http.response.start', 'status': 200, 'headers': []})
    await send({'type': 'http.response.body', 'body': b'%d' % len(bytearray(5_000_000))})
""")
    for route in "/app/second", "/app/later":
        server.get(route)
        now = server.snapshot()
        assert now.route(route)["peak_bytes_max"] > 4 * MB
    assert len(agents.workers(now)) == 1


def test_a_start_up_script_may_replace_ruby_s_load_path(httpd, daemon):
    command = "env RUBYLIB=lib puma --environment production --bind unix://SOCKET"
    server = under_run("config.ru", command)(httpd, daemon, RACK)
    server.get("/app/plain")
    assert server.snapshot().route("/app/plain")["verdict"] != "external"


def test_ruby_with_another_collector_runs_unharmed_and_is_not_cleared(httpd, daemon):
    command = "env RUBY_GC_LIBRARY=mmtk puma --environment production --bind unix://SOCKET"
    server = under_run("config.ru", command)(httpd, daemon, shops.RUBY)
    shops.check_refusal(server, "RUBY_GC_LIBRARY")


def test_an_unknown_server_runs_unharmed_and_is_not_cleared(httpd, daemon):
    script = """import http.server, socketserver
class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(*_): pass
socketserver.UnixStreamServer('@ROOT@/var/app.sock', Handler).serve_forever()
"""
    server = agents.front(httpd, agents.PROXY, {"serve.py": f"import os\nos.umask(0)\n{script}"})
    agents.run(daemon, server, "python3", "serve.py")
    assert server.get("/app/hello.txt").text == "hello\n"
    now = server.snapshot()
    assert [row["verdict"] for row in now["routes"]] == ["external"]
    assert "Any other server has no agent" in now["findings"][0]["advice"]


def test_the_first_request_is_measured_though_the_collector_was_busy(httpd, daemon):
    """uWSGI listens within milliseconds, and its agent first connects during a request."""
    server = agents.front(httpd, agents.PROXY, {"app.py": WSGI})
    collector = server.collector()
    os.kill(collector, signal.SIGSTOP)
    resuming = threading.Timer(0.5, os.kill, (collector, signal.SIGCONT))
    resuming.start()
    agents.run(daemon, server, *UWSGI_COMMAND.split(), f"--http-socket={server.root}/var/app.sock")
    server.get("/app/report")
    resuming.join()
    assert server.snapshot().route("/app/report")["verdict"] == "spike"
