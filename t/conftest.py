"""Fixtures. Whatever they start is stopped when the test, or its file, is over."""

import contextlib

import pytest

pytest.register_assert_rewrite("support")

from support.browser import open_browser  # noqa: E402
from support.httpd import Httpd  # noqa: E402
from support.process import Daemon, scratch_folder  # noqa: E402


def stop_and_read_log(server):
    server.stop()
    assert server.complaints() == [], "httpd's error log has lines that the test did not expect"


def httpd_starter():
    with contextlib.ExitStack() as stack:
        def start_httpd(*arguments, start=True, **options):
            server = Httpd(stack.enter_context(scratch_folder()), *arguments, **options)
            stack.callback(stop_and_read_log, server)
            return server.start() if start else server
        yield start_httpd


@pytest.fixture
def httpd():
    """httpd(mpm, conf, modules, files, ...) starts a support.httpd.Httpd, unless start=False."""
    yield from httpd_starter()


@pytest.fixture(scope="module")
def shared_httpd():
    """The same, for a server that the tests of one file share."""
    yield from httpd_starter()


def daemon_starter(folder):
    with contextlib.ExitStack() as stack:
        def start_daemon(command, ready, env=None):
            started = Daemon(command, folder / "daemons.log", ready, env)
            stack.callback(started.stop)
            return started
        yield start_daemon


@pytest.fixture
def daemon(tmp_path):
    """daemon(command, ready, env) starts any other server, and returns once ready() is true."""
    yield from daemon_starter(tmp_path)


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory):
    """The same, for a server that the tests of one file share."""
    yield from daemon_starter(tmp_path_factory.mktemp("daemons"))


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, as a selenium driver."""
    with open_browser() as driver:
        yield driver
