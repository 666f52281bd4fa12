"""What a process holds of the module's."""

import contextlib
import os
from pathlib import Path

from . import MB


def holdings(server, pid):
    """Some of "segment", "listener", "folder" and "URL log"."""
    listeners = [f"socket:[{words[6]}]"
                 for words in map(str.split, Path("/proc/net/unix").read_text().splitlines())
                 if words[-1] == f"{server.root}/memtrack.sock" and int(words[3], 16)]
    marks = {"/logs/memtrack_urls.log": "URL log", "/logs/memtrack": "folder",
             **dict.fromkeys(listeners, "listener")}
    found = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.update(name for mark, name in marks.items() if os.readlink(link).endswith(mark))
    for words in map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines()):
        start, end = (int(address, 16) for address in words[0].split("-"))
        if words[1].endswith("s") and end - start > 10 * MB:
            found.add("segment")
    return found
