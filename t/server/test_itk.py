"""mpm-itk serves each connection in a process of its own, as the virtual host's user."""

import os
import signal
from pathlib import Path

import pytest

from support import KB, MB, paths
from support.process import wait_for


@pytest.fixture
def itk(httpd):
    def start(conf="", **options):
        # Without root, itk still forks, but cannot change its user.
        user = "AssignUserID nobody nogroup" if os.geteuid() == 0 else ""
        library = paths.only(paths.apxs("LIBEXECDIR"), "mpm_itk.so")
        return httpd("prefork", f"LoadModule mpm_itk_module {library}\n"
                     f"{user}\n{conf}", **options)
    return start


def test_requests_are_measured_and_the_forks_are_no_children(itk):
    server = itk(children=2)
    for _ in range(5):
        server.get("/habit/heap?bytes=30000000")
        server.get("/hello.txt")
    now = server.snapshot()
    heavy = now.route("/habit/heap")
    assert (heavy["requests"], heavy["verdict"]) == (5, "spike")
    assert heavy["peak_bytes_max"] == pytest.approx(30 * MB, rel=0.05)
    assert now.route("/*.txt")["peak_bytes_max"] < 100 * KB
    assert sorted(child["pid"] for child in now["children"]) == sorted(server.children())
    assert now["deaths"] == [] and now["parent"]["pid"] == server.daemon.pid


def test_what_a_connection_leaks_ends_with_it(itk):
    server = itk()
    for _ in range(40):
        server.get("/habit/leak?bytes=2000000")
    row = server.snapshot().route("/habit/leak")
    assert row["rss_delta_bytes_sum"] == pytest.approx(80 * MB, rel=0.1)
    assert row["kept_bytes"] == 0 and row["verdict"] != "growing"


def test_a_killed_fork_leaves_its_story(itk):
    server = itk(children=2, allow=["died", "child died with signal"])
    with server.begin("/habit/heap?bytes=40000000&ms=60000"):
        now = server.snapshot_when(
            lambda now: any(each["bytes"] > 35 * MB for _, each in now.running()), "the spike")
        [(child, _)] = now.running()
        os.kill(int(Path(f"/proc/{child}/task/{child}/children").read_text()), signal.SIGKILL)
        wait_for(lambda: child not in server.children(), "the child to give up")
    [death] = server.snapshot_when(lambda now: now["deaths"], "the death")["deaths"]
    assert death["running"][0]["url"].startswith("/habit/heap")
