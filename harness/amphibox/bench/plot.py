"""The ratios as SVG: bars from 1 on a logarithmic axis, and a mark at each target."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from amphibox.bench import table
from amphibox.bench.figures import PLATFORMS, Figure

WIDTH = 860
LEFT = 270
RIGHT = 60
TOP = 78
BOTTOM = 16
BAR = 12
GAP = 10
MARGIN = 12
LEGEND_STEP = 150

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = {"Amphibox": "#0072b2", "gVisor ptrace": "#e69f00", "gVisor kvm": "#cc79a7"}
TARGET = 'stroke="#000" stroke-width="2"'


class Axis(NamedTuple):
    """From one power of ten to another."""

    first: int
    last: int

    def place(self, ratio: float) -> float:
        share = (math.log10(ratio) - self.first) / (self.last - self.first)
        return round(LEFT + share * (WIDTH - LEFT - RIGHT), 1)


def _bars(figure: Figure) -> dict[str, float | None]:
    rivals = {f"gVisor {name}": figure.relative(rival) for name, rival in figure.rivals.items()}
    return {"Amphibox": figure.ratio} | rivals


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def _line(x: float, top: float, bottom: float, style: str) -> str:
    return f'<line x1="{x}" x2="{x}" y1="{top}" y2="{bottom}" {style}/>'


def _box(x: float, y: float, width: float, series: str) -> str:
    size = f'width="{width:.1f}" height="{BAR - 1}"'
    return f'<rect x="{x}" y="{y}" {size} fill="{COLOURS[series]}"/>'


def _legend(figures: Sequence[Figure]) -> Iterator[str]:
    shown = [name for name in PLATFORMS if any(name in figure.rivals for figure in figures)]
    x, y = MARGIN, 3 * MARGIN
    for series in ("Amphibox", *(f"gVisor {name}" for name in shown)):
        yield _box(x, y, BAR, series) + _text(x + 1.5 * BAR, y + BAR - 2, series)
        x += LEGEND_STEP
    yield _line(x, y, y + BAR, TARGET) + _text(x + BAR, y + BAR - 2, "target")


def _group(figure: Figure, axis: Axis, top: int) -> Iterator[str]:
    row = figure.row
    one = axis.place(1)
    target = one if row.target is None else axis.place(row.target)
    yield _text(MARGIN, top + BAR - 2, f"{row.name} / {row.against}")
    for position, (series, ratio) in enumerate(_bars(figure).items()):
        y = top + position * BAR
        end = one if ratio is None else axis.place(ratio)
        if ratio is not None:
            yield _box(min(one, end), y, max(abs(end - one), 1), series)
        label = "absent" if ratio is None else table.ratio(ratio)
        yield _text(max(one, end, target) + BAR / 2, y + BAR - 2, label)
    if row.target is not None:
        yield _line(target, top - 2, top + BAR + 1, TARGET)


def render(figures: Sequence[Figure], caption: str) -> str:
    ratios = [ratio for figure in figures for ratio in _bars(figure).values() if ratio]
    axis = Axis(
        math.floor(math.log10(min([0.1, *ratios]))), math.ceil(math.log10(max([10, *ratios])))
    )
    groups: list[str] = []
    top = TOP
    for figure in figures:
        groups += _group(figure, axis, top)
        top += len(_bars(figure)) * BAR + GAP
    grid = []
    for power in range(axis.first, axis.last + 1):
        x = axis.place(10.0**power)
        grid.append(_line(x, TOP - GAP / 2, top, f'stroke="{"#ddd" if power else "#888"}"'))
        grid.append(_text(x, TOP - GAP, f"{10.0**power:g}", "middle"))
    size = f'width="{WIDTH}" height="{top + BOTTOM}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">',
        f'<rect {size} fill="#fff"/>',
        _text(MARGIN, 2 * MARGIN - 2, f"{caption}. Ratios to the reference: less is better."),
        *_legend(figures),
        *grid,
        *groups,
        "</svg>",
    ]
    return "\n".join(parts) + "\n"
