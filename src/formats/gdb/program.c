#include "formats/gdb/program.h"

#include <dirent.h>
#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

enum {
	MAX_NAMESPACE_DEPTH = 16
};

static void close_program(struct gdb_program *program)
{
	if (program->unwinding)
		dwarf_cfi_end(program->unwinding);
	dwarf_end(program->dwarf);
	if (program->descriptor >= 0)
		close(program->descriptor);
	vector_free(&program->globals);
	map_free(&program->variables);
	free(program);
}

static void add_globals(struct gdb_program *program, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	uint64_t address;

	for (int done = dwarf_child(parent, &die); !done; done = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_namespace && depth < MAX_NAMESPACE_DEPTH)
			add_globals(program, &die, depth + 1);
		else if (dwarf_tag(&die) == DW_TAG_variable && static_address(&die, &address))
			vector_push(&program->globals,
				    (struct global){ address + program->bias, die });
	}
}

static int by_address(const void *left, const void *right)
{
	const struct global *a = left, *b = right;

	return three_way(a->address, b->address) ?: three_way(a->die.addr, b->die.addr);
}

/* Returns why the file is of no use, or NULL. */
static const char *read_program(struct gdb_program *program, const char *path)
{
	Dwarf_Die unit;
	GElf_Ehdr header;

	program->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (program->descriptor < 0)
		return strerror(errno);
	program->dwarf = dwarf_begin(program->descriptor, DWARF_C_READ);
	if (!program->dwarf || !gelf_getehdr(dwarf_getelf(program->dwarf), &header))
		return "it has no debugging information; build it with -g, or name its debug file";
	program->machine = header.e_machine;
	program->is_movable = header.e_type == ET_DYN;
	if (!program_place(program))
		return "none of the tracepoints is where this build has its source line or function";
	program->unwinding = dwarf_getcfi_elf(dwarf_getelf(program->dwarf));
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(program->dwarf, at, &at, NULL, NULL, &unit, NULL);)
		add_globals(program, &unit, 0);
	vector_sort(&program->globals, by_address);
	return NULL;
}

static const char *load_program(struct programs *programs, const char *path)
{
	struct gdb_program *program = xcalloc(1, sizeof(*program));

	program->tfile = programs->tfile;
	const char *trouble = read_program(program, path);

	if (trouble)
		close_program(program);
	else
		vector_push(&programs->all, program);
	return trouble;
}

/* The trace does not name its program, so every file of a folder is tried. */
static const char *load_path(struct programs *programs, const char *path)
{
	size_t loaded = programs->all.count;
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, alphasort);

	if (count < 0)
		return load_program(programs, path);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *file = xasprintf("%s/%s", path, entries[i]->d_name);

		if (is_regular_file(file))
			load_program(programs, file);
		free(entries[i]);
	}
	free(entries);
	return programs->all.count > loaded ? NULL : "no program in it has one of the tracepoints";
}

void programs_load(struct programs *programs, const char *const *paths)
{
	struct source *source = programs->tfile->source;
	AUTO_BUFFER troubles = { 0 };

	for (; paths && *paths; paths++) {
		const char *trouble = load_path(programs, *paths);

		if (trouble)
			buffer_printf(&troubles, "; %s: %s", *paths, trouble);
	}
	/* Once one is of use, the others may well be meant for another trace. */
	if (troubles.size)
		source_note(source, programs->all.count ? NOTE_INFO : NOTE_WARNING,
			    "%s: no names were taken from %s", source->path,
			    buffer_text(&troubles) + 2);
}

void programs_free(struct programs *programs)
{
	vector_for_each(program, &programs->all)
		close_program(*program);
	vector_free(&programs->all);
	map_free(&programs->sites);
	arena_free(&programs->arena);
}

/* Not dwarf_addrdie(), which needs a section that clang does not write. */
bool program_unit(const struct gdb_program *program, uint64_t address, Dwarf_Die *unit)
{
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(program->dwarf, at, &at, NULL, NULL, unit, NULL);)
		if (dwarf_haspc(unit, address) > 0)
			return true;
	return false;
}

const struct variable *programs_variable(struct programs *programs, struct gdb_program *program,
					 Dwarf_Die *die)
{
	struct variable *variable = map_get(&program->variables, (uintptr_t)die->addr);
	struct arena *arena = &programs->tfile->source->arena;
	const char *name = dwarf_diename(die);
	struct field field;

	if (!variable) {
		variable = arena_new(&programs->arena, struct variable, 1);
		variable->die = *die;
		map_put(&program->variables, (uintptr_t)die->addr, variable);
		if (name && describe_type(die, programs->tfile->swapped, arena, &field)) {
			field.name = arena_strdup(arena, name);
			variable->field = arena_copy(arena, &field, sizeof(field));
		}
	}
	return variable->field ? variable : NULL;
}

typedef VECTOR(const struct variable *) variable_list;

static void add_locals(struct programs *programs, struct gdb_program *program, Dwarf_Die *scope,
		       variable_list *locals)
{
	Dwarf_Die die;

	for (int done = dwarf_child(scope, &die); !done; done = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) != DW_TAG_variable &&
		    dwarf_tag(&die) != DW_TAG_formal_parameter)
			continue;
		const struct variable *variable = programs_variable(programs, program, &die);

		if (variable)
			vector_push(locals, variable);
	}
}

/* The locals are those of the innermost function, which may be inlined in another's frame. */
static void read_scopes(struct programs *programs, struct site *site, Dwarf_Die *unit)
{
	AUTO_FREE Dwarf_Die *innermost = NULL, *scopes = NULL;
	variable_list locals = { 0 };
	int count = dwarf_getscopes(unit, site->address, &innermost) > 0
			    ? dwarf_getscopes_die(innermost, &scopes)
			    : 0;

	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_compile_unit; i++) {
		int tag = dwarf_tag(&scopes[i]);

		if (!site->function)
			add_locals(programs, site->program, &scopes[i], &locals);
		if (!site->function &&
		    (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
			site->function = dwarf_diename(&scopes[i]);
		if (tag == DW_TAG_subprogram) {
			site->subprogram = scopes[i];
			break;
		}
	}
	site->local_count = locals.count;
	if (locals.count)
		site->locals =
			arena_copy(&programs->arena, locals.items, locals.count * sizeof(void *));
	vector_free(&locals);
}

const struct site *programs_site(struct programs *programs, uint64_t pc)
{
	static const struct site unknown;
	struct site *site = map_get(&programs->sites, pc);
	Dwarf_Die unit;

	vector_for_each(program, &programs->all) {
		if (site || !program_unit(*program, pc - (*program)->bias, &unit))
			continue;
		site = arena_new(&programs->arena, struct site, 1);
		*site = (struct site){ *program, pc - (*program)->bias };
		map_put(&programs->sites, pc, site);
		read_scopes(programs, site, &unit);
		Dwarf_Line *line = dwarf_getsrc_die(&unit, site->address);

		if (line && !dwarf_lineno(line, &site->line))
			site->file = dwarf_linesrc(line, NULL, NULL);
	}
	return site ?: &unknown;
}
