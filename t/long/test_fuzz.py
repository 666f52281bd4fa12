"""libFuzzer on each target in t/long/fuzz/, starting from what a real server writes."""

import gzip
import os
import random
import re
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import holders, paths
from support.process import output, wait_for
from support.tool import memtrack

TARGETS = sorted(path.stem.removeprefix("fuzz_")
                 for path in paths.SOURCE.glob("t/long/fuzz/fuzz_*.c"))
LIBRARIES = \
    "apr-1 apr-util-1 jansson libcurl libprotobuf-c hiredis libdw yajl zlib".split()
SANITIZERS = "address,undefined,float-cast-overflow"
# See t/long/fuzz/harness.c.
WRAPPED = "-Wl,--wrap=mt_fail,--wrap=mt_source_read,--wrap=open"


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """link(target) gives its program."""
    folder = tmp_path_factory.mktemp("fuzz")
    flags = [*output("make", "-s", "print-compile-flags", cwd=paths.BUILD).split(), "-w",
             "-g", "-O1", f"-fsanitize=fuzzer-no-link,{SANITIZERS}", "-fno-sanitize-recover=all",
             "-include", "stddef.h"]  # or APR's rings take their offsets from a null pointer

    def compile_one(source):
        result = folder / f"{source.parent.name}_{source.stem}.o"
        output("clang", *flags, "-c", source, "-o", result, cwd=paths.BUILD)
        return result

    sources = [*(path for part in ("base", "growth", "model", "format", "html", "cli",
                                   "store", "collector")
                 for path in paths.SOURCE.glob(f"src/{part}/**/*.c") if path.name != "main.c"),
               paths.BUILD / "pprof.pb-c.c"]
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        output("ar", "rcs", folder / "all.a", *threads.map(compile_one, sources))
    harness = compile_one(paths.SOURCE / "t/long/fuzz/harness.c")

    def link_one(target):
        output("clang", f"-fsanitize=fuzzer,{SANITIZERS}", WRAPPED, "-o", folder / target, harness,
               compile_one(paths.SOURCE / f"t/long/fuzz/fuzz_{target}.c"), folder / "all.a",
               *output("pkgconf", "--libs", *LIBRARIES).split())
        return folder / target
    return link_one


def agent_steps():
    """Each kind of message with extreme words in random places, then the steps that use it up."""
    dice, words = random.Random(0), [-1, -1 << 63, (1 << 63) - 1, -(1 << 63) + 1, 1 << 62, 1, 0]

    def send(action, kind):
        return bytes([action, kind, 30]) + b"".join(
            struct.pack("<Hq", dice.randrange(limit), dice.choice(words))
            for limit in (40, 200, 1000))
    routes_heap_park_wait = b"\0\20\0\0\21\0\3\0\0\4\0\0"
    return [send(action, kind) + routes_heap_park_wait
            for action in (0, 0, 0, 1) for kind in range(21) for _ in range(5)]


@pytest.fixture(scope="module")
def seeds(shared_httpd, shared_daemon):
    server = holders.gunicorn(shared_httpd, shared_daemon,
                              conf="MemTrackGcstatLog logs/gcstat.log\nMemTrackProfile On")
    holders.load_until_named(server, ["global"])
    server.load(["/habit/leak?bytes=2000000", "/hello.txt"], each=4)
    server.settle()
    profile = server.status("pprof").body
    memtrack("check", server.url(), "--save", server.root / "baseline")
    server.graceful()  # the next collector saves the hours
    state = server.root / "logs/memtrack/state.json"
    wait_for(lambda: state.with_suffix(".json.hours").stat().st_size > 400_000, "the hours")
    own = {name: Path("/proc/self", name).read_bytes()[:3000]
           for name in ("statm", "smaps_rollup", "cgroup", "smaps")}
    return {
        "agent": agent_steps(),
        "known_route": [b"/a/wp-admin/admin-ajax.php?action=b", b"/?rest_route=%2Fwp/v2/a/1&s="],
        "php_error": [b"PHP Fatal error:  Allowed memory size of 9 bytes exhausted "
                      b"(tried to allocate 2 bytes) in /a.php on line 3"],
        "app_report": [b'route="a#b", peak_bytes=10, jit=0.5, on=?1, raw=:YQ==:, word=a;b=1, '
                       b'spans=("page";micros=3;peak_bytes=4 "row";depth=1;count=2)',
                       b'spans=("a.html";objects=5;gc_runs=1;gc_micros=9)'],
        "baseline": [(server.root / "baseline").read_bytes()],
        "compact": [server.status("compact").body],
        "gcstat": [server.log("gcstat.log").encode()],
        "hours": [state.with_suffix(".json.hours").read_bytes()[:200]],
        "json": [server.status("json").body],
        "pprof": [profile, gzip.decompress(profile)],
        "proc": [own["statm"], own["smaps_rollup"], own["cgroup"]],
        "route_key": [b"/orders/12.json;sid=1/0123456789abcdef/a.png?do=x&secret=y"],
        "smaps": [own["smaps"]],
        "state": [state.read_bytes().replace(b"stopped", b"killed")],
        "units": [b"1.5 GiB", b"90s", b"12"],
        "view": [b"sort=kept_bytes&limit=2&filter=leak&group=handler&window=all", b"sort=gauge.a"],
    }


@pytest.mark.parametrize("target", TARGETS)
def test_fuzz(link, seeds, pytestconfig, tmp_path, target):
    for number, seed in enumerate(seeds[target]):
        (tmp_path / f"seed{number}").write_bytes(seed)
    done = subprocess.run(
        [link(target), f"-max_total_time={pytestconfig.option.fuzz_seconds}", "-timeout=10",
         "-use_value_profile=1", f"-artifact_prefix={tmp_path}/", tmp_path],
        capture_output=True, text=True, errors="replace")
    report = "\n".join(line for line in done.stderr.splitlines() if not re.match(r"#\d", line))
    assert done.returncode == 0, report[-6000:]
    runs, edges = re.search(r"#(\d+)\s+DONE +cov: (\d+)", done.stderr).groups()
    print(f"{target}: {int(runs):,} inputs, {edges} edges")
