/* The kernel's symbols: from the recording, a kallsyms file, vmlinux, or the running kernel. */
#include "base/file.h"
#include "symbols/private.h"

enum {
	LARGEST_KALLSYMS = 256 << 20,
};

struct kernel_search {
	struct kernel *kernel;
	struct build_id id;
	/* A symbol whose recorded address shows where the kernel was loaded, or NULL. */
	const char *anchor;
	uint64_t anchor_address;
};

static void discard(struct kernel *kernel)
{
	image_free(&kernel->image);
	buffer_free(&kernel->words);
	kernel->shift = 0;
}

/* Keeps the image if it can be placed. Each boot puts the kernel somewhere else. */
static bool settle(struct kernel_search *search)
{
	struct kernel *kernel = search->kernel;
	uint64_t address =
		search->anchor ? table_address_of(&kernel->image.table, search->anchor) : 0;

	kernel->shift = address - search->anchor_address;
	if (kernel->image.table.entries.count && (address || !search->anchor))
		return true;
	discard(kernel);
	return false;
}

static bool take_kallsyms(const char *path, struct kernel_search *search)
{
	read_and_close(open_regular_file(path), LARGEST_KALLSYMS, &search->kernel->words);
	table_add_kallsyms(&search->kernel->image.table, buffer_text(&search->kernel->words));
	return settle(search);
}

static bool take_vmlinux(const char *path, struct kernel_search *search)
{
	image_add_file(&search->kernel->image, path, search->id);
	return settle(search);
}

static bool take_stored(const char *path, void *search)
{
	return strcmp(basename(path), "kallsyms") ? take_vmlinux(path, search)
						  : take_kallsyms(path, search);
}

static bool take_named(const struct symbols_candidate *candidate, struct kernel_search *search)
{
	const char *name = basename(candidate->path);

	if (!candidate->is_elf) {
		bool is_table = !candidate->is_in_folder || strstr(name, "kallsyms") ||
				strstr(name, "System.map");

		return is_table && take_kallsyms(candidate->path, search);
	}

	bool fits = build_id_is_known(search->id) ? build_id_equals(search->id, candidate->build_id)
						  : strstr(name, "vmlinux") != NULL;

	return fits && take_vmlinux(candidate->path, search);
}

/* Without a build id, it has to be this machine's kernel of that release, at the same address. */
static bool take_running(const struct symbols *symbols, struct kernel_search *search)
{
	bool has_id = build_id_is_known(search->id);
	AUTO_BUFFER notes = { 0 };

	read_and_close(open_regular_file("/sys/kernel/notes"), SIZE_MAX, &notes);

	bool is_same = has_id ? build_id_equals(search->id, notes_build_id(notes.data, notes.size))
			      : is_recording_machine(symbols);

	if (!is_same || !take_kallsyms("/proc/kallsyms", search))
		return false;
	if (has_id || !search->kernel->shift)
		return true;
	discard(search->kernel);
	return false;
}

static void find_anchor(const struct symbols *symbols, struct kernel_search *search)
{
	vector_for_each(change, &symbols->changes) {
		if (change->pid != KERNEL_PID || change->kind != CHANGE_MAP ||
		    !is_kernel_itself(change->object))
			continue;

		const char *anchor = change->object->path + strlen(KERNEL_PATH);

		if (build_id_is_known(change->object->build_id))
			search->id = change->object->build_id;
		if (*anchor && change->offset) {
			search->anchor = anchor;
			search->anchor_address = change->offset;
		}
	}
}

static void find_image(struct symbols *symbols)
{
	struct kernel *kernel = &symbols->kernel;
	struct kernel_search search = { kernel, recorded_build_id(symbols, KERNEL_PATH) };

	buffer_add(&kernel->words, symbols->kallsyms.data, symbols->kallsyms.size);
	table_add_kallsyms(&kernel->image.table, buffer_text(&kernel->words));
	if (settle(&search))
		return;
	find_anchor(symbols, &search);
	list_candidates(symbols);
	vector_for_each(candidate, &symbols->candidates)
		if (take_named(candidate, &search))
			return;
	kernel->is_unasked = true;
	if (search.anchor && !take_running(symbols, &search))
		search_by_build_id(symbols, search.id, take_stored, &search);
}

void kernel_load(struct symbols *symbols)
{
	find_image(symbols);
	table_sort(&symbols->kernel.image.table);
}

/* A module's map is named "[kvm_amd]" or "/lib/modules/.../kvm-amd.ko.xz". */
static bool is_module(const char *path, const char *module)
{
	const char *name = basename(path) + (*path == '[');

	for (; *module && (*name == *module || (*name == '-' && *module == '_')); module++)
		name++;
	return !*module && (*name == '.' || *name == ']');
}

/* Whether the table has the module just where the recording does. */
static bool starts_at(const struct symbol_table *table, uint64_t start, const char *module)
{
	const struct table_entry *first = table_find(table, start);

	return first && first->address == start && first->module &&
	       !strcmp(first->module, module) &&
	       (first == table->entries.items || strcmp(first[-1].module ?: "", module) != 0);
}

const struct table_entry *kernel_find(const struct kernel *kernel, const struct change *map,
				      uint64_t *address)
{
	const struct symbol_table *table = &kernel->image.table;
	const struct table_entry *entry;

	/* Modules are placed apart from the kernel, so only the same boot has them right. */
	if (map && !is_kernel_itself(map->object)) {
		entry = kernel->shift ? NULL : table_find(table, *address);
		if (!entry || !entry->module || !is_module(map->object->path, entry->module))
			return NULL;
		if (kernel->is_unasked && !starts_at(table, map->start, entry->module))
			return NULL;
		return entry;
	}
	*address += kernel->shift;
	entry = table_find(table, *address);
	return entry && entry->module && (kernel->shift || kernel->is_unasked) ? NULL : entry;
}
