#include "record/probes/returns.h"

#include <Zydis/Zydis.h>
#include <dwarf.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/bytes.h"

/* DWARF's numbers for the stack pointer. */
enum {
	I386_STACK_POINTER = 4,
	X86_64_STACK_POINTER = 7,
};

/* A run of a function's code. The compiler moves what seldom runs to a "cold" one. */
struct function_part {
	uint64_t begin, end;
	/*
	 * The address of the jump that led here, if that may be a tail call; else 0. Without
	 * symbols the two look alike, which is harmless if the code here never returns, as when it
	 * only throws.
	 */
	uint64_t doubtful_jump;
};

typedef VECTOR(uint64_t) address_list;

struct returns_search {
	const struct probed_program *program;
	const struct elf_file *file;
	bool is_64_bit;
	ZydisDecoder decoder;
	VECTOR(struct function_part) parts;
	address_list starts;  /* Of the instructions. */
	address_list targets; /* Of the jumps within the function. */
	address_list returns;
};

struct instruction {
	uint64_t address;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static void free_search(struct returns_search *search)
{
	vector_free(&search->parts);
	vector_free(&search->starts);
	vector_free(&search->targets);
	vector_free(&search->returns);
}

/* The @size bytes at @address, or NULL unless the file holds them all. */
static const uint8_t *bytes_at(const struct returns_search *search, uint64_t address, uint64_t size)
{
	uint64_t offset = program_file_offset(search->program, address, PF_R);
	Elf_Data *data =
		offset ? elf_getdata_rawchunk(search->file->elf, (int64_t)offset, size, ELF_T_BYTE)
		       : NULL;

	return data ? data->d_buf : NULL;
}

static bool is_inside(const struct returns_search *search, uint64_t address)
{
	vector_for_each(part, &search->parts)
		if (address >= part->begin && address < part->end)
			return true;
	return false;
}

/* NULL if no symbol holds the address. */
static const char *find_symbol(const struct returns_search *search, uint64_t address,
			       struct function_part *part)
{
	GElf_Off offset;
	GElf_Sym symbol;
	const char *name = dwfl_module_addrinfo(search->file->module, address, &offset, &symbol,
						NULL, NULL, NULL);

	if (!name || offset >= symbol.st_size)
		return NULL;
	*part = (struct function_part){ address - offset, address - offset + symbol.st_size };
	return name;
}

/* A stripped file still lists where each part begins, sorted, in .eh_frame_hdr. */
static bool find_unnamed_part(const struct returns_search *search, uint64_t address,
			      struct function_part *part)
{
	static const uint8_t usual_form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					      DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const size_t head_size = 12, entry_size = 8;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(search->file->elf, i, &segment); i++) {
		const uint8_t *index = segment.p_type == PT_GNU_EH_FRAME
					       ? bytes_at(search, segment.p_vaddr, segment.p_filesz)
					       : NULL;

		if (!index || segment.p_filesz < head_size ||
		    memcmp(index, usual_form, sizeof(usual_form)) != 0)
			continue;
		*part = (struct function_part){ 0 };
		for (size_t at = head_size; at + entry_size <= segment.p_filesz; at += entry_size) {
			part->begin = part->end;
			part->end = segment.p_vaddr + (int32_t)load32(index + at, false);
			if (part->end > address)
				return part->begin;
		}
	}
	return false;
}

static void add_cold_parts(struct returns_search *search, const char *name)
{
	AUTO_FREE char *prefix = xasprintf("%s.cold", name);

	for (int i = 0, count = dwfl_module_getsymtab(search->file->module); i < count; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *found = dwfl_module_getsym_info(search->file->module, i, &symbol,
							    &address, NULL, NULL, NULL);

		if (found && !strncmp(found, prefix, strlen(prefix)) && !is_inside(search, address))
			vector_push(&search->parts,
				    (struct function_part){ address, address + symbol.st_size });
	}
}

/* Whether the unwind tables say that the stack holds more than the return address there. */
static bool has_frame(const struct returns_search *search, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = elf_file_find_frame(search->file, address);
	Dwarf_Op *rule;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &rule, &count) || !count)
		return false;
	return count > 1 || rule->atom != DW_OP_bregx ||
	       rule->number != (search->is_64_bit ? X86_64_STACK_POINTER : I386_STACK_POINTER) ||
	       rule->number2 != (search->is_64_bit ? 8 : 4);
}

/*
 * A switch jumps through a table: of offsets, one of which it has just added to the table's
 * address; or of addresses within the function. @summed is the register that holds such a sum.
 */
static bool is_switch(const struct returns_search *search, const ZydisDecodedOperand *to,
		      ZydisRegister summed)
{
	if (to->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return to->reg.value == summed;
	size_t size = search->is_64_bit ? 8 : 4;
	const uint8_t *table = to->mem.base == ZYDIS_REGISTER_NONE && to->mem.scale == size
				       ? bytes_at(search, to->mem.disp.value, size)
				       : NULL;

	return table && is_inside(search, load_word(table, size, false));
}

static struct error *tail_call(uint64_t address, const char *name)
{
	return error_new("it leaves by a tail call%s%s, at %#" PRIx64, name ? " to " : "",
			 name ?: "", address);
}

static struct error *follow_jump(struct returns_search *search, const struct function_part *from,
				 const struct instruction *jump, ZydisRegister summed)
{
	const ZydisDecodedOperand *to = jump->operands;
	uint64_t origin = from->doubtful_jump ?: jump->address;
	ZyanU64 target;
	struct function_part part;

	if (to->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
	    ZYAN_FAILED(ZydisCalcAbsoluteAddress(&jump->decoded, to, jump->address, &target)))
		return !from->doubtful_jump && (has_frame(search, jump->address) ||
						is_switch(search, to, summed))
			       ? NULL
			       : tail_call(origin, NULL);
	vector_push(&search->targets, target);
	if (is_inside(search, target))
		return NULL;
	const char *name = find_symbol(search, target, &part);

	if (name ? !strstr(name, ".cold") : !find_unnamed_part(search, target, &part))
		return tail_call(origin, from->doubtful_jump ? NULL : name);
	if (from->doubtful_jump || (!name && !has_frame(search, jump->address)))
		part.doubtful_jump = origin;
	vector_push(&search->parts, part);
	return NULL;
}

static ZydisRegister follow_sum(const struct instruction *instruction, ZydisRegister summed)
{
	const ZydisDecodedOperand *first = instruction->operands;

	if (!instruction->decoded.operand_count || first->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return summed;
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_ADD &&
	    first[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return first->reg.value;
	return first->reg.value == summed ? ZYDIS_REGISTER_NONE : summed;
}

/* Decodes linearly, since no direct jump leads to an exception's handler or to a switch's cases. */
static struct error *read_part(struct returns_search *search, struct function_part part)
{
	const uint8_t *code = bytes_at(search, part.begin, part.end - part.begin);
	ZydisRegister summed = ZYDIS_REGISTER_NONE;

	for (struct instruction it = { part.begin }; it.address < part.end;
	     it.address += it.decoded.length) {
		if (!code || ZYAN_FAILED(ZydisDecoderDecodeFull(
				     &search->decoder, code + (it.address - part.begin),
				     part.end - it.address, &it.decoded, it.operands)))
			return error_new("there is no instruction at %#" PRIx64, it.address);
		ZydisInstructionCategory category = it.decoded.meta.category;
		bool is_jump = (category == ZYDIS_CATEGORY_COND_BR ||
				category == ZYDIS_CATEGORY_UNCOND_BR) &&
			       it.decoded.mnemonic != ZYDIS_MNEMONIC_XEND &&
			       it.decoded.mnemonic != ZYDIS_MNEMONIC_XABORT;

		vector_push(&search->starts, it.address);
		if (it.decoded.mnemonic == ZYDIS_MNEMONIC_RET && part.doubtful_jump)
			return tail_call(part.doubtful_jump, NULL);
		if (it.decoded.mnemonic == ZYDIS_MNEMONIC_RET)
			vector_push(&search->returns, it.address);
		if (is_jump)
			TRY(follow_jump(search, &part, &it, summed));
		summed = is_jump || category == ZYDIS_CATEGORY_CALL ? ZYDIS_REGISTER_NONE
								    : follow_sum(&it, summed);
	}
	return NULL;
}

static int by_address(const void *a, const void *b)
{
	return three_way(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool is_start(const struct returns_search *search, uint64_t address)
{
	return bsearch(&address, search->starts.items, search->starts.count, sizeof(address),
		       by_address);
}

/* A probe inside an instruction would change it, and data among the code can mislead a decoder. */
static struct error *check_boundaries(struct returns_search *search)
{
	vector_sort(&search->starts, by_address);
	vector_for_each(target, &search->targets) {
		const uint8_t *before = bytes_at(search, *target - 1, 1);
		/* glibc jumps over a lock prefix in a program that has only one thread. */
		bool skips_lock = before && *before == 0xf0 && is_start(search, *target - 1);

		if (!is_start(search, *target) && !skips_lock)
			return error_new("it jumps into an instruction, at %#" PRIx64, *target);
	}
	return NULL;
}

static struct error *find_instructions(struct returns_search *search, uint64_t entry)
{
	unsigned machine = search->file->header.e_machine;
	struct function_part part;
	const char *name = find_symbol(search, entry, &part);

	if (machine != EM_X86_64 && machine != EM_386)
		return error_new("Weft finds return instructions only on x86");
	if (!name)
		return error_new("its symbol has no size");
	search->is_64_bit = machine == EM_X86_64;
	ZydisDecoderInit(&search->decoder,
			 search->is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64
					   : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 search->is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	vector_push(&search->parts, part);
	add_cold_parts(search, name);
	for (size_t i = 0; i < search->parts.count; i++)
		TRY(read_part(search, search->parts.items[i]));
	TRY(check_boundaries(search));
	return search->returns.count ? NULL : error_new("it has no return instruction");
}

static bool fits_any(const char *name, const char *const *globs)
{
	for (; name && *globs; globs++)
		if (!fnmatch(*globs, name, 0))
			return true;
	return false;
}

/* Guesses from the names of sections, libraries and symbols whether the program unwinds. */
static bool names_an_unwinder(const struct returns_search *search, Elf_Scn *section)
{
	static const char *const sections[] = { ".gcc_except_table*", "*.gopclntab", ".go.*",
						NULL };
	static const char *const strings[] = {
		"libstdc++*",	"libc++*",     "libgcc_s*",   "libunwind*",
		"_Unwind_*",	"swapcontext", "makecontext", "pthread_cancel",
		"pthread_exit", "dlopen",      NULL
	};
	GElf_Shdr header;
	size_t names;
	const char *text;

	if (!gelf_getshdr(section, &header) || elf_getshdrstrndx(search->file->elf, &names) ||
	    fits_any(elf_strptr(search->file->elf, names, header.sh_name), sections))
		return true;
	for (size_t at = 0; header.sh_type == SHT_STRTAB &&
			    (text = elf_strptr(search->file->elf, elf_ndxscn(section), at));
	     at += strlen(text) + 1)
		if (fits_any(text, strings))
			return true;
	return false;
}

/* Only a program has DT_DEBUG or a fixed address. A library may be loaded into anything. */
static bool is_library(const struct elf_file *file)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	Elf_Data *entries = elf_file_next_section(file, &section, SHT_DYNAMIC, &header);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == DT_DEBUG)
			return false;
	return file->header.e_type != ET_EXEC;
}

static bool may_read_its_stack(const struct returns_search *search)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(search->file->elf, section));)
		if (names_an_unwinder(search, section))
			return true;
	return is_library(search->file);
}

static struct error *refuse(struct error *cause)
{
	struct error *error = error_new(
		"its returns cannot all be probed, since %s; and the kernel's return probe would "
		"kill the program if an exception, a panic or a switch of stacks passed through it",
		cause->message);

	error->advice = xstrdup("Probe the line after the call, or a function that calls this one. "
				"Or build it with\n-fno-optimize-sibling-calls, which leaves no "
				"tail calls.\n");
	error_free(cause);
	return error;
}

struct error *returns_find(const struct probed_program *program, const struct program_place *entry,
			   place_list *places)
{
	CLEANUP(free_search) struct returns_search search = { program, &program->file };
	struct error *error = find_instructions(&search, entry->address);

	if (error && may_read_its_stack(&search))
		return refuse(error);
	/*
	 * If the entry is itself the return, two probes there would fire in either order. Such a
	 * function calls nothing, so the kernel's return probe is safe.
	 */
	if (error || search.returns.items[0] == entry->address) {
		error_free(error);
		return NULL;
	}
	vector_for_each(address, &search.returns)
		vector_push(places,
			    (struct program_place){ *address,
						    program_file_offset(program, *address, PF_X) });
	return NULL;
}
