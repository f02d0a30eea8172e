/* Places in a program at which to put a probe, and how the kernel can fetch values there. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "symbols/elf_file.h"

/* A zeroed one is closed. */
struct probed_program {
	char *path;
	struct elf_file file;
};

struct program_place {
	uint64_t address, offset; /* The link-time address, and the offset in the file. */
	bool is_entry;		  /* Of a function, so that the calling convention holds. */
	/* Of a USDT marker. */
	uint64_t semaphore; /* Its offset in the file, or 0. */
	const char *operands;
};

typedef VECTOR(struct program_place) place_list;

/* A @name with no slash is a file here, or else is looked for in $PATH. */
MUST_CHECK struct error *program_open(const char *name, struct probed_program *program);
void program_close(struct probed_program *program);

/* 0 if the file does not hold the address in a segment with the flag @kind, such as PF_X. */
uint64_t program_file_offset(const struct probed_program *program, uint64_t address, unsigned kind);

/* Each adds at least one place, or fails. */
MUST_CHECK struct error *program_find_function(struct probed_program *program, const char *name,
					       place_list *places);
MUST_CHECK struct error *program_find_line(struct probed_program *program, const char *file,
					   int line, place_list *places);
/* @name is "PROVIDER:MARKER", or only the marker. */
MUST_CHECK struct error *program_find_marker(struct probed_program *program, const char *name,
					     place_list *places);
