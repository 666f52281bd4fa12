"""Puma under `memtrack run`, from a Rack application through httpd to the snapshot."""

import re
import signal

import pytest

from support import MB, agents
from support.process import wait_for

APP = """require 'json'
SEEN = []
def hold = Array.new(70_000) { 'x' * 1000 } # SPIKE
def age_quickly = 3.times { GC.start(full_mark: false) }
run lambda { |env|
  body = case env['PATH_INFO']
         when '/stream' then Enumerator.new { |out| out << 'first' << hold.size.to_s }
         when '/fail' then raise ArgumentError, hold.size.to_s
         when '/leak' then [SEEN.push('x' * 20_000).size.to_s] # LEAK
         when '/garbage' then [Array.new(50_000) { Object.new }.size.to_s, GC.start.to_s]
         when '/collect' then [GC.start(full_mark: false).to_s]
         when '/promoted' then [env.store('rows', 'x' * 200_000).size.to_s].tap { age_quickly }
         when '/environment' then [JSON.generate([env.keys, `env`])]
         else [Process.pid.to_s]
         end
  [200, { 'content-type' => 'text/plain' }, body]
}
"""
RAILS = """require 'action_controller'
module Admin
  class OrdersController < ActionController::Base
    def show = render(plain: 'ok')
    def fail = raise('on purpose')
    def sorry = render(plain: 'sorry', status: 500)
  end
end
routes = ActionDispatch::Routing::RouteSet.new
routes.draw do
  get '/orders/:token', to: 'admin/orders#show'
  get '/fail', to: 'admin/orders#fail'
  get '/500', to: 'admin/orders#sorry'
end
run ActionDispatch::ShowExceptions.new(routes, routes)
"""
SPIKE = f"config.ru:{agents.line_of(APP, 'SPIKE')}"
GEMFILE = "gem 'puma'\ngem 'json'\ngem 'rack'\n"


def start(httpd, daemon, workers, *options, source=APP, conf="", files=None, **more):
    files = {"config.ru": source, **(files or {})}
    server = agents.front(httpd, agents.PROXY, files, conf)
    server.master = agents.puma(daemon, server, "--tag", "shop", "--threads", "4:4", "--workers",
                                workers, *options, **more)
    agents.wait_for_workers(server, max(workers, 1))
    return server


@pytest.fixture(scope="module", params=["single", "preloaded under bundler"])
def site(request, shared_httpd, shared_daemon):
    if request.param == "single":
        return start(shared_httpd, shared_daemon, 0)
    return start(shared_httpd, shared_daemon, 2, "--preload", files={"Gemfile": GEMFILE},
                 program=["bundle", "exec", "puma"])


@pytest.mark.parametrize("route, status", [("/app/stream", 200), ("/app/fail", 500)])
def test_a_spike_is_blamed_in_a_streamed_body_and_in_a_failed_request(site, route, status):
    site.get(route, expect=status)
    row = agents.wait_for_culprit(site, route, SPIKE)
    assert row["requests"] == 1 and 60 * MB < row["peak_bytes_max"] < 90 * MB


def test_a_leak_is_blamed_on_its_line(site):
    agents.wait_for_culprit(site, "/app/leak", f"config.ru:{agents.line_of(APP, 'LEAK')}",
                            lambda: site.load(["/app/leak", "/app/pid"], each=400, clients=4))
    assert site.snapshot().growing() == ["/app/leak"]


def test_garbage_in_the_old_generation_is_no_leak(httpd, daemon):
    server = start(httpd, daemon, 0)
    server.load(["/app/promoted", "/app/collect"], each=60)
    now = server.snapshot()
    assert now.route("/app/promoted")["kept_bytes"] > 2 * MB and now.growing() == []


def test_a_phased_restart_tries_a_leak_anew(httpd, daemon):
    server = start(httpd, daemon, 1)
    agents.wait_for_culprit(server, "/app/leak", f"config.ru:{agents.line_of(APP, 'LEAK')}",
                            lambda: server.load(["/app/leak"], each=400))
    [old] = agents.workers(server.snapshot())
    server.master.process.send_signal(signal.SIGUSR1)
    server.snapshot_when(lambda now: {each["pid"] for each in agents.workers(now)} - {old["pid"]},
                         "the new worker")
    assert server.get("/app/leak").text == "1"
    server.snapshot_when(lambda now: now.route("/app/leak")["since_reload"] == "too early",
                         "a new trial")


def test_a_request_has_the_figures_of_the_garbage_collector(site):
    site.get("/app/garbage")
    row = site.snapshot().route("/app/garbage")
    assert row["app_gc_runs_max"] >= 1 and row["app_gc_micros_max"] > 0
    assert 50_000 <= row["app_objects_max"] < 51_000


def test_an_exception_while_those_are_read_spoils_no_figure(httpd, daemon):
    """As another thread's Timeout can raise in any call of a method."""
    source = APP.replace("  body = case", "  $is_late = env['PATH_INFO'] == '/late'\n  body = case")
    source += """GC.singleton_class.prepend(Module.new do
      def total_time = $is_late ? raise(($is_late = false).to_s) : super
    end)"""
    server = start(httpd, daemon, 0, "--threads", "1:1", source=source)
    server.get("/app/late")
    server.get("/app/garbage")
    now = server.snapshot()
    assert now.route("/app/late")["app_objects_max"] < 1000
    assert now.route("/app/late")["app_gc_micros_max"] is None
    assert 50_000 <= now.route("/app/garbage")["app_objects_max"] < 51_000


def test_neither_the_application_nor_its_programs_see_the_agent(site):
    variables, environment = site.get("/app/environment").json()
    assert "PATH_INFO" in variables and not any("MEMTRACK" in name for name in variables)
    assert not re.findall(r"(?m)^(?:MEMTRACK_SOCKET|(?:RUBY|PYTHON)\w+=.*(?:memtrack|\.libs))",
                          environment)


def test_workers_that_a_worker_forks_are_measured_on_their_own(httpd, daemon):
    server = start(httpd, daemon, 2, "--fork-worker")
    pids = set()
    wait_for(lambda: pids.add(int(server.get("/app/pid").text)) or len(pids) == 2, "both to serve")
    now = server.snapshot()
    assert {worker["pid"] for worker in agents.workers(now) if worker["requests"]} == pids
    assert (now["backends"][0]["name"], now["backends"][0]["sizing"]["max_workers"]) == ("shop", 2)


def test_a_hot_restart_keeps_the_agent_and_is_no_death(httpd, daemon):
    server = start(httpd, daemon, 0)
    [before] = agents.workers(server.snapshot())
    server.get("/app/pid")
    server.snapshot_when(lambda now: agents.workers(now)[0]["requests"], "the request")
    server.master.process.send_signal(signal.SIGUSR2)
    server.snapshot_when(lambda now: [each["requests"] for each in agents.workers(now)] == [0],
                         "the new worker")
    server.get("/app/stream")
    now = server.snapshot()
    assert now.route("/app/stream")["peak_bytes_max"] > 60 * MB and now["deaths"] == []
    assert agents.workers(now)[0]["pid"] == before["pid"]


def test_workers_retire_without_a_failed_request(httpd, daemon):
    server = start(httpd, daemon, 1, "--preload", conf="MemTrackRetire 4M")
    agents.load_until_retired(server, "/app/leak", 2)


def test_a_worker_retires_although_only_its_next_request_closes_each(httpd, daemon):
    source = """KEPT = []
        run lambda { |env|
          KEPT << 'x' * 20_000
          [200, {}, Enumerator.new { |out| out << env['rack.after_reply'].clear.inspect }]
        }"""
    server = start(httpd, daemon, 1, "--threads", "1:1", source=source, conf="MemTrackRetire 4M")
    agents.load_until_retired(server, "/app/leak", 2)


def test_a_single_process_does_not_retire_since_nobody_would_start_another(httpd, daemon):
    server = start(httpd, daemon, 0, conf="MemTrackRetire 1M")
    server.load(["/app/leak"], each=300)
    assert server.snapshot()["server"]["retired"] == 0 and server.master.alive()


def test_rails_names_its_routes_by_controller_and_action(httpd, daemon):
    server = start(httpd, daemon, 0, source=RAILS)
    server.get("/app/orders/secret")
    server.get("/app/orders/another.html")
    server.get("/app/orders/another.secret")
    server.get("/app/orders/another.csv")
    assert server.get("/app/fail", expect=500).text == "sorry"
    # Rails 7 leaves the action that failed to be seen, and Rails 6 only the error page's.
    assert set(server.snapshot().names()) in (
        {"admin/orders#show", "admin/orders#show.csv", failed}
        for failed in ("/app/fail", "admin/orders#fail"))
