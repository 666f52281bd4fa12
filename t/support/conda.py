"""Programs from conda-forge, for the versions that Debian lacks. Each is installed only once."""

import shutil

from . import paths
from .process import output

INSTALL_SECONDS = 1800
FOLDER = paths.SOURCE / ".conda"


def environment(name, *packages):
    """The folder in which those packages are installed."""
    folder = FOLDER / name
    if not (folder / "installed").exists():
        assert shutil.which("micromamba"), "the long tests need micromamba on the path"
        shutil.rmtree(folder, ignore_errors=True)
        output("micromamba", "create", "--quiet", "--yes", "--prefix", folder,
               "--override-channels", "--channel", "conda-forge", *packages,
               timeout=INSTALL_SECONDS)
        (folder / "installed").touch()
    return folder.resolve()


def python(version):
    """Such as "3.12", or "3.14t" for the build without the GIL."""
    minor = version.partition(".")[2]
    build = f"*_cp3{minor}" if int(minor.rstrip("t")) >= 13 else "*_cpython"
    return environment(f"python-{version}", f"python={version.rstrip('t')}.*={build}")


def ruby(version):
    return environment(f"ruby-{version}", f"ruby={version}")


def gunicorn():
    """A folder with it and what it imports, for the path of any Python."""
    home = environment("gunicorn", "python=3.9", "gunicorn=23", "packaging=24")
    folder = home / "alone"
    folder.mkdir(exist_ok=True)
    for name in "gunicorn", "packaging":
        if not (folder / name).exists():
            (folder / name).symlink_to(home / "lib/python3.9/site-packages" / name)
    return folder
