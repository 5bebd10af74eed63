"""Results as Markdown tables and a chart."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.result import Result


def _cell(result: Result) -> str:
    value = f"{result.value:.2f}" if result.target else f"{result.value:g}"
    return f"{value if result.met else f'**{value}, missed**'}<br>{result.detail}"


def draw(costs: Sequence[Result], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    measures = list(dict.fromkeys(result.measure for result in costs))
    frameworks = list(dict.fromkeys(result.subject for result in costs))
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(measures)
    for number, measure in enumerate(measures):
        values = [result.value for result in costs if result.measure == measure]
        places = [index - 0.4 + width * (number + 0.5) for index in range(len(values))]
        bars = axes.bar(places, values, width, label=measure.split()[2])
        axes.bar_label(bars, fmt="%.2f", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(frameworks)), frameworks)
    axes.set_ylabel("median turn / bare framework")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(measures), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def publish(results: Sequence[Result], page: Path) -> None:
    """Rewrite the page's row for each measure that was run, and the chart if it shows them."""
    lines = page.read_text().splitlines()
    for measure in dict.fromkeys(result.measure for result in results):
        row = [result for result in results if result.measure == measure]
        target = f"{'≥' if row[0].at_least else '≤'} {row[0].target:g}"
        [index] = [n for n, line in enumerate(lines) if line.startswith(f"| {measure} |")]
        lines[index] = f"| {' | '.join([measure, target, *map(_cell, row)])} |"
    page.write_text("\n".join(lines) + "\n")
    if costs := [result for result in results if result.measure.endswith(" / bare")]:
        draw(costs, page.with_suffix(".svg"))
