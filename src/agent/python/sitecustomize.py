"""Python imports this as it starts, since "memtrack run" puts its folder on PYTHONPATH.

It waits for a server that it knows to be imported, and changes nothing in any other program.
"""

import os
import sys

FOLDER = os.path.dirname(os.path.abspath(__file__))
# The module by which each server is known, and its adapter, which has a function "install".
ADAPTERS = {"gunicorn.arbiter": "memtrack_gunicorn", "uvicorn.supervisors": "memtrack_uvicorn"}


def install(adapter: str) -> None:
    sys.path.insert(0, FOLDER)
    try:
        __import__(adapter).install()
        __import__("memtrack_loading").start()
    except Exception as error:
        print(f"memtrack: this server is not measured: {error!r}", file=sys.stderr)
    finally:
        sys.path.remove(FOLDER)


class ServerWatch:
    """An import finder that finds nothing."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name not in ADAPTERS:
            return
        # A new list, since the import under way is going through the old one.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        install(ADAPTERS[name])


def step_aside() -> None:
    """Leaves the path, and runs the sitecustomize that this one hides, if there is one."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


def watch() -> None:
    """Two servers import nothing by which to know them."""
    if os.path.basename(os.path.realpath("/proc/self/exe")).startswith("uwsgi"):
        install("memtrack_uwsgi")
    elif getattr(sys, "argv", [""])[0].endswith("/wsgi-loader.py"):
        install("memtrack_passenger")
    else:
        sys.meta_path.insert(0, ServerWatch())


try:
    step_aside()
finally:
    watch()
