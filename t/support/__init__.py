"""What the tests and the demo share: a private httpd, the servers behind it, and a browser."""

from dataclasses import dataclass

KB, MB = 1000, 1000_000
MPMS = ("prefork", "worker", "event")


@dataclass(frozen=True)
class Protocol:
    """An MPM, and whether clients speak HTTP/2 to it."""

    mpm: str
    h2: bool = False

    @property
    def modules(self):
        return ["http2"] if self.h2 else []

    def __str__(self):
        return f"{self.mpm}-h2" if self.h2 else self.mpm


PROTOCOLS = [*map(Protocol, MPMS), Protocol("worker", h2=True), Protocol("event", h2=True)]
