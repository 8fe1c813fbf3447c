"""The figures as Markdown, aligned so that a terminal shows them well too."""

from collections.abc import Sequence

from amphibox.bench.figures import PLATFORMS, Figure
from amphibox.bench.results import Results

VERDICTS = {True: "met", False: "**missed**", None: ""}
TEXT_COLUMNS = ("Name", "One operation", "Against", "Verdict")


def amount(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def ratio(value: float | None) -> str:
    """Precise enough to tell 1.01 from 1.014."""
    if value is None:
        return ""
    return f"{value:.3f}" if value < 2 else f"{value:.2f}" if value < 10 else f"{value:,.0f}"


def _exits(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" if value < 10 else amount(value)


def _cells(figure: Figure, platforms: Sequence[str]) -> dict[str, str]:
    row, subject, reference = figure.row, figure.subject, figure.reference
    targets = [] if row.target is None else [f"{row.target:.2f}"]
    targets += [] if row.exit_target is None else [f"{row.exit_target} exits"]
    cells = {
        "Name": f"`{row.name}`",
        "One operation": row.work,
        "Against": row.against,
        "Reference": amount(reference.ticks) if reference else "absent",
        "Amphibox": amount(subject.ticks) if subject else "absent",
        "Ratio": ratio(figure.ratio),
        "Target": ", ".join(targets),
        "Verdict": VERDICTS[figure.is_met],
        "Exits": _exits(subject.exits if subject else None),
        "Time ratio": "" if figure.time_ratio is None else f"{figure.time_ratio:.2f}",
    }
    for platform in platforms:
        is_absent = platform in figure.rivals and figure.rivals[platform] is None
        cell = "absent" if is_absent else ratio(figure.relative(figure.rivals.get(platform)))
        cells[f"gVisor {platform}"] = cell
    return cells


def _aligned(rows: Sequence[dict[str, str]]) -> list[str]:
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}

    def line(cells: dict[str, str]) -> str:
        padded = (
            cells[title].ljust(width) if title in TEXT_COLUMNS else cells[title].rjust(width)
            for title, width in widths.items()
        )
        return f"| {' | '.join(padded)} |"

    rule = {
        title: "-" * (width - 1) + ("-" if title in TEXT_COLUMNS else ":")
        for title, width in widths.items()
    }
    return [line({title: title for title in widths}), line(rule), *map(line, rows)]


def _footnotes(figures: Sequence[Figure]) -> list[str]:
    names: dict[str, list[str]] = {}
    for figure in figures:
        for note in figure.notes:
            names.setdefault(note, []).append(f"`{figure.row.name}`")
    return [f"- {', '.join(listed)}: {note}." for note, listed in names.items()]


def caption(results: Results) -> str:
    if results.is_counting:
        return f"Instructions of all layers for one operation, on the {results.machine} machine"
    whose = "this computer" if results.machine == "host" else f"the {results.machine} machine"
    return f"Cycles of the TSC for one operation, on {whose}; the targets are for instructions"


def render(figures: Sequence[Figure], results: Results, rounds: int) -> str:
    platforms = [name for name in PLATFORMS if any(name in figure.rivals for figure in figures)]
    heading = f"{caption(results)}. Medians of {rounds} round{'s' * (rounds != 1)}."
    paragraphs = [[heading], _aligned([_cells(figure, platforms) for figure in figures])]
    paragraphs.append(_footnotes(figures))
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
