"""A server that is slow, fails, goes away, or follows a live source."""

from pathlib import Path

from browser import Page
from stories import MS, Serve, ping_pong
from viewing import Server, viewing

# Holds back the page's requests to one route until release() is called.
HOLD = """
    const route = arguments[0], pass = window.fetch;
    const released = new Promise(resolve => window.release = resolve);
    window.fetch = async (url, options) => {
        if (url.includes(route)) await released;
        return pass(url, options);
    };
"""


def test_the_old_picture_is_rescaled_while_the_new_one_loads(page: Page, game: Server) -> None:
    page.open(game.url)
    page.script(HOLD, "/api/intervals")
    page.script(f"location.hash = 'view={400 * MS},{700 * MS}'")
    page.find("#timeline[data-loading=true]")
    assert page.colour_at(page.point(0.9, "victim")) == page.colour("waiting")
    page.script("release()")
    page.settle()


def test_a_late_answer_is_dropped(page: Page, game: Server) -> None:
    page.open(f"{game.url}#tab=analyses")
    page.script(HOLD, "name=syscalls")
    page.find("#analysis-names button", "System calls").click()
    page.click("#analysis-names button", "Spans")
    page.script("release()")
    page.settle()
    assert "job" in page.text("#analysis") and "read" not in page.text("#analysis")


def test_a_failed_request_can_be_tried_again(page: Page, game: Server) -> None:
    page.open(game.url)
    page.devtools("Network.enable")
    page.devtools("Network.setBlockedURLs", urls=["*/api/intervals*"])
    page.wheel(page.point(0.5), -200)
    assert "The server does not answer" in page.text("#failure")
    page.devtools("Network.setBlockedURLs", urls=[])
    page.click("#failure button", "Try again")
    assert not page.text("#failure")


def test_a_server_that_has_gone_is_reported(page: Page, weft: Path, tmp_path: Path) -> None:
    with viewing(weft, tmp_path, ping_pong().save(tmp_path / "trace.txt")) as server:
        page.open(server.url)
    page.click("#analyses-tab")
    assert "Is weft view still running" in page.text("#analysis [role=alert]")
    assert page.text("#analysis button") == "Try again"
    assert all("Failed to load resource" in line for line in page.complaints())


def test_a_wrong_token_is_reported(page: Page, game: Server) -> None:
    page.driver.get(game.url[:-1])
    page.find("#failure", "Open the one that weft view printed")
    assert all("403" in line for line in page.complaints())


def test_a_live_source_is_followed_and_can_be_paused(page: Page, serve: Serve) -> None:
    lines = [line.encode() + b"\n" for line in ping_pong().lines]

    def feed(begin: int, end: int) -> None:
        before = page.text("#totals")
        assert server.process.stdin
        server.process.stdin.write(b"".join(lines[begin:end]))
        server.process.stdin.flush()
        server.status_when(lambda status: status["events"] > end - 50)
        page.until(lambda: page.text("#totals") != before)

    def newest() -> str:
        return max(page.texts("#event-list .event :first-child"), default="")

    server = serve(b"".join(lines[:200]))
    page.driver.get(server.url)
    page.find(".label", "ping")
    feed(200, 400)
    page.until(lambda: newest() > "100.4")
    page.find("#follow", "Pause").click()
    page.find("#follow", "Follow")
    paused = page.numbers("view")
    feed(400, 600)
    assert page.numbers("view") == paused and paused[1] < 500 * MS
    page.find("#follow", "Follow").click()
    page.until(lambda: newest() > "100.65")
    assert server.process.stdin
    feed(600, len(lines))
    server.process.stdin.close()
    page.until(lambda: not page.text("#follow"))
    page.find("#corner", "1.00 s")
