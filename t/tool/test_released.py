"""What earlier releases wrote still opens whole, with the same figures."""

import gzip
import json
import re
from pathlib import Path

import pytest

from support.pprof import column, report
from support.process import output, wait_for
from support.tool import answer, memtrack, start_redis

FIRST = Path(__file__).with_name("released")
SECOND = FIRST / "c9ec232"
# The compact form has no requests, and its rate by the hour is from a moment after snapshot.json.
DIFFERS_IN_COMPACT = ["worst", "growth_bytes_per_hour"]
# These are conclusions, not figures of a log.
RATES = ["growth_bytes_per_request", "growth_bytes_per_hour"]
VERDICT = ["verdict", "judged", "suspected", "requests_needed", "leaks"]


@pytest.fixture(params=[FIRST, SECOND], ids=["934ee7b", "c9ec232"])
def released(request):
    return request.param


@pytest.fixture
def log(released):
    return unpacked(released / "gcstat.log.gz").decode()


def unpacked(path):
    return gzip.decompress(path.read_bytes())


def stored(path):
    return json.loads(path.read_text())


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
    elif path.endswith("_mean") and isinstance(found, float) and isinstance(wanted, int):
        assert abs(found - wanted) < 1, path  # it has gained decimals
    else:
        assert found == wanted, path


def test_a_json_snapshot(released):
    path, snapshot = released / "snapshot.json", stored(released / "snapshot.json")
    found = answer("routes", "--per-host", path)
    assert_holds(found["routes_by_host"][str(path)], snapshot["routes"])
    assert_holds(found["hosts"][0]["server"], snapshot["server"])
    assert_holds(found["routes"], stored(released / "answers/routes.json")["routes"])


def test_a_compact_snapshot(released):
    assert_holds(answer("routes", released / "snapshot.compact")["routes"],
                 stored(released / "answers/routes.json")["routes"], but=DIFFERS_IN_COMPACT)


def test_redis_data(released, daemon):
    redis = start_redis(daemon)
    (key, fields), = stored(released / "redis.json").items()
    output("redis-cli", "-p", redis.port, "hset", key, *sum(fields.items(), ()))
    output("redis-cli", "-p", redis.port, "expire", key, fields["expiry_seconds"])
    found = answer("routes", "--redis", redis.url)
    assert [(host["name"], host["state"]) for host in found["hosts"]] == [("web1", "fresh")]
    assert_holds(found["routes"], stored(released / "answers/routes.json")["routes"],
                 but=DIFFERS_IN_COMPACT)


@pytest.mark.parametrize("has_header", [True, False])
def test_a_gcstat_log(released, log, has_header):
    text = log if has_header else log.partition("\n")[2]
    found, wanted = answer("logs", "-", input=text), stored(released / "answers/logs.json")
    if released == FIRST:
        assert_holds(found, wanted, but=RATES)
        assert found.route("/habit/leak")[RATES[0]] == pytest.approx(60000, rel=0.1)
    else:  # its leak is too brief for today's rule, so it is not listed first
        for each in found, wanted:
            each["routes"].sort(key=lambda row: row["id"])
        assert_holds(found, wanted, but=RATES + VERDICT)


def test_logs_that_a_later_server_goes_on_writing(released, log, httpd):
    server = httpd(conf="MemTrackGcstatLog var/gcstat.log\nMemTrackUrlLog var/urls.log",
                   start=False)
    gcstat, urls = server.root / "var/gcstat.log", server.root / "var/urls.log"
    old_urls = (released / "urls.txt").read_text()
    gcstat.write_text(log)
    urls.write_text(old_urls)
    server.start().get("/habit/map?bytes=40000000")
    wait_for(lambda: all("/habit/map" in log.read_text() for log in (gcstat, urls)), "both lines")

    found = answer("logs", gcstat)
    assert (found["logs"]["requests"], found["logs"]["skipped_lines"]) == (log.count("\n"), 0)
    assert found.route("/habit/map")["verdict"] == "spike"
    *kept, new = urls.read_text().splitlines()
    assert kept == old_urls.splitlines()
    old_names = re.findall(r" (\w+)=", kept[0])
    assert re.findall(r" (\w+)=", new)[:len(old_names)] == old_names and new.endswith(" ***")


@pytest.mark.parametrize("name", ["profile.pb.gz", "saved.pb.gz"])
def test_a_profile(released, name):
    found = report(released / name, "--by=kind,size,route,handler,vhost")
    assert_holds(found, stored(released / "answers/report.json"), but=["by_location"])
    assert (found["at_peak_bytes"] is None) == (released == FIRST)


def test_the_lines_of_a_saved_profile():
    found = column(report(FIRST / "saved.pb.gz", "--retained")["by_location"])
    wanted = column(stored(FIRST / "answers/report.json")["by_location"])
    assert found == {name: size for name, size in wanted.items() if size}


def test_a_baseline(released, tmp_path):
    check = "check", released / "snapshot.json", "--tolerance=0", "--slack=0", "--baseline"
    done = memtrack(*check, released / "baseline.json", "--save", tmp_path / "again")
    assert "not in the baseline" not in done.stderr
    assert_holds(json.loads((tmp_path / "again").read_text()), stored(released / "baseline.json"))
    lower = stored(released / "baseline.json")
    lower["routes"]["GET /habit/heap"]["peak_bytes"] -= 1
    assert "GET /habit/heap" in memtrack(*check, "-", input=json.dumps(lower), expect=1).stdout


def test_a_cpu_profile():
    assert_holds(report(SECOND / "cpu.pb.gz"), stored(SECOND / "answers/cpu.json"))


def test_a_state_file_and_its_hours(httpd):
    server = httpd(conf="MemTrackState var/state.json", start=False)
    state = server.root / "var/state.json"
    state.write_bytes((SECOND / "state.json").read_bytes())
    state.with_suffix(".json.hours").write_bytes(unpacked(SECOND / "state.json.hours.gz"))
    for file in state.parent.iterdir():
        file.chmod(0o666)
    runs, hours = stored(SECOND / "answers/runs.json"), stored(SECOND / "answers/hours.json")
    assert_holds(answer("logs", "--hours", state), hours)
    now = server.start().snapshot()
    # The state file lacks this figure, so it comes from the hours.
    assert now["previous_runs"][0]["routes"][0]["troubled_since"] == runs[0]["since"] // 3600 * 3600
    assert_holds(now["previous_runs"], runs, but=["troubled_since"])
    assert "was killed" in now["server"]["summary"] and "/habit/heap/fatal" in server.status().text

    # Both files are whole after this version has written them in its turn.
    server.stop()
    assert_holds(server.start().snapshot()["previous_runs"][1:], runs, but=["troubled_since"])
    assert_holds(answer("logs", "--hours", state), hours)
