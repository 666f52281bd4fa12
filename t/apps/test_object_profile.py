"""What a memory profile tells of Ruby's and Python's objects: classes, reachability and strings."""

import re

import pytest

from support import MB, agents
from support.objects import FILES, ON, SECRET, check_classes, of_class
from support.pprof import column, report
from support.process import wait_for
from support.tool import memtrack

DAEMON = """WSGIRestrictEmbedded On
    WSGIDaemonProcess app threads=2
    WSGIScriptAlias /app @ROOT@/www/app.py process-group=app
    """


def start(kind, httpd, daemon, conf):
    if kind == "mod_wsgi":
        return httpd("event", DAEMON + conf, ["wsgi"], FILES)
    server = agents.front(httpd, agents.PROXY, FILES, conf)
    getattr(agents, kind)(daemon, server)
    return server


@pytest.mark.parametrize("kind", ["mod_wsgi", "gunicorn", "puma"])
def test_classes_are_counted_and_garbage_is_not_retained(httpd, daemon, kind):
    server = start(kind, httpd, daemon, ON)
    check_classes(server)


def test_what_a_library_allocates_goes_by_its_name(httpd, daemon):
    server = start("puma", httpd, daemon, ON)
    server.get("/app/parse")

    def by(facet):
        rows = report("--all", "--by", facet, server.url()).get(f"by_{facet}") or []
        return column(rows, "allocated_bytes")
    wait_for(lambda: by("library").get("rack", 0) > 2 * MB, "the gem")
    assert any(name.endswith("/rack/query_parser.rb") for name in by("script"))
    assert by("package").get("rack", 0) < MB < by("package")["(application)"]


@pytest.mark.parametrize("kind, library", [("gunicorn", "django"), ("puma", "rack")])
def test_saving_merging_and_comparing_keep_classes_and_libraries(httpd, daemon, tmp_path, kind,
                                                                 library):
    def figures(*sources, command="report"):
        tables = report("--all", "--by", "class", "--by", "library", *sources, command=command)
        carts, = (row for row in tables["by_class"] if row["name"].split(".")[-1] == "Cart")
        return (carts["allocated_count"], carts["retained_count"],
                column(tables["by_library"], "allocated_bytes")[library])

    def save_round(name, carts):
        server.get("/app/parse")
        server.settle()
        server.get("/app/keep")
        server.snapshot_when(lambda now: not now["server"]["retention_pending"]
                             and of_class(server, "Cart", "retained_count") > carts, "the carts")
        memtrack("save", "-o", tmp_path / name, server.url())
        saved = figures(tmp_path / name)
        assert saved == figures(server.url())
        return saved
    server = start(kind, httpd, daemon, ON)
    first, second = save_round("first", 12000), save_round("second", 30000)
    assert first[2] > MB and second[2] > first[2] + MB
    files = tmp_path / "first", tmp_path / "second"
    memtrack("merge", "-o", tmp_path / "sum", *files)
    assert figures(tmp_path / "sum") == tuple(a + b for a, b in zip(first, second))
    assert figures(*files, command="diff") == tuple(b - a for a, b in zip(first, second))


def test_a_ruby_string_counts_once_and_with_its_contents(httpd, daemon):
    server = start("puma", httpd, daemon, ON)
    server.load(["/app/large"], each=4)
    wait_for(lambda: of_class(server, "String", "allocated_bytes") > 36 * MB, "the strings")
    assert of_class(server, "String", "allocated_bytes") < 46 * MB
    assert 17000 < of_class(server, "String", "allocated_count") < 30000


def test_rubys_collector_neither_hides_a_class_nor_leaves_the_dead_retained(httpd, daemon):
    server = start("puma", httpd, daemon, "<Location ~ keep|churn>\n" + ON + "</Location>\n")
    server.get("/app/churn")
    server.get("/app/keep")
    wait_for(lambda: of_class(server, "Cart", "retained_count") > 12000, "the carts")
    assert 720000 < of_class(server, "Scrap", "allocated_count") < 880000
    server.get("/app/forget")
    wait_for(lambda: of_class(server, "Cart", "retained_count") < 1000, "the fall")


@pytest.mark.parametrize("mode", ["Off", "Count", "Show"])
@pytest.mark.parametrize("kind", ["gunicorn", "puma"])
def test_duplicate_strings_show_no_more_than_the_directive_allows(httpd, daemon, kind, mode):
    server = start(kind, httpd, daemon, f"{ON}MemTrackProfileStrings {mode}\n")
    server.load(["/app/repeat"], each=2)
    name = "String" if kind == "puma" else "str"
    wait_for(lambda: of_class(server, name, "allocated_count") > 70000, "the strings")
    whole = report("--all", server.url())
    rows = whole.get("by_string") or []
    assert SECRET not in str(whole) and (SECRET[:6] in str(whole)) == (mode == "Show")
    assert bool(rows) == (mode != "Off")
    if rows:
        top = max(rows, key=lambda row: row["allocated_count"])
        shown = rf': "{SECRET[:16]}"\.\.\.' if mode == "Show" else ""
        assert re.fullmatch(rf"#[0-9a-f]{{8}}, {len(SECRET) + 1} bytes{shown}", top["name"])
        assert top["allocated_count"] > 30000
