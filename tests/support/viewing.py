"""Runs weft view, and asks it what the page would."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

Json = dict[str, Any]
PENDING = 202


class Server:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        self.process = process
        self.url = process.stdout.readline().decode().strip()
        parts = urlsplit(self.url)
        assert parts.port, "weft view printed no URL"
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def fetch(
        self, path: str, method: str = "GET", **headers: str
    ) -> tuple[int, HTTPMessage, bytes]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def path(self, route: str, **parameters: object) -> str:
        return f"/api/{route}?{urlencode({'token': self.token, **parameters})}"

    def ask(self, route: str, status: int = 200, **parameters: object) -> Json:
        """The answer, once it is no longer pending."""
        deadline = time.monotonic() + 120
        while (reply := self.fetch(self.path(route, **parameters)))[0] == PENDING:
            assert time.monotonic() < deadline
        assert reply[0] == status, reply[2]
        answer: Json = json.loads(reply[2])
        return answer

    def status_when(self, holds: Callable[[Json], object]) -> Json:
        deadline = time.monotonic() + 120
        while not holds(status := self.ask("status")):
            assert time.monotonic() < deadline, status
            time.sleep(0.01)
        return status

    def indexed(self) -> Json:
        return self.status_when(lambda status: not status["indexing"] and not status["live"])


@contextmanager
def viewing(
    weft: Path, cache: Path, *arguments: object, status: int = 0, first: bytes = b""
) -> Iterator[Server]:
    """@first goes to its standard input, which stays open."""
    with subprocess.Popen(
        [weft, "view", "--no-open", "--port", "0", *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "XDG_CACHE_HOME": str(cache)},
    ) as process:
        try:
            assert process.stdin
            process.stdin.write(first)
            process.stdin.flush()
            yield Server(process)
            process.terminate()
            assert process.wait(120) == status
        finally:
            process.kill()
