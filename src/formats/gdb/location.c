/* Evaluates the DWARF expressions with which compilers place whole variables. */
#include <dwarf.h>
#include <stdio.h>

#include "formats/gdb/program.h"

enum {
	STACK_SIZE = 16,
	MAX_DEPTH = 2, /* A variable, in a frame, whose base is the CFA. */
};

struct location_machine {
	const struct code_site *site;
	const struct tfile_frame *frame;
	int depth;
	Dwarf_Attribute *attribute; /* That the expression came from. May be NULL. */
	uint64_t stack[STACK_SIZE];
	size_t count;
	bool is_value; /* The result is the variable's value, not its address. */
};

static const char *register_name(uint16_t machine, uint64_t number, char name[static 8])
{
	static const char *const x86_64[] = {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"
	};
	static const char *const x86[] = { "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi" };

	if (number < ARRAY_SIZE(x86) && (machine == EM_X86_64 || machine == EM_386))
		return machine == EM_386 ? x86[number] : x86_64[number];
	if (number >= (machine == EM_X86_64 || machine == EM_S390 || machine == EM_ARM ? 16 : 32))
		return "";
	if ((machine == EM_AARCH64 && number == 31) || (machine == EM_ARM && number == 13))
		return "sp";
	snprintf(name, 8, "%c%u", machine == EM_AARCH64 ? 'x' : 'r', (unsigned)number);
	return name;
}

static bool push(struct location_machine *machine, uint64_t value)
{
	if (machine->count == STACK_SIZE)
		return false;
	machine->stack[machine->count++] = value;
	return true;
}

static bool push_register(struct location_machine *machine, uint64_t number, uint64_t addend)
{
	const struct gdb_program *program = machine->site->program;
	char buffer[8];
	const char *name = register_name(program->file.header.e_machine, number, buffer);
	uint64_t value;

	return frame_register(machine->frame, field_member(program->tfile->registers, name),
			      &value) &&
	       push(machine, value + addend);
}

static bool evaluate(struct location_machine *machine, const Dwarf_Op *ops, size_t count,
		     uint64_t *result);

static bool evaluate_attribute(struct location_machine *machine, Dwarf_Die die, unsigned name,
			       uint64_t *result)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!die.addr || !dwarf_attr(&die, name, &attribute) ||
	    dwarf_getlocation_addr(&attribute, machine->site->address, &ops, &count, 1) != 1)
		return false;
	machine->attribute = &attribute;
	bool done = evaluate(machine, ops, count, result);

	machine->attribute = NULL;
	return done;
}

static bool evaluate_cfa(struct location_machine *machine, uint64_t *result)
{
	const struct code_site *site = machine->site;
	AUTO_FREE Dwarf_Frame *frame = elf_file_find_frame(&site->program->file, site->address);
	Dwarf_Op *ops;
	size_t count;

	return frame && !dwarf_frame_cfa(frame, &ops, &count) &&
	       evaluate(machine, ops, count, result);
}

static bool push_frame_address(struct location_machine *outer, const Dwarf_Op *op)
{
	struct location_machine machine = { outer->site, outer->frame, outer->depth + 1 };
	uint64_t base;

	if (machine.depth > MAX_DEPTH)
		return false;
	if (op->atom == DW_OP_fbreg)
		return evaluate_attribute(&machine, outer->site->subprogram, DW_AT_frame_base,
					  &base) &&
		       push(outer, base + op->number);
	return evaluate_cfa(&machine, &base) && push(outer, base);
}

static bool address_of(Dwarf_Attribute *attribute, const Dwarf_Op *op, uint64_t *address)
{
	Dwarf_Attribute entry;

	*address = op->number;
	return op->atom == DW_OP_addr ||
	       (op->atom == DW_OP_addrx && attribute &&
		!dwarf_getlocation_attr(attribute, op, &entry) && !dwarf_formaddr(&entry, address));
}

static bool combine(struct location_machine *machine, uint8_t atom)
{
	if (machine->count < 2)
		return false;
	uint64_t right = machine->stack[--machine->count];
	uint64_t *left = &machine->stack[machine->count - 1];

	if (atom == DW_OP_plus)
		*left += right;
	else if (atom == DW_OP_minus)
		*left -= right;
	else if (atom == DW_OP_mul)
		*left *= right;
	else
		*left &= right;
	return true;
}

static bool step(struct location_machine *machine, const Dwarf_Op *op)
{
	uint64_t address;

	switch (op->atom) {
	case DW_OP_addr:
	case DW_OP_addrx:
		return address_of(machine->attribute, op, &address) &&
		       push(machine, address + machine->site->program->bias);
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(machine, op->number);
	case DW_OP_reg0 ... DW_OP_reg31:
	case DW_OP_regx:
		machine->is_value = true;
		return push_register(
			machine,
			op->atom == DW_OP_regx ? op->number : (uint64_t)op->atom - DW_OP_reg0, 0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_fbreg:
	case DW_OP_call_frame_cfa:
		return push_frame_address(machine, op);
	case DW_OP_plus_uconst:
		return push(machine, op->number) && combine(machine, DW_OP_plus);
	case DW_OP_plus:
	case DW_OP_minus:
	case DW_OP_mul:
	case DW_OP_and:
		return combine(machine, op->atom);
	case DW_OP_stack_value:
		machine->is_value = true;
		return true;
	default:
		return false;
	}
}

static bool evaluate(struct location_machine *machine, const Dwarf_Op *ops, size_t count,
		     uint64_t *result)
{
	machine->count = 0;
	for (size_t i = 0; i < count; i++)
		if (!step(machine, &ops[i]))
			return false;
	if (machine->count)
		*result = machine->stack[machine->count - 1];
	return machine->count;
}

const uint8_t *local_bytes(const struct code_site *site, const struct variable *variable,
			   struct tfile_frame *frame, uint8_t scratch[static 8])
{
	struct location_machine machine = { site, frame };
	bool swapped = site->program->tfile->swapped;
	uint32_t size = variable->field->size;
	uint64_t result;

	if (!evaluate_attribute(&machine, variable->die, DW_AT_location, &result))
		return NULL;
	if (!machine.is_value)
		return frame_variable_bytes(frame, result, size);
	if (size > sizeof(result))
		return NULL;
	store64(scratch, result, swapped);
	return swapped != HOST_IS_BIG_ENDIAN ? scratch + sizeof(result) - size : scratch;
}

bool static_address(Dwarf_Die *variable, uint64_t *address)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	return dwarf_attr(variable, DW_AT_location, &attribute) &&
	       !dwarf_getlocation(&attribute, &ops, &count) && count == 1 &&
	       address_of(&attribute, ops, address);
}
