"""The harness notices what it promises to, and the fixture module's habits run."""

import pytest

from support import MPMS
from support.process import wait_for

HABITS = """ok heap map pool subpool connection cleanup cache warm-up give take sawtooth fragment
            leak leak-pool leak-orphan leak-map leak-thread""".split()


@pytest.mark.parametrize("mpm", MPMS)
def test_every_habit_answers_across_a_restart(httpd, mpm):
    server = httpd(mpm, tracked=False, children=2)
    server.load([f"/habit/{name}?bytes=8000" for name in HABITS], each=4, clients=2)
    server.graceful()
    assert len(server.get("/habit/ok?body=5000").body) == 5000


def test_a_crashed_child_is_a_complaint(httpd):
    server = httpd("prefork", tracked=False)
    with server.begin("/habit/crash"):
        complaints = wait_for(server.complaints, "the crash to be logged")
    assert "exit signal Segmentation fault" in complaints[0]
    server.allow.append("exit signal")
