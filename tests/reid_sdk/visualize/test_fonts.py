"""A name in any script is drawn in a font that has it, or else spelt in Latin letters."""

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from reid_sdk.images import decode
from reid_sdk.visualize import annotate, fonts
from reid_sdk.visualize.plots import plotting
from reid_sdk.visualize.sheets import Tile, write_sheet


def on_sheet(name, path):
    write_sheet([[Tile(None, [name])]], path, name)
    return decode(path)


def on_video(name, path):
    rows = [{"person": 1, "name": name, "box": box} for box in ([5, 40, 30, 60], [99, 0, 120, 9])]
    return annotate.draw(np.zeros((60, 99, 3), np.uint8), rows)


def on_plot(name, path):
    with plotting(path, (2, 1)) as figure:
        axes = figure.subplots()
        axes.set_yticks([0], [name])
        axes.set_title(name)
    return decode(path)


def write_font(path, letters):
    """Each letter is a bar of another width."""
    glyphs = {}
    for at, name in enumerate([".notdef", *(f"uni{ord(letter):X}" for letter in letters)]):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        for corner in (0, 700), (300 * at + 1, 700), (300 * at + 1, 0):
            pen.lineTo(corner)
        pen.closePath()
        glyphs[name] = pen.glyph()
    font = FontBuilder(1000)
    font.setupGlyphOrder([*glyphs])
    font.setupCharacterMap({ord(letter): f"uni{ord(letter):X}" for letter in letters})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Bars", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return path


@pytest.fixture
def installed(monkeypatch):
    def forget():
        for function in (fonts.legible, fonts._installed_fonts, annotate._tag):
            function.cache_clear()

    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: paths)
    paths = []
    forget()
    yield paths
    forget()


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("drawn", [on_sheet, on_video, on_plot])
@pytest.mark.parametrize("has_font", [True, False])
def test_a_chinese_name_is_legible(drawn, has_font, installed, tmp_path):
    (damaged := tmp_path / "a.ttf").write_text("no font")
    installed += [damaged, write_font(tmp_path / "LastResort.ttf", "明王")]
    installed += [write_font(tmp_path / "bars.ttf", "王明")] * has_font
    name, other, latin = (drawn(text, tmp_path / "a.png") for text in ("王明", "明王", "WangMing"))
    assert not np.array_equal(name, other)  # as empty boxes would be
    assert np.array_equal(name, latin) != has_font


def test_letters_that_our_font_has_stay_as_they_are(installed, caplog):
    fonts._report_missing_font.cache_clear()
    assert fonts.legible("Zoë Иван\n王") == ("Zoë Иван\nWang", fonts.own_font())
    assert "install a font" in caplog.text
