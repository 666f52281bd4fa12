"""Server CPU per request with the module, over that without it.

Run: ./quickstart bench [WORKLOAD...]

Two servers share one core and take the same load at the same moment, so that whatever else the
machine does slows both alike. The clients have another core."""

import contextlib
import os
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.httpd import Httpd  # noqa: E402
from support.process import Daemon, is_listening, output, scratch_folder  # noqa: E402
from workloads import LIVE_BLOCK_BYTES, all_workloads  # noqa: E402

# A process's luck with its memory layout is worth a percent or two, so the pairs are fresh.
PAIRS = 5
ROUNDS = 5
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
            if workload.warm_up:
                server.load(workload.urls, each=workload.warm_up)
            yield server
        finally:
            for each in server.daemons:
                each.kill()


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(child))]


def cpu_nanos(server):
    """Of httpd, its collector and its backend."""
    return sum(int(thread.read_text().split()[0])
               for daemon in server.daemons for pid in family(daemon.pid)
               for thread in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def micros_per_request(server, workload):
    urls = "".join(f"{workload.scheme}://127.0.0.1:{server.port}{url}\n" for url in workload.urls)
    before = cpu_nanos(server)
    said = output("h2load", "-n", workload.requests, *workload.h2load, "-i", "-", input=urls)
    assert f" {workload.requests} 2xx" in said, said
    return (cpu_nanos(server) - before) / 1000 / workload.requests


def measure(workload, core):
    """(without, with) for each round but a pair's first, which warms it up."""
    rounds = []
    for _ in range(PAIRS):
        with running(workload, {"tracked": False}, core) as plain, \
                running(workload, workload.subject, core) as subject, ThreadPoolExecutor() as both:
            rounds += [tuple(both.map(micros_per_request, (plain, subject), [workload] * 2))
                       for _ in range(ROUNDS + 1)][1:]
    return rounds


def main(names):
    workloads = all_workloads()
    if unknown := [name for name in names if name not in workloads]:
        sys.exit(f"no workload is called {unknown[0]}; there are {', '.join(workloads)}")
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    print(f"{'':14} ratio  quartiles     without")
    for name in names or workloads:
        rounds = measure(workloads[name], cores[-1])
        low, median, high = statistics.quantiles(subject / plain for plain, subject in rounds)
        micros = statistics.median(plain for plain, _ in rounds)
        print(f"{name:14} {median:.3f}  {low:.3f} {high:.3f}  {micros:5.0f} µs  "
              f"{workloads[name].meaning}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
