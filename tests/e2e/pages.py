"""Writes the HTML pages, and knows where things are in them."""
import harness

FLAME, TIMELINE, DIFFERENCE = "#flames canvas", "#timeline canvas", "#differential canvas"
ENTER, ESCAPE, ARROW_DOWN, ARROW_RIGHT = "\ue007", "\ue00c", "\ue015", "\ue014"
TAB, END, ARROW_UP = "\ue004", "\ue010", "\ue013"
# The middles of the timeline's lanes for the known recording, in pixels.
PHASES, BUSY, RANGES, CALLS, IOCTLS = 36, 59, 76, 110, 127


def depth(frames):
    """The middle of a flame graph's row."""
    return 19 * frames + 9


def page_of(path, *arguments):
    page = path.parent / f"{path.name}.html"
    harness.gpuprof("export", "--format", "html", "-o", page, *arguments, path)
    return page


def comparison_of(folder, *paths):
    harness.gpuprof("compare", "--format", "html", "-o", folder / "compare.html", *paths)
    return folder / "compare.html"


def timeline_x(page, share):
    width = page.find(TIMELINE).size["width"]
    gutter = min(200, width * 0.3)
    return round(gutter + share * (width - gutter))
