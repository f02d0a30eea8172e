"""A relay that serves what a test gives it, and the small CTF traces to give."""

import json
import socket
import struct
import threading
from collections import deque
from dataclasses import dataclass, field

CONNECT, LIST, ATTACH, INDEX, PACKET, METADATA, NEW_STREAMS, CREATE = range(1, 9)
EPOCH = 1_700_000_000 * 10**9


def tsdl(machine, pid=None):
    process = f'procname = "prog"; vpid = {pid};' if pid else ""
    return (
        f"""/* CTF 1.8 */
typealias integer {{ size = 32; align = 8; }} := u32;
typealias integer {{ size = 64; align = 8; }} := u64;
trace {{ major = 1; minor = 8; byte_order = le; packet.header := struct {{ u32 magic; }}; }};
env {{ hostname = "{machine}"; domain = "ust"; {process} }};
clock {{ name = c; offset_s = {EPOCH // 10**9}; absolute = true; }};
typealias integer {{ size = 64; align = 8; map = clock.c.value; }} := time;
stream {{
    packet.context := struct {{
        time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size;
        u64 packet_seq_num; u64 events_discarded;
    }};
    event.header := struct {{ u32 id; time timestamp; }};
}};
""".encode()
        + tsdl_event("tick", 0)
    )


def tsdl_event(name, number):
    return f'event {{ name = "{name}"; id = {number}; fields := struct {{ u32 n; }}; }};\n'.encode()


def ctf2(machine):
    """The same trace as tsdl() declares."""

    def structure(*members):
        return {"type": "structure", "member-classes": list(members)}

    def member(name, bits, *roles):
        kind = {"type": "fixed-length-unsigned-integer", "byte-order": "little-endian"}
        kind |= {"length": bits} | ({"roles": roles} if roles else {})
        return {"name": name, "field-class": kind}

    fragments = [
        {"type": "preamble", "version": 2},
        {
            "type": "trace-class",
            "environment": {"hostname": machine, "domain": "ust"},
            "packet-header-field-class": structure(member("magic", 32, "packet-magic-number")),
        },
        {
            "type": "clock-class",
            "id": "c",
            "frequency": 10**9,
            "origin": "unix-epoch",
            "offset-from-origin": {"seconds": EPOCH // 10**9},
        },
        {
            "type": "data-stream-class",
            "default-clock-class-id": "c",
            "packet-context-field-class": structure(
                member("begin", 64, "default-clock-timestamp"),
                member("end", 64, "packet-end-default-clock-timestamp"),
                member("content", 64, "packet-content-length"),
                member("total", 64, "packet-total-length"),
                member("sequence", 64, "packet-sequence-number"),
                member("discarded", 64, "discarded-event-record-counter-snapshot"),
            ),
            "event-record-header-field-class": structure(
                member("id", 32, "event-record-class-id"),
                member("time", 64, "default-clock-timestamp"),
            ),
        },
        {
            "type": "event-record-class",
            "name": "tick",
            "payload-field-class": structure(member("n", 32)),
        },
    ]
    return b"".join(b"\x1e" + json.dumps(fragment).encode() + b"\n" for fragment in fragments)


@dataclass(eq=False)
class Stream:
    name: str
    number: int
    trace: "Trace"
    is_offered: bool = False
    has_ended: bool = False
    beacon: int = 0
    sequence: int = 0
    class_id: int = 0
    sent: bytes = b""
    offset: int = 0  # Of the next packet, in the relay's file.
    packets: deque = field(default_factory=deque)  # Of bytes, begin and end.

    def add(self, *times, event=0, discarded=0):
        """A packet whose events each have their time as their field."""
        body = b"".join(struct.pack("<IQI", event, time, time % 2**32) for time in times)
        bits = 8 * (52 + len(body))
        marks = (times[0], times[-1], bits, bits, self.sequence, discarded)
        self.packets.append((struct.pack("<I6Q", 0xC1FC1FC1, *marks) + body, *marks[:2]))
        self.sequence += 1
        return self

    def drop(self):
        """The viewer never gets the packets that were added so far."""
        self.offset += sum(len(packet[0]) for packet in self.packets)
        self.packets.clear()
        return self

    def add_file(self, path):
        """The packets of one of LTTng's stream files, by its index."""
        data, index = path.read_bytes(), (path.parent / f"index/{path.name}.idx").read_bytes()
        for at in range(16, len(index), int.from_bytes(index[12:16])):
            offset, bits, _, begin, end, _, self.class_id = struct.unpack_from(">7Q", index, at)
            self.packets.append((data[offset : offset + bits // 8], begin, end))


@dataclass(eq=False)
class Trace:
    number: int
    session: "Session"
    folder: str
    metadata: deque  # Of pieces. None is a reply that there is nothing new.


@dataclass(eq=False)
class Session:
    number: int
    machine: str
    name: str
    timer_us: int
    viewers: int = 0
    is_closed: bool = False
    streams: list = field(default_factory=list)


class Relay:
    """Change it under `lock`. `tamper(command, reply)` may replace a reply; None hangs up."""

    def __init__(self, minor=15, address="127.0.0.1"):
        self.minor = minor
        self.sessions, self.streams, self.seeks = [], {}, []
        self.lock = threading.RLock()
        self.tamper = lambda command, reply: reply
        self.trace_count = 0
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.server = socket.create_server((address, 0), family=family)
        self.port = self.server.getsockname()[1]
        self.url = f"net://{address}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *details):
        self.server.shutdown(socket.SHUT_RDWR)
        self.server.close()

    def session(self, machine, name, timer_us=10**7):
        self.sessions.append(Session(len(self.sessions) + 1, machine, name, timer_us))
        return self.sessions[-1]

    def trace(self, session, *metadata, names=("chan_0",), folder="ust/uid/0/64-bit"):
        """Returns its data streams."""
        with self.lock:
            self.trace_count += 1
            trace = Trace(
                self.trace_count, session, folder, deque(metadata or [tsdl(session.machine)])
            )
            for name in ("metadata", *names):
                session.streams.append(Stream(name, len(self.streams) + 1, trace))
                self.streams[len(self.streams) + 1] = session.streams[-1]
            return session.streams[-len(names) :]

    def close_after_attach(self):
        """Sessions end as soon as they are read."""

        def tamper(command, reply):
            if command == NEW_STREAMS:
                for session in self.sessions:
                    session.is_closed = True
            return earlier(command, reply)

        earlier, self.tamper = self.tamper, tamper

    def accept(self):
        while True:
            try:
                connection, _ = self.server.accept()
            except OSError:
                return
            threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, connection.makefile("rb") as requests:
            try:
                while header := requests.read(16):
                    size, command, _ = struct.unpack(">QII", header)
                    request = requests.read(size)
                    with self.lock:
                        reply = self.tamper(command, self.answer(command, request))
                    if reply is None:
                        return
                    connection.sendall(reply)
            except ConnectionError:
                pass

    def answer(self, command, request):
        number = int.from_bytes(request[:8])
        if command == CONNECT:
            return struct.pack(">QIII", 1, 2, self.minor, 0)
        if command == LIST:
            listed = [self.describe(each) for each in self.sessions if not each.is_closed]
            return struct.pack(">I", len(listed)) + b"".join(listed)
        if command == ATTACH:
            self.seeks.append(request[-1])
            return self.offer(self.sessions[number - 1].streams)
        if command == NEW_STREAMS:
            streams = self.sessions[number - 1].streams
            return self.offer([stream for stream in streams if not stream.is_offered])
        if command == INDEX:
            return self.index(self.streams[number])
        if command == PACKET:
            sent = self.streams[number].sent
            return struct.pack(">III", 1, len(sent), 0) + sent
        if command == METADATA:
            return self.next_metadata(self.streams[number])
        return struct.pack(">I", 1)

    def describe(self, session):
        head = struct.pack(">QIII", session.number, session.timer_us, session.viewers, 0)
        machine, name = session.machine.encode(), session.name.encode()
        if self.minor < 15:
            return head + struct.pack("64s255s", machine, name)
        return head + struct.pack(">III", len(machine), len(name), 1) + machine + name

    def offer(self, streams):
        reply = bytearray(struct.pack(">II", 1, len(streams)))
        for stream in streams:
            stream.is_offered = True
            names = (stream.trace.folder.encode(), stream.name.encode())
            numbers = (stream.number, stream.trace.number, stream.name == "metadata")
            reply += struct.pack(">QQI4096s255s", *numbers, *names)
        return bytes(reply)

    def index(self, stream):
        is_closed = stream.trace.session.is_closed
        offset, size, begin, end = stream.offset, 0, 0, stream.beacon
        if stream.packets:
            stream.sent, begin, end = stream.packets.popleft()
            stream.offset += len(stream.sent)
            status, size = 1, 8 * len(stream.sent)
        else:
            status = 3 if stream.has_ended or is_closed else 5 if stream.beacon else 2
        flags = bool(stream.trace.metadata)
        return struct.pack(
            ">7QII", offset, size, size, begin, end, 0, stream.class_id, status, flags
        )

    def next_metadata(self, stream):
        if stream.has_ended:
            return struct.pack(">QI", 0, 3)
        piece = stream.trace.metadata.popleft() if stream.trace.metadata else None
        return struct.pack(">QI", len(piece), 1) + piece if piece else struct.pack(">QI", 0, 2)
