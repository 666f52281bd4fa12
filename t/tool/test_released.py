"""What the first release wrote still opens whole, with the same figures."""

import gzip
import json
import re
from pathlib import Path

import pytest

from support.pprof import column, report
from support.process import output, wait_for
from support.tool import answer, memtrack, start_redis

RELEASED = Path(__file__).with_name("released")
LOG = gzip.decompress((RELEASED / "gcstat.log.gz").read_bytes()).decode()
# The compact form has no requests, and its rate by the hour is from a moment after snapshot.json.
DIFFERS_IN_COMPACT = ["worst", "growth_bytes_per_hour"]


def stored(name):
    return json.loads((RELEASED / name).read_text())


def assert_holds(found, wanted, but=(), path=""):
    """`found` has all that `wanted` has, apart from members named in `but`. It may have more."""
    if isinstance(wanted, dict):
        for name in wanted.keys() - set(but):
            assert_holds(found[name], wanted[name], but, f"{path}.{name}")
    elif isinstance(wanted, list):
        assert len(found) == len(wanted), path
        for index, item in enumerate(wanted):
            assert_holds(found[index], item, but, f"{path}[{index}]")
    elif isinstance(found, float) and path.endswith("_mean"):
        assert int(found) == wanted, path  # version 1.0.0 dropped the fraction
    else:
        assert found == wanted, path


def test_a_json_snapshot():
    path, snapshot = RELEASED / "snapshot.json", stored("snapshot.json")
    found = answer("routes", "--per-host", path)
    assert_holds(found["routes_by_host"][str(path)], snapshot["routes"])
    assert_holds(found["hosts"][0]["server"], snapshot["server"])
    assert_holds(found["routes"], stored("answers/routes.json")["routes"])


def test_a_compact_snapshot():
    assert_holds(answer("routes", RELEASED / "snapshot.compact")["routes"],
                 stored("answers/routes.json")["routes"], but=DIFFERS_IN_COMPACT)


def test_redis_data(daemon):
    redis = start_redis(daemon)
    (key, fields), = stored("redis.json").items()
    output("redis-cli", "-p", redis.port, "hset", key, *sum(fields.items(), ()))
    output("redis-cli", "-p", redis.port, "expire", key, fields["expiry_seconds"])
    found = answer("routes", "--redis", redis.url)
    assert [(host["name"], host["state"]) for host in found["hosts"]] == [("web1", "fresh")]
    assert_holds(found["routes"], stored("answers/routes.json")["routes"], but=DIFFERS_IN_COMPACT)


@pytest.mark.parametrize("text", [LOG, LOG.partition("\n")[2]], ids=["whole", "without its header"])
def test_a_gcstat_log(text):
    found, wanted = answer("logs", "-", input=text), stored("answers/logs.json")
    # A rate of growth is a conclusion, not a figure of the log.
    assert_holds(found, wanted, but=["growth_bytes_per_request", "growth_bytes_per_hour"])
    assert found.route("/habit/leak")["growth_bytes_per_request"] == pytest.approx(60000, rel=0.1)


def test_logs_that_a_later_server_goes_on_writing(httpd):
    server = httpd(conf="MemTrackGcstatLog var/gcstat.log\nMemTrackUrlLog var/urls.log",
                   start=False)
    gcstat, urls = server.root / "var/gcstat.log", server.root / "var/urls.log"
    old_urls = (RELEASED / "urls.txt").read_text()
    gcstat.write_text(LOG)
    urls.write_text(old_urls)
    server.start().get("/habit/map?bytes=40000000")
    wait_for(lambda: all("/habit/map" in log.read_text() for log in (gcstat, urls)), "both lines")

    found = answer("logs", gcstat)
    assert (found["logs"]["requests"], found["logs"]["skipped_lines"]) == (LOG.count("\n"), 0)
    assert found.route("/habit/map")["verdict"] == "spike"
    *kept, new = urls.read_text().splitlines()
    assert kept == old_urls.splitlines()
    old_names = re.findall(r" (\w+)=", kept[0])
    assert re.findall(r" (\w+)=", new)[:len(old_names)] == old_names and new.endswith(" ***")


@pytest.mark.parametrize("name", ["profile.pb.gz", "saved.pb.gz"])
def test_a_profile(name):
    found = report(RELEASED / name, "--by=kind,size,route,handler,vhost")
    assert_holds(found, stored("answers/report.json"), but=["by_location"])
    assert found["at_peak_bytes"] is None


def test_the_lines_of_a_saved_profile():
    found = column(report(RELEASED / "saved.pb.gz", "--retained")["by_location"])
    wanted = column(stored("answers/report.json")["by_location"])
    assert found == {name: size for name, size in wanted.items() if size}


def test_a_baseline(tmp_path):
    check = "check", RELEASED / "snapshot.json", "--tolerance=0", "--slack=0", "--baseline"
    done = memtrack(*check, RELEASED / "baseline.json", "--save", tmp_path / "again")
    assert "not in the baseline" not in done.stderr
    assert_holds(json.loads((tmp_path / "again").read_text()), stored("baseline.json"))
    lower = (RELEASED / "baseline.json").read_text().replace("40012352", "40012351")
    assert "GET /habit/heap" in memtrack(*check, "-", input=lower, expect=1).stdout
