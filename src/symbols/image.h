/* The symbols of one program, library or kernel, from the ELF files that belong to it. */
#pragma once

#include "symbols/symbols.h"
#include "symbols/table.h"

struct image_segment {
	uint64_t offset, size, address;
};

/* A zeroed image is empty. */
struct image {
	struct symbol_table table;
	VECTOR(struct image_segment) segments; /* Of code. A debug file does not have them. */
	bool has_all_symbols;		       /* Not just the exported ones. */
	struct arena names;
};

static inline bool build_id_equals(struct build_id a, struct build_id b)
{
	return !memcmp(&a, &b, sizeof(a));
}

static inline bool build_id_is_known(struct build_id id)
{
	return !build_id_equals(id, (struct build_id){ 0 });
}

/* -1 unless @path is a regular file. A path from a trace may name a device or a FIFO. */
int open_regular_file(const char *path);

/* False if @path is not an ELF file. */
bool elf_file_build_id(const char *path, struct build_id *id);
/* From ELF notes in this machine's byte order. */
struct build_id notes_build_id(const void *notes, size_t size);

/* Adds what the image still lacks from @path, unless its build id differs from a known @id. */
void image_add_file(struct image *image, const char *path, struct build_id id);
/* Turns an offset in the file into the address that its symbols use. */
bool image_address(const struct image *image, uint64_t offset, uint64_t *address);
void image_free(struct image *image);
