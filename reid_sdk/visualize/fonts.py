"""Choosing the font for a name, so that no script is drawn as empty boxes."""

from __future__ import annotations

import logging
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont

log = logging.getLogger(__name__)
_sized = cache(ImageFont.truetype)


@lru_cache(4096)
def legible(text: str) -> tuple[str, Path]:
    """`text`, and a font that has all of it. Without one, what ours lacks is transliterated."""
    own = own_font()
    if text.isascii():  # the font manager takes seconds to import for the first time
        return text, own
    from anyascii import anyascii
    from matplotlib.font_manager import get_font

    has = get_font(own).get_char_index
    if all(has(ord(letter)) for letter in text.replace("\n", "")):
        return text, own
    for path in _installed_fonts():
        with suppress(OSError, RuntimeError):  # a damaged file, or one that FreeType cannot read
            font = get_font(path)
            if font.scalable and all(font.get_char_index(ord(c)) for c in "".join(text.split())):
                return text, path
    _report_missing_font()
    return "".join(c if c == "\n" or has(ord(c)) else anyascii(c) for c in text), own


def own_font() -> Path:
    """Matplotlib's has the accented, Greek, Cyrillic and Arabic letters that Pillow's lacks."""
    import matplotlib

    return Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")


def for_pillow(text: str, size: int) -> tuple[str, ImageFont.FreeTypeFont]:
    """As one line."""
    text, path = legible(" ".join(text.split()))
    return text, _sized(path, size)


@cache
def _report_missing_font() -> None:
    log.warning("A name is drawn in Latin letters. For its own, install a font such as Noto's.")


@cache
def _installed_fonts() -> list[Path]:
    """Plain ones first. A "last resort" font has a box for every letter."""
    from matplotlib.font_manager import findSystemFonts

    paths = [path for path in map(Path, findSystemFonts()) if "lastresort" not in path.name.lower()]
    return sorted(paths, key=lambda p: ("Regular" not in p.name, "Sans" not in p.name, p.name))
