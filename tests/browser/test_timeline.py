"""The tracks: drawing, zooming, selecting, finding, and the URL."""

from collections.abc import Callable
from pathlib import Path

import pytest
from browser import CTRL, SHIFT, Page
from selenium.webdriver import Keys
from stories import MS, SCRIPT, Serve, crowd, lone_stall, rare_stall
from story import Story
from viewing import Server


def near(*milliseconds: float) -> object:
    """Within two pixels of the whole second."""
    return pytest.approx([ms * MS for ms in milliseconds], abs=2 * MS)


def names(page: Page, box: str = "#labels") -> list[str]:
    return page.texts(f"{box} .name")


@pytest.mark.parametrize("ratio", [1, 2])
def test_states_are_drawn_where_they_were(page: Page, game: Server, ratio: int) -> None:
    page.resize(1400, 900, ratio)
    page.open(game.url)
    for share, state in ((0.18, "running"), (0.3, "blocked"), (0.6, "waiting"), (0.95, "running")):
        assert page.colour_at(page.point(share, "victim")) == page.colour(state)
    canvas = page.find("#bars")
    assert canvas.get_property("width") == canvas.rect["width"] * ratio


def test_the_wheel_zooms_around_the_pointer_and_pans(page: Page, game: Server) -> None:
    page.open(game.url)
    page.wheel(page.point(0.8, "victim"), -200, CTRL)
    page.until(lambda: page.numbers("view") == near(400, 900))
    assert page.colour_at(page.point(0.5, "victim")) == page.colour("waiting")
    page.wheel(page.point(0.8, "victim"), -280, SHIFT)
    page.until(lambda: page.numbers("view") == near(300, 800))
    page.drag(page.point(0.2, "victim"), page.point(0.6, "victim"), SHIFT)
    page.until(lambda: page.numbers("view") == near(100, 600))
    page.wheel(page.point(0.5), 400)
    page.until(lambda: page.numbers("view") == [0, 1000 * MS])


def test_wasd(page: Page, game: Server) -> None:
    page.open(game.url)
    page.mouse("mouseMoved", (0, 0))
    for key, grows in (
        ("w", (True, False)),
        ("s", (False, True)),
        ("a", (False, False)),
        ("d", (True, True)),
    ):
        page.open(f"{game.url}#view={499 * MS},{501 * MS}")
        page.press(key)
        begin, end = page.numbers("view")
        assert (begin > 499 * MS, end > 501 * MS) == grows and begin != 499 * MS
    page.press("0")
    assert "view" not in page.state()


def test_the_overview_has_a_window_to_drag(page: Page, game: Server) -> None:
    def at(share: float) -> tuple[float, float]:
        box = page.find("#density").rect
        return box["x"] + share * box["width"], box["y"] + 20

    page.open(game.url)
    page.drag(at(0.2), at(0.4))
    page.until(lambda: page.numbers("view") == near(200, 400))
    page.drag(at(0.3), at(0.6))
    page.until(lambda: page.numbers("view") == near(500, 700))
    page.drag(at(0.7), at(0.9))
    page.until(lambda: page.numbers("view") == near(500, 900))


def test_a_bar_can_be_pointed_at_selected_and_zoomed_to(page: Page, game: Server) -> None:
    page.open(game.url)
    page.mouse("mouseMoved", page.point(0.5, "victim"))
    page.find("#tooltip", f"Waiting for a CPUWoken by {SCRIPT} (4)300 ms from 100.400000000")
    page.click_at(page.point(0.5, "victim"))
    assert page.numbers("selection")[:2] == [400 * MS, 700 * MS]
    assert "victim (3) 300 ms" in page.text("#selection")
    page.press("f")
    assert page.numbers("view") == near(355, 745)


def test_wakeups_are_arrows(page: Page, game: Server) -> None:
    page.open(game.url)
    x, y = page.point(0.4, SCRIPT)
    assert page.colour_at((x, y)) != page.colour_at((x - 20, y)) == page.colour("running")


@pytest.mark.parametrize("story", [rare_stall, lone_stall])
def test_a_stall_shorter_than_a_pixel_is_visible(
    page: Page, serve: Serve, story: Callable[[], Story]
) -> None:
    server = serve(story())
    page.open(server.url)
    x, y = page.point(0.5, "steady")
    colours = [page.colour_at((x + step, y - 10)) for step in range(-3, 4)]
    assert colours.count(page.colour("preempted")) == 1


def test_find_pin_and_fold(page: Page, game: Server) -> None:
    page.open(game.url)
    page.type("#find", "PON\n")
    assert "pong" in names(page) and "ping" not in names(page)
    page.press("p")
    page.type("#find", "nobody")
    assert "No track matches" in page.text("#no-tracks")
    assert names(page, "#pinned-labels") == ["pong"]
    page.find("#find").send_keys(Keys.ESCAPE)
    page.click("#labels .label", "CPUs")
    assert "CPU 0" not in names(page) and "ping" in names(page)
    page.click("#labels .label", "CPUs")
    page.click("#pinned-labels button", "Unpin")
    assert "CPU 0" in names(page) and not names(page, "#pinned-labels")


def test_the_keyboard_alone_gets_an_answer(page: Page, game: Server) -> None:
    page.open(game.url)
    page.press("/", "victim\n", ".", ".", ".", "y")
    assert SCRIPT in page.text("#why h2")
    page.press(Keys.ESCAPE, "/", Keys.ESCAPE, Keys.ENTER, Keys.HOME, Keys.LEFT)
    assert page.find("#labels .machine").get_attribute("aria-expanded") == "false"
    page.press("?")
    assert "Zoom in and out" in page.text("#help")
    page.press(Keys.ESCAPE)
    assert not page.text("#help")


def test_reloading_shows_the_same_picture(page: Page, host_guest: Server) -> None:
    def picture() -> object:
        pixels = page.script("return document.getElementById('bars').toDataURL()")
        return pixels, sorted(names(page, "#stage")), page.text("#panel")

    page.open(host_guest.url)
    page.click(".finding")
    page.click("#labels .label", "CPUs")
    page.click("#labels .label", "cpu-thief")
    page.press("p")
    before = picture()
    page.open(page.driver.current_url)
    assert picture() == before


def test_back_undoes_each_step(page: Page, game: Server) -> None:
    page.open(game.url)
    page.wheel(page.point(0.8), -200)
    page.click_at(page.point(0.5, "victim"))
    page.click("#selection button", "Why?")
    page.driver.back()
    page.until(lambda: "Critical path" not in names(page))
    assert "victim" in page.text("#selection")
    page.driver.back()
    page.until(lambda: "victim" not in page.text("#selection"))
    page.find("#corner", "500 ms")
    page.driver.back()
    page.find("#corner", "1.00 s")
    page.driver.forward()
    page.find("#corner", "500 ms")


def test_a_malformed_url_shows_the_default_view(page: Page, game: Server) -> None:
    page.open(f"{game.url}#view=9,1&selection=x&why=1e99,2&pins=77777,77777&tab=none&top=-1&%")
    assert "1.00 s" in page.text("#corner") and page.text("#findings .finding")


def test_both_themes(page: Page, game: Server) -> None:
    page.open(game.url)
    light = page.colour("blocked")
    page.click("#theme")
    page.open(game.url)
    assert page.colour_at(page.point(0.3, "victim")) == page.colour("blocked") != light
    page.click("#theme", "Light")


def test_ten_thousand_threads(page: Page, serve: Serve) -> None:
    server = serve(crowd(10_000))
    page.open(server.url)
    page.wheel(page.point(0.5, "task1"), 100_000)
    page.until(lambda: "top" in page.state())
    middle = sorted(names(page))
    assert len(middle) < 40 and "task1" not in middle
    page.open(page.driver.current_url)
    assert min(names(page)) == middle[0]
    page.find("#timeline").send_keys(Keys.END)
    page.find(".label[aria-selected=true]", "task10000")
    page.press(".", "f")
    assert page.colour_at(page.point(0.6, "task10000")) == page.colour("running")
    asked = page.script("return performance.getEntriesByType('resource').map(it => it.name)")
    assert 0 < max(url.count("%2C") for url in asked) < 40


def test_xen(page: Page, serve: Serve, lab: Path) -> None:
    server = serve(lab / "xen/lost-records/trace.xen.zst")
    page.open(server.url)
    assert {"CPU 0", "d0v0", "d1v1"} <= set(names(page))
    assert "10,307 lost" in page.text("#totals") and "Events lost" in page.text("#legend")
    assert "Unknown" in page.text("#legend")
    page.click("#analyses-tab")
    assert "CPU taken by" in page.texts("#analysis th")
    page.click("#notes-button")
    assert "lost 10307 events" in page.text("#notes")
