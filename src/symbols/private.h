/* What the files of this folder share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/map.h"
#include "symbols/elf_file.h"
#include "symbols/image.h"
#include "symbols/symbols.h"

/* A file that was mapped. */
struct mapped_file {
	const char *path;
	struct build_id build_id;
	uint64_t inode, generation;
	bool is_function;
	atomic_bool is_loaded;
	struct image image;
	struct mapped_file *same_path;
};

/* Whether it is the kernel, rather than a module or a program. */
static inline bool is_kernel_itself(const struct mapped_file *object)
{
	return !strncmp(object->path, KERNEL_PATH, strlen(KERNEL_PATH));
}

enum change_kind {
	CHANGE_MAP,
	CHANGE_FORK,
	CHANGE_EXEC,
};

/* Something that happened to a process's address space. */
struct map_change {
	int64_t time;
	uint32_t order; /* Breaks ties in time by the order of adding. */
	int32_t pid;
	enum change_kind kind;
	int32_t parent;
	uint64_t start, size, offset;
	struct mapped_file *object;
};

struct process_exit {
	int64_t time;
	int32_t pid;
};

/* A file that the user named, or one in a folder that the user named. */
struct symbols_candidate {
	const char *path;
	bool is_elf;
	bool is_in_folder;
	struct build_id build_id;
};

struct kernel_symbols {
	atomic_bool is_loaded;
	struct image image;
	struct buffer kallsyms_text; /* The image's names point into it. */
	uint64_t shift;		     /* From a recorded address to the image's. */
	bool was_guessed; /* The user did not name the image, so it may be of another boot. */
};

struct symbols {
	/* What was added. */
	struct buffer kallsyms;
	VECTOR(struct map_change) changes; /* When ready, by process and then by time. */
	uint32_t changes_added;
	VECTOR(struct process_exit) exits;
	size_t exits_since_pruning;
	struct string_map objects, build_ids; /* By path. */
	VECTOR(struct mapped_file *) all_objects;
	VECTOR(struct string_entry *) all_build_ids;
	const char *machine, *kernel_release;
	int64_t date;
	void (*add_deferred)(void *context);
	void *deferred_context;

	struct symbol_clock clock; /* Zeroed if there is no timeline. */
	string_list search_paths;
	VECTOR(struct symbols_candidate) candidates;
	bool has_candidates;
	struct kernel_symbols kernel;
	struct arena arena;
	/* Held to load anything. What is loaded never changes, and is read without it. */
	pthread_mutex_t lock;
	atomic_bool is_ready;
};

/* Adds what was deferred, and sorts the changes. Only the first call does anything. */
void symbols_prepare(struct symbols *symbols);

/* These are called with the lock held. */

/* The id that the recording gives for @path, or none. */
struct build_id recorded_build_id(const struct symbols *symbols, const char *path);
bool is_recording_machine(const struct symbols *symbols);
void list_candidates(struct symbols *symbols);
/*
 * Calls @try on the files kept under @id, in perf's cache or as debug files, until it accepts one.
 */
bool search_by_build_id(const struct symbols *symbols, struct build_id id,
			bool (*try)(const char *path, void *context), void *context);
void object_load(struct symbols *symbols, struct mapped_file *object);
void kernel_load(struct symbols *symbols);

/* @map is the recorded one that holds @address, or NULL. */
const struct table_entry *kernel_find(const struct kernel_symbols *kernel,
				      const struct map_change *map, uint64_t *address);
