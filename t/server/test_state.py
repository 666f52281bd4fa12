"""MemTrackState: what one run of the server tells the next."""

import json
import os
import re
import signal
import time

import pytest

from support import MB
from support.process import wait_for
from support.tool import answer, memtrack

WARNINGS = [r"\[memtrack:warn.*MemTrackState"]
LEAK = "/habit/leak?bytes=60000"


def state_file(server):
    return server.root / "logs/memtrack/state.json"


def saved_run(server):
    return json.loads(state_file(server).read_text())["runs"][0]


def stopped_once(httpd, **options):
    server = httpd(**options)
    server.stop()
    return server


def test_the_next_start_tells_what_a_killed_server_was_doing(httpd):
    server = httpd("prefork", children=2)
    server.load([LEAK, "/habit/ok"], each=800)
    with server.begin("/habit/heap/fatal?bytes=80000000&ms=60000"):
        def has_it_all():
            run = saved_run(server)
            return (any(item["bytes"] > 70 * MB for item in run["running"])
                    and any(route["culprits"] for route in run["routes"]))
        wait_for(has_it_all, "the state to be saved")
        server.snapshot_when(lambda now: now.route("/habit/leak")["troubled_since"], "the hours")
        server.kill_all()
    now = server.start().snapshot(requests=0)
    assert now["server"]["requests"] == 0 and now["routes"] == []
    [run] = now["previous_runs"]
    assert run["ended"] == "killed" and run["since"] <= run["until"] <= now["server"]["since"]
    assert run["anon_bytes"] > run["largest_anon_bytes"] > 70 * MB
    [route] = run["routes"]
    assert (route["route"], route["verdict"]) == ("/habit/leak", "growing")
    assert "mod_habits.c:" in route["culprits"][0]["location"]
    assert route["troubled_since"] in {when - when % 3600 for when in (run["since"], run["until"])}
    assert "since the hour from" in server.status().text
    for words in ("was killed", "/habit/heap/fatal", "/habit/leak", "mod_habits.c:"):
        assert words in now["server"]["summary"]
    assert "PreviousRun[0]Ended: killed\n" in server.status("auto").text

    server.get("/habit/heap?bytes=30000000")
    assert "killed" not in server.snapshot(requests=1)["server"]["summary"]


@pytest.mark.parametrize("by_signal", [signal.SIGTERM, signal.SIGWINCH])
def test_an_orderly_stop_is_no_finding_and_reloads_begin_no_run(httpd, by_signal):
    server = httpd()
    server.graceful()
    server.restart()
    assert server.snapshot()["previous_runs"] == []
    os.kill(server.collector(), signal.SIGSTOP)
    os.kill(server.daemon.pid, by_signal)
    wait_for(lambda: not server.daemon.alive(), "the stop")
    now = server.start().snapshot()
    assert [run["ended"] for run in now["previous_runs"]] == ["stopped"]
    assert "killed" not in now["server"]["summary"]


def test_a_kill_after_a_reload_is_a_kill(httpd):
    server = httpd()
    server.graceful()
    wait_for(lambda: saved_run(server)["ended"] == "killed", "the next collector")
    server.kill_all()
    assert "killed" in server.start().snapshot()["server"]["summary"]


def test_only_the_latest_runs_stay(httpd):
    server = stopped_once(httpd)
    old = [{**saved_run(server), "since": since} for since in range(8, 0, -1)]
    state_file(server).write_text(json.dumps({"memtrack_state": 1, "runs": old}))
    server.start().stop()
    runs = json.loads(state_file(server).read_text())["runs"]
    assert [run["since"] for run in runs[1:]] == [8, 7, 6, 5, 4, 3, 2]


@pytest.mark.parametrize("name, content, reason", [
    ("state.json", '{"memtrack_state":1,"runs":[{"since":1', "not JSON"),
    ("state.json", '{"format":1,"routes":[]}', "not a state file"),
    ("state.json", '{"memtrack_state":2,"runs":[]}', "later version"),
    ("state.json", '{"memtrack_state":1,"runs":[{"since":"noon"}]}', "runs[0].since"),
    ("state.json", " " * 2 * MB, "too large"),
    ("state.json.hours", "somebody's notes", "not an hours file"),
], ids=range(6))
def test_a_damaged_or_foreign_file_is_set_aside(httpd, name, content, reason):
    server = stopped_once(httpd, allow=WARNINGS)
    file = state_file(server).with_name(name)
    file.write_text(content)
    server.start().status()
    wait_for(lambda: reason in server.log(), "the message")
    [aside] = file.parent.glob(f"{name}.unread-*")
    assert aside.read_text() == content and aside.name in server.log()
    assert aside.name in server.status().text.partition('id="runs"')[2].partition("</section>")[0]
    server.stop()
    assert saved_run(server)["ended"] == "stopped"


def test_a_second_server_neither_writes_nor_shows_the_firsts_state(httpd):
    first = httpd()
    wait_for(state_file(first).exists, "the state")
    second = httpd(conf=f"MemTrackState {state_file(first)}", allow=WARNINGS)
    wait_for(lambda: "Another server uses it" in second.log(), "the message")
    assert second.snapshot()["previous_runs"] == []
    second.stop()
    assert saved_run(first)["pid"] == first.daemon.pid


def test_a_routes_hours_add_up_through_reloads_and_restarts(httpd):
    server = httpd(conf="MemTrackState var/story")
    spike = "/habit/heap?bytes=30000000"
    for interruption in (server.graceful, lambda: server.stop() or server.start(), server.graceful):
        server.load([spike], each=3)
        server.snapshot_when(lambda now: not any(child["running"][1:] for child in now["children"]),
                             "the requests to end")
        interruption()
    [route] = server.snapshot(requests=3)["routes"]
    assert route["hours"] == []
    [route] = server.snapshot_when(
        lambda now: sum(hour["requests"] for hour in now["routes"][0]["hours"]) >= 9,
        "the next collector to add them", f"route={route['id']}")["routes"]
    route["troubled_since"] = server.snapshot(requests=3)["routes"][0]["troubled_since"]
    hours = route["hours"]
    assert sum(hour["requests"] for hour in hours) == sum(hour["spikes"] for hour in hours) == 9
    assert all(30 * MB <= hour["peak_bytes_mean"] < 31 * MB for hour in hours if hour["requests"])
    assert route["troubled_since"] == hours[0]["time"]

    server.stop()
    [listed] = answer("logs", "--hours", server.root / "var/story")["routes"]
    assert (listed["verdict"], listed["spikes"]) == ("spike", 9)
    assert listed["troubled_since"] == route["troubled_since"]
    first_hour = time.strftime("%F %H:00", time.gmtime(route["troubled_since"]))
    text = memtrack("logs", "--hours", server.root / "var/story.hours").stdout
    assert re.search(rf"spike +{first_hour} .* GET /habit/heap", text) and "Peak mean" in text
