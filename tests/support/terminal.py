"""A shell in a tmux server of its own, whose screen a test reads."""

import os
import re
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

PATIENCE = 60


class Terminal:
    def __init__(self, folder: Path, width: int = 80, height: int = 24) -> None:
        self.folder = folder
        size = ("-x", width, "-y", height)
        self.tmux("new-session", "-d", *size, "-c", folder, "bash --norc --noprofile")
        self.type("PS1='ready> '; stty -g >before; clear")
        self.until(lambda screen: screen.strip() == "ready>")

    def tmux(self, *words: object) -> str:
        inherited = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
        return subprocess.run(
            ["tmux", "-u", "-f", "/dev/null", "-S", "socket", *map(str, words)],
            cwd=self.folder,  # A socket's path must be short.
            env={**inherited, "LC_ALL": "C.UTF-8", "HISTFILE": "/dev/null", "TMUX": ""},
            check=True,
            capture_output=True,
            encoding="utf-8",
        ).stdout

    def close(self) -> None:
        self.tmux("kill-server")

    def type(self, line: str) -> None:
        self.tmux("send-keys", "-l", line, ";", "send-keys", "Enter")

    def start(self, *words: object, before: str = "") -> None:
        """Runs a command, whose process id goes to the file "pid"."""
        script = f"echo $$ >pid; exec {shlex.join(map(str, words))}\n"
        (self.folder / "script").write_text(script)
        self.type(f"{before} sh script")

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def screen(self, *options: str) -> str:
        return self.tmux("capture-pane", "-p", *options)

    def until(self, holds: Callable[[str], object]) -> str:
        deadline = time.monotonic() + PATIENCE
        # Twice the same, lest it be caught half drawn.
        while not holds(screen := self.screen()) or screen != self.screen():
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)
        return screen

    def shows(self, *patterns: str, without: str = "(?!)") -> str:
        return self.until(
            lambda screen: (
                all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)
                and not re.search(without, screen, re.MULTILINE)
            )
        )

    def pid(self) -> int:
        return int((self.folder / "pid").read_text())

    def assert_restored(self, status: int = 0) -> str:
        """Waits for the prompt. Returns the screen as the command left it."""
        screen = self.until(lambda screen: screen.rstrip().endswith("ready>"))
        modes = self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}")
        assert modes == "010\n"
        self.type("echo status $?; stty -g | cmp - before && echo modes $((1 + 1))")
        self.shows(f"^status {status}$", "^modes 2$")
        return screen
