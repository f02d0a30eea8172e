#include "record/probes/program.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/suggest.h"
#include "symbols/image.h"

#define NT_STAPSDT 3

struct probed_program {
	char *path;
	Dwfl *session;
	Dwfl_Module *module;
	Elf *elf;
};

static char *find_file(const char *name)
{
	AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "");
	char *path = realpath(name, NULL);

	for (char *rest = folders; !path && rest && !strchr(name, '/');) {
		AUTO_FREE char *candidate = xasprintf("%s/%s", strsep(&rest, ":"), name);

		path = realpath(candidate, NULL);
	}
	return path;
}

/* Only files on this machine: libdw's own search may also ask a server. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			   const char *path, const char *link, GElf_Word checksum, char **found)
{
	const unsigned char *id;
	GElf_Addr address;
	int size = dwfl_module_build_id(module, &id, &address);
	AUTO_BUFFER debug = { 0 };
	Dwarf_Addr bias;

	/* It is asked again for the file that several debug files share, which it then finds. */
	dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
	if (bias != (Dwarf_Addr)-1)
		return -1;
	buffer_add_text(&debug, "/usr/lib/debug/.build-id/");
	for (int i = 0; i < size; i++)
		buffer_printf(&debug, i ? "%02x" : "%02x/", id[i]);
	buffer_add_text(&debug, ".debug");
	return open_regular_file(buffer_text(&debug));
}

struct error *program_open(const char *name, struct probed_program **opened)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debug_file };
	struct probed_program *program = *opened = xcalloc(1, sizeof(*program));
	GElf_Addr bias;

	program->path = find_file(name);
	if (!program->path)
		return error_errno("%s", name);
	if (strpbrk(program->path, " \t\n#"))
		return error_new("the kernel takes no path with a space or a # in it");
	int descriptor = open_regular_file(program->path);

	if (descriptor < 0)
		return error_new("%s is not a file that can be read", name);
	program->session = dwfl_begin(&callbacks);
	program->module =
		dwfl_report_elf(program->session, name, program->path, descriptor, 0, true);
	dwfl_report_end(program->session, NULL, NULL);
	if (!program->module)
		close(descriptor);
	else
		program->elf = dwfl_module_getelf(program->module, &bias);
	return program->elf ? NULL : error_new("%s: %s", name, dwfl_errmsg(-1));
}

void program_close(struct probed_program *program)
{
	if (!program)
		return;
	dwfl_end(program->session);
	free(program->path);
	free(program);
}

const char *program_path(const struct probed_program *program)
{
	return program->path;
}

Dwfl_Module *program_module(const struct probed_program *program)
{
	return program->module;
}

uint64_t program_file_offset(const struct probed_program *program, uint64_t address, unsigned kind)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(program->elf, i, &segment); i++)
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

	for (int i = 0, count = dwfl_module_getsymtab(program->module); i < count; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *found = dwfl_module_getsym_info(program->module, i, &symbol, &address,
							    NULL, NULL, NULL);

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
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(program->module, address, &bias);
	int count = unit ? dwarf_getscopes(unit, address - bias, &scopes) : 0;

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

	if (dwfl_module_getsrc_file(program->module, file, number, 0, &lines, &count))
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
	size_t word = gelf_getclass(program->elf) == ELFCLASS64 ? 8 : 4;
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

	for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));) {
		GElf_Shdr header;
		Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE
					 ? elf_getdata(section, NULL)
					 : NULL;
		size_t owner, body;
		GElf_Nhdr note;

		for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &owner, &body));)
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
