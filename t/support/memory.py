"""A server's memory as the kernel sees it."""

import os
import re
from pathlib import Path

from .process import output

# Otherwise a child that has changed its user lets only a tracer read its figures.
READABLE_CHILDREN = "CoreDumpDirectory /tmp"


def private_bytes(pid):
    """What the process has written and shares with nobody, without its part of shared segments."""
    owner = os.stat(f"/proc/{pid}")
    user = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    mappings = re.findall(r"^\S+ ...p .*?^Private_Dirty: +(\d+)",
                          output("cat", f"/proc/{pid}/smaps", **user), re.MULTILINE | re.DOTALL)
    return sum(map(int, mappings)) * 1024


def shared_resident_bytes(pid):
    """The shared memory that the process has touched, even if others have too."""
    return int(re.search(r"RssShmem:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def shared_segments(pid):
    """The addresses of the process's anonymous shared mappings, as ranges."""
    found = re.findall(r"^(\w+)-(\w+) rw-s .* /dev/zero", Path(f"/proc/{pid}/maps").read_text(),
                       re.MULTILINE)
    return [range(int(start, 16), int(end, 16)) for start, end in found]
