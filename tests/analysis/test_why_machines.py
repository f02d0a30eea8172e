"""weft why across simulated machines: over TCP, and from a guest to its host's disk."""

import random

import pytest
from schedule import Kernel


class Pair:
    """Two kernels whose clocks differ by a constant."""

    def __init__(self, cpus):
        self.first, self.second = Kernel(1, False), Kernel(cpus, False)
        self.second.now = 7_000_000
        self.second.lines.clear()

    def pass_time(self, micros):
        self.first.pass_time(micros)
        self.second.pass_time(micros)

    def interrupt(self, kernel, *arguments, **options):
        kernel.interrupt(*arguments, **options)
        (self.second if kernel is self.first else self.first).pass_time(1)

    def mark(self, text):
        self.first.log(0, "tracing_mark_write", text)

    def save(self, folder, first, second):
        paths = self.first.save(folder / first), self.second.save(folder / second)
        return *paths, f"--machine-of={first}={first}", f"--machine-of={second}={second}"


def send(pair, sender, receiver, thread, seq, flight):
    """The sender then sleeps, and @thread gets the segment and the receiver's CPU."""
    header = f"seq={seq} ack_seq={seq - 1} flags=24"
    sender.log(0, "inet_sock_local_out", header)
    sender.switch(0, None, "S")
    pair.pass_time(flight)
    pair.interrupt(receiver, 0, "network", thread, 0, within=("inet_sock_local_in", header))
    receiver.switch(0, thread)


def test_the_path_follows_a_segment_to_its_sender(weft, tmp_path):
    pair = Pair(1)
    front, back = pair.first, pair.second
    client, server = front.start("client", 0), back.start("server", 0)
    back.switch(0, None, "S")
    for request in range(20):
        pair.mark(f"request_begin {request}")
        send(pair, front, back, server, 1000 + 2 * request, 100)
        pair.pass_time(20)
        if request == 11:
            back.switch(0, None, "D")
            pair.pass_time(30_000)
            pair.interrupt(back, 0, "disk", server, 0)
            back.switch(0, server)
        pair.pass_time(500)
        send(pair, back, front, client, 1001 + 2 * request, 100)
        pair.mark(f"request_end {request}")
        pair.pass_time(1000)
    traces = pair.save(tmp_path, "front", "back")

    result = weft.json("why", "--span", "request", *traces)
    steps = [
        (s["machine"], s["state"], s["detail"], s["uncertain"])
        for s in result["segments"]
        if s["end_ns"] - s["begin_ns"] > 10_000
    ]
    assert result["answer"].startswith("server (100) on back spent 30.0 ms (98%) waiting for disk")
    assert steps[0][:3] == ("back", "network", "front")
    # The clocks are known to within one flight.
    assert steps[1:] == [
        ("back", "running", None, True),
        ("back", "disk", "8:16", False),
        ("back", "running", None, False),
        ("front", "network", "back", False),
    ]


class Vm(Pair):
    """The first kernel is a guest of the second, whose CPU 0 is the vCPU's."""

    def __init__(self):
        super().__init__(2)
        self.guest, self.host = self.first, self.second
        self.guest.lines.clear()
        self.io, self.vcpu = self.host.start("iothread", 1), self.host.start("CPU 0/KVM", 0)
        self.host.switch(1, None, "S")
        self.enter()
        self.app = self.guest.start("app", 0)

    def enter(self):
        self.host.log(0, "kvm_entry", "vcpu 0, rip 0x1000")
        self.pass_time(3)

    def exit(self, reason):
        self.pass_time(3)
        self.host.log(0, "kvm_exit", f"reason {reason} rip 0x1000 info 0 0")
        self.pass_time(5)

    def use_disk(self, micros):
        self.host.wake(self.vcpu, self.io, 1)
        self.host.switch(0, None, "S")
        self.host.switch(1, self.io)
        self.pass_time(10)
        self.host.switch(1, None, "D")
        self.pass_time(micros)
        self.interrupt(self.host, 1, "disk", self.io, 1)
        self.host.switch(1, self.io)
        self.pass_time(10)
        self.host.wake(self.io, self.vcpu, 0)
        self.host.switch(1, None, "S")
        self.host.switch(0, self.vcpu)

    def sleep_on(self, cause, in_host):
        self.guest.switch(0, None, "S")
        self.exit("hlt")
        in_host()
        self.enter()
        self.interrupt(self.guest, 0, cause, self.app, 0)
        self.guest.switch(0, self.app)

    def read(self, micros):
        self.sleep_on("disk", lambda: self.use_disk(micros))

    def fault(self, micros):
        self.exit("npf")
        self.use_disk(micros)
        self.enter()

    def oversleep(self, micros):
        def in_host():
            self.host.switch(0, None, "S")
            self.pass_time(200)
            self.host.start("thief", 0)
            self.guest.pass_time(1)
            self.interrupt(self.host, 1, "timer", self.vcpu, 0)
            self.pass_time(micros)
            self.host.switch(0, self.vcpu, "X")

        self.sleep_on("timer", in_host)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (Vm.read, ("host", "iothread", "disk", None)),
        (Vm.fault, ("host", "iothread", "disk", None)),
        (Vm.oversleep, ("guest", "app", "stolen", "thief")),
    ],
)
def test_a_guests_wait_is_followed_into_the_host(weft, tmp_path, action, cause):
    rng = random.Random(1)
    vm = Vm()
    for request in range(60):
        vm.mark(f"request_begin {request}")
        vm.pass_time(rng.randint(5, 60))
        action(vm, 50_000 if request == 33 else rng.randint(200, 3000))
        vm.pass_time(rng.randint(5, 60))
        vm.mark(f"request_end {request}")
        vm.pass_time(1)
        vm.read(rng.randint(200, 3000))
    vm.exit("hlt")

    result = weft.json("why", "--span", "request", *vm.save(tmp_path, "guest", "host"))
    top = result["causes"][0]
    assert result["span"]["value"] == "33"
    assert (top["machine"], top["comm"], top["state"], (top["holder"] or {}).get("comm")) == cause
    assert top["total_ns"] == pytest.approx(50e6, rel=0.001)


def test_the_host_alone_leads_through_its_io_thread(weft, tmp_path):
    vm = Vm()
    vm.read(50_000)
    vm.exit("hlt")
    lines = weft.lines("why", "--vcpu", 0, vm.host.save(tmp_path / "host"))
    assert lines[:2] == [
        "iothread (100) spent 50.0 ms (100%) waiting for disk 8:16.",
        "CPU 0/KVM (101) waited for iothread (100).",
    ]
