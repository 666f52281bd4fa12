"""The gcstat log and the URL log, as httpd writes them."""

import csv
import os

import pytest

from support import MB, MPMS
from support.process import wait_for

GREEDY = "/habit/heap?bytes=30000000"


def parse(text):
    assert text.startswith("#")
    return list(csv.DictReader(text.removeprefix("#").splitlines()))


def child_logs(server):
    return sorted((server.root / "logs/memtrack").glob("gcstat*"))


def finished(server):
    """Stops the server, after which everything is on disk."""
    server.settle()
    server.stop()
    return server


@pytest.mark.parametrize("mpm", MPMS)
def test_both_are_on_by_default(httpd, mpm):
    server = httpd(mpm, children=2)
    server.load(["/habit/ok"], each=200, clients=2)
    server.get(GREEDY)

    def all_rows():
        logs = {path: path.read_text() for path in child_logs(server)}
        rows = [(path, row) for path, text in logs.items() if text for row in parse(text)]
        return len(rows) >= 201 and rows
    rows = wait_for(all_rows, "a line per request, while the server runs")
    assert len(rows) == 201
    assert all(path.name == f"gcstat.{row['pid']}.log" for path, row in rows)
    [greedy] = [row for _, row in rows if row["route"] == "/habit/heap"]
    assert int(greedy["peak_bytes"]) >= 30 * MB and greedy["status"] == "200"

    urls = finished(server).log("memtrack_urls.log").splitlines()
    assert all(line.endswith("***") for line in urls)
    assert sum("/habit/heap" in line for line in urls) == 1
    assert len(urls) <= 3, "only a child's first request may grow it enough to be marked"


def test_a_given_url_log_has_every_request(httpd):
    server = httpd("event", "MemTrackUrlLog logs/all.log\nMemTrackGreedy 1M")
    server.load(["/habit/ok", "/habit/heap?bytes=2000000"], each=10)
    lines = finished(server).log("all.log").splitlines()
    assert len(lines) == 20
    assert all(line.endswith("***") for line in lines if "/habit/heap" in line)


def test_off_writes_nothing(httpd):
    server = httpd("event", "MemTrackGcstatLog off\nMemTrackUrlLog off\nMemTrackState off")
    server.get(GREEDY)
    assert os.listdir(finished(server).root / "logs") == ["error.log"]


def test_children_share_one_file_without_tearing_lines(httpd):
    server = httpd("prefork", "MemTrackGcstatLog logs/gcstat.log", children=4)
    server.load(["/habit/ok"], each=2000, clients=4)
    server.graceful()
    server.get("/habit/ok")
    rows = [row for row in parse(finished(server).log("gcstat.log")) if row["time"] != "#time"]
    assert len(rows) == 2001
    assert {(row["route"], row["status"]) for row in rows} == {("/habit/ok", "200")}


def test_a_pipe_gets_the_header_and_every_line(httpd):
    server = httpd("event", 'MemTrackGcstatLog "|$cat >> @ROOT@/logs/piped.log"')
    server.load(["/habit/ok"], each=100)
    wait_for(lambda: server.log("piped.log").count("\n") > 100, "the lines to pass the pipe")
    assert [row["route"] for row in parse(server.log("piped.log"))] == ["/habit/ok"] * 100


def test_a_pipe_that_nobody_reads_blocks_no_request(httpd):
    server = httpd("event", 'MemTrackGcstatLog "|/bin/sleep 600"', allow=[r"\[memtrack:warn"])
    server.load(["/habit/ok"], each=5000)
    assert server.snapshot()["server"]["requests"] == 5000
    server.snapshot_when(lambda now: now["server"]["dropped_log_lines"] > 4000, "the count")


@pytest.mark.parametrize("conf", [
    "MemTrackGcstatLog /dev/full",
    "MemTrackGcstatLog no/such/folder/gcstat.log",
    "MemTrackGcstatLog no/such/folder/gcstat.%P.log",
    "MemTrackUrlLog /dev/full",
    "MemTrackUrlLog no/such/folder/urls.log",
])
def test_a_log_that_cannot_be_written_costs_one_warning_and_no_request(httpd, conf):
    server = httpd("prefork", conf, children=3)
    server.load(["/habit/ok"], each=600, clients=3)
    warnings = finished(server).complaints()
    server.allow.append(r"\[memtrack:warn")
    assert len(warnings) == 1 and conf.split("/")[-2] in warnings[0]


def test_a_link_in_place_of_the_folder_gives_a_child_no_more_rights(httpd):
    server = httpd(start=False, allow=[r"\[memtrack:warn"])
    elsewhere = server.root / "elsewhere"
    elsewhere.mkdir(mode=0o555)
    (server.root / "logs/memtrack").symlink_to(elsewhere)
    server.start().get("/habit/ok")
    now = server.snapshot_when(lambda now: now["server"]["dropped_log_lines"] == 1, "the loss")
    assert "logs" in [notice["subject"] for notice in now["server"]["notices"]]
    assert os.listdir(elsewhere) == [] and elsewhere.stat().st_uid == os.geteuid()


def test_root_follows_no_link_in_the_folder_that_it_gave_away(httpd):
    server = httpd("prefork", allow=["must not be a link"])
    (server.root / "logs/memtrack/all.log").symlink_to(server.root / "target")
    server.configure("MemTrackGcstatLog logs/memtrack/all.log")
    server.graceful()
    is_root = os.geteuid() == 0
    assert (server.root / "target").exists() != is_root
    assert ("must not be a link" in server.log()) == is_root


def test_the_defaults_are_off_where_the_error_log_is_no_file(httpd):
    server = httpd("event", 'ErrorLog "|$cat >> @ROOT@/logs/error.log"')
    server.get(GREEDY)
    assert "logs" in [notice["subject"] for notice in server.snapshot()["server"]["notices"]]
    assert os.listdir(finished(server).root / "logs") == ["error.log"]


def test_routes_stay_text_in_a_spreadsheet(httpd):
    names = ["=1+1", "+1", "-1", "@SUM(1)", 'a,"b', "a;=1"]
    server = httpd("event", 'MemTrackRoute "%{req:X-Name}"\nMemTrackGcstatLog logs/gcstat.log')
    for name in names:
        server.get("/habit/ok", headers={"X-Name": name})
    routes = {row["route"] for row in parse(finished(server).log("gcstat.log"))}
    assert routes == {"'=1+1", "'+1", "'-1", "'@SUM(1)", 'a,"b', "a;'=1"}
