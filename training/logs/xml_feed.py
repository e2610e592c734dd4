"""Product feeds in RSS or Atom, as Merchant Center takes them, rewritten as JSON Lines."""

import re
from collections import defaultdict
from pathlib import Path
from typing import IO, Never
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import orjson

from training.logs.errors import LogError

ITEM_TAGS = ("item", "entry", "product")
MAX_DEPTH = 50


def is_xml(start: bytes) -> bool:
    """Zeros and byte-order marks are dropped, so that UTF-16 is recognised too."""
    markup = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return bool(re.match(rb"<[?!]|<[\w:]+(?:\s[^<>]*)?>\s*<", markup))


def copy_items(path: Path, source: IO[bytes], copy: Path) -> None:
    """Write each item on the line on which it starts, where it can, so that errors name that."""
    parser = expat.ParserCreate()
    parser.buffer_text = True
    with copy.open("wb") as file:
        items = _ItemWriter(path, parser, file)
        parser.StartDoctypeDeclHandler = items.refuse_doctype
        parser.StartElementHandler, parser.EndElementHandler = items.start, items.end
        parser.CharacterDataHandler = items.text
        try:
            parser.ParseFile(source)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise LogError(f"{path} is not well-formed XML ({error}); export it again.") from None
    if not items.lines:
        raise LogError(f"{path} is XML with no <item> or <entry>; give an RSS or Atom feed.")


class _ItemWriter:
    """Holds one item at a time."""

    def __init__(self, path: Path, parser: expat.XMLParserType, file: IO[bytes]) -> None:
        self.path, self.parser, self.file = path, parser, file
        self.builder = TreeBuilder()
        self.depth = self.lines = 0

    def refuse_doctype(self, name: str, *_: object) -> Never:
        if name.casefold() == "html":
            raise LogError(
                f"{self.path} is a web page, not a feed. Did the download need a log-in?"
            )
        # Entities can be declared only in a DOCTYPE, so without one none is ever expanded.
        raise LogError(f"{self.path} has a DOCTYPE, which no product feed needs; remove it.")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.depth:
            if tag.rpartition(":")[2].lower() not in ITEM_TAGS:
                return
            skipped = max(self.parser.CurrentLineNumber - self.lines - 1, 0)
            self.file.write(b"{}\n" * skipped)
            self.builder, self.lines = TreeBuilder(), self.lines + skipped + 1
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LogError(f"{self.path} nests an item's elements over {MAX_DEPTH} deep.")
        self.builder.start(tag, attributes)

    def text(self, text: str) -> None:
        if self.depth:
            self.builder.data(text)

    def end(self, tag: str) -> None:
        if self.depth:
            element, self.depth = self.builder.end(tag), self.depth - 1
            if not self.depth:
                fields = _fields(element)
                record = {name: texts if texts[1:] else texts[0] for name, texts in fields.items()}
                self.file.write(orjson.dumps(element.attrib | record) + b"\n")


def _fields(element: Element) -> dict[str, list[str]]:
    """The price in `shipping` is `shipping.price`. `g:title` outranks the feed's own `title`."""
    plain, prefixed = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for child in element:
        prefix, _, name = child.tag.rpartition(":")
        fields = prefixed if prefix else plain
        if len(child) and name not in ("title", "description", "summary"):
            for inner, texts in _fields(child).items():
                fields[f"{name}.{inner}"] += texts
        else:
            fields[name].append(" ".join(child.itertext()).strip() or child.get("href", ""))
    return plain | prefixed
