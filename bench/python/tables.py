"""tables.py RUN.json...: the Markdown tables of docs/performance.md, from `wick bench --json`.

The first run gives the times and peers. Each further one, on more threads, adds a column of ratios.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Run = dict[str, Any]
Case = dict[str, Any]

TIMES = "\N{MULTIPLICATION SIGN}"
PEER_NAMES = {
    "numpy": "NumPy",
    "torch": "PyTorch",
    "inductor": "`torch.compile`",
    "ort": "ONNX Runtime",
    "onednn": "oneDNN",
    "sleef": "SLEEF",
    "openblas": "OpenBLAS",
}


def figure(value: float) -> str:
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else figure(ratio) + TIMES


def time_text(seconds: float) -> str:
    units = (("ns", 1e-9), ("\N{MICRO SIGN}s", 1e-6), ("ms", 1e-3))
    name, unit = next((each for each in units if seconds < 999.5 * each[1]), ("s", 1.0))
    return f"{figure(seconds / unit)} {name}"


def threads_text(run: Run) -> str:
    return f"{run['threads']} thread{'s' * (run['threads'] > 1)}"


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that have nothing in them."""
    columns = [column for column in zip(titles, *rows, strict=True) if any(column[1:])]
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    return "\n".join([*lines[:1], "|---" * len(columns) + "|", *lines[1:]]) if lines else "None."


def twin(run: Run, case: Case) -> Case:
    """The same case in another run, or a stand-in with no ratio."""
    key = case["group"], case["name"]
    found = (each for each in run["cases"] if (each["group"], each["name"]) == key)
    return next(found, {"ratio": None, "failure": None, "ratio_target": None})


def peer_text(case: Case) -> str:
    peers = [each for each in case["contenders"] if each["name"] == case["best_peer"]]
    name = str(case["best_peer"] or "")
    is_rough = any(peer["output"] == "less accurate" for peer in peers)
    return PEER_NAMES.get(name, name) + ", less accurate" * is_rough


def target_text(case: Case) -> str:
    target = case["ratio_target"]
    if not target:
        return ""
    peer = f" {PEER_NAMES.get(target['peer'], target['peer'])}" if target["peer"] else ""
    return f"{target['value']:.3g}{TIMES}{peer}" + ", **missed**" * (target["met"] is False)


def ratios_in(run: Run, groups: Iterable[str]) -> list[float]:
    return [case["ratio"] for case in run["cases"] if case["group"] in groups and case["ratio"]]


def mean_cells(ratios: list[float]) -> list[str]:
    if not ratios:
        return ["", ""]
    losing = sum(ratio < 1 for ratio in ratios)
    return [ratio_text(geometric_mean(ratios)), f"{losing} of {len(ratios)}"]


def summary(runs: list[Run], groups: list[str]) -> str:
    def row(label: str, ratios_of: Callable[[Run], list[float]]) -> list[str]:
        return [label, *(cell for run in runs for cell in mean_cells(ratios_of(run)))]

    def means(run: Run) -> list[float]:
        return [geometric_mean(ratios) for each in groups if (ratios := ratios_in(run, [each]))]

    titles = [title for run in runs for title in (f"Mean, {threads_text(run)}", "Slower in")]
    absent = absences(runs[0])
    rows = [
        [f"`{group}`", "not measured", *[""] * (len(titles) - 1)]
        if group in absent
        else row(f"`{group}`", partial(ratios_in, groups=[group]))
        for group in groups
    ]
    rows += [row("**All groups, each with the same weight**", means)]
    rows += [row("All cases", partial(ratios_in, groups=groups))]
    return table(["Group", *titles], rows)


def absences(run: Run) -> dict[str, str]:
    """Why each group that was not measured was not."""
    return {
        each["name"]: each["not_measured"] for each in run["groups"] if each.get("not_measured")
    }


def share_text(case: Case) -> str:
    is_missed = (case["ceiling_target"] or {}).get("met") is False
    whose = f" of `{case['like'].split()[0]}`" if case.get("like") else ""
    return f"{case['ceiling_share']:.0%}{whose}" + ", **missed**" * is_missed


def case_row(runs: list[Run], case: Case) -> list[str]:
    others = [ratio_text(twin(run, case)["ratio"]) for run in runs[1:]]
    if case["failure"]:
        return [f"`{case['name']}`", "**failed**", *[""] * 5, *others]
    seconds = case["contenders"][0]["seconds"]["median"]
    work, unit = (case["operations"], "GOP/s") if case["operations"] else (case["bytes"], "GB/s")
    return [
        f"`{case['name']}`",
        time_text(seconds),
        f"{figure(work / seconds / 1e9)} {unit}" if work else "",
        peer_text(case),
        ratio_text(case["ratio"]),
        target_text(case),
        share_text(case) if case["ceiling_share"] else "",
        *others,
    ]


def group_table(runs: list[Run], group: str) -> str:
    titles = ["Case", "Time", "Rate", "Best peer", "Ratio", "Target", "Ceiling"]
    rows = [case_row(runs, case) for case in runs[0]["cases"] if case["group"] == group]
    return table([*titles, *(f"On {threads_text(run)}" for run in runs[1:])], rows)


def losses(runs: list[Run]) -> str:
    rows = []
    for case in runs[0]["cases"]:
        lost = [
            each if (each["ratio"] or 1) < 1 else None for each in (twin(run, case) for run in runs)
        ]
        if any(lost):
            cells = (
                f"{ratio_text(each['ratio'])} {peer_text(each)}" if each else "" for each in lost
            )
            rows.append([f"`{case['group']}/{case['name']}`", *cells])
    return table(["Case", *(f"On {threads_text(run)}" for run in runs)], rows)


def conditions(run: Run) -> str:
    limits = {name: value / 1e9 for name, value in run["ceilings"].items() if value}
    arithmetic = (
        f"{limits[key]:.1f} GOP/s in {name}"
        for kind, name in (("f32", "f32"), ("bf16", "bf16"), ("int8", "8 bits"))
        if (key := f"{kind}_operations_per_second") in limits
    )
    peers = (
        f"- {PEER_NAMES.get(peer['name'], peer['name'])}: "
        + (f"missing ({peer['missing']})" if peer["missing"] else peer["version"])
        for peer in run["peers"]
    )
    return (
        f"{run['cpu']}, target {run['target']}, built with {run['compiler']}. On "
        f"{threads_text(run)} it reads {limits['read_bytes_per_second']:.1f} GB/s, copies "
        f"{limits['non_temporal_copy_bytes_per_second']:.1f} GB/s with non-temporal stores, "
        f"and multiplies and adds at {', '.join(arithmetic)}.\n\n" + "\n".join(peers)
    )


def sections(runs: list[Run]) -> Iterator[str]:
    groups, absent = [group["name"] for group in runs[0]["groups"]], absences(runs[0])

    def section(title: str, body: str) -> str:
        return f"## {title}\n\nOn {runs[0]['cpu']}:\n\n{body}"

    yield conditions(runs[0])
    yield section("Summary", summary(runs, groups))
    yield section("Where Wick is slower", losses(runs))
    for group in groups:
        body = f"Not measured, as {absent[group]}." if group in absent else group_table(runs, group)
        yield section(f"`{group}`", body)
    failures = [
        [f"`{case['group']}/{case['name']}`", threads_text(run), case["failure"]]
        for run in runs
        for case in run["cases"]
        if case["failure"]
    ]
    if failures:
        yield section("Failures", table(["Case", "On", "Failure"], failures))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("\n\n".join(sections([json.loads(Path(name).read_text()) for name in sys.argv[1:]])))
