"""One browser for all the tests, and the servers that they share. WEFT names the binary."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from browser import Page, browsing
from stories import Serve, ping_pong
from story import Story
from viewing import Server, viewing

TOP = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def weft() -> Path:
    return Path(os.environ.get("WEFT", TOP / "build/weft")).resolve()


@pytest.fixture(scope="session")
def lab(tmp_path_factory: pytest.TempPathFactory) -> Path:
    root = tmp_path_factory.mktemp("lab")
    for name in ("host-guest", "xen"):
        subprocess.run(["tar", "-C", root, "-xf", TOP / f"tests/data/{name}.tar.zst"], check=True)
    return root


@pytest.fixture(scope="session")
def browser() -> Iterator[Page]:
    with browsing() as page:
        yield page


@pytest.fixture
def serve(weft: Path, tmp_path: Path) -> Iterator[Serve]:
    """Starts a server of the test's own. It outlives the page, which would else complain."""

    def start(trace: Story | Path | bytes) -> Server:
        if isinstance(trace, bytes):
            return servers.enter_context(viewing(weft, tmp_path, "-", first=trace))
        path = trace if isinstance(trace, Path) else trace.save(tmp_path / "trace.txt")
        return servers.enter_context(viewing(weft, tmp_path, path))

    with ExitStack() as servers:
        yield start


@pytest.fixture
def page(browser: Page, serve: Serve) -> Iterator[Page]:
    """Fails the test if the console has any complaint that the test did not take."""
    yield browser
    complaints = browser.complaints()
    browser.driver.get("about:blank")
    browser.reset()
    assert complaints == []


@pytest.fixture(scope="session")
def host_guest(weft: Path, lab: Path) -> Iterator[Server]:
    folder = lab / "host-guest/mono"
    with viewing(weft, lab, folder / "guest.dat", folder / "host.dat") as server:
        server.indexed()
        yield server


@pytest.fixture(scope="session")
def game(weft: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    folder = tmp_path_factory.mktemp("game")
    with viewing(weft, folder, ping_pong().save(folder / "trace.txt")) as server:
        server.indexed()
        yield server
