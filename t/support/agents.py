"""Application servers with an agent, behind a private httpd on the Unix socket var/app.sock.

Each takes the `daemon` fixture and that httpd, serves what is in its www/, and returns the Daemon.
"""

import contextlib
import os
import socket
from pathlib import Path

from . import paths
from .process import wait_for

PHP_EXTENSION = paths.BUILD / ".libs/php-memtrack.so"
FASTCGI = dict(modules=["proxy", "proxy_fcgi"], conf="""
    <FilesMatch \\.php$>
        SetHandler proxy:unix:@ROOT@/var/app.sock|fcgi://localhost
    </FilesMatch>
    """)
PROXY = dict(modules=["proxy", "proxy_http"],
             conf="ProxyPass /app/ unix:@ROOT@/var/app.sock|http://localhost/ disablereuse=On\n")


def front(httpd, kind, files, conf="", modules=(), **options):
    """An httpd for a backend of that kind: FASTCGI or PROXY."""
    return httpd("event", kind["conf"] + conf, [*kind["modules"], *modules], files, **options)


def accepts(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def php_fpm(daemon, server, pool="pm = static\npm.max_children = 1", settings=(), prefix=(),
            user="www-data", has_agent=True):
    """The pool "shop", in an included file as on Debian. `settings` are php.ini's NAME=VALUE."""
    root = server.root
    owner = f"user = {user}\ngroup = www-data\n" if os.geteuid() == 0 else ""
    (root / "fpm.conf").write_text(f"error_log = {root}/logs/fpm.log\ninclude = {root}/*.pool\n")
    (root / "shop.pool").write_text(
        f"[shop]\n{owner}listen = {root}/var/app.sock\nlisten.mode = 0666\n{pool}\n")
    if has_agent:
        settings = [f"extension={PHP_EXTENSION}", f"memtrack.socket={root}/memtrack.sock",
                    *settings]
    return daemon([*prefix, paths.only("/usr/sbin", "php-fpm*"), "--nodaemonize", "--fpm-config",
                   root / "fpm.conf", *(f"-d{setting}" for setting in settings)],
                  lambda: accepts(root / "var/app.sock"))


def run(daemon, server, *command, env=None, socket_path=None, has_agent=True):
    """A command under `memtrack run`, or without an agent by itself."""
    root = server.root
    tool = [paths.TOOL, "run", "--socket", socket_path or root / "memtrack.sock", "--"]
    started = daemon(["env", "--chdir", root / "www", *(tool if has_agent else ()), *command],
                     lambda: accepts(root / "var/app.sock"), env)
    (root / "var/app.sock").chmod(0o666)  # uvicorn does so only after it has begun to listen
    return started


def gunicorn(daemon, server, *options, program=("gunicorn",), application="app", **more):
    return run(daemon, server, *program, f"--bind=unix:{server.root}/var/app.sock", *options,
               application, **more)


def puma(daemon, server, *options, program=("puma",), **more):
    return run(daemon, server, *program, "--environment", "production", "--bind",
               f"unix://{server.root}/var/app.sock", *options, **more)


def children(master):
    text = Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text()
    return sorted(map(int, text.split()))


def copies_of(worker):
    """The children of all its threads. Where the application starts none, those are its copies."""
    pids = []
    for file in Path(f"/proc/{worker}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            pids += map(int, file.read_text().split())
    return pids


def workers(snapshot):
    return [worker for backend in snapshot["backends"] for worker in backend["workers"]]


def wait_for_workers(server, count):
    """The snapshot in which that many workers with an agent are listed."""
    def are_listed(now):
        return len(workers(now)) == count and all(backend["agent"] for backend in now["backends"])
    return server.snapshot_when(are_listed, f"{count} workers")


def load_until_retired(server, path, count):
    """Any request that fails meanwhile fails the test."""
    def have_retired():
        server.load([path], each=200, clients=2)
        return server.snapshot()["server"]["retired"] >= count
    wait_for(have_retired, f"{count} retirements")
    assert server.snapshot()["deaths"] == []


def line_of(text, marker):
    return next(number for number, line in enumerate(text.splitlines(), 1) if marker in line)


def wait_for_culprit(server, route, location, requests=None):
    """Checks the first culprit of a spike; or, calling `requests` until it shows, of a leak."""
    verdict = "growing" if requests else "spike"

    def is_blamed():
        if requests:
            requests()
        rows = [row for row in server.snapshot()["routes"] if row["route"] == route]
        return rows and rows[0]["verdict"] == verdict and rows[0]["culprits"] and rows[0]
    row = wait_for(is_blamed, f"a culprit for {route}")
    assert row["culprits"][0]["location"].endswith(location), row["culprits"][0]
    return row
