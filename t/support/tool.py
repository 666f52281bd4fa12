"""The memtrack command, and a Redis for it."""

import json
import subprocess

from . import paths
from .process import PATIENCE_SECONDS, free_port, is_listening
from .snapshot import Snapshot


def memtrack(*arguments, expect=0, **options):
    done = subprocess.run([paths.TOOL, *map(str, arguments)], capture_output=True, text=True,
                          timeout=PATIENCE_SECONDS, **options)
    assert expect in (None, done.returncode), done.stderr or done.stdout
    return done


def answer(command, *arguments, **options):
    """What a command writes with --json."""
    return Snapshot(json.loads(memtrack(command, "--json", *arguments, **options).stdout))


def refusal(*arguments, **options):
    """The one line with which a command turns down its input."""
    done = memtrack(*arguments, expect=2, **options)
    assert done.stdout == "" and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def start_redis(daemon, *settings, port=None):
    """Starts a Redis that keeps nothing on disk, and returns its process with `url` and `port`."""
    port = port or free_port()
    server = daemon(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                     *settings], lambda: is_listening(port))
    server.port, server.url = port, f"redis://127.0.0.1:{port}"
    return server
