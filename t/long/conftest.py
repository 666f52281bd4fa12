"""The sizes of the tests that are too long for CI. `./quickstart long` runs them."""


def pytest_addoption(parser):
    group = parser.getgroup("memtrack")
    group.addoption("--requests", type=int, default=200_000, help="on each MPM")
    group.addoption("--restarts", type=int, default=45, help="graceful ones, on each MPM")
    group.addoption("--children", type=int, default=1500, help="for the collector to serve")
    group.addoption("--routes", type=int, default=10_240, help="for the collector to serve")
    group.addoption("--fuzz-seconds", type=int, default=10, help="for each target")
