"""A session daemon and a relay of their own, on loopback, for tests and bench/live.py."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from programs import path_with_copy

HERE = Path(__file__).resolve().parent


def wait_until(condition: Callable[[], object], what: Callable[[], str] = str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, what()
        time.sleep(0.01)


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port that refuses connections until a server that sets SO_REUSEADDR listens on it.

    It stays bound meanwhile, so that the kernel gives it to no other socket.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def end(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(20)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Daemons:
    """Root's session daemon would be the whole machine's, so root runs all this as nobody."""

    def __init__(self, home: Path, ports: list[int]) -> None:
        self.home = home
        self.program = home / "relayed"
        self.control, self.data, self.live, self.agent = ports
        self.url = f"net://127.0.0.1:{self.live}"
        self.how: dict[str, Any] = {
            "cwd": home,
            "env": {
                "PATH": path_with_copy("lttng-tools", home),
                "HOME": str(home),
                "LTTNG_HOME": str(home),
                "LTTNG_UST_ALLOW_BLOCKING": "1",
                "LTTNG_UST_REGISTER_TIMEOUT": "60000",
            },
        }
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            self.how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def spawn(self, *command: object, **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(list(map(str, command)), **self.how, **options)

    def try_lttng(self, *words: object) -> "subprocess.CompletedProcess[str]":
        command = ["lttng", "--no-sessiond", *map(str, words)]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=120, check=False, **self.how
        )

    def lttng(self, *words: object) -> None:
        done = self.try_lttng(*words)
        assert done.returncode == 0, done.stderr

    def relay_listens(self) -> bool:
        assert self.relay.poll() is None, "the relay has exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.live)) == 0

    def start_relay(self) -> None:
        ports = {"control": self.control, "data": self.data, "live": self.live}
        options = [f"--{name}-port=tcp://127.0.0.1:{port}" for name, port in ports.items()]
        self.relay = self.spawn(
            "lttng-relayd", f"--output={self.home}/relay", *options, stderr=subprocess.DEVNULL
        )
        wait_until(self.relay_listens)

    def create(
        self,
        name: str,
        events: str = "app:*",
        timer_us: int = 50_000,
        channel: str = "--blocking-timeout=inf --subbuf-size=64k",
    ) -> str:
        """Starts a live session, and returns its address."""
        target = f"--set-url=net://127.0.0.1:{self.control}:{self.data}"
        self.lttng("create", name, f"--live={timer_us}", target)
        self.lttng("enable-channel", "-u", "-s", name, *channel.split(), "main")
        self.lttng("enable-event", "-u", "-s", name, "-c", "main", *events.split())
        self.lttng("add-context", "-u", "-s", name, "-c", "main", "-t", "vtid")
        self.lttng("start", name)
        return f"{self.url}/host/{socket.gethostname()}/{name}"

    def stored(self, name: str) -> Path:
        """The relay's own copy of a session."""
        return max((self.home / "relay").glob(f"*/{name}-*"))

    def start(self, *arguments: object, stays: bool = False) -> "subprocess.Popen[bytes]":
        stdin = subprocess.PIPE if stays else subprocess.DEVNULL
        return self.spawn(self.program, *arguments, stdin=stdin)

    def emit(self, *arguments: object) -> None:
        assert self.start(*arguments).wait(120) == 0


@contextmanager
def daemons() -> Iterator[Daemons]:
    # The paths of its sockets must be short, and open to nobody.
    home = Path(tempfile.mkdtemp(prefix="weft-lttng-", dir="/tmp"))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, home)
        own = Daemons(home, [stack.enter_context(reserved_port()) for _ in range(4)])
        build = ["cc", "-O2", "-D_GNU_SOURCE", f"-I{HERE}", "-o", str(own.program)]
        subprocess.run([*build, HERE / "relayed.c", "-llttng-ust", "-ldl"], check=True)
        own.program.chmod(0o755)
        stack.callback(lambda: end(own.relay))
        own.start_relay()
        options = ["--no-kernel", "--quiet", f"--agent-tcp-port={own.agent}"]
        stack.callback(end, own.spawn("lttng-sessiond", *options))
        wait_until(lambda: own.try_lttng("list").returncode == 0)
        yield own
