"""Results as Markdown tables and a chart."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.result import Result

START, END = "<!-- results -->", "<!-- end of results -->"


def _cell(result: Result) -> str:
    value = f"{result.value:.2f}" if result.target else f"{result.value:g}"
    return f"{value if result.met else f'**{value}, missed**'}<br>{result.detail}"


def tables(results: Sequence[Result]) -> str:
    """One table for each set of subjects, with a row for each measure."""
    measures: dict[str, list[Result]] = {}
    for result in results:
        measures.setdefault(result.measure, []).append(result)
    groups: dict[tuple[str, ...], list[str]] = {}
    for measure, row in measures.items():
        subjects = tuple(result.subject for result in row)
        heading = [
            " | ".join(["Measure", "Target", *subjects]),
            " | ".join(["---"] * (len(row) + 2)),
        ]
        target = f"{'≥' if row[0].at_least else '≤'} {row[0].target:g}"
        groups.setdefault(subjects, heading).append(" | ".join([measure, target, *map(_cell, row)]))
    return "\n\n".join("\n".join(f"| {line} |" for line in lines) for lines in groups.values())


def draw(results: Sequence[Result], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    costs = [result for result in results if result.measure.endswith(" / bare")]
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
    before, _, rest = page.read_text().partition(START)
    page.write_text(f"{before}{START}\n{tables(results)}\n{END}{rest.partition(END)[2]}")
    draw(results, page.with_suffix(".svg"))
