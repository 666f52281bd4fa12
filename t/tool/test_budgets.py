"""memtrack boot, soak and check."""

import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import paths
from support.samples import MIB, culprit, growing, route, save_snapshot
from support.tool import answer, memtrack, refusal


def test_boot_shows_what_a_fresh_child_has(httpd):
    server = httpd("prefork", modules=["lua"], children=3)
    server.get("/habit/leak?bytes=30000000")
    server.settle()
    found = answer("boot", server.url())
    assert found["requests"] == 0 and found["total"]["private_bytes"] < 10 * MIB
    by_name = {Path(row["name"]).name: row for row in found["mappings"]}
    assert by_name["mod_lua.so"]["kind"] == "module" and by_name["mod_lua.so"]["shared_bytes"] > 0
    assert by_name["libc.so.6"]["kind"] == "library" and by_name["libc.so.6"]["private_bytes"] > 0
    assert by_name[paths.httpd_program().name]["kind"] == "program"
    kernel = Path(f"/proc/{found['pid']}/smaps_rollup").read_text().split()
    assert found["total"]["private_bytes"] + found["total"]["shared_bytes"] == \
        pytest.approx(int(kernel[kernel.index("Rss:") + 1]) * 1024, rel=0.1)
    assert f"Child {server.children()[-1]} has" in memtrack("boot", server.daemon.pid).stdout


def test_boot_does_not_charge_a_library_with_the_memory_beside_it(tmp_path):
    library = shutil.copy(paths.MODULE, tmp_path / "libbeside.so")
    script = f"""import ctypes, mmap, os, sys
area = mmap.mmap(-1, {60 * MIB}, mmap.MAP_PRIVATE)
area.write(b"x" * len(area))
start, MAP_FIXED = ctypes.byref(ctypes.c_char.from_buffer(area)), 0x10
ctypes.CDLL(None).mmap(start, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE,
                       mmap.MAP_PRIVATE | MAP_FIXED, os.open("{library}", os.O_RDONLY), 0)
print(flush=True)
sys.stdin.read()"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        private = {row["name"]: row["private_bytes"]
                   for row in answer("boot", process.pid)["mappings"]}
    assert private[str(library)] < MIB and private["[anonymous]"] > 59 * MIB


def test_boot_says_when_it_has_no_fresh_child(httpd):
    server = httpd()
    server.get("/hello.txt")
    server.settle()
    assert "no child is fresh" in memtrack("boot", server.url()).stderr
    assert "no process" in refusal("boot", 2 ** 22 + 1)
    assert "neither" in refusal("boot", "httpd.conf")


@pytest.mark.parametrize("mpm, children, path, verdict", [
    ("event", 1, "leak?bytes=20000", "leak"),
    ("prefork", 4, "leak?bytes=20000", "leak"),
    ("worker", 1, "sawtooth?bytes=20000", "plateau"),
    ("event", 1, "heap?bytes=200000", "plateau"),
    ("prefork", 3, "warm-up?bytes=5000000", "plateau"),
])
def test_soak_tells_a_leak_from_a_plateau(httpd, mpm, children, path, verdict):
    server = httpd(mpm, children=children)
    count = 1500 if verdict == "leak" else 5000
    found = answer("soak", f"-n{count}", server.url(f"/habit/{path}"),
                   expect=1 if verdict == "leak" else None if "sawtooth" in path else 0)
    if "sawtooth" in path and found["route"]["suspected"]:  # its samples lately reached a new high
        verdict = "unknown"
    assert (found["verdict"], found["requests"]) == (verdict, count)
    assert found["growth_bytes_per_request"] == \
        (pytest.approx(20000, rel=0.2) if verdict == "leak" else None)


def test_soak_does_not_take_a_cache_that_turns_over_for_a_leak(httpd):
    url = httpd("prefork").url("/habit/cache?bytes=20000")
    found = answer("soak", "-n5000", url, expect=None)
    # In about one run of fifty, its samples have lately reached a new high.
    assert found["verdict"] == ("unknown" if found["route"]["suspected"] else "plateau")
    assert found["route"]["verdict"] == "plateau"


def test_soak_does_not_take_many_children_warming_up_for_a_leak(httpd):
    url = httpd("prefork", children=80).url("/habit/warm-up?bytes=500000")
    assert answer("soak", "-n1500", url, expect=None)["verdict"] != "leak"


def test_soak_does_not_blame_its_url_for_what_others_keep(httpd):
    server = httpd()
    server.load(["/habit/leak?bytes=50000"], each=400)
    server.settle()
    said = memtrack("soak", "-n600", server.url("/habit/leak-thread?bytes=20000")).stdout
    assert "Plateau" in said and "The children do grow" in said


def test_soak_judges_its_own_url_and_not_the_routes_past(httpd):
    server = httpd()
    memtrack("soak", "-n600", server.url("/habit/leak?bytes=50000"), expect=1)
    assert "Plateau" in memtrack("soak", "-n600", server.url("/habit/leak?bytes=0")).stdout


def test_soak_stops_before_a_big_leak_does_harm(httpd):
    server = httpd()
    done = memtrack("soak", "--stop-at=60M", server.url("/habit/leak?bytes=4000000"), expect=2)
    assert "stopped by --stop-at" in done.stderr and "raise --stop-at" in done.stdout
    assert server.snapshot(requests=1)["server"]["requests"] < 25
    said = memtrack("soak", "--stop-at=100M", httpd().url("/habit/leak?bytes=500000"), expect=1)
    assert said.stdout.splitlines()[-1].startswith("Leak: GET /habit/leak keeps 4")


def test_soak_without_interception_goes_by_size(httpd):
    server = httpd(conf="MemTrackIntercept Off", allow=["MemTrackIntercept"])
    said = memtrack("soak", "-n600", server.url("/habit/leak?bytes=20000"), expect=1).stdout
    assert "grows the children by" in said


def test_soak_draws_a_bar_only_on_a_terminal_and_plots(httpd):
    url = httpd().url("/habit/leak?bytes=50000")
    done = memtrack("soak", "-n600", url, expect=1)
    plot = done.stdout.split("Kept by GET /habit/leak\n")[1].splitlines()[:9]
    assert done.stderr == "" and plot[0].index("*") > plot[4].index("*") > plot[8].index("*")
    terminal, other_end = pty.openpty()
    subprocess.run([paths.TOOL, "soak", "-n300", url], stdout=subprocess.DEVNULL, stderr=other_end)
    assert b"/300 requests" in os.read(terminal, 4096)


def test_soak_does_not_call_a_plateau_what_it_cannot_see(httpd):
    server = httpd("prefork", modules=["cgi"], files={"a.cgi": "#!/bin/sh\necho Status: 204\necho"},
                   conf="""MaxConnectionsPerChild 100
                           AddHandler cgi-script .cgi
                           Options +ExecCGI
                           <Location /habit/ok/unseen>
                               MemTrack Off
                           </Location>""")

    def doubt(count, path):
        return answer("soak", f"-n{count}", server.url(path), expect=2)["summary"]
    assert "too early to tell; send about" in doubt(5, "/habit/ok")
    memtrack("soak", "-n600", server.url("/habit/ok"))
    assert "too early" in doubt(5, "/habit/ok")
    assert "another process" in doubt(300, "/a.cgi")
    assert "no route" in refusal("soak", "-n5", server.url("/habit/ok/unseen"))
    assert "HTTP status 404" in refusal("soak", server.url("/nothing"))
    assert "--status" in refusal("soak", "--status", server.url("/nothing"), server.url("/"))


def test_check_stops_a_regression_between_two_real_runs(httpd, tmp_path):
    def run(*urls, conf=""):
        server = httpd(conf=conf)
        server.load(urls, each=400)
        server.settle()
        return server.url()
    baseline = tmp_path / "baseline.json"
    same = "/habit/pool?bytes=500000", "/habit/leak?bytes=0", "/hello.txt"
    memtrack("check", "--save", baseline, run(*same))
    assert "Passed" in memtrack("check", "--baseline", baseline, run(*same)).stdout
    worse = run("/habit/pool?bytes=1500000", "/habit/leak?bytes=100000",
                conf="HabitParentLeak 5000000")
    assert broken("--baseline", baseline, worse) == {
        ("a fresh child", "boot_bytes"), ("GET /habit/pool", "peak_bytes"),
        ("GET /habit/leak", "growth_bytes_per_request"), ("GET /*.txt", "requests")}


def broken(*arguments):
    found = answer("check", *arguments, expect=1)
    return {(failure["subject"], failure["figure"]) for failure in found["failures"]}


@pytest.fixture
def shop(tmp_path):
    return save_snapshot(tmp_path / "shop.json", route("/api/a", peak=10 * MIB), route("/b"),
                         growing("/export", 400), route("(not found)"), route("/idle", 0))


@pytest.mark.parametrize("flags, failures", [
    ("", {("GET /export", "growth_bytes_per_request")}),
    ("--max-peak=2M --max-growth=400", {("GET /api/a", "peak_bytes")}),
    ("--max-boot=7M", {("a fresh child", "boot_bytes")}),
    ("--max-peak=1M --route=/b --route=/typo", {("/typo", "requests")}),
    ("--max-peak=1G --route=/idle", {("/idle", "requests")}),
    ("--max-peak=1K --route=/api/*", {("GET /api/a", "peak_bytes")}),
])
def test_check_holds_figures_to_limits(shop, flags, failures):
    assert broken(shop, *flags.split()) == failures


def test_check_says_what_broke(shop):
    memtrack("check", shop, "--max-peak=10M", "--max-boot=8M")
    lines = memtrack("check", shop, "--max-peak=2M", expect=1).stdout.splitlines()
    assert lines[0] == "Failed: 1 of 4 checks on 4 routes"
    assert lines[2].split() == "GET /api/a peak_bytes 10.0 MiB 2.00 MiB over the limit".split()


def test_what_was_not_requested_or_measured_does_not_pass(tmp_path):
    assert broken(save_snapshot(tmp_path / "a"), "--max-peak=1G") == {("any route", "requests")}
    blind = save_snapshot(tmp_path / "b", route("/a", kept_bytes=None))
    assert "not measured" in memtrack("check", blind, expect=1).stdout


def test_check_names_what_it_could_not_judge(tmp_path):
    saved = save_snapshot(
        tmp_path / "a", route("/known"), route("/young", 3), route("/fpm", external_requests=1000),
        route("/leaning", judged=True, suspected=True, requests_needed=900))
    done = memtrack("check", saved)
    assert done.stdout.startswith("Passed: 1 check on 4 routes; 3 figures could not be judged")
    assert {doubt["subject"]: doubt["reason"].rpartition(";")[2]
            for doubt in answer("check", saved)["not_judged"]} == {
        "GET /fpm": "its work runs in another process, which has no agent",
        "GET /young": " send about 254 more requests",
        "GET /leaning": " send about 900 more requests"}
    assert len(broken(saved, "--strict")) == 3
    assert broken(saved, "--route=/fpm", "--max-peak=1G") == {("GET /fpm", "peak_bytes")}


def test_a_baseline_without_a_growth_figure_allows_no_leak(shop, tmp_path):
    def baseline(**figures):
        (tmp_path / "baseline").write_text(
            json.dumps({"memtrack_baseline": 1, "routes": {"GET /export": figures}}))
        return shop, "--baseline", tmp_path / "baseline"
    assert broken(*baseline(peak_bytes="1G")) == {("GET /export", "growth_bytes_per_request")}
    doubt, = answer("check", *baseline(growth_bytes_per_request=None))["not_judged"]
    assert (doubt["subject"], doubt["reason"]) == ("GET /export", "the baseline has null for it")


def test_a_request_that_died_at_its_limit_is_within_no_peak(tmp_path):
    saved = save_snapshot(tmp_path / "a", route("/a", exhausted=1))
    assert "1 request died at the memory limit" in \
        memtrack("check", saved, "--max-peak=1G", expect=1).stdout


def test_check_names_the_culprit(tmp_path):
    saved = save_snapshot(tmp_path / "a", growing("/export", 400, culprits=[culprit(MIB)]))
    assert "over the limit; at export.php:41 in the plugin shop" in \
        memtrack("check", saved, expect=1).stdout
    assert answer("check", saved, expect=1)["failures"][0]["culprit"]["bytes"] == MIB


def test_a_baseline_allows_its_tolerance_and_survives_a_failure(shop, tmp_path):
    baseline = tmp_path / "baseline.json"
    assert "GET /export is growing" in memtrack("check", shop, "--save", baseline).stderr
    saved = baseline.read_text()
    assert list(json.loads(saved)["routes"]) == ["GET /api/a", "GET /b", "GET /export"]
    later = save_snapshot(tmp_path / "later", route("/api/a", peak=11 * MIB, vhost="ci:8080"),
                          route("/b"), growing("/export", 440), route("/new"))
    assert "GET /new is not in the baseline" in \
        memtrack("check", later, "--baseline", baseline).stderr
    assert broken(later, "--baseline", baseline, "--save", baseline, "--tolerance=5%") == {
        ("GET /api/a", "peak_bytes"), ("GET /export", "growth_bytes_per_request")}
    assert baseline.read_text() == saved


def test_virtual_hosts_can_have_budgets_of_their_own(tmp_path):
    def sites(name, peak):
        return save_snapshot(tmp_path / name, route("/", peak=9 * MIB, vhost="shop:80"),
                             route("/", peak=peak, vhost="blog:80"))
    memtrack("check", sites("before", MIB), "--by-vhost", "--save", tmp_path / "baseline")
    assert broken(sites("after", 5 * MIB), "--baseline", tmp_path / "baseline") == \
        {("blog GET /", "peak_bytes")}


def test_a_baseline_can_be_written_by_hand(shop):
    text = '{"memtrack_baseline": 1, "routes": {"GET /api/a": {"peak_bytes": "4M"}}}'
    done = memtrack("check", shop, "--baseline=-", input=text, expect=1)
    assert "the baseline has 4.00 MiB" in done.stdout and "new since the baseline" in done.stdout
    for old, new, cause in [("peak_bytes", "peak", "takes only peak_bytes"), ("4M", "4,5M", "K, M"),
                            (": 1", ": 2", "has format 2"), ("memtrack_", "", "not a baseline")]:
        assert cause in refusal("check", shop, "--baseline=-", input=text.replace(old, new))


@pytest.mark.parametrize("members, noise", [
    ({}, 0), ({"gauges": [{"name": "python_gen0_collections", "value": 1}]}, MIB),
    ({"app_gc_runs_max": 0}, 32 * MIB), ({"app_gc_runs_max": 0, "app_peak_bytes_max": 1}, 0)])
def test_a_peak_may_vary_as_far_as_its_interpreter_makes_it(tmp_path, members, noise):
    def run(peak):
        return save_snapshot(tmp_path / "run", route("/a", peak=peak, **members))
    baseline = tmp_path / "baseline"
    memtrack("check", run(MIB), "--save", baseline)
    memtrack("check", run(MIB + noise + 300_000), "--baseline", baseline)
    assert broken(run(2 * MIB + noise), "--baseline", baseline) == {("GET /a", "peak_bytes")}
    assert broken(run(2 * MIB), "--baseline", baseline, "--slack=256K")


def test_an_old_baseline_finds_its_django_routes(tmp_path):
    text = json.dumps({"memtrack_baseline": 1,
                       "routes": {"GET /list/(?P<name>[^/]+)/": {"peak_bytes": "1K"}}})
    now = save_snapshot(tmp_path / "a", route("/list/<name>/"))
    found = answer("check", now, "--baseline=-", input=text, expect=1)["failures"]
    assert [(each["subject"], each["figure"]) for each in found] == [
        ("GET /list/<name>/", "peak_bytes")]
