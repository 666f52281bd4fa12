"""The Dockerfiles of docs/containers.md, followed in a bare Debian 12 with no container engine."""

import json
import re
import shutil
import subprocess

import pytest

from support import agents, paths, shops
from support.building import INSTALL_SECONDS, bare_system, build, build_httpd, entering
from support.process import free_port, is_listening, output, scratch_folder, wait_for

MANUAL = (paths.SOURCE / "docs/containers.md").read_text()
HTTPD_DOCKERFILE, AGENT_DOCKERFILE = re.findall(r"(?ms)^```dockerfile\n(.*?)^```", MANUAL)
[CONFIGURATION] = re.findall(r"(?ms)^```apache\n(.*?)^```", MANUAL)
APACHE = "usr/local/apache2"


@pytest.fixture(scope="module")
def bare():
    with scratch_folder() as root:
        bare_system(root, "bookworm")
        yield root


@pytest.fixture
def folder():
    with scratch_folder() as path:
        yield path


def run(root, script):
    return output(*entering(root), "env", "DEBIAN_FRONTEND=noninteractive", "sh", "-ec", script,
                  timeout=INSTALL_SECONDS)


def base_image(bare, root, *packages):
    output("cp", "--archive", bare, root)
    run(root, f"apt-get update; apt-get install -y --no-install-recommends {' '.join(packages)}")
    return root


def clone(target):
    """The files that git would give, as they are in the working tree."""
    names = output("git", "ls-files", "--cached", "--others", "--exclude-standard",
                   cwd=paths.SOURCE)
    for name in names.splitlines():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(paths.SOURCE / name, target / name)


def follow(dockerfile, base, context):
    """Returns the root of the last stage. Every stage starts as a copy of `base`."""
    stages = {}
    for line in filter(None, dockerfile.replace("\\\n", " ").splitlines()):
        instruction, *words = line.split()
        if instruction == "FROM":
            root = stages[words[-1]] = base.with_name(f"stage-{len(stages)}")
            output("cp", "--archive", base, root)
        elif instruction == "RUN":
            run(root, line.removeprefix("RUN"))
        else:
            assert instruction == "COPY"
            origin = stages[words.pop(0).partition("=")[2]] if "--from" in words[0] else context
            source, target = origin / words[0].lstrip("/"), root / words[1].lstrip("/")
            target.mkdir(parents=True, exist_ok=True)
            output("cp", "--archive", f"{source}/." if source.is_dir() else source, target)
    return root


def test_the_agent_is_built_and_runs_without_httpd(httpd, daemon, bare, folder):
    clone(folder / "context/mod_memtrack")
    base = base_image(bare, folder / "base", "gunicorn")
    root = follow(AGENT_DOCKERFILE, base, folder / "context")
    assert not re.search("apache|libapr|python3-dev", run(folder / "stage-0", "dpkg-query --show"))
    libraries = run(root, "ldd /usr/local/bin/memtrack /usr/local/lib/mod_memtrack/agent/*.so")
    assert set(re.findall(r"(\w+)\.so\S* =>", libraries)) <= {"libc", "libm"}

    server = agents.front(httpd, agents.PROXY, shops.FILES)
    volume = f"{root}{server.root}"
    daemon(["unshare", "--mount", "sh", "-ec",
            f'mkdir -p {volume}; mount --bind {server.root} {volume}; exec "$@"', "sh",
            *entering(root, f"{server.root}/www"),
            "memtrack", "run", "--socket", server.root / "memtrack.sock", "--",
            "gunicorn", f"--bind=unix:{server.root}/var/app.sock", "app"],
           lambda: agents.accepts(server.root / "var/app.sock"))
    shops.check_answers(server, "app.py")

    done = subprocess.run([*entering(root), "memtrack", "routes"], capture_output=True, text=True)
    assert done.returncode == 2 and "has only 'memtrack run'" in done.stderr


def test_the_tarball_needs_only_a_compiler_and_make_for_the_agent(bare, folder):
    root = base_image(bare, folder / "root", "gcc", "libc6-dev", "make")
    output("make", "-C", paths.BUILD, "distdir", f"distdir={root}/source")
    run(root, "cd /source; ./configure --disable-module CFLAGS=-O0; make install")
    assert run(root, "memtrack run -- printenv PYTHONPATH") == "/usr/local/lib/mod_memtrack/agent\n"
    run(root, "make -C /source uninstall")
    assert run(root, "find /usr/local -type f") == ""


def test_the_official_image(daemon, bare, folder):
    base = base_image(bare, folder / "base", "libaprutil1", "libpcre2-8-0")
    source = build_httpd(folder, f"--prefix=/{APACHE}")
    build(f"make install DESTDIR={base}", source)
    # As the image's own Dockerfile does, but for the port.
    port, conf = free_port(), base / APACHE / "conf/httpd.conf"
    conf.write_text(re.sub(r"(?m)^(User|Group) .*", r"\1 www-data", conf.read_text())
                    .replace('"logs/error_log"', "/proc/self/fd/2")
                    .replace("Listen 80\n", f"Listen 127.0.0.1:{port}\nServerName localhost\n"))
    clone(folder / "context")
    (folder / "context/memtrack.conf").write_text(CONFIGURATION)
    root = follow(HTTPD_DOCKERFILE, base, folder / "context")

    server = daemon([*entering(root), f"/{APACHE}/bin/httpd", "-DFOREGROUND"],
                    lambda: is_listening(port))
    page = f"http://localhost:{port}/memtrack-status"
    output("curl", "--noproxy", "*", "--silent", "--fail", f"http://127.0.0.1:{port}/index.html")
    wait_for(lambda: "GET /" in run(root, f"memtrack routes {page}"), "the route")
    now = json.loads(output("curl", "--noproxy", "*", "--silent", f"{page}?json"))
    assert now["server"]["probes"]["heap"] == "on"
    assert (root / "run/memtrack/memtrack.sock").is_socket()
    server.stop()
    assert (root / "var/lib/memtrack/state/state.json").exists()
