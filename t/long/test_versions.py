"""One build under each version of Python and Ruby. docs/installing.md lists them."""

import subprocess

import pytest

from support import agents, conda, objects, paths, shops
from support.building import build, debian_sources
from support.pprof import report
from support.process import output, scratch_folder, wait_for

PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
# 3.1 is Debian's. conda-forge's 3.2 has no YJIT.
RUBIES = [(version, jit) for version in ("3.1", "3.2", "3.3", "3.4", "4.0")
          for jit in ("interpreted", "yjit") if (version, jit) != ("3.2", "yjit")]
CPU_PROFILE = "MemTrackProfileCpu On\n"
ENOUGH_MICROS = 500000


@pytest.mark.parametrize("version", PYTHONS)
def test_the_table_of_layouts_agrees_with_the_headers(version, tmp_path):
    headers = conda.python(version) / f"include/python{version}"
    output("gcc", f"-I{paths.SOURCE}/src", f"-I{headers}", f"-I{headers}/internal/mimalloc",
           paths.SOURCE / "t/long/python_layout.c", paths.SOURCE / "src/runtime/python_layouts.c",
           "-o", tmp_path / "measure")
    done = subprocess.run([tmp_path / "measure"], capture_output=True, text=True)
    assert done.returncode == 0, f"the headers say {done.stdout}"


def cpu_profile(server, path):
    """Of that route alone, once it has enough samples."""
    def is_full():
        server.load([path], each=8)
        server.settle()
        saved = server.root / "cpu.pb.gz"
        saved.write_bytes(server.status("pprof&kind=cpu").body)
        found = report(saved, f"--route={path}", "--top=0")
        return found["cpu_micros"] >= ENOUGH_MICROS and found
    return wait_for(is_full, "enough samples")


def check_cpu_profile(server, file):
    found = cpu_profile(server, "/app/busy")
    first = found["by_location"][0]
    assert first["name"].endswith(shops.location(file, "THE WORK"))
    assert first["cpu_micros"] > 0.85 * found["cpu_micros"], found["by_location"]


def serve_python(httpd, daemon, program, files=shops.FILES, **env):
    server = agents.front(httpd, agents.PROXY, files, CPU_PROFILE)
    agents.gunicorn(daemon, server, "--workers=2", "--threads=4",
                    program=[program, "-m", "gunicorn"],
                    env={"PYTHONPATH": str(conda.gunicorn()), **env})
    return server


@pytest.mark.parametrize("version", PYTHONS)
def test_python(httpd, daemon, version):
    """conda-forge's program has the interpreter linked in."""
    server = serve_python(httpd, daemon, conda.python(version) / "bin/python3")
    shops.check_answers(server, "app.py")
    check_cpu_profile(server, "app.py")


@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_python_as_a_shared_library(httpd, daemon, tmp_path, version):
    home = conda.python(version)
    output("gcc", "-xc", "-", "-o", tmp_path / "python", f"-L{home}/lib", f"-lpython{version}",
           f"-Wl,-rpath,{home}/lib",
           input="int Py_BytesMain(int, char **);\n"
                 "int main(int count, char **words) { return Py_BytesMain(count, words); }")
    assert f"libpython{version}.so" in output("ldd", tmp_path / "python")
    server = serve_python(httpd, daemon, tmp_path / "python", PYTHONHOME=str(home))
    shops.check_answers(server, "app.py")


COLLECTING = """import gc
def application(environ, start_response):
    for _ in range(10): gc.collect()
    start_response("200 OK", [])
    return []"""


@pytest.mark.parametrize("version", PYTHONS)
def test_pythons_collections_are_marked(httpd, daemon, version):
    server = serve_python(httpd, daemon, conda.python(version) / "bin/python3",
                          {"app.py": COLLECTING})
    found = cpu_profile(server, "/app/collect")
    assert found["gc_micros"] > found["cpu_micros"] / 2


@pytest.mark.parametrize("version, reason", [("3.8", "Python 3.8."), ("3.14t", "free-threaded")])
def test_a_python_that_is_not_known_gets_no_verdicts(httpd, daemon, version, reason):
    shops.check_refusal(serve_python(httpd, daemon, conda.python(version) / "bin/python3"), reason)


@pytest.fixture(scope="module")
def puma_source():
    with scratch_folder() as folder:
        debian_sources(folder, "puma", "ruby-nio4r")
        yield folder


def puma_for(version, source):
    """The words that run puma. Its parser is compiled for that Ruby; nio4r can do without."""
    if version == "3.1":
        return ["/usr/bin/ruby3.1", "/usr/bin/puma"]
    ruby = conda.ruby(version) / "bin/ruby"
    puma, nio4r = paths.only(source, "puma-*/"), paths.only(source, "ruby-nio4r-*/")
    if not (source / version).exists():
        headers = output(ruby, "-e", "%w[rubyhdrdir rubyarchhdrdir].each "
                         "{ print ' -I', RbConfig::CONFIG[_1] }")
        build(f"""mkdir -p {version}/puma
                  gcc -w -shared -fPIC {headers} {puma}/ext/puma_http11/*.c \\
                      -o {version}/puma/puma_http11.so""", source)
    return [ruby, f"-I{source / version}", f"-I{puma}/lib", f"-I{nio4r}/lib", puma / "bin/puma"]


def serve_ruby(httpd, daemon, program, **env):
    server = agents.front(httpd, agents.PROXY, shops.FILES, CPU_PROFILE)
    agents.puma(daemon, server, "--threads", "4:4", program=program,
                env={"NIO4R_PURE": "true", **env})
    return server


@pytest.mark.parametrize("version, jit", RUBIES)
def test_ruby(httpd, daemon, puma_source, version, jit):
    ruby, *puma = puma_for(version, puma_source)
    options = ["--yjit", "--yjit-call-threshold=1"] if jit == "yjit" else []
    assert ("+YJIT" in output(ruby, *options, "-v")) == (jit == "yjit")
    server = serve_ruby(httpd, daemon, [ruby, *options, *puma])
    shops.check_answers(server, "config.ru")
    check_cpu_profile(server, "config.ru")


@pytest.mark.parametrize("version", ["3.3", "4.0"])
def test_ruby_with_m_to_n_threads_gets_no_verdicts(httpd, daemon, puma_source, version):
    server = serve_ruby(httpd, daemon, puma_for(version, puma_source), RUBY_MN_THREADS="1")
    shops.check_refusal(server, "RUBY_MN_THREADS")


def check_objects(server):
    objects.check_classes(server)
    server.get("/app/repeat")
    wait_for(lambda: f'"{objects.SECRET[:16]}"' in str(report(server.url())), "the string")


OBJECT_PROFILE = objects.ON + "MemTrackProfileStrings Show\n"


@pytest.mark.parametrize("version", PYTHONS)
def test_pythons_objects_are_profiled(httpd, daemon, version):
    server = agents.front(httpd, agents.PROXY, objects.FILES, OBJECT_PROFILE)
    agents.gunicorn(daemon, server,
                    program=[conda.python(version) / "bin/python3", "-m", "gunicorn"],
                    env={"PYTHONPATH": str(conda.gunicorn())})
    check_objects(server)


@pytest.mark.parametrize("version, jit", RUBIES)
def test_rubys_objects_are_profiled(httpd, daemon, puma_source, version, jit):
    ruby, *puma = puma_for(version, puma_source)
    options = ["--yjit", "--yjit-call-threshold=1"] if jit == "yjit" else []
    server = agents.front(httpd, agents.PROXY, objects.FILES, OBJECT_PROFILE)
    agents.puma(daemon, server, program=[ruby, *options, *puma], env={"NIO4R_PURE": "true"})
    check_objects(server)
    server.get("/app/churn")
    server.get("/app/forget")
    wait_for(lambda: objects.of_class(server, "Cart", "retained_count") < 1000, "the fall")


def test_a_uwsgi_with_python_linked_in_gets_no_verdicts(httpd, daemon):
    uwsgi = conda.environment("uwsgi", "uwsgi", "python=3.12") / "bin/uwsgi"
    server = agents.front(httpd, agents.PROXY, shops.FILES)
    agents.run(daemon, server, uwsgi, "--master", "--die-on-term", "--processes=2", "--module=app",
               f"--http-socket={server.root}/var/app.sock")
    shops.check_refusal(server, "linked in statically")


def test_a_pool_of_interpreters_still_gets_its_jobs(httpd, daemon):
    server = serve_python(httpd, daemon, conda.python("3.14") / "bin/python3", {"app.py": """
from concurrent.futures import InterpreterPoolExecutor
def application(environ, start_response):
    with InterpreterPoolExecutor(1) as pool:
        answer = pool.submit(str, 42).result()
    start_response("200 OK", [])
    return [answer.encode()]"""})
    assert [server.get("/app/answer").text for _ in range(4)] == ["42"] * 4


@pytest.mark.parametrize("version", ["3.2", "3.3", "4.0"])
def test_a_thread_that_a_ruby_request_starts_counts(httpd, daemon, puma_source, version):
    source = "run ->(_) { Thread.new { ('x' * 40_000_000).clear }.join && [200, {}, []] }"
    server = agents.front(httpd, agents.PROXY, {"config.ru": source})
    agents.puma(daemon, server, program=puma_for(version, puma_source), env={"NIO4R_PURE": "true"})
    for route in "/app/first", "/app/second":
        server.get(route)
        assert server.snapshot().route(route)["peak_bytes_max"] > 38_000_000
