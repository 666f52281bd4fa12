"""What an inspection costs a worker, beside the interpreter's own way to list the same heap.

Run: /usr/bin/python3 t/bench/inspections.py [MB]"""

import contextlib
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import agents  # noqa: E402
from support.httpd import Httpd  # noqa: E402
from support.process import Daemon, scratch_folder, wait_for  # noqa: E402

MEGABYTES = int(sys.argv[1]) if sys.argv[1:] else 1000
RUNS = 3
PYTHON = """import gc, os, sys, time
ROWS = []
def walk():
    seen, total = set(), 0
    for each in gc.get_objects():
        total += sys.getsizeof(each)
        for part in gc.get_referents(each):
            if not gc.is_tracked(part) and id(part) not in seen:
                seen.add(id(part))
                total += sys.getsizeof(part)
def application(environ, start):
    began = time.monotonic()
    if environ['PATH_INFO'] == '/fill':
        ROWS.extend({'number': n + 1000, 'text': str(n) + 'r' * 150, 'tags': [n]}
                    for n in range(100_000))
    elif environ['PATH_INFO'] == '/own':
        walk()
    start('200 OK', [])
    return [f'{os.getpid()} {time.monotonic() - began}'.encode()]
"""
RUBY = """require 'objspace'
ROWS = []
run lambda { |env|
  began = Time.now
  case env['PATH_INFO']
  when '/fill' then 100_000.times { |n| ROWS << { number: n, text: n.to_s + 'r' * 150, tags: [n] } }
  when '/own' then File.open(File::NULL, 'w') { |file| ObjectSpace.dump_all(output: file) }
  end
  [200, {}, ["#{Process.pid} #{Time.now - began}"]]
}
"""


def kilobytes(pid, file, name):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name))


def copies_of(worker):
    return [pid for children in Path(f"/proc/{worker}/task").glob("*/children")
            for pid in children.read_text().split()]


def inspect(server, worker):
    """The inspection, and the most that its copy had of its own, page tables included."""
    server.get("/memtrack-status", 303, "POST", body="action=inspect")
    [copy] = wait_for(lambda: server.get("/app/idle") and copies_of(worker), "a copy")
    most = 0
    with contextlib.suppress(OSError, StopIteration):
        while True:
            most = max(most, kilobytes(copy, "smaps_rollup", "Private_Dirty")
                       + kilobytes(copy, "status", "VmPTE"))
            time.sleep(0.02)
    now = server.snapshot_when(lambda now: not now["server"]["inspections_waiting"], "its answer")
    return {**now["inspections"][0], "copy_bytes": most * 1024}


def measure(start, file, source, *options):
    with scratch_folder() as root, contextlib.ExitStack() as running:
        def daemon(command, ready, env):
            started = Daemon(command, root / "daemon.log", ready, env)
            running.callback(started.stop)
            return started
        conf = agents.PROXY["conf"] + "MemTrackAdmin On\nMemTrackGreedy 100G"
        server = Httpd(root, "event", conf, agents.PROXY["modules"], {file: source}).start()
        running.callback(server.stop)
        start(daemon, server, *options)
        worker = server.get("/app/idle").text.split()[0]
        while kilobytes(worker, "status", "RssAnon") < 1000 * MEGABYTES:
            server.get("/app/fill")
        runs = [inspect(server, worker) for _ in range(RUNS)]
        own_seconds = float(server.get("/app/own").text.split()[1])
    return own_seconds, sum(each["objects"] for each in runs[0]["classes"]), {
        name: statistics.median(run[name] for run in runs)
        for name in ("anon_bytes", "pause_micros", "cpu_micros", "copy_bytes")}


print("| Worker | Objects | Pause | Per GB | Copy's CPU | Copy's memory | Its own way | Ratio |")
for name, peer, *how in [("Python", "gc.get_objects", agents.gunicorn, "app.py", PYTHON, "-t0"),
                         ("Ruby", "ObjectSpace.dump_all", agents.puma, "config.ru", RUBY)]:
    seconds, objects, cost = measure(*how)
    millis, gigabytes = cost["pause_micros"] / 1e3, cost["anon_bytes"] / 1e9
    print(f"| {name}, {gigabytes:.2f} GB | {objects / 1e6:.1f} million | {millis:.1f} ms "
          f"| {millis / gigabytes:.1f} ms | {cost['cpu_micros'] / 1e6:.1f} s "
          f"| {100 * cost['copy_bytes'] / cost['anon_bytes']:.1f} % | `{peer}`: {seconds:.1f} s "
          f"| 1/{seconds * 1e3 / millis:.0f} |", flush=True)
