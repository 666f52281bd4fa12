"""Work that a request hands to a task or a thread is the request's, and no other's."""

import pytest

from support import MB, holders
from support.mod_wsgi import MODES
from support.process import wait_for
from support.servers import SERVERS

HELPERS = """import asyncio, os, time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
def work(*_): return len(bytearray(40_000_000))
def tell(name): open(f'@ROOT@/var/{name}', 'w').close()
def is_told(name): return os.path.exists(f'@ROOT@/var/{name}')
"""
ASGI = HELPERS + """import anyio
async def work_when_told(name):
    while not is_told(name):
        await asyncio.sleep(0.01)
    work()
async def work_soon():
    await asyncio.sleep(0.05)
    work()
TASKS = []
async def application(scope, receive, send):
    path = scope['path']
    if path == '/task':
        await asyncio.create_task(work_soon())
    elif path == '/group':
        async with anyio.create_task_group() as group:
            group.start_soon(work_soon)
    elif path == '/cancelled':
        with anyio.move_on_after(0.01):
            async with anyio.create_task_group() as group:
                group.start_soon(asyncio.sleep, 60)
        work()
    elif path == '/thread':
        await asyncio.to_thread(work)
    elif path == '/unawaited':
        TASKS.append(asyncio.create_task(work_soon()))
    elif path == '/endless':
        TASKS.append(asyncio.create_task(work_when_told('never')))
    elif path == '/waiting':
        tell('waiting')
        await work_when_told('go')
    elif path == '/passing':
        tell('go')
        await asyncio.sleep(0.3)
    await send({'type': 'http.response.start', 'status': 200, 'headers': []})
    await send({'type': 'http.response.body', 'body': b'ok'})
    if path == '/afterwards':
        await asyncio.sleep(2)
        work()
"""
GEVENT = HELPERS + """import gevent
def work_soon():
    time.sleep(0.05)
    work()
def application(environ, start):
    path = environ['PATH_INFO']
    if path == '/task':
        gevent.spawn(work_soon).join()
    elif path == '/unawaited':
        gevent.spawn(work_soon)
    elif path == '/waiting':
        tell('waiting')
        while not is_told('go'):
            time.sleep(0.01)
        work()
    elif path == '/passing':
        tell('go')
        time.sleep(0.3)
    start('200 OK', [])
    return [b'ok']
"""
DJANGO = HELPERS + """from django.conf import settings
settings.configure(ROOT_URLCONF=__name__, SECRET_KEY='x', ALLOWED_HOSTS=['*'],
                   MIDDLEWARE=['app.only_sync'])
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path
EXECUTOR, POOL = ThreadPoolExecutor(1), ThreadPool(1)
def only_sync(respond):
    return lambda request: respond(request)
async def awaited(request):
    return HttpResponse(work())
def queued(request):
    EXECUTOR.submit(time.sleep, 0.2), EXECUTOR.submit(work)
    return HttpResponse()
urlpatterns = [path('async', awaited), path('queued', queued),
               path('sync', lambda request: HttpResponse(work())),
               path('executor', lambda request: HttpResponse(EXECUTOR.submit(work).result())),
               path('pool', lambda request: HttpResponse(POOL.map(work, [1])))]
application = get_wsgi_application()
"""
FASTAPI = HELPERS + """import fastapi
application = fastapi.FastAPI()
application.get('/sync')(lambda: work())
@application.get('/background')
def background(tasks: fastapi.BackgroundTasks):
    tasks.add_task(work)
"""
# As puma does from version 7 on.
RESPONSE_FINISHED = """require 'puma/server'
Puma::Server.prepend(Module.new do
  def handle_request(client, *)
    finished = client.env['rack.response_finished'] = []
    super.tap { finished.reverse_each { |callback| callback.call(client.env, 200, {}, nil) } }
  end
end)
"""
RAILS = RESPONSE_FINISHED + """require 'action_controller'
require 'concurrent'
Object.define_method(:work) { ('x' * 40_000_000).clear }
POOL = Concurrent::FixedThreadPool.new(1)
class FeedsController < ActionController::Base
  include ActionController::Live
  def show
    response.stream.write('first')
    work
    response.stream.close
  end
end
run lambda { |env|
  case env['PATH_INFO']
  when '/live' then next FeedsController.action(:show).call(env)
  when '/future' then Concurrent::Future.execute(executor: POOL) { work }.wait
  when '/queued' then POOL.post(0.2) { |seconds| sleep seconds } && POOL.post { work }
  when '/finished' then env['rack.response_finished'] << ->(*) { work }
  end
  [200, {}, ['ok']]
}
"""
THREADS_PYTHON = HELPERS + """import queue, threading
KEPT, JOBS, DONE = [], queue.Queue(), queue.Queue()
def serve_jobs():
    while True:
        DONE.put(JOBS.get()())
def keep(path):
    rows = [str(n) + 'r' * 400 for n in range(20)]
    if path == '/keep':
        KEPT.append(rows)  # keep
def in_thread(job, *arguments):
    thread = threading.Thread(target=job, args=arguments)
    thread.start()
    thread.join()
def application(environ, start):
    path = environ['PATH_INFO']
    if path == '/joined':
        in_thread(work)
    elif path == '/nested':
        in_thread(in_thread, work)
    elif path == '/starter':
        threading.Thread(target=serve_jobs, daemon=True).start()
    elif path == '/user':
        JOBS.put(work), DONE.get()
    else:
        in_thread(keep, path)
    start('200 OK', [])
    return [b'ok']
"""
THREADS_RUBY = """KEPT, JOBS, DONE = [], Queue.new, Queue.new
work = -> { ('x' * 40_000_000).clear }
keep = lambda do |path|
  rows = Array.new(20) { |n| n.to_s + 'r' * 400 }
  KEPT << rows if path == '/keep' # keep
end
run lambda { |env|
  case env['PATH_INFO']
  when '/joined' then Thread.new(1, size: 2) { |_, size:| work.call if size == 2 }.join
  when '/nested' then Thread.start { Thread.fork { work.call }.join }.join
  when '/starter' then Thread.new { loop { DONE << JOBS.pop.call } }
  when '/user' then (JOBS << work) && DONE.pop
  else Thread.new { keep.call(env['PATH_INFO']) }.join
  end
  [200, {}, ['ok']]
}
"""
IN_ASGI = "/app/task /app/group /app/cancelled /app/thread /app/unawaited"


@pytest.mark.parametrize("name, source, routes", [
    ("uvicorn", ASGI, f"{IN_ASGI} /app/afterwards"),
    ("uvloop", ASGI, IN_ASGI),
    ("uvicorn", FASTAPI, "/sync /background"),
    ("uvicorn", DJANGO.replace("= get_wsgi", "= get_asgi"), "/async /sync /executor"),
    ("gunicorn", DJANGO, "/async /executor /pool /queued"),
    ("gunicorn gevent", GEVENT, "/app/task /app/unawaited"),
    ("puma", RAILS, "/app/future /app/queued /app/finished feeds#show"),
], ids=["asyncio", "uvloop", "fastapi", "django asgi", "django wsgi", "gevent", "rails"])
def test_handed_work_counts_for_its_route(httpd, daemon, name, source, routes):
    server = SERVERS[name](httpd, daemon, source)
    for route in routes.split():
        server.get("/app/live" if "#" in route else "/app" + route.removeprefix("/app"))
        assert 38 * MB < server.snapshot().route(route)["peak_bytes_max"] < 48 * MB, route


@pytest.mark.parametrize("name, source", [("uvicorn", ASGI), ("gunicorn gevent", GEVENT)],
                         ids=["asyncio", "gevent"])
def test_requests_that_take_turns_are_kept_apart(httpd, daemon, name, source):
    server = SERVERS[name](httpd, daemon, source)
    with server.begin("/app/waiting"):
        wait_for((server.root / "var/waiting").exists, "the first request")
        server.get("/app/passing")
    now = server.snapshot(requests=2)
    assert now.route("/app/waiting")["peak_bytes_max"] > 38 * MB
    assert now.route("/app/passing")["peak_bytes_max"] < MB


@pytest.mark.parametrize("name, source, file, holder", [
    ("gunicorn", THREADS_PYTHON, "app.py", "app.KEPT"),
    ("mod_wsgi", THREADS_PYTHON, "app.py", "app.KEPT"),
    ("puma", THREADS_RUBY, "config.ru", "KEPT"),
], ids=["gunicorn", "mod_wsgi", "puma"])
def test_a_plain_thread_counts_until_its_request_ends(httpd, daemon, name, source, file, holder):
    server = (SERVERS | MODES)[name](httpd, daemon, source, allow=["leaks about"])

    def peak(route):
        server.get(route)
        return server.snapshot().route(route)["peak_bytes_max"]
    assert 38 * MB < peak("/app/joined") < 48 * MB and 38 * MB < peak("/app/nested") < 48 * MB
    # Since 3.3, Ruby takes 1 MiB from malloc for a new thread's stack.
    assert peak("/app/starter") < 2 * MB and peak("/app/user") < MB
    now = holders.load_until_named(server, ["keep"])
    holders.check_named(now, source, file, {"keep": holder}, ["keep"])


def test_a_task_that_never_ends_lets_its_request_go(httpd, daemon):
    server = SERVERS["uvicorn"](httpd, daemon, ASGI)
    server.get("/app/endless")

    def is_counted():
        server.get("/app/quiet")
        return [row for row in server.status("json").json()["routes"]
                if row["route"] == "/app/endless" and row["requests"]]
    assert wait_for(is_counted, "the request")[0]["verdict"] == "ok"
