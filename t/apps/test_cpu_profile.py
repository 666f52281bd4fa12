"""Where the CPU time goes, by route and by line."""

import pytest

from support import agents
from support.config import STATUS
from support.pprof import column, report
from support.process import wait_for
from support.scripts import EMBEDDED, PERL, PHP, PYTHON

ON = "MemTrackProfileCpu On\n"
ADMIN = f"<Location {STATUS}>\nMemTrackAdmin On\n</Location>\n"
ENOUGH_MICROS = 300000
RUBY = """def busy
  i = 0; i += 1 while i < 3_000_000 # THE WORK
end
def litter = 20.times { GC.start }
run ->(env) { send(env['PATH_INFO'][1..]); [200, {}, ['ok']] }
"""


def profile(server):
    server.settle()
    path = server.root / "cpu.pb.gz"
    path.write_bytes(server.status("pprof&kind=cpu").body)
    return report(path)


def sample(server, path):
    """The profile, once requests for that path have filled it."""
    def is_full():
        server.load([path], each=4)
        found = profile(server)
        return found["cpu_micros"] >= ENOUGH_MICROS and found
    return wait_for(is_full, "enough samples")


def assert_first(found, location, route):
    first = found["by_location"][0]
    assert first["name"].endswith(location) and first["cpu_micros"] > found["cpu_micros"] / 2
    assert route in found["by_route"][0]["name"]


def act(server, body, expect=303):
    server.get(STATUS, expect, "POST", body=body,
               headers={"Content-Type": "application/x-www-form-urlencoded"})


@pytest.mark.parametrize("language", EMBEDDED)
def test_the_busy_line_comes_first(httpd, language):
    script = EMBEDDED[language]
    server = script.serve(httpd, script.mpms[-1], ON)
    assert_first(sample(server, "/app/busy"), script.location("THE WORK"), "/app/busy")


def test_the_busy_line_comes_first_in_puma_and_collections_are_marked(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {"config.ru": RUBY}, ON + ADMIN)
    agents.puma(daemon, server)
    found = sample(server, "/app/busy")
    assert_first(found, "config.ru:2", "/app/busy")
    assert found["gc_micros"] < found["cpu_micros"] / 4
    act(server, "action=reset")
    server.sent = 0
    found = sample(server, "/app/litter")
    assert found["gc_micros"] > found["cpu_micros"] / 2


@pytest.mark.parametrize("script, text", [
    (PHP, """<?php for ($i = 0; $i < 50000; $i++) $all[] = new stdClass;
             $box = new ArrayObject($all);
             for ($i = 0; $i < 50; $i++) { $root = $box; unset($root); gc_collect_cycles(); }"""),
    (PYTHON, """import gc
def application(environ, start_response):
    for _ in range(30): gc.collect()
    start_response("200 OK", [])
    return []""")], ids=["php", "python"])
def test_garbage_collection_is_marked(httpd, script, text):
    server = httpd("prefork", f"{script.conf}\n{ON}", [script.module], {script.file: text})
    found = sample(server, "/app")
    assert found["gc_micros"] > found["cpu_micros"] / 3


def test_sleeps_and_phps_time_limit_are_left_alone(httpd):
    scripts = {
        "naps.php": """<?php
            for ($i = $short = 0; $i < 1500; $i++) {
                for ($j = 0; $j < 20000; $j++);
                $short += time_nanosleep(0, 1000) !== true;
            }
            echo $short;""",
        "endless.php": "<?php set_time_limit(1); for (;;);"}
    server = httpd("prefork", ON + "php_flag log_errors off", ["php"], scripts)
    assert server.get("/naps.php").text == "0"
    server.get("/endless.php", 500)
    times = column(profile(server)["by_route"], "cpu_micros")
    assert [700000 < micros < 1300000 for name, micros in times.items() if "endless" in name] == [1]
    assert any("naps" in name for name in times)


def test_an_application_that_handles_every_signal_gets_none_of_ours(httpd, daemon):
    script = """import signal
SEEN = []
for number in [signal.SIGPROF, signal.SIGURG, *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)]:
    signal.signal(number, lambda number, frame: SEEN.append(number))
def application(environ, start_response):
    sum(range(10000000))
    start_response("200 OK", [])
    return [repr(SEEN).encode()]"""
    server = agents.front(httpd, agents.PROXY, {"app.py": script}, ON)
    agents.gunicorn(daemon, server)
    assert [server.get("/app/x").text for _ in range(2)] == ["[]", "[]"]


def test_a_script_may_reset_every_signal_in_mid_request(httpd):
    script = """#!/usr/bin/perl
        { local %SIG; $SIG{$_} = 'DEFAULT' for qw(URG PROF), grep /^(NUM|RT)/, keys %SIG }
        my $sum; $sum += $_ for 1 .. 5000000;
        print 'ok';"""
    server = httpd("prefork", f"{PERL.conf}\n{ON}", [PERL.module], {PERL.file: script})
    child = server.children()
    assert [server.get("/app/x").text for _ in range(2)] == ["ok", "ok"]
    assert server.children() == child


def test_a_profile_on_demand_takes_one_route_until_it_is_stopped(httpd):
    server = PHP.serve(httpd, "prefork", ADMIN)
    server.write("other.php", "<?php for ($i = 0; $i < 20000000; $i++);")
    server.get("/app/busy")
    assert profile(server)["cpu_micros"] == 0
    route = server.snapshot().route("/app/busy")["id"]
    act(server, "action=profile&kind=wall", 400)
    act(server, f"action=profile&kind=cpu&route={route}")
    server.get("/other.php")
    found = sample(server, "/app/busy")
    assert len(found["by_route"]) == 1
    assert report(server.url())["allocated_bytes"] == 0

    act(server, "action=profile&seconds=0")
    server.get("/app/busy")
    assert profile(server)["cpu_micros"] == found["cpu_micros"]
