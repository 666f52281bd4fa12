"""./quickstart on a fresh Debian 13: a libc linked with -z mark-plt, and newer interpreters."""

import os
import subprocess
import urllib.request

import pytest

from support import paths
from support.process import free_port, output, scratch_folder, wait_for

INSTALL_SECONDS = 1800
# In a mount namespace of its own, so that nothing stays mounted in the folder. A plain chroot would
# keep Chromium and the tests from making namespaces in turn.
ENTER = """mount --rbind "$0" "$0"; cd "$0"
           mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys
           pivot_root . mnt; cd /source
           exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/bin:/usr/sbin "$@" """


@pytest.fixture(scope="module")
def inside():
    """The words that run a command among the sources, on a system with nothing installed."""
    assert os.geteuid() == 0, "debootstrap needs root"
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    with scratch_folder() as root:
        output("debootstrap", "--variant=minbase", "trixie", root, mirrors.split()[0],
               timeout=INSTALL_SECONDS)
        (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        output("make", "-C", paths.BUILD, "distdir", f"distdir={root}/source")
        yield ["unshare", "--mount", "sh", "-ec", ENTER, str(root)]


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
