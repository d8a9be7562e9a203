"""The code blocks of a Markdown page, and the commands in them."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHELLS = ("sh", "console")


class Block(NamedTuple):
    language: str  # empty if it is indented, or names none
    title: str | None
    text: str
    line: int

    def commands(self):
        """In a `console` block, lines with no prompt are output."""
        lines = self.text.replace("\\\n", " ").splitlines()
        if self.language == "console":
            lines = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        lines = (re.sub(r"(^|\s)#.*", "", line) for line in lines)
        return [part.strip() for line in lines for part in line.split(" && ") if part.strip()]


def tokens_of(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def blocks_of(text):
    for token in tokens_of(text):
        if token.type in ("fence", "code_block"):
            title = re.search(r'title="(.*)"', token.info)
            language = token.info.partition(" ")[0]
            yield Block(language, title and title[1], token.content, token.map[0] + 1)
