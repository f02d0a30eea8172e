"""Random event classes and values, written bit by bit in both versions of CTF and read back."""

import json
import random
import struct
from dataclasses import dataclass, field

import pytest


class Bits:
    def __init__(self, big):
        self.big = big
        self.bits = []

    def align(self, alignment):
        self.bits += [0] * (-len(self.bits) % alignment)

    def put(self, value, size, reverse=False):
        bits = [value >> i & 1 for i in range(size)]
        self.bits += bits[::-1] if self.big != reverse else bits

    def put_bytes(self, data):
        for byte in data:
            self.put(byte, 8)

    def data(self):
        self.align(8)
        rows = (self.bits[i : i + 8] for i in range(0, len(self.bits), 8))
        return bytes(int("".join(map(str, row if self.big else row[::-1])), 2) for row in rows)


@dataclass
class Integer:
    size: int
    align: int
    signed: bool = False
    base: int = 10
    reverse: bool = False
    below: int = 0  # Keeps a length or a tag small.
    labels: list = field(default_factory=list)

    def tsdl(self, name):
        text = f"integer {{ size = {self.size}; align = {self.align}; "
        text += f"signed = {int(self.signed)}; base = {self.base}; }}"
        return (
            f"enum : {text} {{ {', '.join(self.labels)} }} {name}"
            if self.labels
            else f"{text} {name}"
        )

    def json(self, big):
        return {
            "type": f"fixed-length-{'' if self.signed else 'un'}signed-integer",
            "length": self.size,
            "alignment": self.align,
            "byte-order": "big-endian" if big else "little-endian",
            "bit-order": "last-to-first" if big != self.reverse else "first-to-last",
            "preferred-display-base": self.base,
        }

    def write(self, out, chance, siblings):
        value = chance.randrange(self.below or 1 << self.size) - (self.signed << self.size - 1)
        out.align(self.align)
        out.put(value, self.size, self.reverse)
        return value


@dataclass
class Float:
    size: int
    align: int

    def tsdl(self, name):
        digits = "exp_dig = 8; mant_dig = 24" if self.size == 32 else "exp_dig = 11; mant_dig = 53"
        return f"floating_point {{ {digits}; align = {self.align}; }} {name}"

    def json(self, big):
        return Integer(self.size, self.align).json(big) | {
            "type": "fixed-length-floating-point-number"
        }

    def write(self, out, chance, siblings):
        value = chance.randrange(-4000, 4000) / 4
        out.align(self.align)
        out.put(
            int.from_bytes(struct.pack(">f" if self.size == 32 else ">d", value), "big"), self.size
        )
        return value


@dataclass
class Varint:
    signed: bool
    align = 8

    def json(self, big):
        return {"type": f"variable-length-{'' if self.signed else 'un'}signed-integer"}

    def write(self, out, chance, siblings):
        size = chance.randint(1, 64)
        value = chance.getrandbits(size) - (self.signed << size - 1)
        groups = [value >> shift & 0x7F for shift in range(0, size, 7)]
        out.align(8)
        out.put_bytes([0x80 | group for group in groups[:-1]] + groups[-1:])
        return value


@dataclass
class String:
    encoding: str
    align = 8

    def tsdl(self, name):
        return f"string {name}"

    def json(self, big):
        return {"type": "null-terminated-string", "encoding": self.encoding}

    def write(self, out, chance, siblings):
        # Never empty: babeltrace2 2.0.4 then prints what the field held before.
        value = "".join(chance.choices('ab "é€𝄞', k=chance.randint(1, 20)))
        out.align(8)
        out.put_bytes((value + "\0").encode(self.encoding))
        return value


@dataclass
class Array:
    element: object
    length: int | str

    @property
    def align(self):
        return self.element.align

    def tsdl(self, name):
        return self.element.tsdl(f"{name}[{self.length}]")

    def json(self, big):
        common = {"element-field-class": self.element.json(big)}
        if isinstance(self.length, int):
            return common | {"type": "static-length-array", "length": self.length}
        return common | {
            "type": "dynamic-length-array",
            "length-field-location": {"path": [self.length]},
        }

    def write(self, out, chance, siblings):
        out.align(self.align)
        count = siblings.get(self.length, self.length)
        return [self.element.write(out, chance, siblings) for _ in range(count)]


@dataclass
class Variant:
    tag: str
    options: dict
    align = 1

    def tsdl(self, name):
        body = "".join(f"{option.tsdl(label)}; " for label, option in self.options.items())
        return f"variant <{self.tag}> {{ {body}}} {name}"

    def json(self, big):
        options = [
            {"name": label, "field-class": option.json(big), "selector-field-ranges": [[i, i]]}
            for i, (label, option) in enumerate(self.options.items())
        ]
        return {
            "type": "variant",
            "options": options,
            "selector-field-location": {"path": [self.tag]},
        }

    def write(self, out, chance, siblings):
        return list(self.options.values())[siblings[self.tag]].write(out, chance, siblings)


@dataclass
class Struct:
    members: dict
    least: int = 1

    @property
    def align(self):
        return max([self.least] + [member.align for member in self.members.values()])

    def tsdl(self, name):
        body = "".join(f"{member.tsdl(key)}; " for key, member in self.members.items())
        return f"struct {{ {body}}} align({self.align}) {name}"

    def json(self, big):
        members = [
            {"name": key, "field-class": member.json(big)} for key, member in self.members.items()
        ]
        return {"type": "structure", "member-classes": members, "minimum-alignment": self.least}

    def write(self, out, chance, siblings):
        values = {}
        out.align(self.align)
        for key, member in self.members.items():
            values[key] = member.write(out, chance, values)
        return values


class Inventor:
    """Makes types. Packed ones are like LTTng's, and are mostly read in place."""

    def __init__(self, chance, version, packed):
        self.chance, self.version, self.packed = chance, version, packed

    def alignment(self):
        return 8 if self.packed else self.chance.choice([1, 1, 1, 2, 8, 8, 16, 32, 64])

    def scalar(self):
        chance, is_new = self.chance, self.version == 2
        kind = chance.random()
        if kind < 0.1:
            return Float(chance.choice([32, 64]), self.alignment())
        if kind < 0.25:
            return String(
                chance.choice(["utf-8"] * 3 + ["utf-16le", "utf-16be", "utf-32be"] * is_new)
            )
        if kind < 0.3 and is_new:
            return Varint(chance.random() < 0.5)
        sizes = [8, 16, 24, 32, 64] + [chance.randint(1, 64)] * (0 if self.packed else 5)
        signed, reverse = chance.random() < 0.5, is_new and chance.random() < 0.1
        size = chance.choice(sizes)
        # babeltrace2 2.0.4 prints 61 to 63 bits in hex as zero.
        base = 10 if 60 < size < 64 else chance.choice([10, 16])
        return Integer(size, self.alignment(), signed, base, reverse)

    def any(self, depth):
        kind = self.chance.random()
        if depth == 0 or kind < 0.7:
            return self.scalar()
        return (
            self.struct(depth - 1)
            if kind < 0.85
            else Array(self.any(depth - 1), self.chance.randrange(4))
        )

    def struct(self, depth):
        members = {}
        for i in range(self.chance.randint(1, 4)):
            kind, size = self.chance.random(), 8 if self.packed else self.chance.randint(2, 9)
            if kind < 0.15:
                members[f"n{i}"] = Integer(size, self.alignment(), below=4)
                members[f"f{i}"] = Array(self.any(depth), f"n{i}")
            elif kind < 0.25:
                members[f"t{i}"] = Integer(size, self.alignment(), below=2, labels=["a", "b"])
                members[f"f{i}"] = Variant(f"t{i}", {"a": self.any(depth), "b": self.any(depth)})
            else:
                members[f"f{i}"] = self.any(depth)
        return Struct(members, self.alignment())


def tsdl_metadata(big, header, common, payloads):
    text = (
        f"/* CTF 1.8 */ trace {{ major = 1; minor = 8; byte_order = {'be' if big else 'le'}; }};\n"
    )
    text += "stream { packet.context := struct { integer { size = 32; } content_size; "
    text += "integer { size = 32; } packet_size; };\n"
    text += f"event.header := {header.tsdl('')}; event.context := {common.tsdl('')}; }};\n"
    for number, payload in enumerate(payloads):
        text += f"event {{ name = e{number}; id = {number}; fields := {payload.tsdl('')}; }};\n"
    return text


def json_metadata(big, header, common, payloads):
    def with_roles(structure, *roles):
        described = structure.json(big)
        for member, role in zip(described["member-classes"], roles, strict=True):
            member["field-class"]["roles"] = [role]
        return described

    context = Struct({"content": Integer(32, 8), "total": Integer(32, 8)})
    stream = {
        "type": "data-stream-class",
        "packet-context-field-class": with_roles(
            context, "packet-content-length", "packet-total-length"
        ),
        "event-record-header-field-class": with_roles(header, "event-record-class-id"),
        "event-record-common-context-field-class": common.json(big),
    }
    events = [
        {
            "type": "event-record-class",
            "id": number,
            "name": f"e{number}",
            "payload-field-class": payload.json(big),
        }
        for number, payload in enumerate(payloads)
    ]
    return "".join(
        f"\x1e{json.dumps(it)}\n" for it in [{"type": "preamble", "version": 2}, stream, *events]
    )


def write_random_trace(folder, version, seed):
    """Returns each event's name, context and fields."""
    chance, big = random.Random(seed), seed % 2 == 1
    inventor = Inventor(chance, version, packed=seed % 3 == 0)
    id_field = Integer(8 if inventor.packed else chance.choice([5, 8, 16]), inventor.alignment())
    header, common = (
        Struct({"id": id_field}),
        Struct({"c": inventor.scalar()}, inventor.alignment()),
    )
    payloads = [inventor.struct(chance.randrange(3)) for _ in range(24)]
    describe = tsdl_metadata if version == 1 else json_metadata
    (folder / "metadata").write_text(describe(big, header, common, payloads))
    events, stream = [], b""
    for _ in range(3):
        out = Bits(big)
        out.put(0, 64)
        for number in chance.choices(range(len(payloads)), k=30):
            out.align(id_field.align)
            out.put(number, id_field.size)
            events.append(
                (
                    f"e{number}",
                    common.write(out, chance, {}),
                    payloads[number].write(out, chance, {}),
                )
            )
        content, data = len(out.bits), out.data() + bytes(chance.randrange(4))
        stream += struct.pack(">II" if big else "<II", content, 8 * len(data)) + data[8:]
    (folder / "stream").write_bytes(stream)
    return events


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("seed", range(30))
def test_values_survive(weft, tmp_path, version, seed):
    written = write_random_trace(tmp_path, version, seed)
    assert [(it["name"], it["context"], it["fields"]) for it in weft.events(tmp_path)] == written


@pytest.mark.parametrize("seed", range(100, 112))
def test_text_is_babeltrace2s(weft, peer, tmp_path, seed):
    write_random_trace(tmp_path, 1, seed)
    assert weft.run("print", tmp_path).out == peer("babeltrace2", tmp_path)
