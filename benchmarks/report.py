"""Results as Markdown tables and charts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.latency import STORES
from benchmarks.peers.servers import OURS, PEERS
from benchmarks.result import Result
from tests.harness import FRAMEWORKS

MARK = "<!-- written by scripts/bench -->"
LONGEST_BAR = 3
LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "pad": 0}
SERVERS = [*OURS.values(), *PEERS]


def _value(result: Result) -> str:
    is_small = result.value < 20 if result.target is None else 0 < result.target < 20
    value = f"{result.value:.2f}" if is_small else f"{result.value:,.0f}"
    return value if result.met else f"**{value}, missed**"


def _table(results: Sequence[Result], columns: dict[str, str], all_details: bool = False) -> str:
    rows = [["Measure", "Target", *columns.values()], ["---"] * (len(columns) + 2)]
    shown = [each for each in results if each.subject in columns]
    for measure in dict.fromkeys(each.measure for each in shown):
        found = {each.subject: each for each in shown if each.measure == measure}
        first = next(found[name] for name in columns if name in found)
        cells = {
            name: _value(each) + (f"<br>{each.detail}" if all_details or each is first else "")
            for name, each in found.items()
        }
        sign = "≥" if first.at_least else "≤"
        target = "none" if first.target is None else f"{sign} {first.target:,g}"
        rows.append([measure, target, *(cells.get(name, "") for name in columns)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) if shown else ""


def _figure(height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(9, height), layout="constrained")


def _save(figure: Any, path: Path) -> None:
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "chart"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def draw_costs(costs: Sequence[Result], path: Path) -> None:
    measures = list(dict.fromkeys(result.measure for result in costs))
    frameworks = sorted({result.subject for result in costs}, key=FRAMEWORKS.index)
    heights = {(result.measure, result.subject): result.value for result in costs}
    figure = _figure(3.4)
    axes, width = figure.subplots(), 0.8 / len(measures)
    for number, measure in enumerate(measures):
        values = [heights[measure, framework] for framework in frameworks]
        places = [index - 0.4 + width * (number + 0.5) for index in range(len(values))]
        bars = axes.bar(places, values, width, label=measure.split()[2])
        axes.bar_label(bars, fmt="%.2f", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(frameworks)), frameworks)
    axes.set_ylabel("median turn / bare framework")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(measures), frameon=False)
    _save(figure, path)


def draw_servers(results: Sequence[Result], path: Path) -> None:
    measures = list(dict.fromkeys(result.measure for result in results))
    figure = _figure(2.6)
    panels = figure.subplots(1, len(measures), sharey=True, squeeze=False)[0]
    for axes, measure in zip(panels, measures, strict=True):
        shown = [result for result in results if result.measure == measure]
        shown.sort(key=lambda each: SERVERS.index(each.subject))
        names = [each.subject.strip("`") for each in shown]
        colours = ["silver" if each.subject in PEERS else "tab:blue" for each in shown]
        bars = axes.barh(names, [min(each.value, LONGEST_BAR) for each in shown], color=colours)
        labels = [f"{each.value:.2f}{' (cut)' * (each.value > LONGEST_BAR)}" for each in shown]
        axes.bar_label(bars, labels, fontsize=8, padding=3, bbox=LABEL_BOX)
        axes.axvline(shown[0].target, color="black", linewidth=0.8, linestyle=":")
        axes.set_title(measure, fontsize=9)
        axes.set_xlabel(f"{'more' if shown[0].at_least else 'less'} is better", fontsize=8)
        axes.margins(x=0.35)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    _save(figure, path)


def publish(results: Sequence[Result], page: Path) -> None:
    """Rewrite the page's two marked parts, and their charts."""
    before, _, between, _, after = page.read_text().split(MARK)
    compared = "No run has been published.\n"
    if servers := [result for result in results if result.subject in SERVERS]:
        draw_servers(servers, chart := page.with_stem(f"{page.stem}-peers").with_suffix(".svg"))
        compared = f"![The table below as bars, with each target dotted]({chart.name})\n\n"
        compared += _table(servers, {name: name for name in SERVERS}, all_details=True)
    if costs := [result for result in results if result.measure.endswith(" / bare")]:
        draw_costs(costs, page.with_suffix(".svg"))
    known = {*SERVERS, *FRAMEWORKS, *STORES}
    others = {r.subject: r.subject.capitalize() for r in results if r.subject not in known}
    tables = (_table(results, it) for it in ({name: name for name in FRAMEWORKS}, STORES, others))
    own = "\n".join(filter(None, tables))
    page.write_text(MARK.join([before, f"\n\n{compared}\n", between, f"\n\n{own}\n", after]))
