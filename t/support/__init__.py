"""What the tests and the demo share: a private httpd, the servers behind it, and a browser."""

KB, MB = 1000, 1000_000
MPMS = ("prefork", "worker", "event")
