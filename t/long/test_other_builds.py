"""The server tests again, on Debian's httpd for aarch64, on a libapr linked as Ubuntu's is, and on
RHEL 8's compiler and glibc."""

import os
import shlex

import pytest

from support import conda, paths
from support.building import JOBS, apt_get, build, build_httpd, debian_sources, server_tests
from support.process import output, scratch_folder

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


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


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
    debian_sources(folder, "apr")
    build(f"""cd apr-*/
              ./configure --enable-allocator-uses-mmap --disable-static
              make {JOBS} libapr-1.la
              mkdir ../lib && cp .libs/libapr-1.so.0 ../lib""", folder,
          LDFLAGS="-Wl,-Bsymbolic-functions")
    settings = {"LD_LIBRARY_PATH": str(folder / "lib")}
    probes = httpd(env=settings).snapshot()["server"]["probes"]
    assert (probes["pools"], probes["heap"]) == ("partial", "on")
    server_tests(APR_TESTS, ["all_are_on_by_default"], **settings)


def test_rhel_8s_compiler_and_glibc(folder):
    """httpd itself runs on that glibc, which has no _dl_find_object."""
    home = conda.environment("rhel-8", "gcc_impl_linux-64=8.5", "sysroot_linux-64=2.28", "libapr",
                             "libaprutil", "jansson", "pcre2", "elfutils", "expat")
    libc = home / "x86_64-conda-linux-gnu/sysroot/lib64"
    (folder / "bin").mkdir()
    write_script(folder / "bin/gcc", f"""exec {home}/bin/x86_64-conda-linux-gnu-gcc "$@" \\
        -isystem {home}/include -L{home}/lib -Wl,--dynamic-linker={libc}/ld-2.28.so \\
        -Wl,--disable-new-dtags,-rpath,{libc}:{home}/lib""")
    # APR's libtool calls the tools with which conda-forge built it.
    (folder / "bin/x86_64-conda-linux-gnu-cc").symlink_to("gcc")
    for tool in "ar", "ranlib", "nm":
        name = f"x86_64-conda-linux-gnu-{tool}"
        (folder / "bin" / name).symlink_to(home / "bin" / name)
    settings = dict(PATH=f"{folder}/bin:{os.environ['PATH']}", APXS=f"{folder}/httpd/bin/apxs")
    source = build_httpd(folder, f"--prefix={folder}/httpd", f"--with-apr={home}",
                         f"--with-apr-util={home}", f"--with-pcre={home}/bin/pcre2-config",
                         CC="gcc", CPP="gcc -E", **settings)
    build(f"""make -C {source} install
              make -C {shlex.quote(str(paths.BUILD))} distdir distdir={folder}/source
              source/configure --with-apxs=$APXS --enable-werror
              make {JOBS} all t/site/mod_habits.la""", folder,
          PKG_CONFIG_LIBDIR=f"{home}/lib/pkgconfig", LIBDW_CFLAGS=f"-I{home}/include",
          LIBDW_LIBS="-ldw", **settings)
    assert "libc-2.28.so" in output("sh", "-c", f"readlink -f $({libc}/ld-2.28.so --list "
                                    f"{folder}/httpd/bin/httpd | grep -o '/.*/libc.so.6')")
    (folder / "memtrack").symlink_to(paths.TOOL)
    server_tests(["server/test_culprits.py"], ["php", "name_stays_text", "whose_code"],
                 MEMTRACK_BUILD=str(folder), **settings)
