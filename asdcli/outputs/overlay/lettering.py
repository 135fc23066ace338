"""Text as a mask, in whichever installed fonts have its letters."""

import os
import textwrap
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LINE = 1.35  # a line's height, in text sizes

_FOLDERS = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    *("$WINDIR/Fonts", "$LOCALAPPDATA/Microsoft/Windows/Fonts"),
)
_FAVOURITES = ("notosans-bold", "liberationsans-bold", "arial bold", "arialbd", "dejavusans-bold")
_STYLES = ("italic", "oblique", "mono", "serif", "light", "thin", "condensed", "narrow", "math")
_BUILT_IN = ""  # Pillow's own font, which has ASCII only
_NO_LETTER = "\U0010ffff"


@lru_cache(maxsize=1024)
def letter(text: str, size: int) -> np.ndarray:
    """How much of each pixel one line of text covers, from 0 to 255."""
    runs = [(_font(path, size), part) for path, part in _runs(text)]
    height = round(size * LINE)
    image = Image.new("L", (text_width(text, size) + 1, height))
    draw, left = ImageDraw.Draw(image), 0.0
    for font, part in runs:
        draw.text((left, round(height / 2 + 0.36 * size)), part, 255, font, anchor="ls")
        left += font.getlength(part)
    return np.asarray(image)


@lru_cache(maxsize=1024)
def text_width(text: str, size: int) -> int:
    return round(sum(_font(path, size).getlength(part) for path, part in _runs(text)))


@lru_cache(maxsize=1024)
def shorten(text: str, size: int, width: int) -> str:
    """As much of the text as fits."""
    if text_width(text, size) <= width:
        return text
    text = text[: max(4 * width // size, 1)]  # no letter is narrower than a quarter of its size
    while len(text) > 1 and text_width(text + "…", size) > width:
        text = text[:-1]
    return text.rstrip() + "…"


@lru_cache(maxsize=256)
def wrap(text: str, size: int, width: int, most: int = 3) -> list[str]:
    columns = max(int(0.9 * len(text) * width / max(text_width(text, size), 1)), 2)
    lines = textwrap.wrap(text, columns, max_lines=most, placeholder="…")
    return [shorten(line, size, width) for line in lines]


def has_letters(text: str) -> bool:
    """Whether the installed fonts can show all of the text."""
    return all(_font_with(character) is not None for character in text)


def _runs(text: str) -> list[tuple[str, str]]:
    """The text in as few fonts as possible, since letters join and reorder only within one."""
    paths = [_font_with(character) or _BUILT_IN for character in text]
    for path in dict.fromkeys(paths):
        if all(_covers(path, character) for character in text):
            return [(path, text)]
    runs: list[tuple[str, str]] = []
    for path, character in zip(paths, text, strict=True):
        if runs and (runs[-1][0] == path or (character == " " and _covers(runs[-1][0], " "))):
            runs[-1] = (runs[-1][0], runs[-1][1] + character)
        else:
            runs.append((path, character))
    return runs


@cache
def _font_with(character: str) -> str | None:
    return next((path for path in _installed() if _covers(path, character)), None)


@cache
def _installed() -> list[str]:
    """Font files, the most legible first."""

    def rank(path: Path) -> tuple[int, int, bool, bool, str]:
        name = path.stem.lower()
        favourite = _FAVOURITES.index(name) if name in _FAVOURITES else len(_FAVOURITES)
        styles = sum(style in name for style in _STYLES)
        return favourite, styles, "sans" not in name, "bold" not in name, name

    folders = (Path(os.path.expandvars(folder)).expanduser() for folder in _FOLDERS)
    files = (path for folder in folders for path in folder.rglob("*.[oOtT][tT][fFcC]"))
    # macOS's LastResort claims every letter, and draws a box for each.
    paths = [str(path) for path in sorted(files, key=rank) if path.stem != "LastResort"]
    favourites = sum(Path(path).stem.lower() in _FAVOURITES for path in paths)
    return [*paths[:favourites], _BUILT_IN, *paths[favourites:]]


@cache
def _covers(path: str, character: str) -> bool:
    try:
        font = _font(path, 16)
        # Pillow shows no character map, but a font draws every letter that it lacks alike.
        own, missing = (font.getmask(c) for c in (character, _NO_LETTER))
    except OSError:  # damaged, or a bitmap font of another size
        return False
    return character == " " or own.size != missing.size or bytes(own) != bytes(missing)


@lru_cache(maxsize=32)
def _font(path: str, size: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(size) if path == _BUILT_IN else ImageFont.truetype(path, size)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font
