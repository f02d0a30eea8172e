#include "record/probes/program.h"

#include <dwarf.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/file.h"
#include "base/suggest.h"
#include "record/common/host.h"

#define NT_STAPSDT 3

struct error *program_open(const char *name, struct probed_program *program)
{
	AUTO_FREE char *found = host_find_in_path(name, F_OK);

	program->path = realpath(name, NULL) ?: realpath(found ?: name, NULL);
	if (!program->path)
		return error_errno("%s", name);
	if (strpbrk(program->path, " \t\n#"))
		return error_new("the kernel takes no path with a space or a # in it");
	if (!is_regular_file(program->path) || eaccess(program->path, R_OK))
		return error_new("%s is not a file that can be read", name);
	if (!elf_file_open(&program->file, program->path))
		return error_new("%s: not a valid ELF file", name);
	if (!elf_file_load_dwarf(&program->file, program->path))
		return error_new("%s: %s", name, dwfl_errmsg(-1));
	return NULL;
}

void program_close(struct probed_program *program)
{
	elf_file_close(&program->file);
	free(program->path);
}

uint64_t program_file_offset(const struct probed_program *program, uint64_t address, unsigned kind)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(program->file.elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && segment.p_flags & kind &&
		    address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

static void add_place(const struct probed_program *program, struct program_place place,
		      place_list *places)
{
	place.offset = program_file_offset(program, place.address, PF_X);
	vector_for_each(known, places)
		if (known->offset == place.offset)
			return;
	if (place.offset)
		vector_push(places, place);
}

struct error *program_find_function(struct probed_program *program, const char *name,
				    place_list *places)
{
	struct suggestion suggestion = { name };
	size_t length = strlen(name);

	for (int i = 0, count = dwfl_module_getsymtab(program->file.module); i < count; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *found = dwfl_module_getsym_info(program->file.module, i, &symbol,
							    &address, NULL, NULL, NULL);

		if (!found || symbol.st_shndx == SHN_UNDEF)
			continue;
		bool fits =
			!strncmp(found, name, length) && (!found[length] || found[length] == '@');

		if (fits && GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
			return error_new("%s only chooses among other functions; name one of those",
					 name);
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
			continue;
		if (fits)
			add_place(program, (struct program_place){ address, .is_entry = true },
				  places);
		suggestion_offer(&suggestion, found);
	}
	return places->count ? NULL
			     : error_new("%s has no function \"%s\"%s", program->path, name,
					 suggestion_hint(
						 &suggestion,
						 "; it may be inlined, stripped, or in a library"));
}

/* The innermost function, or inlined copy of one, that holds the address. */
static Dwarf_Off function_at(const struct probed_program *program, uint64_t address)
{
	AUTO_FREE Dwarf_Die *scopes = NULL;
	Dwarf_Die unit;
	int count = elf_file_find_unit(&program->file, address, &unit)
			    ? dwarf_getscopes(&unit, address, &scopes)
			    : 0;

	for (int i = 0; i < count; i++)
		if (dwarf_tag(&scopes[i]) != DW_TAG_lexical_block)
			return dwarf_dieoffset(&scopes[i]);
	return 0;
}

/* A line's code may lie in pieces. Its first statement in each function stands for it. */
struct error *program_find_line(struct probed_program *program, const char *file, int number,
				place_list *places)
{
	AUTO_FREE Dwfl_Line **lines = NULL;
	AUTO_VECTOR(Dwarf_Off) functions = { 0 };
	size_t count = 0;

	if (dwfl_module_getsrc_file(program->file.module, file, number, 0, &lines, &count))
		return error_new("%s has no code of %s:%d (%s); was it built with -g?",
				 program->path, file, number, dwfl_errmsg(-1));
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr address, bias;
		bool is_wanted = false;
		int found;

		dwfl_lineinfo(lines[i], &address, &found, NULL, NULL, NULL);
		dwarf_linebeginstatement(dwfl_dwarf_line(lines[i], &bias), &is_wanted);
		Dwarf_Off function = function_at(program, address);

		vector_for_each(known, &functions)
			is_wanted &= *known != function;
		if (!is_wanted || found != number)
			continue;
		vector_push(&functions, function);
		add_place(program, (struct program_place){ address }, places);
	}
	return places->count ? NULL : error_new("no statement begins at %s:%d", file, number);
}

/* Three addresses: the marker's, a base for prelinking, and the semaphore's. Then three strings. */
static void read_marker(const struct probed_program *program, struct bytes note, const char *wanted,
			place_list *places, struct buffer *known)
{
	size_t word = gelf_getclass(program->file.elf) == ELFCLASS64 ? 8 : 4;
	struct program_place place = { bytes_word(&note, word) };

	bytes_take(&note, word);
	uint64_t semaphore = bytes_word(&note, word);
	const char *provider = bytes_string(&note), *name = bytes_string(&note);
	AUTO_FREE char *full = xasprintf("%s:%s", provider, name);

	place.operands = bytes_string(&note);
	place.semaphore = semaphore ? program_file_offset(program, semaphore, PF_W) : 0;
	if (!strstr(buffer_text(known), full))
		buffer_printf(known, "%s %s", known->size ? "," : "; it has", full);
	if (!note.overrun && (!strcmp(wanted, full) || !strcmp(wanted, name)))
		add_place(program, place, places);
}

struct error *program_find_marker(struct probed_program *program, const char *name,
				  place_list *places)
{
	AUTO_BUFFER known = { 0 };
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	for (Elf_Data *data;
	     (data = elf_file_next_section(&program->file, &section, SHT_NOTE, &header));) {
		size_t owner, body;
		GElf_Nhdr note;

		for (size_t at = 0; (at = gelf_getnote(data, at, &note, &owner, &body));)
			if (note.n_type == NT_STAPSDT && note.n_namesz == sizeof("stapsdt") &&
			    !memcmp((char *)data->d_buf + owner, "stapsdt", sizeof("stapsdt")))
				read_marker(program,
					    (struct bytes){ (uint8_t *)data->d_buf + body,
							    note.n_descsz },
					    name, places, &known);
	}
	return places->count ? NULL
			     : error_new("%s has no USDT marker \"%s\"%s", program->path, name,
					 buffer_text(&known));
}
