"""The manual's links lead somewhere, and it names all that the product has."""

import re
import sys

import pytest

from support import paths, samples
from support.pages import links, prose
from support.process import output

DOCS = paths.SOURCE / "docs"
PAGES = [paths.SOURCE / "README.md", *sorted(DOCS.glob("*.md"))]
INTERNALS = sorted(DOCS.glob("internals/*.md"))
OPTION = r"--[a-z][a-z-]*"


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


@pytest.mark.parametrize("page", [*PAGES, *INTERNALS, paths.SOURCE / "CHANGELOG.md"],
                         ids=lambda page: str(page.relative_to(paths.SOURCE)))
def test_a_page_is_finished_and_its_links_resolve(page):
    assert not re.findall(r"@[A-Z]+@", page.read_text())
    assert [(target.name, anchor) for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {target for target, _ in links(readme)}


def test_the_architecture_leads_to_every_page_of_internals():
    start = DOCS / "internals/architecture.md"
    assert set(INTERNALS) - {start} <= {target for target, _ in links(start)}


def test_every_page_that_a_source_file_names_exists():
    files = [paths.SOURCE / "quickstart", paths.SOURCE / "Makefile.am",
             *(path for pattern in ("src/**/*.[ch]", "t/**/*.py", "t/**/*.c", "t/*.am")
               for path in paths.SOURCE.glob(pattern))]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named and [name for name in named if not (paths.SOURCE / name).exists()] == []


def test_the_reference_of_fields_is_current():
    written = output(sys.executable, paths.SOURCE / "t/fields.py")
    assert (DOCS / "fields.md").read_text() == written, "run: make fields"


def test_every_measure_and_log_column_is_explained():
    tables = (DOCS / "fields.md").read_text() + (DOCS / "logs.md").read_text()
    first_cells = " ".join(re.findall(r"(?m)^\| ([^|]*)", tables))
    assert [name for name in samples.COLUMNS if f"`{name}`" not in first_cells] == []


def test_the_changelogs_and_the_man_page_have_this_version():
    versions = {re.search(r"\d+\.\d+\.\d+", (paths.SOURCE / name).read_text())[0]
                for name in ("configure.ac", "CHANGELOG.md", "debian/changelog", "docs/memtrack.1")}
    assert len(versions) == 1


def test_the_man_page_has_the_commands_and_options_of_the_tool():
    manual = (DOCS / "memtrack.1").read_text().replace(r"\-", "-")
    commands = re.findall(r"(?m)^  ([a-z]+)  ", output(paths.TOOL, "--help"))
    assert sorted(commands) == sorted(re.findall(r"(?m)^\.SS memtrack (\w+)", manual))
    helps = "".join(output(paths.TOOL, command, "--help") for command in commands)
    assert set(re.findall(OPTION, helps)) - {"--usage"} == set(re.findall(OPTION, manual))
