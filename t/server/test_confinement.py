"""httpd as RHEL confines it: few capabilities, logs that it may only append to, a hidden parent."""

import os
import stat

from support import MB, paths
from support.process import wait_for

CAPABILITIES = "-all,+chown,+dac_override,+kill,+net_bind_service,+setgid,+setuid,+sys_chroot"
MEMTRACK_WARNINGS = [r"\[memtrack:warn"]


def with_fault(name):
    return {"LD_PRELOAD": str(paths.FAULTS), "MEMTRACK_TEST_FAULT": name}


def test_the_folder_is_usable_without_cap_fowner(httpd):
    server = httpd(prefix=["setpriv", "--bounding-set", CAPABILITIES] if os.geteuid() == 0 else [])
    server.get("/hello.txt")
    folder = server.root / "logs/memtrack"
    wait_for(lambda: list(folder.glob("gcstat*")) and (folder / "state.json").exists(), "files")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o750


def test_logs_that_cannot_be_deleted_stay_bounded_and_say_what_to_do(httpd):
    server = httpd("prefork", "MaxConnectionsPerChild 1\nMemTrackState off",
                   env=with_fault("rename"), allow=MEMTRACK_WARNINGS)
    folder = server.root / "logs/memtrack"
    for number in range(200):
        (folder / f"gcstat.{9_000_000 + number}.log").touch()
    server.get("/hello.txt")
    wait_for(lambda: len(os.listdir(folder)) == 201, "the first child's file")
    server.get("/hello.txt")
    wait_for(lambda: "give it a path without %P" in server.log(), "the advice")
    assert len(os.listdir(folder)) == 201


def test_a_log_that_cannot_be_rotated_stops_growing(httpd):
    server = httpd("event", env=with_fault("rename"), allow=MEMTRACK_WARNINGS)
    server.get("/hello.txt")
    [log] = wait_for(lambda: list(server.root.glob("logs/memtrack/gcstat*")), "the child's file")
    wait_for(lambda: "/*.txt" in log.read_text(), "its line")
    os.truncate(log, 5 * MB)
    server.get("/hello.txt")
    now = server.snapshot_when(lambda now: now["server"]["dropped_log_lines"], "the loss")
    assert log.stat().st_size == 5 * MB
    assert {"logs", "state"} <= {notice["subject"] for notice in now["server"]["notices"]}
    assert "may create and rename files" in server.log()


def test_a_hidden_parent_is_named(httpd):
    now = httpd(env=with_fault("parent")).snapshot()
    assert now["parent"]["anon_bytes"] is None
    assert any("ProtectProc" in notice["text"] for notice in now["server"]["notices"])
