"""`wick trace`, on traces with times of our choosing, so that every figure is known."""

import json
import os
import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

import wick
from browser import Page
from support import BUILD, ROOT, command, run

SAMPLE = ROOT / "tests" / "trace" / "sample.json"
HOSTILE = '</title></svg><script>alert(1)</script><img src=x onerror="a">\\N &amp; \x1b[2J'


class Trace:
    """Times are in microseconds."""

    def __init__(self):
        header = {"format": "wick-trace", "format_version": 1, "cpu": "Other", "target": "avx2"}
        self.events, self.time = [{"ph": "M", "name": "wick_trace", "args": header}], 0

    def add(self, phase, duration, **fields):
        self.events.append({"ph": phase, "tid": 1, "ts": self.time, "dur": duration, **fields})
        self.time += duration
        return self

    def begin(self, name, idle=0):
        return self.add("B", idle, cat="span", name=name)

    def end(self):
        return self.add("E", 0, cat="span")

    def call(self, name, duration, reads=1, writes=2, **fields):
        operands = [{"dtype": "f32", "shape": [4], "extent": 16}]
        args = {"kind": "rows", "inputs": operands, "outputs": operands, **fields}
        args["addresses"] = [hex(reads << 8), hex(writes << 8)]
        return self.add("X", duration, cat="call", name=name, args=args)

    def save(self, path):
        footer = {"ph": "M", "name": "wick_trace_end", "args": {"complete": True}}
        lines = (json.dumps(each, separators=(",", ":")) for each in [*self.events, footer])
        path.write_text("[\n" + ",\n".join(lines) + "\n]\n")
        return path


def benchmark(path, seconds=1e-3, name="add.f32"):
    quartiles = {"low": 0.98 * seconds, "median": seconds, "high": 1.02 * seconds}
    case = {"group": "maps", "name": name, "ratio": 2.5, "best_peer": "numpy"}
    mean = {"ratio": 2.5, "cases": 1, "losses": 0}
    results = {
        "format": "wick-bench",
        "format_version": 1,
        "threads": 1,
        "ceilings": {"read_bytes_per_second": 1e10, "f32_operations_per_second": 1e11},
        "cases": [case | {"ceiling_share": 0.75, "contenders": [{"seconds": quartiles}]}],
        "groups": [mean | {"name": "maps"}],
        "mean": mean,
    }
    path.write_text(json.dumps(results))
    return path


def squeezed(*arguments, **options):
    return re.sub(" +", " ", command("trace", *arguments, **options))


def layers(count=3):
    trace = Trace().begin("model", idle=10)
    for index in range(count):
        trace.begin(f"layer {index}", idle=5).call("norm", 10, 1, 2, bytes=5e4)
        trace.call("mix", 15, 2, 1, bytes=100, operations=3e5).end()
    return trace.end()


def test_self_and_total_times_and_the_ceiling(tmp_path):
    path = layers().save(tmp_path / "run.json")
    text = squeezed("summary", path, "--ceilings", benchmark(tmp_path / "bench.json"))
    assert "6 calls took 75.0 us on Other (avx2), at 32.0% of the ceiling" in text
    assert "100.0% 100 us 10.0 us 1 model\n 90.0% 90.0 us 15.0 us 3 layer #\n" in text
    assert "60.0% 45.0 us 3 15.0 us 0.0 20.0 20.0% mix\n" in text
    assert "40.0% 30.0 us 3 10.0 us 5.0 - 50.0% norm\n" in text
    assert "30.0% 30.0 us 5.00 us 1 layer 2\n" in squeezed("summary", path, "--numbered")
    assert "12 calls took 150 us" in squeezed("summary", path, path)


def test_the_sample_has_its_findings_and_its_gpu_time():
    text = squeezed("summary", SAMPLE)
    assert "1 Failed: add: the shapes" in text
    assert "480 ns 1 Slow path in my_ops.softsign (f32): x is gathered" in text
    assert "2.05 us 1 2.05 us 128.0 512.0 - silu f16 cuda" in text


def test_chains_are_found_by_their_buffers(tmp_path):
    x, other = np.ones((8, 8), np.float32), np.ones((8, 8), np.float32)
    with wick.tracing(path := tmp_path / "run.json"):
        for _ in range(3):
            first = wick.exp(x)
            unrelated = wick.neg(other)
            wick.relu(wick.mul(first, x))
        wick.tanh(wick.matmul(x, x))
        wick.abs(wick.softmax(unrelated))
    text = squeezed("summary", path)
    assert sorted(re.findall(r"(\d+) (One template|An epilogue) would fuse (.*)", text)) == [
        ("1", "An epilogue", "matmul, tanh"),
        ("3", "One template", "exp, mul, relu"),
    ]


def test_the_graph_folds_layers_and_has_a_fallback(tmp_path):
    path = layers(30).save(tmp_path / "run.json")
    command("trace", "view", path, "-o", tmp_path / "run.html")
    page = Page(tmp_path / "run.html")
    assert page.tags.count("svg") == 2
    assert page.tags.count("details") == 2
    assert sorted(re.findall(r"n\d->n\d", page.text)) == ["n1->n2", "n2->n1"]
    assert "30 x 15.0 us" in page.text
    plain = command("trace", "view", path, env=os.environ | {"PATH": str(tmp_path)})
    assert "30</td><td>norm</td><td>mix<" in plain
    assert "29</td><td>mix</td><td>norm<" in plain


def test_names_stay_text(tmp_path):
    trace = (
        Trace().begin(HOSTILE).begin("\\N\\").call(HOSTILE, 5, slow=HOSTILE, bytes=1, operations=1)
    )
    path = trace.call("\\N&amp;", 5).save(tmp_path / "run.json")
    for source in (path, benchmark(tmp_path / "bench.json", name=HOSTILE)):
        assert "\x1b" not in command("trace", "summary", source)
        command("trace", "view", source, "-o", tmp_path / "page.html")
        page = Page(tmp_path / "page.html")
        assert not {"script", "img"} & set(page.tags)
        assert "onerror" not in page.attributes
        assert HOSTILE.replace("\x1b", "\\x1b") in page.text
        assert source != path or "\\N&amp; 50.0% 4 1 x 5.00 us" in page.text


def test_a_page_is_bounded_whatever_the_trace(tmp_path):
    trace = Trace()
    for index in range(30000):
        trace.begin(f"s{index}").call(f"op{index}", 1, index, index + 1)
        if index % 100 == 99:
            [trace.end() for _ in range(100)]
    page = command("trace", "view", trace.save(tmp_path / "run.json"))
    assert "30000 calls" in page
    assert len(page) < 2e6


def test_a_benchmark_gives_a_page_and_a_chart(tmp_path):
    path = benchmark(tmp_path / "bench.json")
    command("trace", "view", path, "-o", tmp_path / "bench.html")
    assert "75.0% 1.00 ms 2.50x numpy add.f32" in Page(tmp_path / "bench.html").text
    command("trace", "view", path, "-o", tmp_path / "chart.svg")
    assert {"maps", "2.50x"} <= set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    flags = ["--json", "--quick", "--filter", "calls/add.f32.plan.16"]
    path.write_text(run(BUILD / "bin" / "wick", "bench", *flags))
    assert re.search(r"\d [mun]?s .*add\.f32", command("trace", "summary", path))


@pytest.mark.parametrize(
    ("before", "after", "flags", "verdict", "status"),
    [
        ([100, 101, 99], [120, 121, 119], [], "+20.0% SLOWER", 1),
        ([100, 101, 99], [120, 121, 119], ["--threshold", "25"], "+20.0% under threshold", 0),
        ([100, 101, 99], [80, 81, 79], [], "-20.0% faster", 0),
        ([100, 130, 70], [120, 150, 90], [], "+20.0% within noise", 0),
        ([100, 100], [100, 100], [], "+0.0% within noise", 0),
        ([100], [200, 201], [], "+100.5% cannot tell", 2),
    ],
)
def test_comparisons_allow_for_noise(tmp_path, before, after, flags, verdict, status):
    def runs(name, times):
        traces = (Trace().begin("step").call("norm", time).end() for time in times)
        return [trace.save(tmp_path / f"{name}{i}.json") for i, trace in enumerate(traces)]

    text = squeezed("compare", *runs("a", before), "vs", *runs("b", after), *flags, status=status)
    assert f"{verdict} step\n" in text
    assert f"{verdict} norm\n" in text


@pytest.mark.parametrize(
    ("seconds", "verdict", "status"), [(1.03e-3, "within noise", 0), (1.1e-3, "SLOWER", 1)]
)
def test_two_benchmarks_compare_by_their_quartiles(tmp_path, seconds, verdict, status):
    paths = benchmark(tmp_path / "a.json"), benchmark(tmp_path / "b.json", seconds)
    assert f"{verdict} maps/add.f32" in squeezed("compare", *paths, status=status)
    assert "all traces, or all benchmarks" in squeezed("compare", paths[0], SAMPLE, status=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: "[1, 2]", "not a trace"),
        (lambda text: '{"traceEvents": []}', "not a trace"),
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "version 2"),
        (lambda text: text.replace('"name":"layer 0"}', '"name":"lay'), ":6: the trace is damaged"),
        (lambda text: text.replace('"dur":0.910', '"dur":-1'), ":7: the event lacks a valid"),
    ],
)
@pytest.mark.parametrize("part", ["summary", "view", "manifest"])
def test_a_bad_file_is_named_and_nothing_is_lost(tmp_path, part, change, message):
    (path := tmp_path / "bad.json").write_text(change(SAMPLE.read_text()))
    (old := tmp_path / "old.html").write_text("old")
    text = command("trace", part, path, "-o", old, status=1)
    assert "bad.json" in text
    assert message in text
    assert old.read_text() == "old"
    assert "would replace the input" in command("trace", part, path, "-o", path, status=2)


def test_a_trace_that_is_cut_anywhere_gives_what_it_has(tmp_path):
    text = SAMPLE.read_text()
    (path := tmp_path / "cut.json").write_text(text[: text.index('"name":"softsign"')])
    assert "3 calls took 45.0 us" in squeezed("summary", path)
    assert "ends before its program did" in squeezed("compare", SAMPLE, path, status=2)


def test_a_long_list_of_inputs_is_cut_short(tmp_path):
    inputs = [{"dtype": "u8", "shape": [7], "extent": 7}] * 12
    path = Trace().call("concat", 5, inputs=inputs).save(tmp_path / "run.json")
    summary = command("trace", "summary", path)
    assert f"concat {'u8 ' * 8}..." in summary
    assert f"{'7 ' * 8}..." in summary
