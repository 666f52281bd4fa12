"""No secret in a URL is stored, and files that hold one are shown and saved without it."""

import gzip
import json

import pytest

from support import agents, pprof
from support.process import wait_for
from support.samples import HEADER, log_line, route, save_snapshot
from support.tool import answer, memtrack

TOKEN, ADDRESS = "Zk9xW3pQ7vLm2RtY8uNb4HcD", "ann@example.com"
OLD_NAMES = [f"/link/{TOKEN}", f"/link/{ADDRESS}"]
DJANGO = """import django.conf
django.conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=['*'], SECRET_KEY='x')
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path
urlpatterns = [path('<slug:post>/<link>/<token>/', lambda request, **values: HttpResponse('ok'))]
application = get_wsgi_application()
"""


def assert_clean(text):
    assert TOKEN not in text and "example.com" not in text


def files(server):
    return "".join(path.read_text(errors="replace")
                   for path in server.root.glob("logs/**/*") if path.is_file())


def test_no_view_and_no_file_has_a_secret(httpd):
    server = httpd("prefork", children=2, conf="""
        MemTrackTrace On
        <Location /habit/ok/named>
            MemTrackRoute %{REQUEST_URI}
        </Location>""")
    for url in (f"/habit/heap/{TOKEN}?bytes=80000000", f"/habit/heap?bytes=80000000&{TOKEN}",
                "/habit/ok/ann%40example.com", f"/habit/ok/named/{TOKEN}"):
        server.get(url)
    with server.begin(f"/habit/heap/{ADDRESS}?bytes=80000000&ms=60000"):
        now = server.snapshot_when(lambda now: now.running(), "the running request")
        assert now.running()[0][1]["url"] == "/habit/heap/{token}?bytes=&ms="
        assert set(server.snapshot().names()) == {
            "/habit/heap", "/habit/heap/{token}", "/habit/ok/{token}", "/habit/ok/named/{token}"}
        for view in "", "json", "auto", "prometheus":
            assert_clean(server.status(view).text)
        wait_for(lambda: "&{token}" in server.log("memtrack_urls.log"), "the URL log")
    server.stop()
    assert "/habit/heap/{token}" in (server.root / "logs/memtrack/state.json").read_text()
    assert_clean(files(server))


@pytest.mark.parametrize("has_agent", [False, True], ids=["embedded", "gunicorn"])
def test_a_framework_s_parameters_go_sooner(httpd, daemon, has_agent):
    if has_agent:
        server = agents.front(httpd, agents.PROXY, {"app.py": DJANGO})
        agents.gunicorn(daemon, server)
        agents.wait_for_workers(server, 1)
    else:
        server = httpd("prefork", "WSGIScriptAlias /app @ROOT@/www/app.py", ["wsgi"],
                       {"app.py": DJANGO})
    server.get("/app/my-first-post/x7K2p9/hunter/")
    assert server.snapshot()["worst"][0]["url"] == "/app/my-first-post/{token}/{token}/"


def test_an_old_state_file_is_shown_and_saved_without_them(httpd):
    server = httpd()
    server.stop()
    path = server.root / "logs/memtrack/state.json"
    running = [{"method": "GET", "url": f"/get?{TOKEN}", "bytes": 1, "seconds": 1}]
    path.write_text(json.dumps({"memtrack_state": 1, "runs": [{
        "pid": 1, "since": 1, "until": 2, "ended": "killed", "running": running,
        "routes": [route(name, verdict="spike", spikes=1) for name in OLD_NAMES],
        "deaths": [{"time": 2, "pid": 2, "running": running}]}]}))
    [run] = server.start().snapshot()["previous_runs"]
    assert [(row["route"], row["requests"]) for row in run["routes"]] == [("/link/{token}", 2000)]
    assert run["running"][0]["url"] == run["deaths"][0]["running"][0]["url"] == "/get?{token}"
    wait_for(lambda: "/get?{token}" in path.read_text(), "the file to be saved again")
    assert_clean(files(server))


def test_an_old_snapshot_and_baseline(tmp_path):
    routes = [route(name, worst=[{"method": "GET", "url": name, "route_id": name}])
              for name in OLD_NAMES]
    saved = save_snapshot(tmp_path / "old.json", *routes)
    row = answer("routes", saved).route("/link/{token}")
    assert row["requests"] == 2000
    assert {(worst["url"], worst["route_id"]) for worst in row["worst"]} == {
        ("/link/{token}", row["id"])}
    baseline = json.dumps({"memtrack_baseline": 1,
                           "routes": {f"GET {OLD_NAMES[0]}": {"peak_bytes": 1}}})
    done = memtrack("check", saved, "--slack=0", "--baseline", "-", input=baseline, expect=1)
    assert "GET /link/{token}  peak_bytes" in done.stdout
    assert_clean(done.stdout + done.stderr)


def test_an_old_log():
    log = HEADER + "".join(log_line(number, name) for number, name in enumerate(OLD_NAMES))
    assert answer("logs", "-", input=log).route("/link/{token}")["requests"] == 2


def test_an_old_profile(tmp_path):
    old, new = tmp_path / "old.pb.gz", tmp_path / "new.pb.gz"
    stack = [pprof.Frame("load", "a.c", 1)]
    old.write_bytes(pprof.encode(*((stack, [1, 50, 1, 50], {"route": name}) for name in OLD_NAMES)))
    memtrack("save", old, "-o", new)
    assert_clean(gzip.decompress(new.read_bytes()).decode(errors="replace"))
    assert pprof.column(pprof.report(new, "--by=route")["by_route"]) == {"/link/{token}": 100}
