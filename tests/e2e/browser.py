"""Headless Chromium, for the tests of the HTML pages. It is cut off from every network."""
import json
import os
import re
import shutil

import pytest

import cuda


class Browser:
    def __init__(self):
        webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")
        from selenium.webdriver.chrome.service import Service

        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium") or cuda.tool("google-chrome")
        for flag in ["--headless=new", "--window-size=1280,1000", "--disable-gpu", "--disable-dev-shm-usage",
                     "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"]:
            options.add_argument(flag)
        if os.geteuid() == 0 or os.environ.get("CI"):
            options.add_argument("--no-sandbox")  # it runs neither as root nor without user namespaces
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.actions = lambda: webdriver.ActionChains(self.driver, duration=0)
        self.driver = webdriver.Chrome(service=Service(cuda.tool("chromedriver")), options=options)

    def open(self, page, scheme="light", phone=False):
        """A phone is 400 pixels wide, and is touched."""
        screen = {"width": 400, "height": 800} if phone else {"width": 1280, "height": 860}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {**screen, "deviceScaleFactor": 1, "mobile": phone})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.driver.get(page.as_uri())
        self.settle()
        complaints = self.complaints()
        assert not complaints, complaints
        return self

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def complaints(self):
        """Script errors, and anything that the page tried to load."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def reveal(self, node):
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", node)
        self.settle()
        return node

    def click(self, selector, label=None):
        place = 0 if label is None else self.texts(selector).index(label)
        self.reveal(self.driver.find_elements("css selector", selector)[place]).click()

    def _onto(self, actions, node, x, y):
        """x and y are pixels from the top left corner. An x below 1 is a share of the width."""
        width, height = node.size["width"], node.size["height"]
        return actions.move_to_element_with_offset(node, (x * width if x < 1 else x) - width // 2,
                                                   y - height // 2)

    def hover(self, selector, x, y):
        """Returns the lines of the tooltip."""
        self._onto(self.actions(), self.reveal(self.find(selector)), x, y).perform()
        return self.texts("#tip:not([hidden]) > div")

    def click_at(self, selector, x, y):
        self._onto(self.actions(), self.reveal(self.find(selector)), x, y).click().perform()

    def tap(self, selector, x, y):
        left, top = self.box(self.reveal(self.find(selector)))[:2]
        for kind, points in (("touchStart", [{"x": left + x, "y": top + y}]), ("touchEnd", [])):
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        self.settle()

    def box(self, node):
        """Its left, top, right and bottom in the window."""
        return self.driver.execute_script(
            "const box = arguments[0].getBoundingClientRect();"
            "return [box.left, box.top, box.right, box.bottom]", node)

    def press(self, *keys):
        """Types wherever the focus is."""
        self.actions().send_keys(*keys).perform()

    def has_focus(self, selector):
        return self.driver.switch_to.active_element == self.find(selector)

    def drag(self, selector, from_x, to_x, y):
        node = self.reveal(self.find(selector))
        held = self._onto(self.actions(), node, from_x, y).click_and_hold()
        self._onto(held, node, to_x, y).release().perform()

    def colour_at(self, selector, share, y):
        return self.driver.execute_script("""
            const [canvas, share, y] = arguments;
            const pixel = canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data;
            return [...pixel].slice(0, 3);""", self.find(selector), share, y)

    def drawn_texts(self, selector):
        """What a canvas writes when it is next drawn, as on a change of theme."""
        return self.driver.execute_script("""
            const [pen, texts] = [arguments[0].getContext("2d"), []];
            pen.fillText = text => texts.push(text);
            document.getElementById("theme").click();
            return texts;""", self.find(selector))

    def tables_without_a_figure_in_view(self):
        """Opens each table, and looks for an amount on the screen."""
        return self.driver.execute_script("""
            return [...document.querySelectorAll("[aria-label=Tables] button")].filter(tab => {
                tab.click();
                const edge = document.querySelector("#tables .scroller")?.getBoundingClientRect().right;
                const cell = [...document.querySelectorAll("#tables th.number")].find(
                    title => !/^(pid|tid|rank|line|CPU)$/.test(title.textContent));
                return edge && !(cell?.getBoundingClientRect().right <= edge + 1);
            }).map(tab => tab.dataset.name);""")

    def column(self, title, table="#tables"):
        return self.texts(f"{table} td:nth-child({self.texts(f'{table} th').index(title) + 1})")


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text())[1])
