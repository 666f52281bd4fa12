"""What an inspection costs a worker, at the usual size and at ten times that.

Run: /usr/bin/python3 t/bench/inspections.py [rows] [chain] [workers]. It needs 8 GB of memory."""

import contextlib
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import agents, holders  # noqa: E402
from support.httpd import Httpd  # noqa: E402
from support.process import Daemon, scratch_folder, wait_for  # noqa: E402

RUNS = 3
# The calls of /rows or /chain, each for 100,000 items, that make the usual heap.
USUAL_STEPS = {"rows": 13, "chain": 10}
USUAL_WORKERS = 20
PYTHON = """import gc, os, sys, time
ROWS, CHAIN = [], None
gc.disable()
def rows():
    ROWS.extend({'number': n + 1000, 'text': str(n).rjust(40), 'tags': [n]} for n in range(100_000))
def chain():
    global CHAIN
    for _ in range(100_000):
        CHAIN = [CHAIN]
def fork():
    os.fork() or os._exit(0)
def own():
    seen, total = set(), 0
    for each in gc.get_objects():
        total += sys.getsizeof(each)
        for part in gc.get_referents(each):
            if not gc.is_tracked(part) and id(part) not in seen:
                seen.add(id(part))
                total += sys.getsizeof(part)
def application(environ, start):
    began = time.process_time()
    globals().get(environ['PATH_INFO'][1:], int)()
    start('200 OK', [])
    return [f'{os.getpid()} {began} {time.process_time() - began}'.encode()]
"""
RUBY = """require 'objspace'
ROWS = []
TEXT = 'r' * 30
def cpu = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
run lambda { |env|
  began = cpu
  case env['PATH_INFO']
  when '/rows' then 100_000.times { |n| ROWS << { text: TEXT * 2, tags: [n], more: [n] } }
  when '/chain' then 100_000.times { $chain = [$chain] }
  when '/fork' then Process.detach(fork { exit! })
  when '/own' then File.open(File::NULL, 'w') { |file| ObjectSpace.dump_all(output: file) }
  end
  [200, {}, ["#{Process.pid} #{began} #{cpu - began}"]]
}
"""
LANGUAGES = {"Python": (agents.gunicorn, "app.py", PYTHON, "-t0"),
             "Ruby": (agents.puma, "config.ru", RUBY)}


def kilobytes(pid, file, name):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name))


@contextlib.contextmanager
def serving(start, file, source, *options):
    with scratch_folder() as root, contextlib.ExitStack() as running:
        def daemon(command, ready, env):
            started = Daemon(command, root / "daemon.log", ready, env)
            running.callback(started.kill)
            return started
        conf = agents.PROXY["conf"] + "MemTrackAdmin On\nMemTrackGreedy 100G"
        server = Httpd(root, "event", conf, agents.PROXY["modules"], {file: source}).start()
        running.callback(server.stop)
        server.master = start(daemon, server, *options)
        yield server


def inspect(server, worker):
    """The inspection, the most that its copy had of its own, page tables included, and the worker's
    CPU time in that request. Unlike the pause, that does not grow when the machine is busy."""
    clocks = []

    def ask():
        clocks.append(float(server.get("/app/idle").text.split()[1]))
        return agents.copies_of(worker)
    wait_for(lambda: not agents.copies_of(worker), "the end of one that came by itself", 600)
    earlier = server.snapshot()["inspections"]
    server.get("/memtrack-status", 303, "POST", body="action=inspect")
    [copy] = wait_for(ask, "a copy", 600)
    ask()
    most = 0
    with contextlib.suppress(OSError, StopIteration):
        while True:
            began = time.process_time()
            most = max(most, kilobytes(copy, "smaps_rollup", "Private_Dirty")
                       + kilobytes(copy, "status", "VmPTE"))
            time.sleep(5 * (time.process_time() - began))
    now = server.snapshot_when(lambda now: now["inspections"] != earlier, "its answer")
    return {**now["inspections"][0], "copy_bytes": most * 1024,
            "worker_seconds": max(after - before for before, after in zip(clocks, clocks[1:]))}


def seconds_for(server, path):
    return float(server.get(f"/app/{path}").text.split()[2])


def measure_heap(language, shape, factor):
    with serving(*LANGUAGES[language]) as server:
        worker = server.get("/app/idle").text.split()[0]
        for _ in range(USUAL_STEPS[shape] * factor):
            server.get(f"/app/{shape}")
        runs = [inspect(server, worker) for _ in range(RUNS)]
        fork_seconds = statistics.median(seconds_for(server, "fork") for _ in range(RUNS))
        own = f"{seconds_for(server, 'own'):.1f} s" if factor == 1 else ""
    objects = sum(each["objects"] for each in runs[-1]["classes"])
    size, pause, worker_cpu, cpu, copy = (statistics.median(run[name] for run in runs) for name in (
        "anon_bytes", "pause_micros", "worker_seconds", "cpu_micros", "copy_bytes"))
    print(f"| {language}, {shape} | {size / 1e9:.2f} GB | {objects / 1e6:.1f} million "
          f"| {pause / 1e3:.1f} ms | {worker_cpu * 1e3:.1f} ms | {fork_seconds * 1e3:.1f} ms "
          f"| {(cpu - pause) / 1e6:.2f} s | {copy / 1e6:.0f} MB | {own} |", flush=True)


def measure_workers(count):
    """Each of them leaks, and serves 600 requests."""
    with serving(agents.gunicorn, "app.py", holders.PYTHON, "--preload", f"-w{count}") as server:
        agents.wait_for_workers(server, count)
        workers, copies, most = agents.children(server.master), set(), 0

        def browse():
            for _ in range(count):
                server.load(["/app/global", "/app/neighbour"], each=300, clients=4)
        with ThreadPoolExecutor() as threads:
            load = threads.submit(browse)
            while not load.done():
                at_work = [copy for worker in workers for copy in agents.copies_of(worker)]
                copies.update(at_work)
                most = max(most, len(at_work))
                time.sleep(0.01)
        load.result()
        named = [each["name"] for each in server.snapshot().route("/app/global")["holders"]]
    print(f"{count} workers: {len(copies)} copies seen, {most} at once; named {named}", flush=True)


wanted = sys.argv[1:] or [*USUAL_STEPS, "workers"]
print("| Worker | Size | Objects | Pause | Worker's CPU | A bare fork | Copy's CPU | Copy's memory "
      "| `gc.get_objects`, `dump_all` |")
for shape in filter(USUAL_STEPS.get, wanted):
    for language in LANGUAGES:
        for factor in 1, 10:
            measure_heap(language, shape, factor)
for factor in (1, 10) if "workers" in wanted else ():
    measure_workers(USUAL_WORKERS * factor)
