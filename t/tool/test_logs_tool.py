"""memtrack logs, on logs whose contents are known."""

import csv
import gzip
import io
import random
import re
import resource
from datetime import datetime, timedelta, timezone

import pytest

from support.samples import HEADER, MIB, log_line
from support.tool import answer, memtrack, refusal

ROUNDS = 600


def shop_lines():
    for turn in range(ROUNDS):
        size = {"anon_bytes": 10 * MIB + 5000 * turn}
        yield log_line(4 * turn, "/export", kept_bytes=5000 * turn, **size)
        yield log_line(4 * turn + 1, "/search", peak_bytes=40 * MIB, spike=1, greedy=1, **size)
        yield log_line(4 * turn + 2, "/menu", pid=200, kept_bytes=min(turn, 100) * 30000)
        yield log_line(4 * turn + 3, "/garbage", pid=200, kept_bytes=turn % 70 * 10000)


LINES = list(shop_lines())
LOG = HEADER + "".join(LINES)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="gcstat.log"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name
    return save


def test_routes_and_children_are_judged(saved):
    found = answer("logs", saved(LOG))
    assert [(row["route"], row["verdict"], row["requests"]) for row in found["routes"]] == [
        ("/export", "growing", ROUNDS), ("/search", "spike", ROUNDS), ("/menu", "plateau", ROUNDS),
        ("/garbage", "ok", ROUNDS)]
    export = found.route("/export")
    assert (export["growth_bytes_per_request"], export["kept_bytes"]) == (5000, 5000 * 599)
    assert export["growth_bytes_per_hour"] == pytest.approx(5000 * 25 * 3600, rel=0.01)
    assert export["app_peak_bytes_max"] is None
    grown, steady = found["logs"]["children"]
    assert (grown["pid"], grown["verdict"], grown["growth_bytes"]) == (100, "growing", 5000 * 599)
    assert grown["top_route_id"] == export["id"]
    assert (steady["pid"], steady["verdict"], steady["growth_bytes"]) == (200, "ok", 0)


def test_the_mean_of_objects_is_over_the_requests_that_counted_them(saved):
    lines = [log_line(0, "/a", app_objects=900, app_gc_runs=0), log_line(1, "/a", app_gc_runs=0)]
    assert answer("logs", saved(HEADER + "".join(lines))).route("/a")["app_objects_mean"] == 900


def test_it_says_since_when_a_route_has_grown(saved):
    # A request a second, and a leak from the 3,000th on.
    lines = [log_line(100 * turn, "/a", kept_bytes=MIB + 9000 * max(turn - 3000, 0))
             for turn in range(6000)]
    log = saved(HEADER + "".join(lines))
    found = answer("logs", log)
    leak, = found["leaks"]
    assert leak["since"] - found["logs"]["first_time"] == pytest.approx(3000, abs=200)
    assert found.route("/a")["growth_bytes_per_hour"] == pytest.approx(9000 * 3600, rel=0.1)
    assert re.search(r"\n2026-03-01 00:[45].* GET /a\n", memtrack("logs", log).stdout)


def test_there_are_three_answers_over_children_that_come_and_go(saved):
    def verdict(leaky, fixed=0):
        lines = [log_line(turn, "/a", pid=turn // 75,
                          kept_bytes=1000 * (turn % 75) if turn < 75 * leaky else 0)
                 for turn in range(75 * (leaky + fixed))]
        row = answer("logs", saved(HEADER + "".join(lines))).route("/a")
        return row["verdict"], row["judged"]
    assert verdict(1) == ("ok", False)
    assert verdict(60) == ("growing", True)
    assert verdict(60, fixed=60) == verdict(0, fixed=60) == ("ok", True)


def test_a_backends_worker_is_not_the_child_of_the_same_pid(saved):
    header = HEADER.replace("\n", ",backend,exhausted\n")
    lines = [log_line(0, "/a").replace("\n", ",,0\n"),
             log_line(1, "/b", spike=1).replace("\n", ",shop,1\n")]
    found = answer("logs", saved(header + "".join(lines)))
    assert {(child["pid"], child["backend"]) for child in found["logs"]["children"]} == {
        (100, None), (100, "shop")}
    assert (found.route("/b")["backend"], found.route("/b")["exhausted"]) == ("shop", 1)


def test_the_text_has_both_tables(saved):
    text = memtrack("logs", "--limit=1", saved(LOG)).stdout
    assert text.startswith("2,400 requests, from 2026-02-28 23:59:50 to 2026-03-01 00:00:13 UTC\n")
    assert "+4.88 KiB" in text and "+2.86 MiB" in text and "/search" not in text


def test_a_step_in_each_of_many_children_is_no_leak(saved):
    lines = [log_line(turn, "/a", pid=turn // 300, kept_bytes=9 * MIB if turn % 300 > 200 else 1)
             for turn in range(9000)]
    row = answer("logs", saved(HEADER + "".join(lines))).route("/a")
    assert (row["verdict"], row["kept_bytes"]) == ("plateau", 9 * MIB)


def test_a_child_grows_with_its_route_although_spikes_hide_that_in_its_size(saved):
    lines = [log_line(turn, "/export", kept_bytes=5000 * turn,
                      anon_bytes=(10 + turn // 100 % 2 * 40) * MIB) for turn in range(ROUNDS)]
    child, = answer("logs", saved(HEADER + "".join(lines)))["logs"]["children"]
    assert (child["verdict"], child["growth_bytes_per_request"]) == ("growing", None)


def test_a_renamed_column_is_missed_aloud(saved):
    assert memtrack("logs", saved(LOG)).stderr == ""
    renamed = saved(LOG.replace("kept_bytes", "held"))
    assert "no column kept_bytes" in memtrack("logs", renamed).stderr


def resaved(text, reorder=list, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(map(reorder, csv.reader(text.splitlines())))
    return out.getvalue()


@pytest.mark.parametrize("change", [
    lambda log: "\ufeff" + log.replace("\n", "\r\n"),
    lambda log: resaved(log, delimiter=";", quoting=csv.QUOTE_ALL),
    lambda log: resaved(log, delimiter="\t"),
    lambda log: resaved(log, lambda cells: [*reversed(cells), "note"]),
    lambda log: log.replace("\n", "\n,,,\n\n", 3).rstrip("\n"),
    lambda log: log.removeprefix(HEADER),
    lambda log: log.replace("kept_bytes", "Kept Bytes"),
    lambda log: re.sub(r"(?m)^(\S{23})Z", lambda time: datetime.fromisoformat(time[1] + "+00:00")
                       .astimezone(timezone(timedelta(hours=5.5))).isoformat(), log),
    lambda log: "\0" * 5000 + log,
    lambda log: gzip.compress(log[:9999].encode()) + gzip.compress(log[9999:].encode()),
], ids="windows semicolons tabs columns blanks headless words zone truncated gzip".split())
def test_other_forms_of_a_log_give_the_same_result(saved, change):
    assert answer("logs", saved(change(LOG), "changed")) == answer("logs", saved(LOG))


def test_rotated_logs_read_in_any_order(saved, tmp_path):
    old, new = HEADER + "".join(LINES[:1000]), HEADER + "".join(LINES[1000:])
    whole = memtrack("logs", saved(LOG, "whole")).stdout
    files = saved(new, "gcstat.1.log"), saved(gzip.compress(old.encode()), "gcstat.1.log.1.gz")
    assert memtrack("logs", *files).stdout == memtrack("logs", tmp_path).stdout == whole
    assert memtrack("logs", "-", input=new + old).stdout == whole


def test_a_log_that_is_given_twice_counts_once(saved):
    other = HEADER + log_line(0, "/elsewhere", pid=300)
    log, wanted = saved(LOG), answer("logs", saved(LOG + other, "both"))
    copies = [log, saved(gzip.compress(LOG.encode()), "packed"),
              saved(resaved(LOG, delimiter=";"), "resaved"),
              saved(HEADER + "".join(LINES[:999]), "earlier"), saved(other + LOG, "joined")]
    for copy in copies:
        for files in ([log, copy], [copy, log]):
            found = answer("logs", *files, saved(other, "other"))
            assert found["routes"] == wanted["routes"] and found["logs"]["repeated_lines"] >= 999
    assert f"not counted again: 2,400 requests that were read from {log}" in \
        memtrack("logs", log, copies[1]).stderr
    filtered = saved(HEADER + "".join(LINES[::4]), "filtered")
    assert "but then differs" in refusal("logs", filtered, log)


def test_a_title_above_the_header_is_skipped(saved):
    titled = saved("Monday" + "," * HEADER.count(",") + "\n" + LOG, "titled")
    assert answer("logs", titled)["routes"] == answer("logs", saved(LOG))["routes"]


def test_a_log_may_be_cut_anywhere(saved):
    line = log_line(9, "/a,b", app_objects=1234)
    # Cut just before its last cell, a line is whole but for that figure.
    cuts = [cut for cut in range(1, len(line) - 1) if line[cut:] != "1234\n"]
    texts = [text for cut in cuts for text in (
        HEADER + line + line[:cut], line[:cut] + HEADER + line, line[cut:] + line,
        HEADER + line + line[:cut] + line)]
    # Each has a child of its own, or they would be copies of one log.
    found = answer("logs", *(saved(text.replace(",100,", f",{number},"), str(number))
                             for number, text in enumerate(texts)))
    assert found["logs"]["skipped_lines"] == found["logs"]["requests"] == len(texts)
    assert found.route("/a,b")["app_objects_sum"] == 1234 * len(texts)


def test_cut_off_gzip_counts_what_there_is(saved):
    packed = gzip.compress(LOG.encode())
    done = memtrack("logs", saved(packed[:len(packed) * 3 // 4]))
    assert "gzip data is cut off" in done.stderr and "growing" in done.stdout


@pytest.mark.parametrize("content, cause", [
    (LOG.replace(",41943040,", ",4.19E+07,"), ':3: peak_bytes is "4.19E+07"'),
    (LOG.replace("2026-02-28T23:59:50.000Z", "28/02/2026 23:59"), ':2: time is "28/02/2026'),
    (LOG.replace("/menu", "/\x1b[2J"), ':4: route is "/\\x1b[2J"'),
    (LOG.replace("pid", "process"), ":1: the header has no column pid"),
    (LOG.encode("utf-16"), "not a gcstat log"),
    (random.Random(1).randbytes(99999), "not a gcstat log"),
    (LOG.replace("\n", "\r"), "end in CR alone"),
    (LOG.replace(",200,shop", ",,shop"), ":4: pid is empty"),
    (HEADER, "no request"),
], ids="rounded date escape header utf-16 random cr pid empty".split())
def test_what_cannot_be_trusted_is_refused(saved, content, cause):
    assert cause.lower() in refusal("logs", saved(content)).lower()


def test_a_flood_of_routes_and_children_fits_in_bounded_memory(saved):
    flood = 150000
    template = log_line(0, "/page-NUMBER", pid="NUMBER", kept_bytes=40000)
    text = "".join(template.replace("NUMBER", str(number)) for number in range(flood))
    log = saved(HEADER + text + log_line(1, "/late", peak_bytes=90 * MIB, spike=1, greedy=1))

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (128 * MIB, 128 * MIB))
    found = answer("logs", "--limit=1", log, preexec_fn=limit_memory)
    assert found.names() == ["/late"] and found["logs"]["requests"] == flood + 1
    assert answer("logs", "--group=vhost", "--filter=(other)", log)["routes"][0]["requests"] == \
        flood - 8192
