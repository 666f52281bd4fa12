"""A git clone, the tarball and the Debian package each build, install and run."""

import json
import os
import re
import shutil

import pytest

from support import paths
from support.debian import SERVER_ADDRESS, STRANGER_ADDRESS, debian_system
from support.pages import links
from support.process import output, scratch_folder, wait_for

PACKAGE = "libapache2-mod-memtrack"
JOBS = os.cpu_count()
# A whole build, on a machine that is busy with other work.
BUILD_SECONDS = 600
# Without what `make check` passes down. Optimising would only take longer.
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "CFLAGS": "-O0",
               "DEB_BUILD_OPTIONS": f"noopt nocheck noautodbgsym parallel={JOBS}"}


def run(folder, *command):
    return output(*command, cwd=folder, env=ENVIRONMENT, timeout=BUILD_SECONDS)


@pytest.fixture(scope="module")
def work():
    with scratch_folder() as folder:
        yield folder


@pytest.fixture(scope="module")
def clone(work):
    """Of a repository of the working tree, so that changes count before they are committed."""
    git = ["git", f"--git-dir={work}/origin", f"--work-tree={paths.SOURCE}",
           "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(work, *git, "init")
    run(work, *git, "add", "--all")
    run(work, *git, "commit", "--message=test")
    run(work, "git", "clone", "origin", "clone")
    run(work / "clone", "autoreconf", "--install")
    run(work / "clone", "./configure", f"--prefix={work}/from-clone")
    return work / "clone"


@pytest.fixture(scope="module")
def tarball(clone):
    run(clone, "make", "dist")
    return shutil.move(paths.only(clone, "mod_memtrack-*.tar.gz"), clone.parent)


def unpack(tarball, folder):
    folder.mkdir(parents=True)
    run(folder, "tar", "--extract", "--strip-components=1", "--file", tarball)
    return folder


@pytest.fixture(scope="module")
def package(work, tarball):
    run(unpack(tarball, work / "debian/source"), "dpkg-buildpackage", "--no-sign")
    return paths.only(work / "debian", f"{PACKAGE}_*.deb")


def assert_that_it_runs(httpd, prefix):
    server = httpd(tracked=False, conf=f"""
        LoadModule memtrack_module {prefix}/lib/apache2/modules/mod_memtrack.so
        <Location /memtrack-status>
            SetHandler memtrack-status
        </Location>""")
    server.get("/habit/pool?bytes=3000000")
    server.settle()
    assert "<style>" in server.status().text
    assert "GET /habit/pool" in output(prefix / "bin/memtrack", "routes", server.url())
    assert f"{prefix}/lib/mod_memtrack/agent" in output(
        prefix / "bin/memtrack", "run", "/usr/bin/python3", "-c",
        "import sys; print(sys.meta_path[0].find_spec.__code__.co_filename)")
    assert (prefix / "lib/php/memtrack.so").exists()
    assert (prefix / "share/man/man1/memtrack.1").exists()


def test_a_clone_installs_under_a_prefix_and_runs(httpd, work, clone):
    run(clone, "make", f"-j{JOBS}", "install")
    assert run(clone, "git", "status", "--porcelain") == ""
    run(clone, "make", "clean")
    assert_that_it_runs(httpd, work / "from-clone")


def test_the_tarball_installs_under_a_prefix_and_runs(httpd, work, tarball):
    source = unpack(tarball, work / "tarball")
    for page in [paths.SOURCE / "README.md", *paths.SOURCE.glob("docs/*")]:
        assert (source / page.relative_to(paths.SOURCE)).exists()
    run(source, "./configure", f"--prefix={work}/from-tarball")
    run(source, "make", f"-j{JOBS}", "install")
    shutil.rmtree(source)
    assert_that_it_runs(httpd, work / "from-tarball")


def test_the_package_has_this_version_and_no_lintian_error(package, tarball):
    version = re.search(r"-([\d.]+)\.tar\.gz$", str(tarball))[1]
    assert output("dpkg-deb", "--field", package, "Version").strip() == version
    assert not re.search("php|python|ruby|perl|lua",
                         output("dpkg-deb", "--field", package, "Depends", "Recommends"))
    run(package.parent, "lintian", "--fail-on=error", paths.only(package.parent, "*.changes"))


def test_the_links_of_the_packaged_manual_resolve(package):
    with scratch_folder() as root:
        output("dpkg-deb", "--extract", package, root)
        (root / "usr/share/common-licenses").symlink_to("/usr/share/common-licenses")
        manual = root / "usr/share/doc" / PACKAGE
        pages = list(manual.rglob("*.md"))
        assert manual / "README.md" in pages
        assert [(page.name, target.name) for page in pages for target, _ in links(page)
                if not target.exists()] == []


def test_the_agents_package_needs_only_libc_and_gives_way_to_the_modules(package):
    agent = paths.only(package.parent, "memtrack-agent_*.deb")
    assert re.fullmatch(r"libc6 \(>= [\d.]+\)\n", output("dpkg-deb", "--field", agent, "Depends"))
    with scratch_folder() as root, debian_system(root, package, agent) as inside:
        inside.run("dpkg", "--install", agent)
        folder = inside.run("memtrack", "run", "--", "printenv", "PYTHONPATH").strip()
        assert "memtrack_agent.so" in inside.run("ls", folder)
        inside.run("dpkg", "--install", package)
        assert "routes" in inside.run("memtrack", "--help")


def http_status(system, url, *options):
    return system.run("curl", "--silent", "--output", "/dev/null", "--write-out", "%{http_code}",
                      *options, url)


def snapshot(system):
    return json.loads(system.run("curl", "--silent", "--retry", "9", "--retry-all-errors",
                                 "http://127.0.0.1/memtrack-status?json"))


@pytest.fixture
def system(package):
    """The package is installed and enabled, and httpd has served three requests."""
    with scratch_folder() as root, debian_system(root, package) as inside:
        inside.run("dpkg", "--install", package)
        assert not (root / "etc/apache2/mods-enabled/memtrack.load").is_symlink()
        inside.run("a2enmod", "memtrack")
        inside.run("service", "apache2", "start")
        for _ in range(3):
            assert http_status(inside, "http://127.0.0.1/icons/blank.gif") == "200"
        wait_for(lambda: snapshot(inside)["server"]["requests"] == 3, "the requests to count")
        yield inside


def test_only_local_clients_get_the_page(system):
    page = f"http://{SERVER_ADDRESS}/memtrack-status"
    assert http_status(system, page) == "200"
    assert http_status(system, page, "--interface", STRANGER_ADDRESS) == "403"
    assert "GET /icons/*.gif" in system.run("memtrack", "routes", page)


def test_the_daily_log_rotation_loses_nothing(system):
    before = snapshot(system)["server"]
    system.run("logrotate", "--force", "--state=/dev/null", "/etc/apache2/logrotate")
    assert (system.root / "var/log/apache2/access.log.1").exists()
    wait_for(lambda: snapshot(system)["server"]["generation"] > before["generation"], "a reload")
    http_status(system, "http://127.0.0.1/icons/blank.gif")
    wait_for(lambda: snapshot(system)["server"]["requests"] == 4, "all four requests to count")
    assert snapshot(system)["server"]["since"] == before["since"]
    wait_for(lambda: system.run("memtrack", "logs", "/var/log/apache2/memtrack").startswith("4 "),
             "all four requests in the logs")


def test_an_upgrade_stops_and_starts_httpd_and_a_purge_leaves_nothing(system, package):
    old_parent = snapshot(system)["parent"]["pid"]
    system.run("dpkg", "--install", package)
    parent = snapshot(system)["parent"]["pid"]
    assert parent != old_parent
    assert "mod_memtrack.so\n" in system.run("cat", f"/proc/{parent}/maps")  # not "(deleted)"

    system.run("dpkg", "--purge", PACKAGE)
    wait_for(lambda: http_status(system, "http://127.0.0.1/memtrack-status", "--retry", "9",
                                 "--retry-all-errors") == "404", "httpd without the module")
    assert system.run("find", "/etc/apache2", "/var/log/apache2", "/usr/lib/apache2",
                      "-name", "*memtrack*") == ""


def test_installing_the_packages_is_the_whole_set_up_for_php_fpm(package):
    extension = paths.only(package.parent, "php-memtrack_*.deb")
    with scratch_folder() as root, debian_system(root, package, extension) as inside:
        (root / "big.php").write_text("<?php\necho strlen(str_repeat('x', 80000000 + time() % 2));")
        (root / "fpm.conf").write_text(
            f"error_log = {root}/fpm.log\n[www]\nlisten = 127.0.0.1:9000\npm = static\n"
            f"pm.max_children = 1\nuser = {'www-data' if os.geteuid() == 0 else 'root'}\n")
        (root / "etc/apache2/conf-enabled/php.conf").write_text(
            f"ProxyPassMatch ^/big.php$ fcgi://127.0.0.1:9000{root}\n")
        inside.run("a2enmod", "proxy_fcgi")
        inside.run("service", "apache2", "start")
        inside.run("dpkg", "--install", package, extension)
        inside.run(paths.only("/usr/sbin", "php-fpm*"), "--daemonize", "--allow-to-run-as-root",
                   "--fpm-config", root / "fpm.conf")
        assert snapshot(inside)["routes"] == []
        assert http_status(inside, "http://127.0.0.1/big.php") == "200"
        wait_for(lambda: "big.php:2" in snapshot(inside)["server"]["summary"], "the line")

        inside.run("dpkg", "--purge", "php-memtrack")
        assert inside.run("find", "/etc/php", "/usr/lib/php", "-name", "*memtrack*") == ""
