"""Servers of any kind: a port, a folder, a process that is always stopped, and waiting."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

# Long enough for a loaded machine; a passing test never waits this long.
PATIENCE_SECONDS = 60
POLL_SECONDS = 0.02
# Stops a server even if whoever started it is killed outright.
END_WITH_PARENT = ["setpriv", "--pdeathsig", "TERM"]

_reservations = []


def wait_for(condition, what, seconds=PATIENCE_SECONDS):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(POLL_SECONDS)
    return value


def free_port():
    """A loopback port that the kernel gives to nobody else, yet a server can listen on.

    The socket stays bound without listening, which SO_REUSEADDR lets a server bind over.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reservations.append(holder)
    return holder.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def scratch_folder():
    """A temporary folder that a server's unprivileged user can enter, unlike pytest's tmp_path."""
    with tempfile.TemporaryDirectory(prefix="memtrack-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def output(*command, timeout=PATIENCE_SECONDS * 3, **options):
    """Runs a command that must succeed, and returns what it printed."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=timeout, **options)
    assert done.returncode == 0, f"{command[0]} exited {done.returncode}: {done.stderr}"
    return done.stdout


class Daemon:
    """A server in a process group of its own, so that stopping it leaves nothing behind."""

    def __init__(self, command, log, ready, env=None):
        """Returns once `ready()` is true. What the server prints goes to the file `log`."""
        with open(log, "ab") as sink:
            self.process = subprocess.Popen(
                [*END_WITH_PARENT, *map(str, command)], stdin=subprocess.DEVNULL, stdout=sink,
                stderr=sink, env={**os.environ, **(env or {})}, start_new_session=True)
        self.pid = self.process.pid
        self.may_ignore_stop = False  # as puma on Ruby 3.3 can, without an agent
        try:
            wait_for(lambda: not self.alive() or ready(), f"{command[0]} to start")
            assert self.alive(), f"{command[0]} did not start:\n{Path(log).read_text()}"
        except BaseException:
            self.stop()
            raise

    def alive(self):
        return self.process.poll() is None

    def stop(self):
        if not self.alive():
            return
        if self.may_ignore_stop:
            self.kill()
            return
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
