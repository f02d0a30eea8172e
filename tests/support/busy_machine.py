"""A seeded simulation of a busy Linux machine. It writes ftrace's text, and knows the truth.

Threads run, make system calls, wake each other and sleep. One runs a vCPU. CPUs preempt at a tick,
and an idle one takes a thread from another's queue. Times are in microseconds.
"""

import heapq
import itertools
import random
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field

START_US = 100 * 10**6
TICK_US = 4000

# @tid is the thread that the event happened in, and @named are those that it is about.
Line = namedtuple("Line", "us cpu tid name named text")


@dataclass(eq=False)
class Thread:
    tid: int
    cpu: int
    is_pinned: bool
    is_vcpu: bool = False
    state: str = "blocked"
    since: int = 0
    inside: tuple = ()  # The kind of pair that it is in, and since when.
    timer: int = 0


@dataclass
class Cpu:
    number: int
    current: Thread = None
    queue: list = field(default_factory=list)
    turn: int = 0


class Machine:
    def __init__(self, seed, length_us=600_000, cpus=3, threads=12):
        self.rng = random.Random(seed)
        self.length_us = length_us
        self.cpus = [Cpu(number) for number in range(cpus)]
        self.threads = [Thread(100 + n, n % cpus, n < cpus, n == cpus) for n in range(threads)]
        self.lines = []
        # By thread and kind (a state, "syscall" or "exit"), the intervals in order.
        self.truth = defaultdict(list)
        self.now, self.agenda, self.order = 0, [], itertools.count()
        for cpu in self.cpus:
            self.log(cpu, "cpu_idle", f"state=1 cpu_id={cpu.number}")
        for thread in self.threads:
            self.set_timer(thread)
        while self.agenda[0][0] < length_us:
            when, _, action, arguments = heapq.heappop(self.agenda)
            self.now = max(self.now + 1, when)
            action(*arguments)
        self.now += 1
        self.log(self.cpus[0], "cpu_frequency", "state=1 cpu_id=0")
        for thread in self.threads:
            self.enter(thread, None)

    def after(self, us, action, *arguments):
        heapq.heappush(self.agenda, (self.now + 1 + int(us), next(self.order), action, arguments))

    def log(self, cpu, name, fields, *named, context="."):
        tid = cpu.current.tid if cpu.current else 0
        seconds, micros = divmod(START_US + self.now, 10**6)
        text = f"t{tid}-{tid} [{cpu.number:03}] d.{context}2. {seconds}.{micros:06}: "
        self.lines.append(Line(self.now, cpu.number, tid, name, named, f"{text}{name}: {fields}"))

    def enter(self, thread, state):
        self.truth[thread.tid, thread.state].append((thread.since, self.now))
        thread.state, thread.since = state, self.now

    def set_timer(self, thread):
        thread.timer += 1
        self.after(self.rng.expovariate(1 / 20_000), self.expire, thread, thread.timer)

    def expire(self, thread, timer):
        if thread.state == "blocked" and timer == thread.timer:
            self.wake(self.cpus[thread.cpu], thread, "h")

    def move(self, cpu, thread, target, context="."):
        fields = f"comm=t{thread.tid} pid={thread.tid} prio=120 orig_cpu={thread.cpu}"
        self.log(cpu, "sched_migrate_task", f"{fields} dest_cpu={target}", context=context)
        thread.cpu = target

    def wake(self, cpu, thread, context="."):
        fields = f"comm=t{thread.tid} pid={thread.tid} prio=120 target_cpu="
        self.log(cpu, "sched_waking", f"{fields}{thread.cpu:03}", thread.tid, context=context)
        target = thread.cpu
        if not thread.is_pinned and self.rng.random() < 0.4:
            target = self.rng.choice(self.cpus).number
        if target != thread.cpu:
            self.move(cpu, thread, target, context)
        self.log(cpu, "sched_wakeup", f"{fields}{target:03}", thread.tid, context=context)
        self.enter(thread, "waiting")
        self.cpus[target].queue.append(thread)
        self.after(self.rng.uniform(2, 60), self.leave_idle, self.cpus[target])

    def leave_idle(self, cpu):
        if not cpu.current and cpu.queue:
            self.switch(cpu, "R")

    def pull(self, cpu):
        movable = [t for other in self.cpus for t in other.queue if not t.is_pinned]
        if movable:
            thread = self.rng.choice(movable)
            self.cpus[thread.cpu].queue.remove(thread)
            self.move(cpu, thread, cpu.number)
            cpu.queue.append(thread)

    def switch(self, cpu, state):
        if not cpu.queue:
            self.pull(cpu)
        old, new = cpu.current, cpu.queue.pop(0) if cpu.queue else None
        a, b = (thread.tid if thread else 0 for thread in (old, new))
        self.log(
            cpu,
            "sched_switch",
            f"prev_comm=t{a} prev_pid={a} prev_prio=120 prev_state={state} ==> "
            f"next_comm=t{b} next_pid={b} next_prio=120",
            a,
            b,
        )
        if old and state == "R":
            self.enter(old, "waiting")
            cpu.queue.append(old)
        elif old:
            self.enter(old, "blocked")
            self.set_timer(old)
        cpu.current, cpu.turn = new, cpu.turn + 1
        if new:
            self.enter(new, "running")
            self.after(self.rng.expovariate(1 / 50), self.step, cpu, cpu.turn)

    def toggle_pair(self, cpu, thread):
        if thread.inside:
            self.truth[thread.tid, thread.inside[0]].append((thread.inside[1], self.now))
        if thread.is_vcpu and thread.inside:
            self.log(cpu, "kvm_entry", "vcpu 0, rip 0x1000")
        elif thread.is_vcpu:
            details = "info1 0x0 info2 0x0 intr_info 0x0 error_code 0x0"
            self.log(cpu, "kvm_exit", f"vcpu 0 reason IO_INSTRUCTION rip 0x1000 {details}")
        elif thread.inside:
            self.log(cpu, "sys_exit", "NR 0 = 1")
        else:
            self.log(cpu, "sys_enter", "NR 0 (0, 0, 0, 0, 0, 0)")
        kind = "exit" if thread.is_vcpu else "syscall"
        thread.inside = () if thread.inside else (kind, self.now)

    def step(self, cpu, turn):
        if turn != cpu.turn:
            return
        thread, chance = cpu.current, self.rng.random()
        if cpu.queue and self.now - thread.since > TICK_US:
            self.switch(cpu, "R")
            return
        if thread.inside and chance < 0.2:
            self.switch(cpu, "S")
            return
        other = self.rng.choice(self.threads)
        if thread.inside and chance < 0.4 and other.state == "blocked":
            self.wake(cpu, other)
        else:
            self.toggle_pair(cpu, thread)
        self.after(self.rng.expovariate(1 / 400), self.step, cpu, turn)

    def save(self, path, keep=lambda line: True):
        path.write_text(
            "# tracer: nop\n" + "".join(f"{it.text}\n" for it in self.lines if keep(it))
        )
        return path
