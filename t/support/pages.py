"""Reads the Markdown pages of the manual."""

import re


def prose(page):
    return re.sub(r"(?ms)^ *```.*?```", "", page.read_text())


def links(page):
    """The targets within the project, each as a path and an anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]
