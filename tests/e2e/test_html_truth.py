"""The HTML pages say what the text says."""
import json
import re

import pytest

import browser
import cuda
import export_inputs as inputs
import guest
import harness
import umon
from pages import ARROW_DOWN, DIFFERENCE, FLAME, PHASES, TIMELINE, comparison_of, depth, page_of, timeline_x


def text_of(*arguments):
    return " ".join(harness.gpuprof(*arguments).stdout.split())


@pytest.mark.parametrize("run, process, whole, said", [
    ({}, {"status": 9}, True, "Process 100 (app) was killed by signal 9"),
    ({}, {"status": 11, "rank": 3}, True, "Rank 3 (app) was killed by signal 11"),
    ({}, {"status": 2 << 8}, True, "Process 100 (app) exited with status 2"),
    ({"lost_samples": 7}, {}, True, "Lost: 7 samples"),
    ({}, {}, False, "The recording is incomplete"),
], ids=["killed", "crashed", "failed", "lost", "cut"])
def test_every_form_gives_the_same_warning(tmp_path, view, run, process, whole, said):
    good = umon.cuda_run()[0].write(tmp_path / "good")
    bad = umon.cuda_run(umon.Recording(**run), **process)[0].write(tmp_path / "bad", whole=whole)
    message, = [row["message"] for row in harness.report(bad)["warnings"]]
    assert message.startswith(said) and harness.report(good)["warnings"] == []
    assert f"Warnings * {message}" in text_of("report", bad)
    assert f"Warnings - {bad}: {message}" in text_of("compare", good, bad)
    page = view(page_of(bad))
    assert page.texts(".warning") == [message] and "No findings" not in page.text("main")
    page = view(comparison_of(tmp_path, good, bad))
    assert page.texts(".warning") == [f"{bad}: {message}"]
    assert ("not a whole run" in page.text(".observations")) == ("killed" in said or not whole)


def test_a_killed_program_has_a_warning_and_no_false_peak(tmp_path, view):
    cuda.preloaded(["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; kill -9 $$"], tmp_path, {},
                   status=-9)
    guest.final_report(tmp_path)
    written = page_of(tmp_path)
    page = view(written)
    assert "was killed by signal 9" in page.text(".warning")
    limits = page.texts(".limits li")
    assert limits and " * ".join(limits) in text_of("report", tmp_path)
    timeline = browser.data_of(written)["timeline"]
    assert 0 < max(value or 0 for counter in timeline["counters"] if counter["is_time"]
                   for value in counter["values"]) <= timeline["bin_ns"]


def test_a_thread_never_uses_more_than_one_cpu(tmp_path):
    run, thread = umon.cuda_run()
    run.counter(thread, run.event("task-clock", inputs.TIME_EVENT), 500, 504, 13 * umon.MS)
    timeline = browser.data_of(page_of(run.write(tmp_path / "run")))["timeline"]
    values = [value for value in timeline["counters"][0]["values"] if value]
    assert max(values) == timeline["bin_ns"] and sum(values) == pytest.approx(13 * umon.MS)


def test_a_cut_recording_claims_nothing_of_what_it_lacks(tmp_path, view):
    run, thread = umon.cuda_run()
    run.sample(thread, 5, run.stack("main"))
    run.counter(thread, run.event("task-clock", inputs.TIME_EVENT), 0, 10, 8 * umon.MS)
    whole = view(page_of(run.write(tmp_path / "whole"))).text("main")
    cut = view(page_of(run.write(tmp_path / "cut", whole=False))).text("main")
    for claim in ("0 ns CPU", "are exact", "No sample or call was dropped"):
        assert claim in whole and claim not in cut
    assert "8.00 ms CPU" in cut


def test_a_run_without_samples_names_no_sampler(tmp_path, view):
    cuda.preloaded([cuda.WORKLOAD, "--iterations", "3"], tmp_path, {**cuda.standin(), "GPUPROF_FREQ": "0"})
    page = view(page_of(tmp_path))
    assert re.findall(r"Sampler [a-z]+", page.text("main")) == ["Sampler none"]
    assert "sampler none" in text_of("report", tmp_path)
    assert "sampler: none" in text_of("compare", tmp_path, tmp_path)


def test_gpuprofs_own_waits_are_in_no_phase(tmp_path, view):
    run = umon.cuda_run(last_work=700, last_code=790, end_wait=200, first_call=300, last_setup=350,
                        first_work=400, start_wait=250)[0].write(tmp_path / "run")
    page = view(page_of(run))
    assert [page.hover(TIMELINE, timeline_x(page, share), PHASES) for share in (0.1, 0.28, 0.9, 0.995)] == [
        [], ["startup", "50.0 ms, from 250.0 ms"], [], ["exit", "10.0 ms, from 990.0 ms"]]
    events = json.loads(harness.gpuprof("export", "--format", "trace", run).stdout)["traceEvents"]
    assert [event["dur"] for event in events if event["name"] in ("startup", "exit")] == [50_000, 10_000]


def test_a_legend_names_only_what_is_drawn(tmp_path, view):
    for rank in range(2):
        inputs.known(tmp_path / f"job/rank-{rank}", rank=rank)
    page = view(page_of(tmp_path / "job"))
    phases = {"startup", "init", "steady", "teardown", "exit"}
    assert set(page.texts("#timeline .legend > span")) == phases | {
        "sampled on a CPU", "NVTX range", "CUDA call", "ioctl", "failed"}
    page.click("#timeline [data-name='phases only']")
    assert set(page.texts("#timeline .legend > span")) == phases
    assert page.texts("#flames .legend > span") == ["program", "driver", "kernel"]


def test_a_click_means_one_function_and_a_search_counts_them(tmp_path, view):
    run, thread = umon.cuda_run()
    inputs.busy(run, thread, 100, 11, "main", "cuMemAlloc")
    inputs.busy(run, thread, 200, 27, "main", "cuMemAllocHost")
    inputs.busy(run, thread, 300, 61, "main")
    run.sample(thread, 400, run.stack("cuMemAlloc", module="other.so"))
    page = view(page_of(run.write(tmp_path / "run")))
    page.find("#flames input").send_keys("cuMemAlloc")
    assert page.text(".found").startswith("3 functions match: 39.00% of all")
    marked = page.colour_at(FLAME, 0.2, depth(2))
    page.click("#tables td button", "cuMemAlloc")
    assert page.text(".found") == "cuMemAlloc: 11.00% of all"
    assert [page.colour_at(FLAME, share, depth(row)) == marked
            for share, row in ((0.2, 2), (0.37, 2), (0.995, 1))] == [False, True, False]


def test_perfs_text_has_the_same_shares_in_table_and_graph(tmp_path, view):
    text, other = (harness.shared_file(f"data/uvm-study/perf_{mode}_100.txt") for mode in ("uvm", "device"))
    harness.gpuprof("export", "-o", tmp_path / "page.html", text)
    page = view(tmp_path / "page.html")
    page.find("#flames input").send_keys("run_seq_stream")
    assert page.text(".found").startswith("1 function matches: 35.13% of all")
    page.find("#tables input").send_keys("run_seq_stream")
    page.click("#tables td button")
    assert re.match(r"run_seq_stream.*: 35.13% of all", page.text(".found"))
    page = view(comparison_of(tmp_path, text, other))
    assert max(map(float, re.findall(r"([\d.]+)%", page.text("#differential .status")))) == 100


def test_the_differential_graph_shows_a_longer_sleep_and_names_its_measure(tmp_path, view):
    page = view(comparison_of(tmp_path, inputs.with_waits(tmp_path / "old", 400),
                              inputs.with_waits(tmp_path / "new", 600)))
    assert page.hover(DIFFERENCE, 0.1, depth(2))[::2] == ["load_batch", "wall time 400 ms → 600 ms (+200 ms)"]
    page.click("#differential [data-name='CPU time']")
    assert page.text("#differential .status") == "all CPU time 150 ms → 150 ms (+0 ns)"
    assert "waiting is not in this graph" in page.text("#differential .hint")


def test_many_brief_gaps_do_not_look_like_an_idle_gpu(tmp_path, view):
    run, thread = umon.cuda_run(umon.Recording(flags=umon.RUN_IDLE))
    run.call(thread, "cuLaunchKernel", 50, 50.01, umon.LAUNCH)
    for gap in range(1000):
        run.idle(thread, 100 + gap * 0.4, 100.02 + gap * 0.4)
    run.idle(thread, 600, 800)
    folder = run.write(tmp_path / "run")
    page = view(page_of(folder))
    assert page.text("#idle p") in text_of("report", folder) and "220 ms" in page.text("#idle p")
    assert not any("null" in cause for cause in page.texts("#idle li"))
    top, bottom = PHASES + 19, PHASES + 31
    width = page.find(TIMELINE).size["width"]
    ground, brief, long = (timeline_x(page, share) / width for share in (0.55, 0.33, 0.75))
    assert page.colour_at(TIMELINE, brief, bottom) == page.colour_at(TIMELINE, long, top)
    assert page.colour_at(TIMELINE, brief, top) == page.colour_at(TIMELINE, ground, top)
    assert page.colour_at(TIMELINE, long, top) != page.colour_at(TIMELINE, ground, top)


def test_names_stay_text_in_warnings_and_details(tmp_path, view):
    name = "<img src=x onerror=alert(1)>&amp;"
    run, thread = umon.cuda_run(umon.Recording(host=name), command=name, status=9)
    run.call(thread, name, 100, 900, umon.RANGE, site=run.stack(name))
    folder = run.write(tmp_path / name)
    page = view(page_of(folder))
    page.find(TIMELINE).send_keys(ARROW_DOWN, ARROW_DOWN)
    assert page.text(".details b") == name and page.text(".details .muted").count(name) == 2
    assert name in page.text(".warning") and page.texts("img") == []
    page = view(comparison_of(tmp_path, folder, umon.cuda_run()[0].write(tmp_path / "good")))
    assert page.text(".warning").count(name) == 2 and page.texts("img") == []
