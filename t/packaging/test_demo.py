"""The demo shows what it promises, stays bounded, and leaves nothing behind."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

import demo
from support import MB, paths
from support.process import is_listening, output, scratch_folder, wait_for
from support.snapshot import walk_spans


@pytest.fixture(scope="module")
def site():
    with scratch_folder() as root:
        server = demo.demo_server(root).start()
        try:
            demo.send_rounds(server, range(demo.QUICK_ROUNDS))
            yield server
        finally:
            server.stop()
        assert server.complaints() == []


def test_each_verdict_is_the_one_on_the_front_page(site):
    promised = re.findall(r">(/[^<]*)</a><td>[^<]*<td>(\w+)", site.get("/").text)
    now = site.snapshot()
    assert {verdict for _, verdict in promised} == {"growing", "spike", "plateau", "external", "ok"}
    assert [(route, now.route(route)["verdict"]) for route, _ in promised] == promised
    assert now.names()[:2] == ["/api/export", "/reports/{id}/pdf"]


def test_the_profile_leads_to_the_leaking_line(site):
    report = json.loads(output(paths.TOOL, "report", "--json", f"{site.url()}?pprof"))
    file, line = report["by_location"][0]["name"].rsplit(":", 1)
    assert file.endswith("mod_habits.c")
    assert "THE LEAK" in paths.HABITS_SOURCE.read_text().splitlines()[int(line) - 1]


def test_the_heavy_include_stands_out(site):
    spans = walk_spans(site.snapshot()["traces"][0])
    *_, second, first = sorted((span for span in spans if span["kind"] == "subrequest"),
                               key=lambda span: span["peak_bytes"])
    assert "sales-chart" in first["name"]
    assert first["peak_bytes"] > 20 * second["peak_bytes"]


def test_a_cycle_gives_its_leak_back():
    with scratch_folder() as root:
        server = demo.demo_server(root).start()
        try:
            demo.run_cycle(server, rounds=demo.QUICK_ROUNDS)
            server.snapshot_when(lambda now: now["server"]["kept_bytes"] < 1 * MB, "new children")
        finally:
            server.stop()


def test_ctrl_c_leaves_nothing_behind():
    command = [sys.executable, "-B", paths.SOURCE / "t/demo.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
        try:
            said = "".join(running.stdout.readline() for _ in range(5))
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/memtrack-status", said)[1])
            logs = re.search(r"Logs: +(.*)", said)[1]
            assert is_listening(port)
        finally:
            running.send_signal(signal.SIGINT)
        assert running.wait() == 0
    assert not is_listening(port) and not os.path.exists(logs)
    wait_for(lambda: os.path.dirname(logs) not in output("ps", "-eww", "-o", "args"),
             "every process to end")
