"""memtrack report, diff, save and merge, on profiles whose contents are known."""

import gzip
import os
import re

import pytest
from selenium.webdriver.common.by import By

from support.pprof import HEAP_TYPES, Frame, column, encode, memtrack, message, report
from support.process import output
from support.tool import refusal

MIB = 1 << 20
MAIN = Frame("main", "main.c", 9, binary="/nowhere/httpd")
PALLOC = Frame("apr_palloc", "apr_pools.c", 1, binary="/nowhere/libapr-1.so.0")
EXPORT = Frame("export_rows", "export.c", 40)
CACHE = Frame("cache_put", "cache.c", 7)
SEARCH = Frame("search", "search.c", 12, binary="/nowhere/mod_search.so")
SHOP = [
    ([EXPORT, MAIN], [10, 8 * MIB, 5, 4 * MIB],
     {"kind": "heap", "method": "GET", "route": "/export"}),
    ([PALLOC, CACHE, EXPORT, MAIN], [4, 2 * MIB, 4, 2 * MIB],
     {"kind": "pool", "tag": "pchild", "method": "GET", "route": "/export"}),
    ([SEARCH, MAIN], [900, 30 * MIB, 0, 0], {"kind": "heap", "method": "POST", "route": "/find"}),
]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="profile.pb.gz"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name
    return save


@pytest.fixture
def shop(saved):
    return saved(encode(*SHOP), "shop.pb.gz")


def test_the_most_retained_comes_first_and_helpers_are_not_blamed(shop):
    found = report(shop)
    assert (found["allocated_bytes"], found["retained_bytes"]) == (40 * MIB, 6 * MIB)
    assert found["by_location"][0] == {
        "name": "export.c:40", "allocated_bytes": 8 * MIB, "allocated_count": 10,
        "retained_bytes": 4 * MIB, "retained_count": 5, "at_peak_bytes": None}
    assert list(column(found["by_file"])) == ["export.c", "cache.c", "search.c"]
    assert column(found["by_module"]) == {"mod_shop.so": 6 * MIB, "mod_search.so": 0}
    assert column(found["by_kind"]) == {"heap": 4 * MIB, "pool:pchild": 2 * MIB}
    assert column(found["by_route"]) == {"GET /export": 6 * MIB, "POST /find": 0}


@pytest.mark.parametrize("flags, files", [
    ("--all", ["search.c", "export.c", "cache.c"]),
    ("--retained", ["export.c", "cache.c"]),
    ("--top 1", ["export.c"]),
    ("--min-bytes 3M", ["export.c", "search.c"]),
    ("--retained --min-bytes 3M", ["export.c"]),
    ("--module SEARCH", ["search.c"]),
    ("--file cache --file search", ["cache.c", "search.c"]),
    ("--kind heap --route /export", ["export.c"]),
])
def test_flags_choose_the_rows(shop, flags, files):
    assert list(column(report(shop, *flags.split())["by_file"])) == files


def test_groupings_combine(shop):
    found = report(shop, "--by", "route,kind", "--by", "function")
    assert [key for key in found if key.startswith("by_")] == ["by_route_kind", "by_function"]
    assert [(row["route"], row["kind"]) for row in found["by_route_kind"]] == [
        ("GET /export", "heap"), ("GET /export", "pool:pchild"), ("POST /find", "heap")]


def test_text_markdown_and_folded_stacks(shop):
    text = memtrack("report", shop, "--by", "location", "--top", 1).stdout
    assert re.search(r"^Retained: +6.00 MiB in 9 allocations$", text, re.M)
    assert re.search(r"^4.00 MiB +5 +8.00 MiB +10 +export.c:40\n2.00 MiB .* \(2 more\)$",
                     text, re.M)
    assert re.search(r"^\| 6.00 MiB \|.*\| mod\\_shop.so +\|$",
                     memtrack("report", shop, "--markdown").stdout, re.M)
    assert memtrack("report", shop, "--folded").stdout.splitlines() == [
        f"main (main.c:9);export_rows (export.c:40) {4 * MIB}",
        "main (main.c:9);export_rows (export.c:40);cache_put (cache.c:7);"
        f"apr_palloc (apr_pools.c:1) {2 * MIB}"]
    assert f"(search.c:12) {30 * MIB}\n" in memtrack("report", shop, "--folded", "--all").stdout


@pytest.mark.parametrize("flags", [[], ["--markdown"], ["--json"], ["--folded"], ["--flame"]])
def test_names_stay_text(saved, flags):
    name = "\x1b[2J<img src=x>\n;\udcff"
    hostile = saved(encode(([Frame(name, name, 1)], [1, 1, 1, 1], {"route": name})))
    text = memtrack("report", hostile, *flags).stdout
    assert "img src=x" in text and "\x1b" not in text and "\n;" not in text
    assert flags not in (["--markdown"], ["--flame"]) or "<img src=x>" not in text


def test_profiles_add_up_and_subtract(shop, saved, tmp_path):
    memtrack("merge", shop, shop, "-o", tmp_path / "twice")
    with open(shop, "rb") as stdin:
        assert "12.0 MiB" in memtrack("report", "-", shop, stdin=stdin).stdout
    assert report(tmp_path / "twice") == report(shop, shop)
    assert report(shop, shop)["retained_bytes"] == 12 * MIB

    rebuilt = Frame("export_rows", "export.c", 40, build_id="4567", offset=0x2000)
    later = saved(encode(([rebuilt, MAIN], [10, 9 * MIB, 5, 5 * MIB], SHOP[0][2]), SHOP[2]))
    change = report(shop, later, command="diff")
    assert list(column(change["by_location"]).items()) == [
        ("cache.c:7", -2 * MIB), ("export.c:40", MIB)]
    assert re.search(r"\+1.00 MiB .* export.c:40", memtrack("diff", shop, later).stdout)


def test_what_a_foreign_profile_lacks_is_absent(saved):
    found = report(saved(encode(([EXPORT], [MIB], {}), types=[("inuse_space", "bytes")])))
    assert (found["retained_bytes"], found["allocated_bytes"]) == (MIB, None)


def test_a_spike_is_ranked_by_what_it_held_at_the_peak(saved, shop, tmp_path):
    spike = saved(encode(([SEARCH], [900, 309 * MIB, 0, 0, MIB], {}),
                         ([EXPORT], [1, 105 * MIB, 0, 0, 105 * MIB], {}),
                         types=[*HEAP_TYPES, ("peak_space", "bytes")]))
    memtrack("merge", spike, "-o", tmp_path / "merged")
    for arguments in ([spike], [spike, "--peak"], [tmp_path / "merged"]):
        assert list(column(report(*arguments)["by_file"], "at_peak_bytes").items()) == [
            ("export.c", 105 * MIB), ("search.c", MIB)]
    assert list(column(report(spike, "--all")["by_file"])) == ["search.c", "export.c"]
    assert "does not say what was held at the peak" in refusal("report", "--peak", shop)


def script(path, line):
    return Frame("f", f"/srv/{path}", line, binary="")


@pytest.fixture
def layered(saved):
    xml = Frame("xmlNewNode", binary="/usr/lib/nowhere/libxml2.so.2")
    php = Frame("zif_query", binary="/usr/lib/nowhere/libphp8.2.so")
    return saved(encode(
        ([xml, EXPORT, MAIN], [1, 3, 1, 3], {}),
        ([php, script("wp-includes/class-wpdb.php", 9), script("wp-content/plugins/pay/a.php", 41),
          script("index.php", 2), php, MAIN], [1, 2, 1, 2], {}),
        ([script("vendor/acme/orm/Query.php", 7), script("report.php", 5)], [1, 1, 1, 1], {})))


def test_the_location_is_the_users_own_line(layered):
    found = report(layered)
    assert list(column(found["by_location"])) == [
        "export.c:40", "/srv/wp-content/plugins/pay/a.php:41", "/srv/report.php:5"]
    assert list(column(found["by_package"])) == ["mod_shop.so", "pay", "(application)"]
    assert list(column(found["by_module"]))[:2] == ["mod_shop.so", "libphp8.2.so"]
    assert "xmlNewNode" in report(layered, "--by=innermost")["by_innermost"][0]["name"]


@pytest.mark.parametrize("flag, retained", [
    ("--module=mod_shop", 3), ("--module=libxml", 3), ("--package=wordpress", 2),
    ("--package=acme/orm", 1)])
def test_a_module_or_package_is_found_in_any_frame(layered, flag, retained):
    assert report(layered, flag)["retained_bytes"] == retained


def test_the_user_says_whose_code_it_is_and_a_saved_profile_remembers(layered, tmp_path):
    memtrack("save", layered, "--own=/srv/vendor/acme", "--own=!/srv/index.php", "-o",
             tmp_path / "own")
    assert report(tmp_path / "own")["by_location"][2]["name"] == "/srv/vendor/acme/orm/Query.php:7"


@pytest.fixture
def cpu(saved):
    collecting = Frame("(garbage collection)", binary="")
    return saved(encode(([SEARCH, MAIN], [20_000_000, 0], {"kind": "code"}),
                        ([EXPORT, MAIN], [50_000_000, 0], {"kind": "code"}),
                        ([collecting, EXPORT, MAIN], [30_000_000] * 2, {"kind": "gc"}),
                        types=[("cpu", "nanoseconds"), ("gc", "nanoseconds")]), "cpu.pb.gz")


def test_a_cpu_profile_shares_the_commands(cpu, tmp_path):
    found = report(cpu)
    assert (found["kind"], found["cpu_micros"], found["gc_micros"]) == ("cpu", 100_000, 30_000)
    assert found["by_location"] == [
        {"name": "export.c:40", "cpu_micros": 80_000, "gc_micros": 30_000},
        {"name": "search.c:12", "cpu_micros": 20_000, "gc_micros": 0}]
    assert re.search(r"^ *80.0 ms +30.0 ms +export.c:40$", memtrack("report", cpu).stdout, re.M)
    assert memtrack("report", cpu, "--folded", "--kind=gc").stdout == \
        "main (main.c:9);export_rows (export.c:40);(garbage collection) 30000\n"
    memtrack("merge", cpu, cpu, "-o", tmp_path / "twice")
    assert report(cpu, tmp_path / "twice", command="diff")["by_location"] == found["by_location"]


@pytest.mark.parametrize("command", ["report", "diff", "merge", "save"])
def test_the_two_kinds_do_not_mix(cpu, shop, command):
    assert f"{cpu} is a CPU profile, but {shop} is an allocation profile" in \
        refusal(command, shop, cpu)


def test_the_flame_file_says_what_it_shows(cpu):
    page = memtrack("report", "--flame", "--file=export", cpu).stdout
    for part in ("<h1>CPU profile", f"From <code>{cpu}", "file contains <code>export<",
                 "CPU time: 80.0 ms", "export_rows (export.c:40)"):
        assert part in page
    assert "for allocation profiles" in refusal("report", "--flame", "--retained", cpu)


def test_a_profile_reads_without_gzip(shop, saved):
    assert report(saved(gzip.decompress(shop.read_bytes()))) == report(shop)


BAD_FILES = {
    "empty": lambda good: b"",
    "cut short": lambda good: good[:-9],
    "damaged gzip": lambda good: good[:-8] + bytes(8),
    "more data follows": lambda good: good + good,
    "not a pprof profile": lambda good: b"<!DOCTYPE html>\n<title>Not Found</title>\n",
    "not an allocation profile": lambda good: encode(types=[("delay", "nanoseconds")]),
    "parts that it lacks": lambda good: gzip.decompress(good) + message((2, message((1, 99)))),
    "limit of 64.0 MiB once unpacked": lambda good: gzip.compress(bytes(65 * MIB), 1),
    "of memory": lambda good: gzip.compress(message((2, b"")) * (8 * MIB), 1),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_one_line_and_costs_no_earlier_output(shop, saved, cause):
    bad, earlier = saved(BAD_FILES[cause](shop.read_bytes())), saved(b"earlier", "out")
    done = memtrack("save", shop, bad, "-o", earlier, expect=2)
    assert re.fullmatch(f"memtrack: {bad}: .*{cause}.*\n", done.stderr)
    assert earlier.read_bytes() == b"earlier"


@pytest.mark.parametrize("arguments, cause", [
    ("report", "missing argument"),
    ("report /dev/zero", "larger than the limit of 64.0 MiB"),
    ("report /no/such/file", "No such file"),
    ("report --by colour x", "--by takes module, package, file"),
    ("report --top many x", "--top takes a whole number, not 'many'"),
    ("report --json --folded x", "one output format"),
    ("report --retained --all x", "either"),
    ("report --symbols /no/such x", "takes a folder"),
    ("report --own shop x", "takes a whole path"),
    ("diff a b c", "unexpected argument 'c'"),
    ("profile", "no command 'profile'"),
])
def test_bad_usage_names_its_cause(arguments, cause):
    done = memtrack(*arguments.split(), expect=2)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_the_flame_graph_zooms_and_searches(shop, browser, tmp_path):
    memtrack("report", shop, "--flame", "--all", "-o", tmp_path / "flame.html")
    browser.get((tmp_path / "flame.html").as_uri())
    boxes = {box.find_element(By.TAG_NAME, "text").get_attribute("textContent").split()[0]: box
             for box in browser.find_elements(By.CSS_SELECTOR, ".flame svg svg")}

    def percent(name):
        return boxes[name].is_displayed() and round(float(boxes[name].get_attribute("width")[:-1]))

    assert [percent(name) for name in ("main", "export_rows", "cache_put")] == [100, 25, 5]
    boxes["export_rows"].find_element(By.TAG_NAME, "rect").click()
    assert [percent(name) for name in ("main", "cache_put", "search")] == [100, 20, False]
    browser.find_element(By.TAG_NAME, "button").click()
    assert percent("search") == 75
    browser.find_element(By.TAG_NAME, "input").send_keys("T_ROWS")
    assert browser.find_element(By.TAG_NAME, "output").text.startswith("25.0 %")
    assert len(browser.find_elements(By.CLASS_NAME, "match")) == 1
    assert browser.get_log("browser") == []


# Resolving, on a library that is compiled here.

SOURCE = """#include <stdlib.h>
void *volatile kept;
void landmark(void) { kept = 0; }
static inline __attribute__((always_inline)) void keep(void) {
    kept = malloc(100);
}
static __attribute__((noinline)) void hidden(void) {
    keep();
}
void entry(void) { hidden(); kept = 0; }
"""


@pytest.fixture
def library(tmp_path):
    """The library, and a profile of its one call to malloc."""
    path = tmp_path / "libshop.so"
    (tmp_path / "shop.c").write_text(SOURCE)
    # A text segment whose address is not its offset, as other linkers make them.
    output("cc", "-g", "-O1", "-fno-toplevel-reorder", "-fPIC", "-shared",
           "-Wl,--build-id=0xabcdef01",
           "-Wl,-Ttext-segment=0x40000", "shop.c", "-o", path, cwd=tmp_path)
    call = re.search(r"^ *(\w+):.*\t(call|bl).*<malloc@", output("objdump", "-d", path), re.M)
    frame = Frame(binary=str(path), build_id="abcdef01", offset=int(call[1], 16) - 0x40000)
    (tmp_path / "profile").write_bytes(encode(([frame], [1, 100, 1, 100], {})))
    return path, tmp_path / "profile"


def location(*arguments):
    return report(*arguments)["by_location"][0]["name"]


def test_lines_and_inlined_calls_are_found_and_saved(library, tmp_path):
    path, profile = library
    assert memtrack("report", "--folded", profile).stdout == \
        "hidden (shop.c:8);keep (shop.c:5) 100\n"
    memtrack("save", profile, "-o", tmp_path / "resolved")
    path.unlink()
    assert location(tmp_path / "resolved").endswith("shop.c:5")
    assert "is not on this machine" in memtrack("report", profile).stderr


def test_stripped_code_gets_a_landmark_until_its_debug_file_is_there(library, tmp_path):
    path, profile = library
    debug = tmp_path / "debug/.build-id/ab/cdef01.debug"
    debug.parent.mkdir(parents=True)
    output("objcopy", "--only-keep-debug", path, debug)
    output("strip", path)
    assert re.fullmatch(r"libshop.so\+0x\w+ \(after landmark\)", location(profile))
    assert "libshop.so has no line numbers" in memtrack("report", profile).stderr
    assert location(profile, "--symbols", tmp_path / "debug").endswith("shop.c:5")


def test_another_build_is_never_used(library, tmp_path):
    path, profile = library
    (tmp_path / "old").mkdir()
    path.rename(tmp_path / "old/libshop.so")
    output("cc", "-g", "-fPIC", "-shared", tmp_path / "shop.c", "-o", path)
    assert re.fullmatch(r"libshop.so\+0x\w+", location(profile))
    assert "another build-id" in memtrack("report", profile).stderr
    assert location(profile, "--symbols", tmp_path / "old").endswith("shop.c:5")


def test_a_binary_that_is_no_file_is_not_opened(saved, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    profile = saved(encode(([Frame(binary=str(tmp_path / "pipe"))], [1, 1, 1, 1], {})))
    assert location(profile) == "pipe+0x1000"
