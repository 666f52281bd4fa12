"""./quickstart on a fresh Debian 13: a libc linked with -z mark-plt, and newer interpreters."""

import subprocess
import urllib.request

import pytest

from support import paths
from support.building import INSTALL_SECONDS, bare_system, entering
from support.process import free_port, output, scratch_folder, wait_for


@pytest.fixture(scope="module")
def inside():
    """The words that run a command among the sources, on a system with nothing installed."""
    with scratch_folder() as root:
        bare_system(root, "trixie")
        output("make", "-C", paths.BUILD, "distdir", f"distdir={root}/source")
        yield entering(root, "/source")


def answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return answer.read().decode()
    except OSError:
        return ""


def test_the_demo_finds_its_leak(inside):
    port = free_port()
    with subprocess.Popen([*inside, "./quickstart", "demo", "--port", str(port)]) as demo:
        try:
            wait_for(lambda: demo.poll() is not None
                     or '"growing"' in answers(f"http://127.0.0.1:{port}/memtrack-status?health"),
                     "the demo's verdict", INSTALL_SECONDS)
            assert demo.poll() is None
        finally:
            demo.terminate()


def test_every_test_passes(inside):
    done = subprocess.run([*inside, "./quickstart", "test"], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout[-20000:]
    print(done.stdout.splitlines()[-1])
