#!/usr/bin/env python3
"""usage: fill_options.py bash|zsh|scdoc HELP-FILE TEMPLATE

Print the template with pmlaunch's options in place of the comment @OPTIONS@.
HELP-FILE is the output of pmlaunch --help, and so comes from the one option table.
"""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Option(NamedTuple):
    group: str
    names: list[str]
    value: str  # empty for a flag
    help: str

    @property
    def choices(self) -> list[str]:
        """In a value like RANK|all|none, the small words stand for themselves."""
        return [word for word in self.value.split("|") if re.fullmatch(r"[a-z][a-z0-9_-]*", word)]

    @property
    def kind(self) -> str:
        kinds = [word for word in self.value.split("|") if word in ("FILE", "DIR")]
        return kinds[0] if kinds else ""


def read_options(text: str) -> Iterator[Option]:
    """A row's help starts at a fixed column, on the next line if the names reach that far."""
    padded = re.search(r"^  -.*?\S  +", text, re.MULTILINE)
    if not padded:
        sys.exit("fill_options.py: the help lists no options")
    column = len(padded[0])
    for group, rows in re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE):
        for row, wrapped in re.findall(r"^(  -.*)\n(?:   +(.*)\n)?", rows, re.MULTILINE):
            usage, words = (row, wrapped) if wrapped else (row[:column], row[column:])
            *names, last = usage.strip().split(", ")
            name, _, value = last.partition(" ")
            yield Option(group, [*names, name], value, words)


def for_bash(text: str) -> Iterator[str]:
    for option in read_options(text):
        offer = " ".join([option.kind or "WORD", *option.choices]) if option.value else ""
        yield " ".join(f"[{name}]={shlex.quote(offer)}" for name in option.names)


def for_zsh(text: str) -> Iterator[str]:
    def escape(words: str) -> str:
        return re.sub(r"[][:\\]", r"\\\g<0>", words)

    for option in read_options(text):
        action = {"FILE": "_files", "DIR": "_files -/"}.get(option.kind, " ")
        if option.choices and not option.kind:
            action = f"({' '.join(option.choices)})"
        value = f":{escape(option.value)}:{action}" if option.value else ""
        for name in option.names:
            joint = "=" if value and name.startswith("--") else ""
            yield shlex.quote(f"*{name}{joint}[{escape(option.help)}]{value}")


def for_scdoc(text: str) -> Iterator[str]:
    def escape(words: str) -> str:
        return re.sub(r"[*_\\]|^[-#.|[:;`]", r"\\\g<0>", words)

    group = ""
    for option in read_options(text):
        if option.group != group:
            group = option.group
            yield from (f"## {group}", "")
        names = ", ".join(f"*{name}*" for name in option.names)
        yield f"{names} _{escape(option.value)}_" if option.value else names
        yield from (f"\t{escape(option.help)}", "")
    notes = text.rpartition("\n\n")[2]
    if "\n  -" not in notes:
        yield from map(escape, notes.splitlines())


def main() -> None:
    writers = {"bash": for_bash, "zsh": for_zsh, "scdoc": for_scdoc}
    if len(sys.argv) != 4 or sys.argv[1] not in writers:
        sys.exit(__doc__)
    text, template = (Path(name).read_text(encoding="utf-8") for name in sys.argv[2:])
    for line in template.splitlines():
        marker = re.fullmatch(r"(\s*)[#;] @OPTIONS@", line)
        if marker:
            print(*(marker[1] + each for each in writers[sys.argv[1]](text)), sep="\n")
        else:
            print(line)


if __name__ == "__main__":
    main()
