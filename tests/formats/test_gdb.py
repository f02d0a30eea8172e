"""GDB's trace files: a real one, and small ones built here."""

import re
import shutil
import struct
import subprocess

import pytest


@pytest.fixture(scope="module")
def ledger(lab):
    return lab / "formats/gdb/ledger.tf"


def fields_of(weft, *args, **how):
    return [it["fields"] for it in weft.events(*args, **how) if it["name"].startswith("gdb:")]


def test_registers_match_gdb(weft, lab, ledger):
    dumps = (lab / "formats/ref/gdb/tfile.txt").read_text().split("Data collected at")[1:]
    frames = fields_of(weft, ledger)
    assert [it["frame"] for it in frames] == list(range(11)) and len(dumps) == 11
    for frame, dump in zip(frames, dumps, strict=True):
        shown = re.findall(r"^(\w+) +0x([0-9a-f]+) ", dump, re.MULTILINE)
        assert len(shown) >= 24
        assert {name: frame["registers"][name] for name, _ in shown} == {
            name: int(value, 16) for name, value in shown
        }


def test_memory_and_trace_variables_need_no_symbols(weft, ledger):
    frames = fields_of(weft, ledger)
    assert [it["hits"] for it in frames[:10]] == list(range(1, 11))
    assert frames[10]["location"] == "ledger.c:26"
    assert frames[10]["memory"] == [
        {"address": 0x7FFFFFFFEBF8, "bytes": list(struct.pack("<q", 4570))}
    ]


@pytest.mark.parametrize("symbols", ["ledger.elf", "."])
def test_variables(weft, ledger, symbols):
    frames, balance = fields_of(weft, ledger, "--symbols", ledger.parent / symbols), 0
    for number, frame in enumerate(frames[:10]):
        amount = 100 * number + 7
        expected = {
            "function": "deposit",
            "line": 18,
            "id": number,
            "amount": amount,
            "entry": {"id": number, "amount": amount, "tag": "credit"},
            "half": amount / 2,
            "before": balance,
            "balance": balance,
        }
        assert {name: frame[name] for name in expected} == expected
        balance += amount
    assert (frames[10]["function"], frames[10]["seen"]) == ("audit", 4570)
    assert "balance" not in frames[10]


def test_frames_without_a_timestamp_get_the_last_known_time(weft, ledger):
    times = [it["time_ns"] for it in weft.events(ledger)]
    assert times == [103_673_549_000] * 10 + [104_066_105_000]
    assert "10 frames" in weft.run("print", ledger).err


def test_another_program_is_not_believed(weft, ledger):
    other = shutil.which("true")
    assert other in weft.run("print", ledger, "--symbols", other).err
    assert "function" not in fields_of(weft, ledger, "--symbols", other)[0]


class Tfile:
    """A target with two registers, and tracepoint 1."""

    def __init__(self, order="<", address=0x1000, location="main.c:3", status="0"):
        self.order, self.frames = order, []
        self.header = (
            f"\x7fTRACE0\nR c\nstatus {status}\ntsv 7:0:0:{b'count'.hex()}\n"
            f"tp T1:{address:x}:E:2:0\n"
            f"tp Z1:{address:x}:at:0:{len(location):x}:{location.encode().hex()}\n"
            'tdesc <reg name="pc" bitsize="64" type="code_ptr" regnum="5"/>\n'
            'tdesc <reg name="r0" bitsize="32" regnum="0"/>\n\n'
        ).encode()

    def add(self, pc, count=0, memory=()):
        body = b"R" + struct.pack(self.order + "IQ", 0x11223344, pc)
        for address, data in memory:
            body += b"M" + struct.pack(self.order + "QH", address, len(data)) + data
        body += b"V" + struct.pack(self.order + "Iq", 7, count)
        self.frames.append(struct.pack(self.order + "HI", 1, len(body)) + body)
        return self

    def data(self):
        return self.header + b"".join(self.frames) + bytes(4)


@pytest.fixture
def save(tmp_path):
    def write(data):
        path = tmp_path / "trace.tf"
        path.write_bytes(data)
        return path

    return write


@pytest.mark.parametrize("order", "<>")
def test_steps_in_either_byte_order(weft, save, order):
    events = weft.events(save(Tfile(order).add(0x1000, -5).add(0x1004).add(0x1000).data()))
    assert [it["name"] for it in events] == ["gdb:frame", "gdb:step", "gdb:frame"]
    assert events[0]["fields"]["count"] == -5
    assert events[1]["fields"]["registers"] == {"r0": 0x11223344, "pc": 0x1004}


def test_a_circular_buffer_loses_frames(weft, save):
    data = Tfile(status="0;tstop::0;tframes:1;tcreated:11").add(0x1000).data()
    assert weft.json("info", save(data))["lost"] == 16


PROGRAM = """
enum colour { RED = -1, GREEN } colour;
struct { unsigned small : 3; int negative : 5; short grid[2][2]; char *pointer; } line;
int main(void) { return colour; }
"""


@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("location", ["main.c:4", "main", "-source main.c -line 4"])
def test_types_in_a_program_loaded_anywhere(weft, peer, save, tmp_path, location, dwarf):
    program, base = tmp_path / "main", 0x7F1234567000
    (tmp_path / "main.c").write_text(PROGRAM)
    subprocess.run(["cc", dwarf, "-fPIE", "-pie", "-o", program, tmp_path / "main.c"], check=True)
    symbols = re.findall(r"^(\w+) . (\w+)$", peer("nm", program), re.MULTILINE)
    at = {name: base + int(address, 16) for address, name in symbols}
    memory = [
        (at["colour"], struct.pack("<i", -1)),
        (at["line"], struct.pack("<Bx4h6xQ", 5 | 29 << 3, 1, 2, 3, 4, 9)),
    ]
    trace = save(Tfile(address=at["main"], location=location).add(at["main"], 0, memory).data())
    (frame,) = fields_of(weft, trace, "--symbols", program)
    assert (frame["function"], frame["line"], frame["colour"]) == ("main", 4, -1)
    assert frame["line_2"] == {"small": 5, "negative": -3, "grid": [[1, 2], [3, 4]], "pointer": 9}
    assert "RED" in weft.run("print", trace, "--symbols", program).out


SOUND = Tfile().add(0x1000, 1).add(0x1000, 2).add(0x1000, 3)
SECOND = len(SOUND.header) + len(SOUND.frames[0])


def spoil(offset, data):
    return SOUND.data()[:offset] + data + SOUND.data()[offset + len(data) :]


@pytest.mark.parametrize(
    ("data", "counts", "offset"),
    [
        (SOUND.data()[:-8], [1, 2, None], len(SOUND.data()) - 8),
        (SOUND.data()[:SECOND], [1], SECOND),
        (spoil(SECOND, b"\x09"), [1, 3], SECOND),
        (spoil(SECOND, bytes(6)), [1, 3], SECOND),
        (spoil(SECOND + 2, b"\xf0"), [1, 2, 3], SECOND + len(SOUND.frames[0])),
        (spoil(SECOND + 6 + 13, b"?"), [1, None, 3], SECOND + 6 + 13),
    ],
    ids=["cut in a frame", "cut between", "number", "zeros", "size", "block"],
)
def test_damage(weft, save, data, counts, offset):
    assert [it.get("count") for it in fields_of(weft, save(data), status=3)] == counts
    assert f"offset {offset}:" in weft.run("print", save(data), status=3).err


def test_cut_definitions(weft, save):
    assert "cut short" in weft.run("print", save(SOUND.header[:40]), status=1).err
