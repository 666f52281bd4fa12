"""Mounts that only one server sees."""

import os


def after_mounting(what):
    """A prefix that gives httpd mounts of its own, and first runs `mount` with these arguments."""
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", *as_user, "--mount", "sh", "-c", f'mount {what} && exec "$@"', "sh"]
