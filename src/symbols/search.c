/* Finding the files of a recorded object on this machine. */
#include <dirent.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "symbols/private.h"

struct build_id recorded_build_id(const struct symbols *symbols, const char *path)
{
	const struct string_entry *entry = string_map_find(&symbols->build_ids, path, strlen(path));

	return entry ? *(const struct build_id *)entry->value : (struct build_id){ 0 };
}

bool is_recording_machine(const struct symbols *symbols)
{
	struct utsname here;

	return symbols->machine && symbols->kernel_release && !uname(&here) &&
	       !strcmp(here.nodename, symbols->machine) &&
	       !strcmp(here.release, symbols->kernel_release);
}

static void add_candidate(struct symbols *symbols, const char *path, bool is_in_folder)
{
	struct symbols_candidate *candidate = vector_add(&symbols->candidates);

	candidate->path = path;
	candidate->is_in_folder = is_in_folder;
	candidate->is_elf = elf_file_build_id(path, &candidate->build_id);
}

void list_candidates(struct symbols *symbols)
{
	if (symbols->has_candidates)
		return;
	symbols->has_candidates = true;
	vector_for_each(path, &symbols->search_paths) {
		struct dirent **entries;
		int count = scandir(*path, &entries, NULL, alphasort);

		if (count < 0) {
			add_candidate(symbols, *path, false);
			continue;
		}
		for (int i = 0; i < count; i++) {
			add_candidate(
				symbols,
				arena_printf(&symbols->arena, "%s/%s", *path, entries[i]->d_name),
				true);
			free(entries[i]);
		}
		free(entries);
	}
}

static bool search_store(const char *root, const char *hex,
			 bool (*take)(const char *path, void *context), void *context)
{
	static const char *const endings[] = {
		"", ".debug", "/elf", "/debug", "/vdso", "/kallsyms",
	};

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		AUTO_FREE char *path =
			xasprintf("%s/.build-id/%.2s/%s%s", root, hex, hex + 2, endings[i]);

		if (take(path, context))
			return true;
	}
	return false;
}

bool search_by_build_id(const struct symbols *symbols, struct build_id id,
			bool (*take)(const char *path, void *context), void *context)
{
	AUTO_FREE char *cache = xasprintf("%s/.debug", getenv("HOME") ?: "");
	char hex[2 * sizeof(id.bytes) + 1];
	size_t size = sizeof(id.bytes);

	if (!build_id_is_known(id))
		return false;
	/* Ids have 20, 16 or 8 bytes. */
	while (size > 8 &&
	       !(id.bytes[size - 1] | id.bytes[size - 2] | id.bytes[size - 3] | id.bytes[size - 4]))
		size -= 4;
	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id.bytes[i]);
	vector_for_each(root, &symbols->search_paths)
		if (search_store(*root, hex, take, context))
			return true;
	return search_store("/usr/lib/debug", hex, take, context) ||
	       search_store(cache, hex, take, context);
}

/* Without a build id: the same inode on the same machine, untouched since the recording. */
static bool is_unchanged(const struct symbols *symbols, const struct object *object)
{
	int descriptor = is_recording_machine(symbols) ? open_regular_file(object->path) : -1;
	long generation = 0;
	struct stat status;

	if (descriptor < 0)
		return false;
	bool is_same = !fstat(descriptor, &status) && status.st_ino == object->inode &&
		       status.st_ctime <= symbols->date;

	if (object->generation && !ioctl(descriptor, FS_IOC_GETVERSION, &generation))
		is_same &= (uint32_t)generation == object->generation;
	close(descriptor);
	return is_same;
}

/* "ticker.elf" and "ticker.debug" will do for "ticker". */
static bool has_name_of(const char *path, const struct object *object)
{
	const char *name = basename(path), *wanted = basename(object->path);
	size_t length = strlen(wanted);

	return !strncmp(name, wanted, length) &&
	       (!name[length] || !strcmp(name + length, ".debug") ||
		!strcmp(name + length, ".elf"));
}

struct symbols_search {
	struct image *image;
	struct build_id id;
};

/* Returns whether the image is complete. */
static bool take_file(const char *path, void *context)
{
	struct symbols_search *search = context;
	const struct image *image = search->image;

	/* The first file that is taken on trust decides which others belong with it. */
	if (!build_id_is_known(search->id) && !image->segments.count && !image->has_all_symbols)
		elf_file_build_id(path, &search->id);
	image_add_file(search->image, path, search->id);
	return image->segments.count && image->has_all_symbols;
}

static bool search_named(struct symbols *symbols, const struct object *object,
			 struct symbols_search *search)
{
	/* A folder may be a copy of the recording machine's root. */
	vector_for_each(root, &symbols->search_paths) {
		AUTO_FREE char *path = xasprintf("%s/%s", *root, object->path);

		if (take_file(path, search))
			return true;
	}
	list_candidates(symbols);
	vector_for_each(candidate, &symbols->candidates) {
		bool fits = build_id_is_known(search->id)
				    ? build_id_equals(search->id, candidate->build_id)
				    : has_name_of(candidate->path, object);

		if (fits && take_file(candidate->path, search))
			return true;
	}
	return false;
}

void object_load(struct symbols *symbols, struct object *object)
{
	struct symbols_search search = { &object->image, object->build_id };

	if (!build_id_is_known(search.id))
		search.id = recorded_build_id(symbols, object->path);
	bool is_complete = search_named(symbols, object, &search);

	if (!is_complete && object->path[0] == '/' &&
	    (build_id_is_known(search.id) || is_unchanged(symbols, object)))
		is_complete = take_file(object->path, &search);
	if (!is_complete)
		search_by_build_id(symbols, search.id, take_file, &search);
	table_sort(&object->image.table);
}
