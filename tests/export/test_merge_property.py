"""Random event classes and values survive being written and read.

Each seed makes a bit-packed trace, in CTF 1.8 or in CTF 2, whose values the test knows.
"""

import json
import random
import struct

import pytest

KEYWORDS = ["struct", "event", "int", "align"]
TSDL_NAMES = [
    *KEYWORDS,
    "a",
    "b",
    "len",
    "_b_length",
    "id",
    "tid",
    "comm",
    "timestamp",
    "9",
    "none",
]
ODD_NAMES = [
    *TSDL_NAMES,
    "two words",
    "a.b",
    "a-b",
    "a_b",
    "é",
    'q"',
    "_a",
    "__a",
    "Bool",
    "uint32_t",
]
LABELS = ["on", "off", "two words", 'quo"te', "back\\slash", "_under", "struct", "ü"]


class Bits:
    """Packs values as CTF does in either byte order."""

    def __init__(self, order):
        self.order, self.value, self.size = order, 0, 0

    def put(self, value, size, align=1):
        if self.size % align:
            self.put(0, -self.size % align)
        value &= (1 << size) - 1
        if self.order == "little":
            self.value |= value << self.size
        else:
            self.value = self.value << size | value
        self.size += size

    def put_bytes(self, data):
        self.put(int.from_bytes(data, self.order), 8 * len(data), 8)

    def bytes(self):
        self.put(0, 0, 8)
        return self.value.to_bytes(self.size // 8, self.order)


class Integer:
    def __init__(self, maker, size=None, signed=None, labels=None):
        chance = self.chance = maker.chance
        self.size = size or chance.choice([8, 16, 32, 64, chance.randint(1, 64)])
        self.signed = chance.random() < 0.5 if signed is None else signed
        self.align = 1 if self.size % 8 else 8
        self.base = chance.choice([2, 8, 10, 10, 16])
        self.low = -(1 << self.size - 1) if self.signed else 0
        self.high = self.low + (1 << self.size) - 1
        self.order, self.labels = maker.order, labels or {}
        if labels is None and chance.random() < 0.3:
            self.labels = {
                name: sorted([self.pick(), self.pick()]) for name in chance.sample(LABELS, 3)
            }

    def pick(self):
        return self.chance.choice(
            [self.low, self.high, 0, self.chance.randint(self.low, self.high)]
        )

    def tsdl(self, name):
        layout = f"size = {self.size}; align = {self.align};"
        text = f"integer {{ {layout} signed = {int(self.signed)}; base = {self.base}; }}"
        if self.labels:
            ranges = (
                f"{json.dumps(label, ensure_ascii=False)} = {low} ... {high}"
                for label, (low, high) in self.labels.items()
            )
            text = f"enum : {text} {{ {', '.join(ranges)} }}"
        return f"{text} {name};"

    def ctf2(self):
        described = {
            "type": f"fixed-length-{'signed' if self.signed else 'unsigned'}-integer",
            "length": self.size,
            "alignment": self.align,
            "byte-order": f"{self.order}-endian",
            "preferred-display-base": self.base,
        }
        mappings = {label: [bounds] for label, bounds in self.labels.items()}
        return described | ({"mappings": mappings} if mappings else {})

    def write(self, bits, value=None):
        value = self.pick() if value is None else value
        bits.put(value, self.size, self.align)
        return value


class Guide(Integer):
    """A length, a tag or a flag, which remembers its value for the field that it guides."""

    def __init__(self, maker, choices, labels):
        super().__init__(maker, maker.chance.choice([3, 8, 32]), False, labels)
        self.choices, self.value, self.name = choices, 0, f"guide{next(maker.serials)}"

    def write(self, bits):
        self.value = super().write(bits, self.chance.randrange(self.choices))
        return self.value


class Float:
    align = 8

    def __init__(self, maker):
        self.chance, self.order, self.size = (
            maker.chance,
            maker.order,
            maker.chance.choice([32, 64]),
        )

    def tsdl(self, name):
        exponent = 8 if self.size == 32 else 11
        digits = f"exp_dig = {exponent}; mant_dig = {self.size - exponent};"
        return f"floating_point {{ {digits} align = 8; }} {name};"

    def ctf2(self):
        return {
            "type": "fixed-length-floating-point-number",
            "length": self.size,
            "alignment": 8,
            "byte-order": f"{self.order}-endian",
        }

    def write(self, bits):
        value = self.chance.randint(-4000, 4000) / 8
        bits.put_bytes(struct.pack("<>"[self.order == "big"] + "fd"[self.size == 64], value))
        return value


class Text:
    """Ends with a zero byte, or takes @size bytes."""

    align = 8

    def __init__(self, maker, size):
        self.chance, self.size = maker.chance, size

    def tsdl(self, name):
        if self.size:
            return f"integer {{ size = 8; align = 8; encoding = UTF8; }} {name}[{self.size}];"
        return f"string {name};"

    def ctf2(self):
        if self.size:
            return {"type": "static-length-string", "length": self.size}
        return {"type": "null-terminated-string"}

    def write(self, bits):
        text = "".join(self.chance.choices('ab "\\\t', k=self.chance.randint(0, self.size or 50)))
        bits.put_bytes(text.encode().ljust(self.size or len(text) + 1, b"\0"))
        return text


class Array:
    """@length is a number or a guide."""

    def __init__(self, element, length):
        self.element, self.length, self.align = element, length, element.align

    def tsdl(self, name):
        length = f"_{self.length.name}" if isinstance(self.length, Guide) else self.length
        return self.element.tsdl(f"{name}[{length}]")

    def ctf2(self):
        described = {"element-field-class": self.element.ctf2()}
        if isinstance(self.length, Guide):
            return described | {
                "type": "dynamic-length-array",
                "length-field-location": {"path": [self.length.name]},
            }
        return described | {"type": "static-length-array", "length": self.length}

    def write(self, bits):
        bits.put(0, 0, self.align)
        return [self.element.write(bits) for _ in range(getattr(self.length, "value", self.length))]


class Variant:
    align = 1

    def __init__(self, options, tag):
        self.options, self.tag = options, tag

    def tsdl(self, name):
        options = " ".join(option.tsdl(label) for label, option in self.options)
        return f"variant <_{self.tag.name}> {{ {options} }} {name};"

    def ctf2(self):
        options = [
            {"name": label, "selector-field-ranges": [[index, index]], "field-class": option.ctf2()}
            for index, (label, option) in enumerate(self.options)
        ]
        return {
            "type": "variant",
            "options": options,
            "selector-field-location": {"path": [self.tag.name]},
        }

    def write(self, bits):
        return self.options[self.tag.value][1].write(bits)


class Optional:
    align = 1

    def __init__(self, field, flag):
        self.field, self.flag = field, flag

    def ctf2(self):
        return {
            "type": "optional",
            "field-class": self.field.ctf2(),
            "selector-field-location": {"path": [self.flag.name]},
            "selector-field-ranges": [[1, 1]],
        }

    def write(self, bits):
        return self.field.write(bits) if self.flag.value else None


class Struct:
    def __init__(self, members):
        self.members, self.align = members, max(member.align for _, member in members)

    def tsdl(self, name):
        members = " ".join(member.tsdl(f"_{key}") for key, member in self.members)
        return f"struct {{ {members} }} {name};"

    def ctf2(self):
        members = [{"name": key, "field-class": member.ctf2()} for key, member in self.members]
        return {"type": "structure", "member-classes": members}

    def write(self, bits):
        bits.put(0, 0, self.align)
        return {key: member.write(bits) for key, member in self.members}


class Maker:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.is_ctf2, self.order = seed % 2 == 1, self.chance.choice(["little", "big"])
        self.serials = iter(range(1 << 30))

    def guide(self, members, choices, labels):
        guide = Guide(self, choices, labels)
        members.append((guide.name, guide))
        return guide

    def variant(self, members, depth):
        names = self.chance.sample(ODD_NAMES if self.is_ctf2 else ["x", "y", "_z", "none"], 3)
        labelled = not self.is_ctf2 or self.chance.random() < 0.5
        tag = self.guide(
            members, 3, {name: [index, index] for index, name in enumerate(names) if labelled}
        )
        return Variant([(name, self.field(members, depth)) for name in names], tag)

    def field(self, members, depth):
        """Adds the guides that it needs to @members."""
        leaves = [
            lambda: Integer(self),
            lambda: Integer(self),
            lambda: Float(self),
            lambda: Text(self, self.chance.choice([0, 0, 1, 16, 40])),
        ]
        branches = [
            lambda: self.struct(depth - 1),
            lambda: Array(self.field(members, depth - 1), self.chance.randint(1, 3)),
            lambda: Array(self.field(members, depth - 1), self.guide(members, 4, {})),
            lambda: self.variant(members, depth - 1),
        ]
        if self.is_ctf2:
            branches.append(
                lambda: Optional(self.field(members, depth - 1), self.guide(members, 2, {}))
            )
        return self.chance.choice(leaves + branches if depth else leaves)()

    def struct(self, depth):
        members = []
        for name in self.chance.sample(
            ODD_NAMES if self.is_ctf2 else TSDL_NAMES, self.chance.randint(1, 5)
        ):
            field = self.field(members, depth)
            members.append((name, field))
        return Struct(members)

    def tsdl(self, classes):
        return f"""/* CTF 1.8 */
            trace {{ major = 1; minor = 8; byte_order = {self.order[0]}e; }};
            clock {{ name = c; freq = 1000000000; }};
            typealias integer {{ size = 64; align = 8; }} := u64;
            typealias integer {{ size = 64; align = 8; map = clock.c.value; }} := time;
            stream {{
                packet.context := struct {{ u64 content_size; u64 packet_size; }};
                event.header := struct {{ u64 id; time timestamp; }};
            }};
        """ + "".join(
            f'event {{ name = "e{index}"; id = {index};'
            f"context := {context.tsdl('')} fields := {payload.tsdl('')} }};\n"
            for index, (context, payload) in enumerate(classes)
        )

    def ctf2(self, classes):
        def words(*roles):
            word = {
                "type": "fixed-length-unsigned-integer",
                "length": 64,
                "alignment": 8,
                "byte-order": f"{self.order}-endian",
            }
            return {
                "type": "structure",
                "member-classes": [
                    {"name": role, "field-class": word | {"roles": [role]}} for role in roles
                ],
            }

        fragments = [
            {"type": "preamble", "version": 2},
            {"type": "trace-class"},
            {"type": "clock-class", "id": "c", "frequency": 10**9},
            {
                "type": "data-stream-class",
                "default-clock-class-id": "c",
                "packet-context-field-class": words("packet-content-length", "packet-total-length"),
                "event-record-header-field-class": words(
                    "event-record-class-id", "default-clock-timestamp"
                ),
            },
        ] + [
            {
                "type": "event-record-class",
                "id": index,
                "name": f"e{index}",
                "specific-context-field-class": context.ctf2(),
                "payload-field-class": payload.ctf2(),
            }
            for index, (context, payload) in enumerate(classes)
        ]
        return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)

    def trace(self, folder):
        """Writes a trace, and returns the time, the name and the payload of each event."""
        classes = [(self.struct(index % 2), self.struct(3)) for index in range(8)]
        bits, time, events = Bits(self.order), 0, []
        for _ in range(60):
            index = self.chance.randrange(len(classes))
            time += self.chance.choice([0, 1, 1000, 2**32 - 1, 2**32, 2**40])
            bits.put(index, 64, 8)
            bits.put(time, 64)
            classes[index][0].write(bits)
            events.append((time, f"e{index}", classes[index][1].write(bits)))
        sizes = 128 + bits.size, 128 + 8 * len(bits.bytes())
        folder.mkdir()
        (folder / "stream").write_bytes(
            b"".join(size.to_bytes(8, self.order) for size in sizes) + bits.bytes()
        )
        (folder / "metadata").write_text(self.ctf2(classes) if self.is_ctf2 else self.tsdl(classes))
        return events


@pytest.mark.parametrize("seed", range(24))
def test_random_classes_and_values_survive(weft, peer, tmp_path, seed):
    original, merged, again = (tmp_path / name for name in ("original", "merged", "again"))
    truth = Maker(seed).trace(original)
    weft.run("merge", "-o", merged, original)
    weft.run("merge", "-o", again, merged)

    events = weft.events(merged)
    assert [(event["time_ns"], event["name"], event["fields"]) for event in events] == truth
    assert events == weft.events(original) == weft.events(again)
    # The text shows labels and bases too.
    assert weft.lines("print", merged) == weft.lines("print", original)

    lines = peer("babeltrace2", "--clock-cycles", "--no-delta", merged).splitlines()
    assert [line.split(":")[0] for line in lines] == [
        f"[{time:020}] {name}" for time, name, _ in truth
    ]
