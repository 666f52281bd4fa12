"""The server tests again, on Debian's httpd for aarch64 and on a libapr linked as Ubuntu's is."""

import os
import shlex
import subprocess
import sys

import pytest

from support import paths
from support.process import output, scratch_folder

JOBS = f"-j{os.cpu_count()}"
# What httpd and the modules that the tests load need to run, and ours needs to build.
ARM_PACKAGES = """apache2-bin libapr1 libaprutil1 libc6 libcrypt1 libexpat1 libgcc-s1 libjansson4
    libjansson-dev liblua5.3-0 libnghttp2-14 libpcre2-8-0 libprotobuf-c1 libprotobuf-c-dev libssl3
    libuuid1 zlib1g zlib1g-dev""".split()
ARM_TESTS = ["server/test_measures.py", "server/test_probes.py",
             "server/test_verdicts.py::test_leaks_in_pools_and_mappings_are_told_apart",
             "server/test_profile.py::test_the_leaking_line_comes_first"]
# Those in which the probes matter.
APR_TESTS = ["apps/test_interpreters.py", *(
    f"server/test_{name}.py" for name in """children lent_pools life_cycle measures probes profile
    responses tracing transparency verdicts""".split())]


@pytest.fixture
def folder():
    with scratch_folder() as path:
        yield path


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


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def server_tests(tests, without, **settings):
    done = subprocess.run([sys.executable, "-B", "-m", "pytest", "-q", "--tb=short", "-n", "2",
                           "-k", f"not ({' or '.join(without)})", *tests],
                          cwd=paths.SOURCE / "t", env={**os.environ, **settings},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    print(done.stdout.splitlines()[-1])


def test_aarch64_under_qemu(folder):
    root = folder / "root"
    apt_get(folder, ["download", *ARM_PACKAGES], "deb", "arm64")
    # The headers of httpd and APR are the same on both CPUs.
    build(f"""for package in *.deb; do dpkg-deb --extract "$package" root; done
              ln -sf ../../../lib/aarch64-linux-gnu/libz.so.1 root/usr/lib/aarch64-linux-gnu/libz.so
              make -C {shlex.quote(str(paths.BUILD))} distdir distdir={folder}/source
              source/configure --host=aarch64-linux-gnu --enable-werror
              make {JOBS} all t/site/mod_habits.la""", folder,
          PKG_CONFIG_SYSROOT_DIR=str(root),
          PKG_CONFIG_LIBDIR=f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig")
    assert "AArch64" in output("readelf", "--file-header", folder / ".libs/mod_memtrack.so")
    write_script(folder / "httpd", f'exec qemu-aarch64 -L {root} {root}/usr/sbin/apache2 "$@"')
    write_script(folder / "apxs", f"""case $2 in
        SBINDIR) echo {folder};;
        TARGET) echo httpd;;
        LIBEXECDIR) echo {root}/usr/lib/apache2/modules;;
        *) exec {os.environ.get("APXS", "apxs")} "$@";;
        esac""")
    (folder / "bin").mkdir()
    write_script(folder / "bin/gcc", 'exec aarch64-linux-gnu-gcc "$@"')
    (folder / "memtrack").symlink_to(paths.TOOL)
    # Emulation is too slow for all. Two of those left out preload a library, which would go into
    # qemu. The others check a threaded child's resident size, which here includes qemu's own.
    server_tests(ARM_TESTS, ["denied_mprotect", "missing_proc", "pools_remain[worker]",
                             "pools_remain[event]"],
                 MEMTRACK_BUILD=str(folder), APXS=str(folder / "apxs"),
                 PATH=f"{folder}/bin:{os.environ['PATH']}")


def test_a_libapr_that_binds_its_own_functions(folder, httpd):
    apt_get(folder, ["source", "apr"], "deb-src", output("dpkg", "--print-architecture").strip())
    build(f"""cd apr-*/
              ./configure --enable-allocator-uses-mmap --disable-static
              make {JOBS} libapr-1.la
              mkdir ../lib && cp .libs/libapr-1.so.0 ../lib""", folder,
          LDFLAGS="-Wl,-Bsymbolic-functions")
    settings = {"LD_LIBRARY_PATH": str(folder / "lib")}
    probes = httpd(env=settings).snapshot()["server"]["probes"]
    assert (probes["pools"], probes["heap"]) == ("partial", "on")
    server_tests(APR_TESTS, ["all_are_on_by_default"], **settings)
