"""The HTML pages, in headless Chromium with real clicks and keys."""
import json
import re

import pytest

import browser
import cuda
import export_inputs as inputs
import gpu
import harness
import traces
import umon
from pages import (ARROW_DOWN, ARROW_RIGHT, BUSY, CALLS, DIFFERENCE, ENTER, ESCAPE, FLAME, IOCTLS, PHASES,
                   RANGES, TIMELINE, comparison_of, depth, page_of, timeline_x)


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return inputs.known(tmp_path_factory.mktemp("known"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return inputs.hostile(tmp_path_factory.mktemp("hostile"))


@pytest.fixture(scope="module")
def large_page(tmp_path_factory):
    return page_of(inputs.large(tmp_path_factory.mktemp("large")))


def test_a_page_refers_to_nothing_outside_itself(known):
    text = page_of(known).read_text()
    assert re.findall(r'\b(?:src|href)="([^"]*)"', text) == ["data:,"]
    assert re.findall(r"https?://[^\"]*|@import|url\(", text) == ["http://www.w3.org/2000/svg"]
    assert "default-src 'none'" in text


def test_phases_and_findings_are_the_reports(known, view):
    page = view(page_of(known))
    assert page.text("h1") == "app"
    assert page.texts(".phase-card .figure") == ["100 ms", "300 ms", "400 ms", "100 ms", "100 ms"]
    findings = harness.report(known)["findings"]
    assert findings and page.texts(".findings li") == [row["message"] + row["id"] for row in findings]


def test_filters_are_applied_and_named(known, view):
    page = view(page_of(known, "--phase", "init", "--thread", "app"))
    assert "--phase init --thread app" in page.text(".facts")
    assert page.text(".shown") == "100 ms to 400 ms"
    assert page.column("name")[:2] == ["pin_pages", "cuInit"] and len(page.column("name")) == 4


def test_flame_graph_zooms_by_click_and_by_key(known, view):
    page = view(page_of(known))
    assert page.hover(FLAME, 0.5, depth(3))[:3] == [
        "cuInit", "libcuda.so.1", "30.00% of all · 300 samples · 300 ms sampled"]
    page.click_at(FLAME, 0.5, depth(3))
    assert page.text("#flames .status code") == "cuInit"
    assert page.hover(FLAME, 0.05, depth(4))[0] == "pin_pages"
    assert page.hover(FLAME, 0.7, depth(4)) == []
    page.find(FLAME).send_keys(ARROW_RIGHT)
    assert page.text("#flames .status code") == "load_input"
    page.find(FLAME).send_keys(ESCAPE, ARROW_DOWN)
    assert page.text("#flames .status code") == "_start"
    page.click("#flames button", "Reset zoom")
    assert page.hover(FLAME, 0.05, depth(4))[0] == "step"


def test_each_phase_has_a_flame_graph(known, view):
    page = view(page_of(known))
    assert page.texts("#flames .tabs button") == [
        "all", "startup5.0%", "init30.0%", "steady50.0%", "teardown5.0%", "exit10.0%"]
    page.click("#flames [data-name=exit]")
    assert page.hover(FLAME, 0.5, depth(1))[0] == "do_exit"
    page.click("[data-phase=init] button")
    assert page.hover(FLAME, 0.1, depth(4))[2].startswith("66.67% of init · 20.00% of all")


def test_the_drivers_threads_have_their_own_flame_graph(tmp_path, view):
    page = view(page_of(inputs.with_driver_thread(tmp_path / "run")))
    assert page.text("#flames .status").startswith("all 100.00% of all · 10 samples")
    page.click("#flames [data-name='driver threads']")
    assert page.hover(FLAME, 0.5, depth(2))[2].startswith("100.00% of driver threads · 30 samples")


def test_wall_time_has_its_own_flame_graph(tmp_path, view):
    page = view(page_of(inputs.with_waits(tmp_path / "run")))
    page.click("#flames [data-name='wall time']")
    assert page.hover(FLAME, 0.1, depth(2))[::2] == ["load_batch", "61.22% of wall time · 600 ms"]


def test_search_counts_no_sample_twice(known, view):
    page = view(page_of(known))
    plain = page.colour_at(FLAME, 0.35, depth(1))
    page.find("#flames input").send_keys("ST")  # _start holds step, and start_thread is beside it
    assert page.text(".found").startswith("3 functions match: 90.00% of all · 900 samples")
    assert page.colour_at(FLAME, 0.35, depth(1)) != plain
    page.find("#flames input").send_keys("(")
    assert page.text(".found") == "No match"
    page.click("#tables td button", "pin_pages")
    assert page.text(".found") == "pin_pages: 20.00% of all"


def test_kinds_of_frame_differ_in_light_and_dark(known, view):
    def colours():
        return [tuple(page.colour_at(FLAME, 0.55, depth(row))) for row in (2, 3, 4)]

    page = view(page_of(known), "dark")
    dark, ground = colours(), page.find("body").value_of_css_property("background-color")
    page.click("#theme")
    light = colours()
    assert len({*dark, *light}) == 6 and max(map(sum, dark)) < min(map(sum, light))
    assert page.find("body").value_of_css_property("background-color") != ground


def test_timeline_shows_phases_ranges_calls_and_ioctls(known, view):
    page = view(page_of(known))

    def at(share, lane):
        return page.hover(TIMELINE, timeline_x(page, share), lane)

    assert at(0.2, PHASES) == ["init", "300 ms, from 100 ms"]
    assert at(0.5, RANGES)[0] == "epoch"
    assert at(0.2, CALLS) == ["cuInit", "290 ms, from 100 ms", "← main", "← _start"]
    assert at(0.2, IOCTLS)[0] == "UVM_REGISTER_GPU"
    assert "failed" in at(0.401, CALLS)
    assert at(0.2, BUSY)[0] == "app 100" and at(0.08, BUSY) == []


def test_timeline_zooms_by_click_drag_and_button(known, view):
    page = view(page_of(known))

    def shown_ms():
        return [float(number) * (1000 if unit == "s" else 1)
                for number, unit in re.findall(r"([\d.]+) (m?s)", page.text(".shown"))]

    page.click_at(TIMELINE, timeline_x(page, 0.2), PHASES)
    page.click("#timeline button", "Zoom to it")
    assert shown_ms() == [85, 415]
    page.click("#timeline button", "Reset zoom")
    page.drag(TIMELINE, timeline_x(page, 0.6), timeline_x(page, 0.8), BUSY)
    assert shown_ms() == pytest.approx([600, 800], abs=3)
    assert page.hover(TIMELINE, timeline_x(page, 0.9), CALLS)[0] == "cuCtxSynchronize"
    page.click("#timeline [aria-label='Zoom out']")
    assert shown_ms() == pytest.approx([500, 900], abs=5)


def test_many_ranks_start_with_their_phases_alone(tmp_path, view):
    for rank in (0, *range(2, 11)):
        inputs.known(tmp_path / f"job/rank-{rank}", rank=rank)
    page = view(page_of(tmp_path / "job"))
    assert "1 rank is missing: 1." in page.texts(".notice")
    assert page.hover(TIMELINE, 20, BUSY) == ["rank 2 app, process 100 on node1"]
    page.click("#timeline [data-name=threads]")
    assert page.hover(TIMELINE, 20, BUSY) == ["thread 100 (app) of rank 0 app, process 100 on node1"]
    page.click("#tables [data-name=ranks]")
    assert page.column("median") == ["100 ms", "300 ms", "400 ms", "100 ms", "100 ms"]


def test_counters_show_rates_and_follow_the_zoom(known, view):
    page = view(page_of(known))
    faults = "[aria-label='page-faults over time']"
    assert page.hover(faults, 0.2, 50)[0] == "page-faults: 10k/s"
    assert page.hover(faults, 0.6, 50)[0] == "page-faults: 1k/s"
    assert page.hover("[aria-label='task-clock over time']", 0.5, 50)[0] == "task-clock: 100.0%"
    page.click_at(TIMELINE, timeline_x(page, 0.2), PHASES)
    page.find(TIMELINE).send_keys(ENTER)
    assert page.hover(faults, 0.6, 50)[0] == "page-faults: 10k/s"


def test_an_event_that_is_sampled_and_counted_is_drawn_once(tmp_path):
    run, thread = umon.cuda_run()
    faults = run.event("page-faults", inputs.SAMPLED_EVENT)
    run.sample(thread, 500, run.stack("main"), event=faults, weight=64)
    run.counter(thread, faults, 50, 950, 64)
    counter, = browser.data_of(page_of(run.write(tmp_path / "run")))["timeline"]["counters"]
    assert sum(counter["values"]) == 64


def test_tables_sort_by_value_and_filter(known, view):
    page = view(page_of(known))
    page.click("#tables [data-name=calls]")
    page.click("#tables th button", "wall")
    assert page.column("wall") == ["290 ms", "100 ms", "2.00 ms"]
    page.click("#tables th button", "wall")
    assert page.column("wall") == ["2.00 ms", "100 ms", "290 ms"]
    page.click("#tables th button", "name")
    assert page.column("name") == ["cuCtxSynchronize", "cuInit", "cuLaunchKernel"]
    page.find("#tables input").send_keys("init")
    assert page.column("name") == ["cuInit"]
    page.click("#tables [data-name=sites]")
    page.click("#tables summary")
    page.settle()
    assert page.texts("#tables details li") == ["main", "_start"]


def test_kernels_and_copies_have_tables_and_name_their_calls(tmp_path, view):
    traces.record(traces.TINY, tmp_path)
    html = page_of(tmp_path)
    assert {"forward", "host-to-device, pinned, 4.00 KiB"} <= set(browser.data_of(html)["timeline"]["names"])
    page = view(html)
    page.click("#tables [data-name=kernels]")
    assert ("forward (float*, int)", "64, 2, 1") in zip(page.column("name"), page.column("grid"))
    page.click("#tables [data-name=copies]")
    assert "host-to-device" in page.column("direction")


def test_the_gpus_side_has_lanes_and_tables(tmp_path, view):
    traces.record(traces.TINY, tmp_path, env=gpu.standin("status,trace"))
    html = page_of(tmp_path)
    drawn = json.dumps(browser.data_of(html)["timeline"])
    assert all(f'"{lane}"' in drawn for lane in ("stream 7", "stream 20", "gpu0 utilisation", "gpu0 power"))
    page = view(html)
    page.click("#tables [data-name=streams]")
    assert page.column("name") == ["stream7", "stream20"]


def test_hostile_names_stay_text(hostile, view):
    page = view(page_of(hostile))
    names = set(inputs.HOSTILE.values())
    assert set(page.column("name")) == names | {"_start", "main"}
    middles = [(place + 0.5) / len(names) for place in range(len(names))]
    assert {page.hover(FLAME, middle, depth(3))[0] for middle in middles} == names
    assert names <= set(page.texts("#counters b"))
    page.click("#tables [data-name=ranges]")
    assert set(page.column("name")) == names
    assert page.text("h1") in names and page.driver.title.endswith("gpuprof")
    assert len(page.texts("script")) == 2 and page.texts("img") == []


def test_a_million_samples_fit_in_five_megabytes(large_page):
    data = browser.data_of(large_page)
    assert 3_000_000 < large_page.stat().st_size < 5_000_000
    assert data["report"]["samples"] == data["flames"]["trees"][0]["samples"] == 1_000_000
    drawn = sum(len(thread["spans"]) for thread in data["timeline"]["processes"][0]["threads"])
    assert drawn + data["timeline"]["omitted"]["spans"] == 50_000


def test_a_large_page_works_and_says_what_it_left_out(large_page, view):
    page = view(large_page)
    assert page.hover(FLAME, 0.5, depth(2))[2].startswith("100.00% of all · 1,000,000 samples")
    page.click_at(FLAME, 0.1, depth(3))
    assert page.text("#flames .status code").startswith("at::native::kernel_")
    assert "narrowest frames did not fit" in page.text("#flames .hint")
    assert "not drawn" in page.text("#timeline .hint")
    assert "entries did not fit" in page.text("#tables")
    page.click("#tables th button", "total")
    assert set(page.column("name")[:2]) == {"_start", "main"}
    page.click("#tables button", "Show more")
    assert len(page.column("name")) == 300


def test_narrow_callees_do_not_look_like_self_time(tmp_path, view):
    (tmp_path / "many").write_text("main 5000\n" + "".join(f"main;f{number} 1\n" for number in range(5000)))
    page = view(page_of(tmp_path / "many"))
    assert page.hover(FLAME, 0.25, depth(2)) == ["Frames too narrow to draw", "Called by main"]
    assert page.hover(FLAME, 0.75, depth(2)) == []


def test_the_deepest_stack_can_be_scrolled_to_its_end(tmp_path, view):
    (tmp_path / "deep").write_text(";".join(f"f{level}" for level in range(1, 16_001)) + " 1\n")
    page = view(page_of(tmp_path / "deep"))
    page.driver.execute_script("arguments[0].scrollTop = 1e6", page.find("#flames .surface"))
    assert page.hover(FLAME, 0.5, page.find(FLAME).size["height"] - 9)[0] == "f16000"


def test_profile_text_has_a_page_without_a_timeline(tmp_path, view):
    (tmp_path / "stacks").write_text("main;cuInit 3\nmain;work 1\n")
    page = view(page_of(tmp_path / "stacks"))
    assert page.texts("#timeline, #counters") == []
    assert page.hover(FLAME, 0.5, depth(2))[0] == "cuInit"


def test_a_recording_without_samples_has_a_page(tmp_path, view):
    page = view(page_of(inputs.hung(tmp_path / "run")))
    assert "inside cuCtxSynchronize for 400 ms" in page.text(".notice")
    assert "no samples" in page.text("#flames")
    assert page.hover(TIMELINE, timeline_x(page, 0.7), RANGES)[::2] == ["cuCtxSynchronize", "never returned"]


def test_differential_flame_graph_shows_what_grew(known, tmp_path, view):
    page = view(comparison_of(tmp_path, inputs.known(tmp_path / "before", pin_ms=50), known))
    page.click("#differential [data-name=init]")
    assert page.hover(DIFFERENCE, 0.3, depth(4))[-1] == "CPU time 50.0 ms → 200 ms (+150 ms)"
    red, _, blue = page.colour_at(DIFFERENCE, 0.5, depth(4))
    assert red > blue
    earlier, later = page.texts("#differential [aria-label=From] option")
    page.click("#differential [aria-label=From] option", later)
    page.click("#differential [aria-label=To] option", earlier)
    assert page.hover(DIFFERENCE, 0.3, depth(4))[-1] == "CPU time 200 ms → 50.0 ms (−150 ms)"
    red, _, blue = page.colour_at(DIFFERENCE, 0.5, depth(4))
    assert red < blue
    page.click("#differential [data-name^=share]")
    assert page.hover(DIFFERENCE, 0.3, depth(4))[-1] == "share of samples 20.00% → 5.88% (−14.12 points)"


def test_hostile_names_stay_text_in_a_comparison(known, hostile, tmp_path, view):
    page = view(comparison_of(tmp_path, known, hostile))
    page.click("#tables [data-name=functions]")
    assert set(inputs.HOSTILE.values()) <= set(page.column("name"))
    assert len(page.texts("script")) == 2 and page.texts("img") == []


def test_addresses_that_moved_are_no_difference(tmp_path, view):
    for name, address in (("old", "0x7f12aa"), ("new", "0x7e99bb")):
        (tmp_path / name).write_text(f"main;{address};poll 5\n")
    page = view(comparison_of(tmp_path, tmp_path / "old", tmp_path / "new"))
    assert page.hover(DIFFERENCE, 0.9, depth(3)) == [
        "poll", "share of samples 100.00% → 100.00% (+0.00 points)"]


def test_scaling_plots_show_medians_spread_and_fit(tmp_path, view):
    for mode, each_ms in (("fast", 1), ("slow", 3)):
        for count in (10, 100, 1000):
            for repeat, noise_ms in enumerate((-2, 0, 2)):
                last_work = 50 + each_ms * count + noise_ms
                run, _ = umon.cuda_run(umon.Recording(end=last_work + 50), last_work=last_work,
                                       last_code=last_work + 30, end=last_work + 50)
                run.write(tmp_path / f"{mode}-{count}-{repeat}")
    page = view(comparison_of(tmp_path, "-p", "mode=fast,slow", "-p", "n=10,100,1000",
                              tmp_path / "{mode}-{n}-*"))
    assert page.hover("#plots [aria-label='Wall time'] g:last-of-type circle:nth-of-type(2)", 3, 3) == [
        "mode=slow", "n = 100: 400 ms", "From 398 ms to 402 ms", "Fit: 100 ms, plus 3.00 ms each"]
    page.click("#tables [data-name=phases]")
    page.click("#tables th button", "mode=slow\nn=100")
    assert page.column("name")[0] == "steady"
    assert page.column("mode=slow\nn=100")[:2] == ["▲ 300 ms" + "298–302 ms", "40.0 ms"]


def test_a_comparison_of_large_inputs_fits_in_five_megabytes(tmp_path, view):
    for case in range(6):
        (tmp_path / f"case{case}").write_text("".join(
            f"main;{'long_name_' * 20}{number % 50};{'long_name_' * 20}{number} {1 + (number + case) % 9}\n"
            for number in range(4000)))
    written = comparison_of(tmp_path, "--top", "0", *sorted(tmp_path.glob("case*")))
    assert 2_000_000 < written.stat().st_size < 5_000_000
    page = view(written)
    assert page.hover(DIFFERENCE, 0.5, depth(1))[-1].endswith("100.00% → 100.00% (+0.00 points)")
    assert "did not fit" in page.text("#differential .hint")


def test_a_recorded_program_has_a_page(tmp_path, view):
    cuda.preloaded([cuda.WORKLOAD, "--iterations", "3"], tmp_path, cuda.standin(cost="cuInit=100ms"))
    page = view(page_of(tmp_path))
    assert page.text("h1") == "workload"
    page.find("#flames input").send_keys("cuInit")
    functions = harness.report(tmp_path)["functions"]
    share = max(row["total_percent"] for row in harness.rows(functions, name="cuInit"))
    assert float(re.search(r": ([\d.]+)%", page.text(".found"))[1]) == pytest.approx(share, abs=0.011)
