"""Prints docs/fields.md. Run `make fields` to write it.

The schema gives each field's name and type. Its meaning is the comment after its member in
snapshot.h, and a measure's is in its row of measures.h."""

import re
import subprocess
from pathlib import Path
from typing import Iterator, NamedTuple

SOURCES = Path(__file__).resolve().parents[1] / "src"
COMMENT = r"/\*((?:(?!\*/).)*)\*/"
TYPES = {"MT_NUMBER": "integer", "MT_REAL": "number", "MT_FLAG": "boolean", "MT_TEXT": "text",
         "MT_NUMBERS": "list of integers", "MT_TEXTS": "list of texts"}
# Any other section has the name of the first field that leads to it.
TITLES = {"mt_history": "Histories", "mt_backend_sizing": "Sizing of a backend"}
INTRODUCTION = """\
<!-- Written by "make fields", from the comments in src/model/snapshot.h. -->
# Fields of ?json and ?auto

`?json` on the [status page](status-page.md) gives one [snapshot](#the-snapshot) of all that the
module knows. Times are Unix seconds, and what was not measured is `null`. New fields may appear;
`format` changes only if one changes its meaning.

`?auto` has the same as `Key: value` lines, without traces. A key is the field's path in CamelCase,
with `server` left out, as in `Route[0]PeakBytesMax`. A history is one line of sizes between commas.
What was not measured has no line.

## Measures

`MEASURE` below stands for each of these.

| Measure | Meaning |
|---|---|"""


class Field(NamedTuple):
    name: str
    type: str
    member: str
    detail: str  # the name of its array of choices, or of its schema


class Schema(NamedTuple):
    struct: str
    fields: list[Field]


def expanded() -> str:
    """schema.c with its macros expanded, and then the measures. It needs no other header."""
    text = "".join((SOURCES / name).read_text() for name in ("base/measures.h", "model/schema.c"))
    text += "#define ROW(constant, name, unit, source, title, meaning) MEASURE(name, meaning)\n"
    text = re.sub(r"(?m)^#include .*", "", text) + "MT_MEASURES(ROW)\n"
    return subprocess.run(["cpp", "-P"], input=text, text=True, check=True,
                          stdout=subprocess.PIPE).stdout.replace('" "', "")


def read_schemas(source: str) -> dict[str, Schema]:
    row = (r'\.name = \("(\w+)"\), \.type = \((\w+)\), \.offset = offsetof\(\w+, ([^)]*)\),'
           r"(?: \.\w+ = &?\((\w+)\))?")
    return {name: Schema(struct, [Field(*found) for found in re.findall(row, body)])
            for name, struct, body
            in re.findall(r"(?s)mt_schema (\w+) = \{sizeof\((\w+)\)(.*?);", source)}


def read_structs() -> dict[str, tuple[str, str]]:
    """The comment above each struct of the snapshot, and its body."""
    pattern = rf"(?s)(?:{COMMENT}\n)?typedef struct \{{\n(.*?)\n\}} (\w+);"
    return {name: (comment, body) for comment, body, name
            in re.findall(pattern, (SOURCES / "model/snapshot.h").read_text())}


def sentence(comment: str) -> str:
    """Without the C type with which a list's comment begins, and with names set as code."""
    text = " ".join(re.sub(r"\n\s*\*", " ", comment).split())
    text = re.sub(r"^(mt_\w+|int64_t|const char \*)([,:] |$)", "", text)
    text = re.sub(r"\b(NULL|absent)\b", "null", text)
    text = re.sub(r'"([^"]+)"|\b((?!mod_)[a-z]+_\w+|null|MemTrack\w+)\b',
                  lambda found: f"`{found[1] or found[2]}`", text)
    return text if text.startswith(("httpd", "mod_", "malloc")) else text[:1].upper() + text[1:]


def names(fields: list[Field]) -> str:
    """An array with an item for each measure has one name, such as MEASURE_sum."""
    shown = [re.sub(r"\[MT_(\w+)\]|.", lambda found: (found[1] or "").lower(), field.member)
             for field in fields]
    return ", ".join(dict.fromkeys(
        f"`{field.name.replace(measure, 'MEASURE', 1) if measure else field.name}`"
        for field, measure in zip(fields, shown)))


class Page:
    def __init__(self) -> None:
        self.source = expanded()
        self.schemas = read_schemas(self.source)
        self.structs = read_structs()
        self.sections = [self.schemas["mt_snapshot_schema"]]
        self.titles = {"mt_snapshot": "The snapshot"}

    def type_of(self, field: Field) -> str:
        """Also gives a section to the struct that it refers to."""
        if field.type in TYPES:
            return TYPES[field.type]
        if field.type == "MT_CHOICE":
            [choices] = re.findall(rf"\b{field.detail}\[\] = \{{([^}}]*)", self.source)
            return ", ".join(f"`{choice}`" for choice in re.findall(r'"(.*?)"', choices))
        schema = self.schemas[field.detail]
        if schema.struct not in self.structs:
            return f"object of {names(schema.fields)}"
        if schema not in self.sections:
            self.sections.append(schema)
        title = self.titles.setdefault(schema.struct, TITLES.get(schema.struct, field.name))
        link = f"[{title}](#{title.lower().replace(' ', '-')})"
        return f"list of {link}" if field.type == "MT_LIST" else link

    def rows(self, schema: Schema) -> Iterator[str]:
        """One for each declaration. A comment on a line of its own heads those that follow."""
        pattern = rf"(?s)\s*(?:{COMMENT}\s*)?([^;/]+);(?: +{COMMENT})?"
        missing = set(schema.fields)
        for heading, declaration, comment in re.findall(pattern, self.structs[schema.struct][1]):
            members = re.findall(r"(\w+)(?:\[\w+\])?(?:,|$)", declaration)
            fields = [field for field in schema.fields
                      if re.split(r"[.[]", field.member)[0] in members]
            if not fields:
                continue
            if heading:
                yield f"| | | **{sentence(heading)}** |"
            if comment or fields[0].type in ("MT_STRUCT", "MT_LIST"):
                missing -= set(fields)
            yield f"| {names(fields)} | {self.type_of(fields[0])} | {sentence(comment)} |"
        if missing:
            raise SystemExit(f"snapshot.h: no comment after {names(sorted(missing))} "
                             f"in {schema.struct}")

    def lines(self) -> Iterator[str]:
        yield INTRODUCTION
        for name, meaning in re.findall(r'MEASURE\((\w+), "(.*?)"\)', self.source):
            yield f"| `{name}` | {meaning} |"
        for schema in self.sections:  # which grows meanwhile
            yield f"\n## {self.titles[schema.struct]}\n"
            if about := sentence(self.structs[schema.struct][0]):
                yield f"{about}\n"
            yield "| Field | Type | Meaning |\n|---|---|---|"
            yield from self.rows(schema)


if __name__ == "__main__":
    print("\n".join(Page().lines()))
