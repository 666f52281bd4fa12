"""Where things are. `make check` sets MEMTRACK_BUILD and APXS; the defaults suit a plain build."""

import functools
import os
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MEMTRACK_BUILD", SOURCE)).resolve()
MODULE = BUILD / ".libs/mod_memtrack.so"
TOOL = BUILD / "memtrack"
HABITS = BUILD / "t/site/.libs/mod_habits.so"
CALLER = BUILD / "t/site/.libs/mod_caller.so"
FAULTS = BUILD / "t/site/.libs/faults.so"
HABITS_SOURCE = SOURCE / "t/site/mod_habits.c"


@functools.cache
def apxs(variable):
    """One of httpd's build settings, such as LIBEXECDIR."""
    command = [os.environ.get("APXS", "apxs"), "-q", variable]
    return subprocess.check_output(command, text=True).strip()


def httpd_program():
    return Path(apxs("SBINDIR"), apxs("TARGET"))


def only(folder, pattern):
    """The file whose name holds a version number, such as libphp8.2.so."""
    found = sorted(Path(folder).glob(pattern))
    assert found, f"no {pattern} in {folder}: ./quickstart test installs it"
    return found[-1]
