"""For the long tests: Debian's sources, other builds, and systems with nothing installed."""

import os
import shlex
import subprocess
import sys

from . import paths
from .process import output

JOBS = f"-j{os.cpu_count()}"
INSTALL_SECONDS = 1800
# In a mount namespace of its own, so that nothing stays mounted in the folder. A plain chroot would
# keep Chromium and the tests from making namespaces in turn.
ENTER = """mount --rbind "$0" "$0"; cd "$0"
           mount -t proc proc proc; mount --rbind /dev dev; mount --rbind /sys sys
           pivot_root . mnt; cd "$1"; shift
           exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/local/bin:/usr/bin:/usr/sbin "$@" """


def apt_get(folder, command, sources, architecture):
    """Fetches into `folder` from the system's own Debian mirror, and changes nothing else."""
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI) $(CODENAME) main",
                     "Identifier: Packages", "Origin: Debian")
    (folder / "sources.list").write_text(
        "".join(f"{sources} {mirror}\n" for mirror in set(mirrors.splitlines())))
    (folder / "lists/partial").mkdir(parents=True)
    options = [f"-o{option}" for option in (
        f"Dir::Etc::SourceList={folder}/sources.list", "Dir::Etc::SourceParts=-",
        f"Dir::State::Lists={folder}/lists", "Dir::State::status=/dev/null", f"Dir::Cache={folder}",
        f"APT::Architecture={architecture}", f"APT::Architectures={architecture}")]
    output("apt-get", *options, "update")
    output("apt-get", *options, *command, cwd=folder)


def build(script, folder, **settings):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env={**os.environ, **settings},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout[-4000:]


def build_sanitized(folder, target, *options):
    """With AddressSanitizer. Returns the environment that a program needs to load the result."""
    build(f"""make -C {shlex.quote(str(paths.BUILD))} distdir distdir={folder}/source
              source/configure CFLAGS='-g -O1 -fsanitize=address' {" ".join(options)}
              make {JOBS} {target}""", folder)
    # The sanitizer looks for C++'s functions only as it starts.
    libraries = (output("gcc", f"-print-file-name={name}.so") for name in ("libasan", "libstdc++"))
    return {"LD_PRELOAD": " ".join(map(str.strip, libraries)),
            "ASAN_OPTIONS": "detect_leaks=0:use_sigaltstack=0", "PYTHONMALLOC": "malloc"}


def server_tests(tests, without, **settings):
    done = subprocess.run([sys.executable, "-B", "-m", "pytest", "-q", "--tb=short", "-n", "2",
                           "-k", f"not ({' or '.join(without)})", *tests],
                          cwd=paths.SOURCE / "t", env={**os.environ, **settings},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    print(done.stdout.splitlines()[-1])


def debian_sources(folder, *packages):
    """Unpacks them in `folder`, with Debian's patches."""
    architecture = output("dpkg", "--print-architecture").strip()
    apt_get(folder, ["source", *packages], "deb-src", architecture)


def build_httpd(folder, *options, **settings):
    """From upstream's tarball, as the official image does, but with fewer modules. The caller
    installs it from the folder that is returned."""
    debian_sources(folder, "--download-only", "apache2")
    build(f"""tar --extract --file "$(ls apache2_*.orig.tar.* | grep -v asc)"
              cd httpd-*/
              ./configure --enable-mpms-shared=all --enable-mods-shared=few --enable-proxy \\
                  --enable-rewrite {" ".join(options)}
              make {JOBS}""", folder, CFLAGS="-O0", **settings)
    return paths.only(folder, "httpd-*")


def bare_system(root, release):
    assert os.geteuid() == 0, "debootstrap needs root"
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    output("debootstrap", "--variant=minbase", release, root, mirrors.split()[0],
           timeout=INSTALL_SECONDS)
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    # Without this mark of a container, Passenger reads /proc/1/environ, and aborts if it may not.
    (root / ".dockerenv").touch()
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)


def entering(root, folder="/"):
    """The words that run a command in that folder of the system at `root`."""
    return ["unshare", "--mount", "sh", "-ec", ENTER, str(root), folder]
