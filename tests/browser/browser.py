"""Drives the viewer's page in Debian's Chromium, as a person would."""

# Selenium is only partly typed.
# mypy: allow-untyped-calls

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl, urlsplit

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Chrome, ChromeOptions, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

T = TypeVar("T")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --disable-smooth-scrolling "
    # These spare a new process for each page, and the drawing of a window that nobody sees.
    "--disable-extensions --process-per-site --disable-features=BackForwardCache,RenderDocument,"
    "SpareRendererForSitePerProcess,ProactivelySwapBrowsingInstance,InitialWebUI,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton"
)
PATIENCE_SECONDS = 60
CTRL, SHIFT = 2, 8
LANE_HEIGHT = 15


def program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; scripts/need-packages browser installs it"
    return path


class Page:
    def __init__(self, driver: Chrome) -> None:
        self.driver = driver

    def script(self, source: str, *arguments: object) -> Any:
        return self.driver.execute_script(source, *arguments)

    def devtools(self, command: str, **parameters: object) -> Any:
        return self.driver.execute_cdp_cmd(command, parameters)

    def resize(self, width: int, height: int, ratio: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": ratio, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)

    def reset(self) -> None:
        self.resize(1400, 900)
        self.complaints()

    def until(self, condition: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                if result := condition():
                    return result
            except StaleElementReferenceException:
                pass
            assert time.monotonic() < deadline, f"{self.driver.current_url}\n{self.text('body')}"
            time.sleep(0.02)

    def open(self, url: str) -> None:
        # A change of the fragment alone would not load the page anew.
        if self.driver.current_url != "about:blank":
            self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def settle(self) -> None:
        """Waits until the page has drawn all that it asked for."""
        probe = """
            const done = arguments[0];
            const busy = '#timeline:not([data-loading]), [data-loading=true], [aria-busy=true]';
            requestAnimationFrame(() => setTimeout(() => done(!document.querySelector(busy))));
        """
        self.until(lambda: bool(self.driver.execute_async_script(probe)))

    def texts(self, selector: str) -> list[str]:
        source = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return list(self.script(source, selector))

    def text(self, selector: str) -> str:
        return "\n".join(found.text for found in self.all(selector))

    def all(self, selector: str) -> list[WebElement]:
        return list(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def find(self, selector: str, text: str = "") -> WebElement:
        """The first such element that holds the text, once there is one."""
        source = """
            const [selector, text] = arguments;
            return [...document.querySelectorAll(selector)].find(e => e.textContent.includes(text));
        """
        return self.until(lambda: cast(WebElement, self.script(source, selector, text)))

    def click(self, selector: str, text: str = "") -> None:
        def attempt() -> bool:
            self.find(selector, text).click()
            return True

        self.until(attempt)
        self.settle()

    def type(self, selector: str, text: str) -> None:
        field = self.find(selector)
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE, text)
        self.settle()

    def press(self, *keys: str) -> None:
        for key in keys:
            ActionChains(self.driver).send_keys(key).perform()
            self.settle()

    def state(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

    def numbers(self, key: str) -> list[int]:
        return [int(number) for number in self.state().get(key, "").split(",") if number]

    def point(self, share: float, track: str = "", lane: int = 0) -> tuple[float, float]:
        """That share of the way along a lane of a track, or else along the axis."""
        canvas = self.find("#bars").rect
        x = canvas["x"] + share * canvas["width"]
        if not track:
            return x, canvas["y"] + 10
        name = self.find(".label", track).find_element(By.CLASS_NAME, "name")
        head = float(name.value_of_css_property("line-height").removesuffix("px"))
        return x, name.rect["y"] + (head + (lane - 0.5) * LANE_HEIGHT if lane else head / 2)

    def mouse(self, kind: str, at: tuple[float, float], **details: object) -> None:
        self.devtools("Input.dispatchMouseEvent", type=kind, x=at[0], y=at[1], **details)

    def drag(self, start: tuple[float, float], end: tuple[float, float], keys: int = 0) -> None:
        self.mouse("mouseMoved", start)
        self.mouse("mousePressed", start, button="left", buttons=1, clickCount=1, modifiers=keys)
        self.mouse("mouseMoved", end, button="left", buttons=1, modifiers=keys)
        self.mouse("mouseReleased", end, button="left", clickCount=1, modifiers=keys)
        self.settle()

    def click_at(self, at: tuple[float, float]) -> None:
        self.drag(at, at)

    def wheel(self, at: tuple[float, float], pixels: int, keys: int = 0) -> None:
        self.mouse("mouseWheel", at, deltaX=0, deltaY=pixels, modifiers=keys)
        self.settle()

    def colour_at(self, at: tuple[float, float]) -> str:
        source = """
            const canvas = document.getElementById('bars'), box = canvas.getBoundingClientRect();
            const x = (arguments[0] - box.x) * devicePixelRatio;
            const y = (arguments[1] - box.y) * devicePixelRatio;
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(canvas, -Math.floor(x), -Math.floor(y));
            return [...copy.getImageData(0, 0, 1, 1).data];
        """
        return "#{:02x}{:02x}{:02x}".format(*self.script(source, *at))

    def colour(self, name: str) -> str:
        source = "return getComputedStyle(document.body).getPropertyValue(arguments[0]).trim()"
        return str(self.script(source, f"--{name}"))

    def complaints(self) -> list[str]:
        """The console's errors and warnings since the last call."""
        log = self.driver.get_log("browser")
        return [entry["message"] for entry in log if entry["level"] in ("SEVERE", "WARNING")]


@contextmanager
def browsing() -> Iterator[Page]:
    options = ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS.split() + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = Chrome(service=Service(program("chromedriver")), options=options)
    try:
        driver.set_script_timeout(PATIENCE_SECONDS)
        page = Page(driver)
        page.reset()
        yield page
    finally:
        driver.quit()
