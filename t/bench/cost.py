"""Server CPU per request with the module, over that without it.

Run: ./quickstart bench [WORKLOAD...]

Two servers share one core and take the same load at the same moment, so that whatever else the
machine does slows both alike. The clients have another core. What it prints are the rows of
docs/internals/performance.md."""

import contextlib
import os
import signal
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.httpd import Httpd  # noqa: E402
from support.process import Daemon, is_listening, output, scratch_folder  # noqa: E402
from workloads import LIVE_BLOCK_BYTES, all_workloads  # noqa: E402

NO_HTACCESS = "<Directory />\nAllowOverride None\n</Directory>"


@contextlib.contextmanager
def running(workload, differences, core):
    options = {**workload.server, **differences}
    options["conf"] = "\n".join(
        [NO_HTACCESS, *(part.get("conf", "") for part in (workload.server, differences))])
    # Through env, so that only httpd has the preloaded library.
    settings = [f"{name}={value}" for name, value in options.pop("env", {}).items()]
    with scratch_folder() as root:
        server = Httpd(root, prefix=["taskset", "-c", str(core), "env", *settings], **options)
        if workload.prepare:
            workload.prepare(server)
        server.daemon = Daemon([*server.command, "-DFOREGROUND", *workload.options],
                               root / "logs/error.log", lambda: is_listening(server.port))
        server.daemons = [server.daemon]

        def start_backend(command, ready, env=None):
            server.daemons.append(Daemon(["taskset", "-c", core, *command],
                                         root / "logs/backend.log", ready, env))

        try:
            if workload.backend:
                workload.backend(start_backend, server, options.get("tracked", True))
            if workload.live_bytes:
                server.load([f"/habit/leak-untouched?bytes={LIVE_BLOCK_BYTES}"],
                            each=workload.live_bytes // LIVE_BLOCK_BYTES)
            yield server
        finally:
            for pid in processes(server):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            for each in server.daemons:
                each.process.wait()


def family(pid):
    try:
        children = [int(child) for thread in Path(f"/proc/{pid}/task").iterdir()
                    for child in (thread / "children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):  # a thread has just ended
        return family(pid) if Path(f"/proc/{pid}").exists() else []
    return [pid, *(member for child in children for member in family(child))]


def processes(server):
    """httpd, its collector and its backend."""
    return [pid for daemon in server.daemons for pid in family(daemon.pid)]


def process_seconds(pid):
    """With the threads that have ended, and the children that it has reaped, such as copies."""
    reaped_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    clock = ~pid << 3 | 2  # as clock_getcpuclockid makes it
    return time.clock_gettime(clock) + sum(map(int, reaped_ticks)) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(server):
    """Read again if a process ends meanwhile, since its time then moves to its parent."""
    while True:
        pids = processes(server)
        with contextlib.suppress(OSError):
            seconds = sum(map(process_seconds, pids))
            if pids == processes(server):
                return seconds


def send(server, workload, first, count):
    paths = (workload.urls[number % len(workload.urls)]
             for number in range(first, first + min(count, len(workload.urls))))
    urls = "".join(f"{workload.scheme}://127.0.0.1:{server.port}{path}\n" for path in paths)
    said = output("h2load", "-n", count, *workload.h2load, "-i", "-", input=urls)
    assert f" {count} 2xx" in said, said + server.log()[-2000:] + server.log("backend.log")[-2000:]


def measure_pair(workload, core):
    """CPU seconds per request, without and with. They are totals, since inspections are rare."""
    with running(workload, {"tracked": False}, core) as plain, \
            running(workload, workload.subject, core) as subject, ThreadPoolExecutor() as threads:
        def send_both(first, count):
            list(threads.map(lambda each: send(each, workload, first, count), (plain, subject)))

        if not workload.counts_start:
            send_both(0, workload.warm_up or workload.requests)
        before = cpu_seconds(plain), cpu_seconds(subject)
        total = workload.rounds * workload.requests
        for first in range(0, total, workload.requests):
            send_both(first, workload.requests)
        after = cpu_seconds(plain), cpu_seconds(subject)
        if workload.verdict:
            subject.snapshot_when(lambda now: now["server"]["verdict"] == workload.verdict,
                                  f"the verdict {workload.verdict}")
        return [(end - start) / total for start, end in zip(before, after)]


def row(name, workload, core):
    pairs = [measure_pair(workload, core) for _ in range(workload.pairs)]
    ratios = sorted(subject / plain for plain, subject in pairs)
    micros = statistics.median(plain for plain, _ in pairs) * 1e6
    without = f"{micros:.0f} µs" if micros < 100 else f"{micros / 1000:.1f} ms"
    spread = f"{ratios[0]:.3f}–{ratios[-1]:.3f}" if len(pairs) > 1 else "one pair"
    return (f"| `{name}`: {workload.meaning} | {without} | {statistics.median(ratios):.3f} "
            f"| {spread} |")


def main(names):
    workloads = all_workloads()
    if unknown := [name for name in names if name not in workloads]:
        sys.exit(f"no workload is called {unknown[0]}; there are {', '.join(workloads)}")
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    print("| Workload | Without, per request | Ratio | Range |\n|---|--:|--:|--:|")
    for name in names or workloads:
        start = time.monotonic()
        print(row(name, workloads[name], cores[-1]), flush=True)
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
