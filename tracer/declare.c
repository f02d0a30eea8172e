/* Keeps the declarations of events and of code, in the form in which they are stored. */
#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "internal.h"

/* A declaration that is being written, after the last complete one. */
struct draft {
	char *start, *at;
	bool is_too_large;
};

static void add(struct draft *draft, const void *data, size_t size)
{
	draft->is_too_large |=
		size > (size_t)(weft_tracer.declarations + MAX_DECLARATIONS_SIZE - draft->at);
	if (!draft->is_too_large)
		draft->at = mempcpy(draft->at, data, size);
}

static void add_name(struct draft *draft, const char *name)
{
	add(draft, name, strlen(name) + 1);
}

static struct draft begin_draft(uint8_t kind)
{
	char *start = weft_tracer.declarations + weft_tracer.declarations_size;
	struct draft draft = { start, start };

	add(&draft, &(uint32_t){ 0 }, sizeof(uint32_t));
	add(&draft, &kind, 1);
	return draft;
}

/* The size is stored last, so a fork on another thread sees all of the draft or none. */
static void commit_draft(const struct draft *draft)
{
	uint32_t size = draft->at - draft->start;

	memcpy(draft->start, &size, sizeof(size));
	__atomic_store_n(&weft_tracer.declarations_size, weft_tracer.declarations_size + size,
			 __ATOMIC_RELEASE);
}

static void add_field(struct draft *draft, const struct weft_tracer_field *field)
{
	uint32_t count = 0;

	add(draft, &(uint8_t){ field->type }, 1);
	add_name(draft, field->name);
	if (field->type != WEFT_TRACER_ENUM)
		return;
	while (field->labels[count].name)
		count++;
	add(draft, &count, sizeof(count));
	for (const struct weft_tracer_label *label = field->labels; label->name; label++) {
		add(draft, &label->value, sizeof(label->value));
		add_name(draft, label->name);
	}
}

/* Every file that includes a declaration repeats it, and so does a library that is loaded again. */
static uint32_t find_or_commit_event(const struct draft *draft)
{
	const char *wanted = draft->start + DECLARATION_HEADER_SIZE;
	struct declaration_reader all = all_declarations(), body;
	uint32_t id = 0;

	while (next_declaration(&all, DECLARES_EVENT, &body)) {
		if (body.end - body.at == draft->at - wanted &&
		    !memcmp(body.at, wanted, draft->at - wanted))
			return id;
		id++;
	}
	if (id < MAX_EVENT_TYPES)
		commit_draft(draft);
	return id;
}

/* A later header may have more types, which we could not describe. */
static bool are_known(const struct weft_tracer_field *fields)
{
	for (; fields->name; fields++)
		if (!type_is_known(fields->type))
			return false;
	return true;
}

/* Returns NULL, or why it cannot be done. */
static const char *declare(struct weft_tracer_event *event, const char *name,
			   const struct weft_tracer_field *fields)
{
	struct draft draft = begin_draft(DECLARES_EVENT);

	if (!are_known(fields))
		return "this library is too old for a field's type, so the event stays off: ";
	add_name(&draft, name);
	while (fields->name)
		add_field(&draft, fields++);
	event->id = draft.is_too_large ? MAX_EVENT_TYPES : find_or_commit_event(&draft);
	if (event->id >= MAX_EVENT_TYPES)
		return "too many events are declared; this stays off: ";
	event->is_on = (unsigned char *)&weft_tracer.board->switches[event->id];
	return NULL;
}

void weft_tracer_declare(struct weft_tracer_event *event, const char *name,
			 const struct weft_tracer_field *fields)
{
	struct caller_state saved;

	weft_lock(&saved);
	const char *problem = weft_start() ? declare(event, name, fields) : NULL;

	if (problem && weft_tracer.board->serial % 2)
		weft_warn(problem, name, 0);
	weft_unlock(&saved);
}

static void find_build_id(const char *notes, size_t size, struct loaded_code *code)
{
	for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
		const ElfW(Nhdr) *note = (const void *)(notes + at);
		size_t contents = at + sizeof(*note) + (note->n_namesz + 3) / 4 * 4;

		at = contents + (note->n_descsz + 3) / 4 * 4;
		if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && at <= size)
			memcpy(code->build_id, notes + contents,
			       note->n_descsz < 20 ? note->n_descsz : 20);
	}
}

/* Finds the segment that holds @address, in the headers at the start of the object. */
static bool describe_code(const struct dl_find_object *object, uintptr_t address,
			  struct loaded_code *code)
{
	const struct link_map *link = object->dlfo_link_map;
	const ElfW(Ehdr) *elf = object->dlfo_map_start;
	const ElfW(Phdr) *headers = (const void *)getauxval(AT_PHDR);
	size_t count = getauxval(AT_PHNUM);

	if (*link->l_name && memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (*link->l_name) {
		headers = (const void *)((const char *)elf + elf->e_phoff);
		count = elf->e_phnum;
	}
	for (const ElfW(Phdr) *header = headers; header < headers + count; header++) {
		uintptr_t start = link->l_addr + header->p_vaddr;

		if (header->p_type == PT_NOTE)
			find_build_id((const char *)start, header->p_memsz, code);
		if (header->p_type != PT_LOAD || address - start >= header->p_memsz)
			continue;
		code->start = start;
		code->size = header->p_memsz;
		code->offset = header->p_offset;
	}
	return code->size;
}

/* Makes the path absolute, since a reader may have another working directory. */
static void add_path(struct draft *draft, const char *name)
{
	static char path[PATH_MAX];
	ssize_t length = 0;

	if (*name != '/')
		length = readlink(*name ? "/proc/self/cwd" : "/proc/self/exe", path, sizeof(path));
	if (length > 0)
		add(draft, path, length);
	if (length > 0 && *name)
		add(draft, "/", 1);
	add_name(draft, length > 0 || *name ? name : "?");
}

/* Whether the latest declaration for these addresses already describes this code. */
static bool is_known(const struct draft *draft, const struct loaded_code *code)
{
	const char *wanted = draft->start + DECLARATION_HEADER_SIZE + sizeof(*code), *path;
	struct declaration_reader all = all_declarations(), body;
	struct loaded_code old;
	bool known = false;

	while (next_declaration(&all, DECLARES_CODE, &body)) {
		if (!weft_declared_code(&body, &old, &path) ||
		    old.start >= code->start + code->size || code->start >= old.start + old.size)
			continue;
		old.since = code->since;
		known = !memcmp(&old, code, sizeof(old)) && !strcmp(path, wanted);
	}
	return known;
}

void weft_tracer_note_code(const void *address)
{
	struct loaded_code code = { 0 };
	struct dl_find_object object;
	struct caller_state saved;

	if (!weft_tracer.board || weft_tracer.pid != getpid() ||
	    _dl_find_object((void *)address, &object) ||
	    !describe_code(&object, (uintptr_t)address, &code))
		return;
	weft_lock(&saved);
	struct draft draft = begin_draft(DECLARES_CODE);

	code.since = clock_ns(CLOCK_MONOTONIC);
	add(&draft, &code, sizeof(code));
	add_path(&draft, object.dlfo_link_map->l_name);
	if (!draft.is_too_large && !is_known(&draft, &code)) {
		commit_draft(&draft);
		weft_session_update();
	}
	weft_unlock(&saved);
}
