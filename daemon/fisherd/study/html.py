"""Parts of a self-contained HTML report. Every piece of text is escaped on the way in."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from fisherd.domain import CHIP_HEIGHT, CHIP_WIDTH, Floats
from fisherd.system.file_names import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; color: #1d232b; background: #fff }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dae1 }
table { border-collapse: collapse; display: block; overflow-x: auto;
        font-variant-numeric: tabular-nums }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left }
th { border-bottom: 1px solid #d5dae1 }
.plot { max-width: 100%; width: 30rem }
.row { display: flex; flex-wrap: wrap; gap: .4rem; margin: .4rem 0 }
figure { margin: 0; width: 92px; font-size: .75rem; text-align: center; overflow-wrap: anywhere }
figure img { width: 92px; height: 112px; display: block }
.wrong figcaption { color: #b3261e; font-weight: 600 }
"""


def text(value: object) -> str:
    return escape(printable(str(value)))


def document(title: str, parts: Iterable[str]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f'<link rel="icon" href="data:,"><title>{text(title)}</title><style>{_STYLE}</style>'
    return f'<!doctype html>\n<html lang="en">{head}<h1>{text(title)}</h1>\n' + "\n".join(parts)


def section(title: str, words: str) -> str:
    return f"<h2>{text(title)}</h2><p>{text(words)}</p>"


def paragraph(words: str) -> str:
    return f"<p>{text(words)}</p>"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{text(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line(header, 'th')}{''.join(line(row, 'td') for row in rows)}</table>"


def _image(png: io.BytesIO, description: str, kind: str = "") -> str:
    data = base64.b64encode(png.getvalue()).decode()
    return f'<img class="{kind}" alt="{text(description)}" src="data:image/png;base64,{data}">'


def chip(values: Floats, caption: str, *, stretch: bool = False, wrong: bool = False) -> str:
    if stretch:
        values = 127.5 + 127.5 * values / (np.abs(values).max() + 1e-12)
    png, grey = io.BytesIO(), values.reshape(CHIP_HEIGHT, CHIP_WIDTH).clip(0, 255).astype(np.uint8)
    Image.fromarray(grey).save(png, "PNG")
    inside = f"{_image(png, caption)}<figcaption>{text(caption)}</figcaption>"
    return f'<figure class="{"wrong" * wrong}">{inside}</figure>'


def row(figures: Iterable[str]) -> str:
    return f'<div class="row">{"".join(figures)}</div>'


def axes(title: str, x: str, y: str, height: float = 3.5) -> Axes:
    new = Figure((5, height), layout="constrained").add_subplot(title=title, xlabel=x, ylabel=y)
    new.spines[["top", "right"]].set_visible(False)
    return new


def plot(drawn: Axes) -> str:
    if drawn.get_legend_handles_labels()[0]:
        drawn.legend(frameon=False)
    png = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of empty axes, with very small inputs
        drawn.figure.savefig(png, format="png", dpi=130)  # type: ignore[union-attr]
    return _image(png, drawn.get_title(), "plot")
