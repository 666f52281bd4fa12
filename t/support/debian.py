"""A throw-away Debian system with its own httpd, for installing the package.

It is this machine seen through private mount, network and pid namespaces: nothing that happens
inside reaches the real /etc, /usr, package database, ports or processes.
"""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from .process import PATIENCE_SECONDS, output, wait_for

IS_ROOT = os.geteuid() == 0
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
# Addresses for documentation, which exist only inside. The second is not local to the first.
SERVER_ADDRESS, STRANGER_ADDRESS = "192.0.2.1", "192.0.2.2"
# What Debian enables on installation.
MODULES = """mpm_event authz_host auth_basic access_compat authn_file authz_user alias dir
    autoindex env mime negotiation setenvif filter deflate status reqtimeout""".split()
CONFIGURATIONS = "charset localized-error-pages other-vhosts-access-log security".split()

SET_UP = f"""
    mount -t overlay -o lowerdir=/usr,upperdir=usr,workdir=work overlay /usr
    for folder in etc/apache2 etc/php var/lib/apache2 var/lib/php var/lib/dpkg var/log run; do
        mount --bind "$folder" "/$folder"
    done
    ip link set lo up
    ip address add {SERVER_ADDRESS} dev lo
    ip address add {STRANGER_ADDRESS} dev lo
    echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
    touch ready
    while sleep 1; do :; done"""


def copy_stock_configuration(root):
    for name in output("dpkg-query", "--listfiles", "apache2").splitlines():
        if name.startswith("/etc/apache2") and os.path.isdir(name):
            (root / name[1:]).mkdir(parents=True)
        elif name.startswith("/etc/apache2"):
            shutil.copy(name, root / name[1:])
    (root / "etc/apache2/conf-enabled/name.conf").write_text("ServerName localhost\n")
    rotation = Path("/etc/logrotate.d/apache2").read_text()
    if not IS_ROOT:
        # An ordinary user's namespace has one user only, so httpd starts as its final one.
        with open(root / "etc/apache2/envvars", "a") as variables:
            variables.write("APACHE_HTTPD='unshare --map-user=33 --map-group=33 /usr/sbin/apache2'")
        rotation = rotation.replace("root adm", "root root")
    (root / "etc/apache2/logrotate").write_text(rotation)
    (root / "etc/apache2/logrotate").chmod(0o644)


def copy_package_database(root):
    database = root / "var/lib/dpkg"
    for path in Path("/var/lib/dpkg/info").glob("*.list"):
        (database / "info" / path.name).touch()
    (database / "info/format").write_text("1\n")
    stanzas = Path("/var/lib/dpkg/status").read_text().split("\n\n")
    (database / "status").write_text("\n\n".join(
        stanza for stanza in stanzas
        if not stanza.startswith(("Package: libapache2-mod-memtrack", "Package: php-memtrack"))))


def prepare(root, packages):
    # Folders in the overlay's upper layer belong to us, which lets an ordinary user write there.
    listing = [line for package in packages
               for line in output("dpkg-deb", "--contents", package).splitlines()]
    folders = [line.split()[-1] for line in listing if line.startswith("d") and "./usr" in line]
    for folder in [*folders, "usr/sbin", "work", "var/lib/apache2", "var/lib/dpkg/info",
                   "var/lib/dpkg/updates", "var/log/apache2", "run/apache2/socks",
                   "run/lock/apache2"]:
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "var/log/apache2").chmod(0o750)
    # Containers forbid packages to start services.
    (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 0\n")
    (root / "usr/sbin/policy-rc.d").chmod(0o755)
    copy_stock_configuration(root)
    copy_package_database(root)
    shutil.copytree("/etc/php", root / "etc/php", symlinks=True)
    shutil.copytree("/var/lib/php/modules", root / "var/lib/php/modules", symlinks=True)


class System:
    def __init__(self, root, init_pid):
        self.root = root
        self._enter = ["nsenter", f"--target={init_pid}", "--mount", "--net", "--pid",
                       *([] if IS_ROOT else ["--user", "--preserve-credentials"])]

    def run(self, *command):
        return output(*self._enter, *command, env=ENVIRONMENT, stdin=subprocess.DEVNULL)


@contextlib.contextmanager
def debian_system(root, *packages):
    """Yields a System in the empty folder `root`, with httpd configured but not started."""
    prepare(root, packages)
    holder = subprocess.Popen(
        ["unshare", *([] if IS_ROOT else ["--map-root-user"]), "--mount", "--net", "--pid",
         "--mount-proc", "--kill-child", "bash", "-ec", SET_UP], cwd=root, env=ENVIRONMENT)
    try:
        wait_for(lambda: holder.poll() is not None or (root / "ready").exists(), "the namespaces")
        assert holder.poll() is None, "this test needs unshare(1) and overlay mounts to work"
        init_pid = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().strip()
        system = System(root, init_pid)
        system.run("a2enmod", "-q", *MODULES)
        system.run("a2enconf", "-q", *CONFIGURATIONS)
        system.run("a2ensite", "-q", "000-default")
        yield system
    finally:
        holder.kill()
        holder.wait(PATIENCE_SECONDS)
