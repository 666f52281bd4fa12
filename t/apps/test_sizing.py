"""One plan for httpd and its backends, from their peaks and within every limit."""

import mmap
import os
import signal
from pathlib import Path

import pytest

from support import MB, agents
from support.mounts import after_mounting
from support.process import free_port, scratch_folder, wait_for

FILES = {"big.php": "<?php $text = str_repeat('x', 100000000);", "small.php": "<?php"}
SETTINGS = ["memory_limit=512M"]
GIB = 1 << 30
WITH_A_COPY = """
import os, time
if not os.fork():
    with open("/proc/self/comm", "w") as name:
        name.write("memtrack-copy")
    held = b"x" * 100000000
    open("../var/copied", "w").close()
    time.sleep(60)
    os._exit(0)
"""


def start(httpd, daemon, pool="pm = static\npm.max_children = 1", prefix=(), has_agent=True,
          **options):
    server = agents.front(httpd, agents.FASTCGI, FILES, **options)
    agents.php_fpm(daemon, server, pool, SETTINGS, prefix, has_agent=has_agent)
    return server


def sized(server, condition=lambda backend: True):
    """The snapshot in which the pool "shop" is planned at its peak, and that pool."""
    def find(now):
        return next((backend for backend in now["backends"] if backend["name"] == "shop"
                     and (backend["sizing"]["worker_bytes"] or 0) > 100 * MB
                     and condition(backend)), None)
    now = server.snapshot_when(find, "the pool's peak")
    return now, find(now)


def cgroup_files(folder, **files):
    """A prefix under which a server finds these files at the root of its control groups."""
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(f"{text}\n")
    return after_mounting(f"--bind {folder} /sys/fs/cgroup")


@pytest.mark.parametrize("has_agent", [True, False], ids=["agent", "no agent"])
def test_httpd_and_its_backend_fit_together_at_their_peaks(httpd, daemon, has_agent):
    server = start(httpd, daemon, has_agent=has_agent)
    for path in "/big.php", "/habit/heap?bytes=100000000", *["/small.php"] * 20:
        server.get(path)
    server.settle()
    now, backend = sized(server)
    own, pool = now["sizing"], backend["sizing"]
    assert backend["anon_bytes"] < 20 * MB and pool["worker_bytes"] < 115 * MB
    shares = {None: (own["children_that_fit"], own["child_bytes"]),
              "shop": (pool["workers_that_fit"], pool["worker_bytes"])}
    assert all(count > 0 for count, _ in shares.values())
    for limit in own["limits"]:
        assert shares == {share["backend"]: (share["processes"], share["process_bytes"])
                          for share in limit["shares"]}
        assert sum(count * size for count, size in shares.values()) <= limit["room_bytes"]
        assert (limit["room_bytes"] + limit["spare_bytes"] + limit["other_bytes"]
                == limit["limit_bytes"])
    assert "SizingLimit[0]Share[1]Backend: shop\n" in server.status("auto").text
    assert "all of these fit together" in server.status().text


@pytest.mark.parametrize("has_agent", [True, False], ids=["agent", "no agent"])
def test_an_ondemand_pool_keeps_its_number_without_workers(httpd, daemon, has_agent):
    server = start(httpd, daemon, "pm = ondemand\npm.max_children = 9000\n"
                   f"pm.process_idle_timeout = {1 if has_agent else 3}", has_agent=has_agent)
    server.get("/big.php")

    def is_listed():  # /proc is read more seldom on a busy machine, so keep the worker alive
        server.get("/small.php")
        return agents.workers(server.snapshot())
    wait_for(is_listed, "the worker")
    now, backend = sized(server, lambda backend: not backend["workers"])
    fitting = backend["sizing"]["workers_that_fit"]
    assert 0 < fitting < 9000 and now["deaths"] == []
    page = server.status().text
    assert "of one worker" in page
    assert ("Set pm.max_children of shop to " in page) == has_agent


def test_workers_that_have_done_nothing_get_no_number(httpd, daemon):
    one = "pm = static\npm.max_children = 1"
    unused = f"[unused]\nuser = www-data\nlisten = 127.0.0.1:{free_port()}\n{one}"
    server = agents.front(httpd, agents.FASTCGI, FILES)
    master = agents.php_fpm(daemon, server, f"{one}\n{unused}", SETTINGS, has_agent=False)
    wait_for(lambda: len(agents.children(master)) == 2, "both workers")
    for pid in agents.children(master):  # to wake up is not to work
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: "(stopped)" in Path(f"/proc/{pid}/status").read_text(), "the stop")
        os.kill(pid, signal.SIGCONT)
    assert server.snapshot()["sizing"]["workers_that_fit"] is None
    server.get("/big.php")
    now, _ = sized(server)
    [idle] = [backend for backend in now["backends"] if backend["name"] == "unused"]
    assert idle["workers"] and idle["sizing"]["workers_that_fit"] is None


def test_a_workers_copy_is_no_worker(httpd, daemon):
    server = agents.front(httpd, agents.PROXY, {
        "gunicorn.conf.py": WITH_A_COPY,
        "app.py": "def application(env, start):\n    start('200 OK', [])\n    return []"})
    master = agents.gunicorn(daemon, server, has_agent=False)
    wait_for((server.root / "var/copied").exists, "the copy")
    server.get("/app/")
    server.get("/app/")
    now = server.snapshot_when(
        lambda now: now["backends"] and now["backends"][0]["sizing"]["worker_bytes"], "its size")
    assert len(agents.children(master)) == 2 and len(agents.workers(now)) == 1
    assert now["backends"][0]["sizing"]["worker_bytes"] < 50 * MB


def test_a_backends_own_limit_counts_where_only_it_can_see_that(httpd, daemon):
    with scratch_folder() as folder:
        server = start(httpd, daemon, "pm = dynamic\npm.max_children = 50\npm.start_servers = 1\n"
                       "pm.min_spare_servers = 1\npm.max_spare_servers = 1",
                       cgroup_files(folder, memory_max=GIB))
        server.get("/big.php")
        now, backend = sized(server)
    assert backend["sizing"]["limit_bytes"] == GIB < now["sizing"]["limit_bytes"]
    assert backend["sizing"]["workers_that_fit"] == 0.9 * GIB // backend["sizing"]["worker_bytes"]


def test_memory_high_is_a_limit_and_the_groups_other_programs_count(httpd):
    with scratch_folder() as folder:
        server = httpd("prefork", prefix=cgroup_files(
            folder, memory_max="max", memory_high=GIB, memory_current=700 * MB,
            memory_stat=f"anon 1\ninactive_file {200 * MB}\nactive_file {100 * MB}"))
        server.get("/habit/heap?bytes=100000000")
        now = server.snapshot()
    sizing, [child] = now["sizing"], now["children"]
    assert (sizing["limit_source"], sizing["limit_bytes"]) == ("cgroup", GIB)
    assert sizing["used_bytes"] == 400 * MB
    others = 400 * MB - (child["anon_bytes"] - child["birth_bytes"])
    assert sizing["room_bytes"] == pytest.approx(0.9 * GIB - others, abs=MB)


def test_other_programs_count_without_meminfo(httpd):
    server = httpd("prefork", prefix=after_mounting("--bind /dev/null /proc/meminfo"))
    server.get("/habit/ok")
    with mmap.mmap(-1, 300 * MB, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE):
        machine = server.snapshot()["sizing"]["limits"][0]
    assert machine["source"] == "machine" and machine["room_bytes"] > 0
    assert machine["other_bytes"] > 300 * MB


@pytest.mark.parametrize("ending", ["finishes", "is killed", "goes on"])
def test_a_spike_beside_other_requests_keeps_its_route(httpd, ending):
    server = httpd("event", allow=["died "])
    [pid] = wait_for(server.children, "the child")
    millis = 1500 if ending == "finishes" else 60000
    with server.begin(f"/habit/heap/report/7?bytes=100000000&ms={millis}") as connection:
        wait_for(lambda: int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
                 > 100 * MB, "the spike")
        server.load(["/habit/leak?bytes=20000"], each=40)
        if ending == "finishes":
            connection.recv(1)
            server.sent += 1
        elif ending == "is killed":
            server.kill(pid)
            server.snapshot_when(lambda now: now["deaths"], "the death")
        sizing = server.snapshot()["sizing"]
        if ending == "goes on":
            os.kill(pid, signal.SIGKILL)
    assert sizing["top_route"] == "GET /habit/heap/report/{id}"
    assert 95 * MB < sizing["spike_bytes"] < 105 * MB
    assert sizing["concurrency"] >= 2 and sizing["child_bytes"] >= 2 * sizing["spike_bytes"]
