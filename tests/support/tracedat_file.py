"""Builds small trace.dat files, in the forms that no recording of ours has."""

import struct
import zlib

PAGE = 4096
DATE, CPUSTAT, BUFFER, UNAME, OFFSET, CPUCOUNT, TIME_SHIFT, TSC2NSEC = 1, 2, 3, 5, 7, 8, 12, 14
LAST_BOOT_INFO = 24
SAMPLE, BPRINT, BPUTS, STACK = 100, 6, 14, 4
TID = 42


def event_format(name, number, fields, printed='""'):
    """Each of `fields` is (declaration, offset, size, signed)."""
    common = [
        ("unsigned short common_type", 0, 2, 0),
        ("unsigned char common_flags", 2, 1, 0),
        ("unsigned char common_preempt_count", 3, 1, 0),
        ("int common_pid", 4, 4, 1),
    ]
    line = "\tfield:{};\toffset:{};\tsize:{};\tsigned:{};\n"
    body = "\n".join("".join(line.format(*field) for field in part) for part in (common, fields))
    return f"name: {name}\nID: {number}\nformat:\n{body}\nprint fmt: {printed}\n".encode()


class TraceDat:
    def __init__(self, order="<", long=8):
        self.order, self.long = order, long
        self.options, self.cpus = [], []
        self.printk = self.kallsyms = ""
        self.system = b"test"
        self.formats = [
            event_format(
                "sample",
                SAMPLE,
                [("int value", 8, 4, 1), ("__data_loc char[] word", 12, 4, 1)],
                '"%d %s", REC->value, __get_str(word)',
            )
        ]

    def pack(self, form, *values):
        """As struct.pack(), with L for the kernel's long."""
        return struct.pack(self.order + form.replace("L", "Q" if self.long == 8 else "I"), *values)

    def sized(self, form, data):
        return self.pack(form, len(data)) + data

    def header(self, kind, delta):
        return self.pack("I", kind << 27 | delta if self.order == ">" else delta << 5 | kind)

    def record(self, number, payload, delta=10):
        data = self.pack("HBBi", number, 0, 0, TID) + payload
        data += bytes(-len(data) % 4)
        if len(data) <= 28 * 4:
            return self.header(len(data) // 4, delta) + data
        return self.header(0, delta) + self.pack("I", len(data) + 4) + data

    def sample(self, value, word="", delta=10):
        text = word.encode() + b"\0"
        return self.record(SAMPLE, self.pack("iI", value, len(text) << 16 | 16) + text, delta)

    def wide_time(self, kind, time):
        return self.header(kind, time % 2**27) + self.pack("I", time >> 27)

    def page(self, time, *records, lost=None):
        data = b"".join(records)
        commit = len(data)
        if lost is not None:
            commit |= 3 << 30 if lost else 1 << 31
            data += self.pack("L", lost)
        return (self.pack("QL", time, commit) + data).ljust(PAGE, b"\0")

    def counting_pages(self, count, start=1000, step=1000):
        return [self.page(start + i * step, self.sample(i)) for i in range(count)]

    def parts(self):
        long = self.long
        page = f"\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;\n\tfield: char data;\toffset:{8 + long};\tsize:{PAGE - 8 - long};\tsigned:1;\n"  # noqa: E501
        caller = ("unsigned long ip", 8, long, 0)
        own = [
            event_format(
                "bprint",
                BPRINT,
                [caller, ("const char * fmt", 8 + long, long, 0), ("u32 buf", 8 + 2 * long, 0, 0)],
                '"%ps: %s", (void *)REC->ip, REC->fmt',
            ),
            event_format("bputs", BPUTS, [caller, ("const char * str", 8 + long, long, 0)]),
            event_format(
                "kernel_stack",
                STACK,
                [("int size", 8, 4, 1), ("unsigned long caller", 8 + long, 0, 0)],
            ),
        ]

        def system(formats):
            return self.pack("I", len(formats)) + b"".join(self.sized("Q", f) for f in formats)

        return [
            b"header_page\0"
            + self.sized("Q", page.encode())
            + b"header_event\0"
            + self.sized("Q", b""),
            system(own),
            self.pack("I", 1) + self.system + b"\0" + system(self.formats),
            self.sized("I", self.kallsyms.encode()),
            self.sized("I", self.printk.encode()),
            self.sized("Q", f"{TID} two words\n".encode()),
        ]

    def signature(self, version):
        start = b"\x17\x08Dtracing" + version + b"\0"
        return start + self.pack("BBI", self.order == ">", self.long, PAGE)

    def packed_options(self, options):
        return b"".join(self.pack("H", number) + self.sized("I", data) for number, data in options)

    def version_6(self, text=None):
        out = self.signature(b"6") + b"".join(self.parts()) + self.pack("I", len(self.cpus))
        out += b"options  \0" + self.packed_options(self.options) + bytes(2)
        if text:
            return out + b"latency  \0" + text.encode()
        out += b"flyrecord\0"
        start = -(-(len(out) + 16 * len(self.cpus)) // PAGE) * PAGE
        data = bytearray()
        for pages in self.cpus:
            out += self.pack("QQ", start + len(data), PAGE * len(pages))
            data += b"".join(pages)
        return out.ljust(start, b"\0") + data

    def block(self, data):
        stored = zlib.compress(data, 9)
        return self.pack("II", len(stored), len(data)) + stored

    def version_7(self, compressed=False, text=None):
        """In trace-cmd's order: the table of CPUs is last. A chunk has two pages."""

        def section(number, data, flag=False):
            return self.pack("HHIQ", number, flag, 0, len(data)) + data

        def chain(options, following):
            return section(0, self.packed_options([*options, (0, self.pack("Q", following))]))

        def chunked(pieces):
            return self.pack("I", len(pieces)) + b"".join(map(self.block, pieces))

        head = self.signature(b"7") + (b"zlib\0" if compressed else b"none\0") + b"\0"
        options = [*self.options, (CPUCOUNT, self.pack("I", len(self.cpus)))]
        for cpu, pages in enumerate(self.cpus):
            options.append((CPUSTAT, f"CPU: {cpu}\nread events: {len(pages)}\n\0".encode()))
        parts = b""
        for number, part in enumerate(self.parts(), 16):
            options.append((number, self.pack("Q", len(head) + 8 + len(parts))))
            parts += section(number, self.block(part) if compressed else part, compressed)
        out = head + self.pack("Q", len(head) + 8 + len(parts)) + parts
        start = len(out) + len(chain(options, 0))
        data, table = b"", []
        for cpu, pages in enumerate(self.cpus):
            if pages:
                data += bytes(-(start + 16 + len(data)) % PAGE)
                pairs = [b"".join(pages[i : i + 2]) for i in range(0, len(pages), 2)]
                stored = chunked(pairs) if compressed else b"".join(pages)
                size = len(stored) - 4 * compressed
                table.append(self.pack("IQQ", cpu, start + 16 + len(data), size))
                data += stored
        number, option = BUFFER, self.pack("Q", start) + b"\0local\0"
        if text:
            number, data = 22, chunked([text.encode()]) if compressed else text.encode()
        else:
            option += self.pack("II", PAGE, len(table)) + b"".join(table)
        out += chain(options, start + 16 + len(data)) + section(number, data, compressed)
        return out + chain([(number, option)], 0)

    def as_form(self, form, **options):
        if form == "v6":
            return self.version_6(**options)
        return self.version_7(form == "v7-zlib", **options)
