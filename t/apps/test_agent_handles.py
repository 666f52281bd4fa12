"""A request is a handle, which threads other than its own can carry."""

import pytest

from support import MB, agents
from support.process import wait_for

PYTHON = """import os, threading, time
from memtrack_python import switch_request
HANDLES = []


def work(handle, has_begun, waits):
    switch_request(handle)
    has_begun.set()
    while waits and not os.path.exists('@ROOT@/var/go'):
        time.sleep(0.01)
    len(bytearray(40_000_000))
    switch_request(0)


def application(environ, start):
    start('200 OK', [])
    path, has_begun = environ['PATH_INFO'], threading.Event()
    HANDLES.append(switch_request(0))
    switch_request(HANDLES[-1])
    if path != '/quiet':
        helper = threading.Thread(
            target=work, args=[HANDLES[-2 if path == '/stale' else -1], has_begun, path == '/late'])
        helper.start()
        has_begun.wait() if path == '/late' else helper.join()
    return [b'ok']
"""
RUBY = """HANDLES = []
run lambda { |env|
  path = env['PATH_INFO']
  begun = Queue.new
  MemtrackAgent.switch_request(HANDLES.push(MemtrackAgent.switch_request(0)).last)
  helper = path != '/quiet' && Thread.new do
    begun << MemtrackAgent.switch_request(HANDLES[path == '/stale' ? -2 : -1])
    sleep 0.01 until path != '/late' || File.exist?('@ROOT@/var/go')
    ('x' * 40_000_000).clear
    MemtrackAgent.switch_request(0)
  end
  path == '/late' ? begun.pop : helper && helper.join
  [200, {}, ['ok']]
}
"""


@pytest.fixture(scope="module", params=[agents.gunicorn, agents.puma])
def site(request, shared_httpd, shared_daemon):
    server = agents.front(shared_httpd, agents.PROXY, {"app.py": PYTHON, "config.ru": RUBY})
    request.param(shared_daemon, server)
    agents.wait_for_workers(server, 1)
    return server


def peak(site, route):
    return site.snapshot().route(route)["peak_bytes_max"]


def test_a_helper_thread_s_work_is_the_request_s(site):
    site.get("/app/helped")
    assert 38 * MB < peak(site, "/app/helped") < 45 * MB


def test_a_closed_request_s_handle_charges_nobody(site):
    site.get("/app/quiet")
    site.settle()
    site.get("/app/stale")
    assert max(peak(site, "/app/quiet"), peak(site, "/app/stale")) < 20 * MB


def test_a_request_lasts_until_its_last_thread_leaves_it(site):
    def rows():
        return {row["route"]: row for row in site.status("json").json()["routes"]}
    site.get("/app/late")
    before = rows().get("/app/quiet", {"requests": 0})["requests"]
    site.get("/app/quiet")
    wait_for(lambda: rows().get("/app/quiet", {"requests": 0})["requests"] > before, "the next")
    (site.root / "var/go").touch()
    assert peak(site, "/app/late") > 38 * MB and peak(site, "/app/quiet") < 20 * MB
