"""A simulated kernel that writes ftrace's text, and knows each thread's critical path.

It finds the paths forward, a microsecond at a time, where Weft walks backward over intervals.
"""

from dataclasses import dataclass, field

START_NS = 10 * 10**9


@dataclass(eq=False)
class Thread:
    tid: int
    comm: str
    cpu: int = 0
    state: str = "blocked"
    slept_at: int = 0
    # For each microsecond so far: (tid, state, the holder's tid).
    path: list = field(default_factory=list)


class Kernel:
    def __init__(self, cpus=2, tracks_paths=True):
        self.now = 0
        self.lines = []
        self.threads = []
        self.tracks_paths = tracks_paths
        self.current = [None] * cpus
        self.handling = None
        for cpu in range(cpus):
            self.log(cpu, "cpu_idle", f"state=1 cpu_id={cpu}")

    @property
    def now_ns(self):
        return START_NS + self.now * 1000

    def who(self, cpu):
        thread = self.current[cpu]
        return (thread.comm, thread.tid) if thread else (f"swapper/{cpu}", 0)

    def log(self, cpu, name, text, context="."):
        comm, tid = self.who(cpu)
        seconds, micros = divmod(self.now_ns // 1000, 10**6)
        self.lines.append(
            f"{comm if tid else '<idle>':>16}-{tid:<7} [{cpu:03}] d.{context}2. "
            f"{seconds:5}.{micros:06}: {name}: {text}\n"
        )

    def save(self, path):
        path.write_text("# tracer: nop\n" + "".join(self.lines))
        return path

    def label(self, thread):
        holder = self.current[thread.cpu]
        if thread.state == "waiting":
            return thread.tid, "waiting", holder and holder.tid
        if thread.state == "running" and thread.cpu == self.handling:
            return thread.tid, "interrupt", None
        return thread.tid, thread.state, None

    def pass_time(self, micros):
        for thread in self.threads if self.tracks_paths else ():
            thread.path += [self.label(thread)] * micros
        self.now += micros

    def spawn(self, comm):
        """A thread that has been asleep since before the recording."""
        thread = Thread(100 + len(self.threads), comm)
        if self.tracks_paths:
            thread.path = [(thread.tid, "blocked", None)] * self.now
        self.threads.append(thread)
        return thread

    def switch(self, cpu, thread, leaves="R"):
        """@thread, or the idle thread for None, takes the CPU."""
        previous, before = self.current[cpu], self.who(cpu)
        after = (thread.comm, thread.tid) if thread else (f"swapper/{cpu}", 0)
        self.log(
            cpu,
            "sched_switch",
            "prev_comm={} prev_pid={} prev_prio=120 prev_state={} ==> "
            "next_comm={} next_pid={} next_prio=120".format(*before, leaves, *after),
        )
        if previous:
            previous.state = {"R": "waiting", "X": "unknown"}.get(leaves, "blocked")
            previous.slept_at = self.now
        if thread:
            thread.state = "running"
        self.current[cpu] = thread

    def enqueue(self, cpu, thread, target, names, context="."):
        text = f"comm={thread.comm} pid={thread.tid} prio=120 target_cpu="
        for name in names:
            # sched_waking gives the CPU that the thread last ran on.
            self.log(cpu, name, f"{text}{thread.cpu if 'ing' in name else target:03}", context)
        thread.state, thread.cpu = "waiting", target

    def wake(self, waker, thread, target):
        thread.path[thread.slept_at :] = waker.path[thread.slept_at :]
        self.enqueue(waker.cpu, thread, target, ("sched_waking", "sched_wakeup"))

    def fork(self, parent, comm, target):
        child = self.spawn(comm)
        child.path = parent.path[:]
        self.log(
            parent.cpu,
            "sched_process_fork",
            f"comm={parent.comm} pid={parent.tid} child_comm={comm} child_pid={child.tid}",
        )
        self.enqueue(parent.cpu, child, target, ("sched_wakeup_new",))
        return child

    def migrate(self, thread, target):
        self.log(
            target,
            "sched_migrate_task",
            f"comm={thread.comm} pid={thread.tid} prio=120 orig_cpu={thread.cpu} dest_cpu={target}",
        )
        thread.cpu = target

    def interrupt(self, cpu, cause, thread, target, within=None):
        """An interrupt of one microsecond wakes @thread. @within is an event's name and text."""
        context, entry, leave, text = {
            "timer": ("s", "softirq_entry", "softirq_exit", "vec=1 [action=TIMER]"),
            "network": ("s", "softirq_entry", "softirq_exit", "vec=3 [action=NET_RX]"),
            "disk": ("h", "irq_handler_entry", "irq_handler_exit", "irq=25 name=bus"),
            "interrupt": ("h", "irq_handler_entry", "irq_handler_exit", "irq=1 name=i8042"),
        }[cause]
        self.log(cpu, entry, text, context)
        if within:
            self.log(cpu, *within, context)
        if cause == "disk":
            self.log(cpu, "block_rq_complete", "8,16 W () 2048 + 8 [0]", context)
        thread.path[thread.slept_at :] = [(thread.tid, cause, None)] * (
            len(thread.path) - thread.slept_at
        )
        self.enqueue(cpu, thread, target, ("sched_waking", "sched_wakeup"), context)
        self.handling = cpu
        self.pass_time(1)
        self.handling = None
        self.log(cpu, leave, text if context == "s" else text.split()[0] + " ret=handled", context)

    def start(self, comm, cpu):
        """A thread that a timer wakes, and that then takes the CPU."""
        thread = self.spawn(comm)
        self.interrupt(cpu, "timer", thread, cpu)
        self.switch(cpu, thread)
        return thread
