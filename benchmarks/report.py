"""The figures as a Markdown table and as a chart."""

from statistics import median
from xml.sax.saxutils import escape

from benchmarks.rows import GROUPS, SYSTEM_NAMES, Row

Figures = dict[str, dict[str, list[float]]]  # by row and system: every run


def amount(value: float, unit: str = "s") -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:#.3g} {unit}"


def table(rows: list[Row], figures: Figures) -> str:
    lines = ["| Work | minidoop | Against | Result | Goal |", "|---|--:|---|--:|---|"]
    lines += ["| " + " | ".join(_cells(row, figures)) + " |" for row in rows]
    return "\n".join(lines)


def _cells(row: Row, figures: Figures) -> list[str]:
    medians = {system: median(runs) for system, runs in figures[row.name].items()}
    ours = medians["minidoop"]
    shown = [system for system in row.peers + row.others if system in medians]
    against = "; ".join(f"{SYSTEM_NAMES[s]} {amount(medians[s], row.unit)}" for s in shown)
    result, goal, met = "", "", True
    if peers := [medians[system] for system in row.peers if system in medians]:
        ratio = min(peers) / ours
        result = f"{ratio:.2f}x as {'fast' if row.unit == 's' else 'small'}"
        if row.times_as_fast:
            goal, met = f"{row.times_as_fast:g}x", ratio >= row.times_as_fast
    elif row.baseline:
        usual = median(figures[row.baseline]["minidoop"])
        against, result = f"the usual {amount(usual)}", f"{ours / usual:.2f}x the time"
        if row.at_most:
            goal, met = f"at most {row.at_most:g}x", ours / usual <= row.at_most
    elif row.at_most:
        goal, met = f"under {row.at_most:g} s", ours <= row.at_most
    verdict = goal if met else f"{goal}: **missed**"
    return [row.title, amount(ours, row.unit), against, result, verdict]


def chart(figures: Figures) -> str:
    """For each job, a bar for minidoop and one for its fastest peer, which sets the scale."""
    rows = [row for row in GROUPS["jobs"] if row.name in figures]
    shapes = []
    for number, row in enumerate(rows):
        medians = {system: median(runs) for system, runs in figures[row.name].items()}
        peer = min(row.peers, key=medians.__getitem__)
        longest, top = max(medians[peer], medians["minidoop"]), 14 + 44 * number
        shapes.append(f'<text x="12" y="{top + 21}">{escape(row.title)}</text>')
        for y, system, colour in ((top, "minidoop", "#1a6fd1"), (top + 17, peer, "#a9b1ba")):
            width = 290 * medians[system] / longest
            label = f"{SYSTEM_NAMES[system]} {amount(medians[system])}"
            shapes.append(
                f'<rect x="280" y="{y}" width="{width:.0f}" height="14" fill="{colour}"/>'
            )
            shapes.append(f'<text x="{286 + width:.0f}" y="{y + 12}">{label}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{16 + 44 * len(rows)}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
