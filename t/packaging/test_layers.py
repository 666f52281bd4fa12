"""The sources keep to the layers of docs/internals/architecture.md."""

import graphlib
import re

from support import paths

SOURCES = paths.SOURCE / "src"
CORE = {"base", "account", "probe", "inspect", "runtime", "growth"}
MAY_USE = {
    "base": set(),
    "growth": {"base"},
    "account": {"base", "growth"},
    "probe": {"base", "account"},
    "inspect": {"base", "account", "probe"},
    "runtime": {"base", "account", "probe", "inspect"},
    "agent": CORE,
    "model": {"base", "growth"},
    "store": {"base", "growth", "model"},
    "format": {"base", "growth", "model"},
    "html": {"base", "growth", "model", "format"},
    "collector": {"base", "growth", "model", "store", "format"},
    "cli": {"base", "growth", "model", "format", "html"},
    "httpd": CORE | {"agent", "model", "store", "format", "html", "collector"},
}


def uses():
    """For each unit, a source and its header together, the others that it includes."""
    units = {}
    for path in SOURCES.rglob("*.[ch]"):
        name = str(path.relative_to(SOURCES).with_suffix(""))
        included = re.findall(r'(?m)^#include "(\w+/[\w/]+)\.h"', path.read_text())
        units.setdefault(name, set()).update(set(included) - {name})
    assert len(units) > 50
    return units


def folder(unit):
    return unit.partition("/")[0]


def test_a_folder_uses_only_those_below_it():
    assert [(unit, other) for unit, others in uses().items() for other in others
            if folder(other) not in MAY_USE[folder(unit)] | {folder(unit)}] == []


def test_no_files_include_each_other_in_a_circle():
    units = uses()
    assert set(graphlib.TopologicalSorter(units).static_order()) == set(units)


def test_only_the_public_header_is_in_include():
    assert [path.name for path in (paths.SOURCE / "include").rglob("*.h")] == ["mod_memtrack.h"]
