"""The HTML pages without a mouse: by keyboard alone, and by touch on a screen of 400 pixels."""
import pytest

import export_inputs as inputs
import gpu
import traces
import umon
from pages import (ARROW_DOWN, ARROW_RIGHT, ARROW_UP, CALLS, END, ENTER, ESCAPE, FLAME, TAB, TIMELINE,
                   comparison_of, page_of, timeline_x)

DETAILS = ".details [aria-live] > div, .details li"


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return page_of(inputs.known(tmp_path_factory.mktemp("known")))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for count in (100, 200, 400):
        run, _ = umon.cuda_run(last_work=50 + count, last_code=80 + count, end=100 + count)
        run.write(folder / f"n{count}")
    return comparison_of(folder, "-p", "n=100,200,400", folder / "n{n}")


def tab_to(page, selector):
    for _ in range(60):
        page.press(TAB)
        if page.has_focus(selector):
            return
    pytest.fail(f"Tab does not reach {selector}")


def is_in_window(page, selector):
    left, _, right, _ = page.box(page.find(selector))
    return 0 <= left < right <= 400


def test_keys_select_on_the_timeline_and_the_counters(known, view):
    page = view(known)
    tab_to(page, TIMELINE)
    page.press(ARROW_RIGHT, ARROW_RIGHT)
    assert page.texts(DETAILS)[:2] == ["init", "300 ms, from 100 ms"]
    page.press(ARROW_DOWN, ARROW_DOWN, ARROW_DOWN, END)
    assert page.texts(DETAILS) == ["cuCtxSynchronize", "100 ms, from 700 ms",
                                   "CUDA call in thread 100 (app) of app, process 100 on node1",
                                   "← main", "← _start"]
    page.press(ENTER)
    assert page.text(".shown") == "695 ms to 805 ms"
    page.press(ARROW_DOWN)  # the only ioctl is out of view
    assert page.texts(DETAILS)[0] == "UVM_REGISTER_GPU" and page.text(".shown").startswith("12")
    page.press(ESCAPE, ARROW_UP)
    assert page.texts(DETAILS)[0] == "cuInit" and page.text(".shown") == "0.00 s to 1.00 s"
    tab_to(page, "[aria-label='page-faults over time']")
    page.press(ARROW_RIGHT, END)
    assert "page-faults: 1k/s" in "".join(page.texts("#counters .status"))


def test_a_tap_selects_a_hairline_and_buttons_move_on(known, view):
    page = view(known, phone=True)
    page.tap(TIMELINE, timeline_x(page, 0.401) + 9, CALLS)
    assert page.texts(DETAILS)[:3] == ["cuLaunchKernel", "2.00 ms, from 400.00 ms", "failed"]
    page.click("[aria-label='Select next']")
    assert page.texts(DETAILS)[0] == "cuCtxSynchronize"


def test_a_deep_and_narrow_function_comes_into_view(tmp_path, view):
    deep = ";".join(f"f{level}" for level in range(80))
    (tmp_path / "stacks").write_text(f"main 100000\nmain;{deep};needle 3\nmain;other;needle 2\n")
    page = view(page_of(tmp_path / "stacks"))
    page.click("#tables td button", "needle")
    assert page.has_focus(FLAME) and page.text("#flames .status code") == "needle"
    y = 82 * 19 + 9 - page.find("#flames .surface").get_property("scrollTop")
    assert 0 < page.box(page.find(FLAME))[1] + y < 860
    assert page.hover(FLAME, 0.5, y)[0] == "needle"
    page.press(ENTER, ARROW_UP)
    assert page.text("#flames .status code") == "other"


def test_a_comparison_sorts_by_the_change(tmp_path, view):
    old = umon.cuda_run()[0].write(tmp_path / "old")
    new = umon.cuda_run(first_work=250, last_work=960)[0].write(tmp_path / "new")
    page = view(comparison_of(tmp_path, old, new), phone=True)
    page.click("#tables [data-name=phases]")
    page.click("#tables th button", "change")
    assert page.column("name") == ["init", "startup", "exit", "teardown", "steady"]
    assert page.column("change")[:2] == ["+200 ms?" + "+500.0%", "="]
    assert is_in_window(page, "#tables th[aria-sort]")


def test_keys_read_a_sweeps_plots(sweep, view):
    page = view(sweep)
    tab_to(page, "#plots svg")
    page.press(ARROW_RIGHT, END)
    assert "n = 400: 500 ms" in page.text("#plots .status")
    assert page.column("change at\nn=400")[0].startswith("+300 ms")


def test_a_phone_shows_the_slow_rank_and_a_figure_in_every_table(tmp_path, view):
    for rank in range(12):
        late = 400 * (rank == 11)
        run, thread = umon.cuda_run(umon.Recording(host="node7"), command="a_long_command_name", rank=rank,
                                    first_work=50 + late, last_work=950 + late, last_code=980 + late,
                                    end=1000 + late)
        inputs.busy(run, thread, 500, 2, "main", "at::native::" + "templates<" * 40)
        run.call(thread, "cuStreamSynchronize", 500, 600, umon.WAIT, site=run.stack("main"))
        run.call(thread, "a range with a rather long name " * 3, 500, 700, umon.RANGE)
        run.write(tmp_path / f"job/rank-{rank}")
    page = view(page_of(tmp_path / "job"), phone=True)
    assert page.text(".slowest") == (
        "Slowest of 12 ranks: rank 11 on node7. Its init took 440 ms, against a median of 40.0 ms.")
    assert {f"rank {rank}" for rank in range(12)} <= set(page.drawn_texts(TIMELINE))
    assert page.tables_without_a_figure_in_view() == []
    assert page.driver.execute_script("return document.documentElement.scrollWidth") == 400


def test_a_slow_step_leads_to_the_timeline(tmp_path, view):
    run, thread = umon.cuda_run()
    start = 100
    for length in [*[10] * 12, 60, *[10] * 30]:
        start = run.steps(thread, start, [length])
    run.wait(thread, 221, 271, "io", run.stack("main", "<b>save</b>"))
    page = view(page_of(run.write(tmp_path / "run")))
    assert "Steps 43Median 10.0 ms" in page.text("#steps .facts")
    tab_to(page, "#steps button")
    page.press(ENTER)
    assert page.has_focus(TIMELINE) and page.texts(DETAILS)[:2] == ["step 12", "60.0 ms, from 220.0 ms"]
    assert "<b>save</b>" in page.text("#steps li") and "← <b>save</b>" in page.texts(DETAILS)


def test_the_gpus_lanes_and_tables_work_on_a_phone(tmp_path, view):
    traces.record(traces.TINY, tmp_path, env=gpu.standin("trace,status"))
    page = view(page_of(tmp_path), phone=True)
    assert {"kernels", "copies", "GPU idle", "GPU status", "streams"} <= {
        name.rstrip("0123456789") for name in page.texts("[aria-label=Tables] button")}
    assert page.tables_without_a_figure_in_view() == []
    tab_to(page, TIMELINE)
    lanes = []
    for _ in range(10):
        page.press(ARROW_DOWN)
        lanes.append(" | ".join(page.texts(DETAILS)))
    for lane in ("gpu0 power: 25", "| GPU idle of replayer", "| stream 7 of replayer"):
        assert any(lane in said for said in lanes), lanes
