"""Measures what each module costs to import, from `start` to `finish`, for "memtrack boot"."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from typing import Any

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
IMPORTER: Any = sys.modules["_frozen_importlib"]


class Costs:
    def __init__(self) -> None:
        self.by_file: dict[str, int] = {}
        self.charged = 0
        self.thread = get_ident()
        self.real_load = IMPORTER._load_unlocked

    def uncharged_bytes(self) -> int | None:
        try:
            with open("/proc/self/statm", "rb", buffering=0) as statm:
                _, resident, shared, *_ = statm.read(64).split()
        except OSError:
            return None
        return (int(resident) - int(shared)) * PAGE_BYTES - self.charged

    def load(self, spec: Any) -> Any:
        """What the modules in between have cost is charged already, so the rest is this one's."""
        mark = self.uncharged_bytes() if get_ident() == self.thread else None
        module = self.real_load(spec)
        now = self.uncharged_bytes() if mark is not None else None
        if mark is not None and now is not None and now != mark:
            file = spec.origin if getattr(spec, "has_location", False) else "<built-in>"
            self.by_file[file] = self.by_file.get(file, 0) + now - mark
            self.charged += now - mark
        return module


# A module's warning passes over files with such a name, to find the line that imported it.
Costs.load.__code__ = Costs.load.__code__.replace(co_filename="<memtrack importlib._bootstrap>")
COSTS = Costs()


def start() -> None:
    IMPORTER._load_unlocked = COSTS.load


def finish() -> bytes:
    """The record, as load_costs.h describes it."""
    if IMPORTER._load_unlocked == COSTS.load:
        IMPORTER._load_unlocked = COSTS.real_load
    return b"".join(b"%d %s\n" % (size, os.fsencode(file).replace(b"\n", b""))
                    for file, size in COSTS.by_file.items())
