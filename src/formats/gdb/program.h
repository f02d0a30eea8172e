/* What a program's debugging information says of a frame: its place, and its variables. */
#pragma once

#include "formats/gdb/tfile.h"
#include "symbols/elf_file.h"

/* Names and fields are in the source's arena, and so outlive the program. */
struct variable {
	const struct field *field;
	Dwarf_Die die;
};

struct global {
	uint64_t address; /* In the target. */
	Dwarf_Die die;
};

/* An executable or a library. */
struct gdb_program {
	const struct tfile *tfile;
	struct elf_file file;
	uint64_t bias;		       /* An address in the target minus the same in the file. */
	VECTOR(struct global) globals; /* By address. */
	struct map variables;	       /* By the address of the DIE. */
};

/* What is known of one address in the code. */
struct code_site {
	struct gdb_program *program; /* NULL if no program has the address. */
	uint64_t address;	     /* In the file. */
	const char *function, *file;
	int line;
	Dwarf_Die subprogram; /* Whose frame the locals are in. Zero if there is none. */
	size_t local_count;
	const struct variable **locals; /* The innermost first. */
};

struct programs {
	const struct tfile *tfile;
	VECTOR(struct gdb_program *) all;
	struct map sites; /* By address in the target. */
	struct arena arena;
};

/* program.c */

/* Loads those of @paths (files, or folders of them) that have one of the tracepoints. */
void programs_load(struct programs *programs, const char *const *paths);
void programs_free(struct programs *programs);
const struct code_site *programs_site(struct programs *programs, uint64_t pc);
/* NULL if it has no name, or no type of a size that a frame could hold. */
const struct variable *programs_variable(struct programs *programs, struct gdb_program *program,
					 Dwarf_Die *die);

/* load_address.c */

/* Sets program->bias. False if none of the tracepoints is where this program would have it. */
bool program_find_load_address(struct gdb_program *program);

/* location.c */

/* The variable's bytes, if the frame has them all. They may be put in @scratch. */
const uint8_t *local_bytes(const struct code_site *site, const struct variable *variable,
			   struct tfile_frame *frame, uint8_t scratch[static 8]);
/* The address in the file of a variable that has a fixed one. */
bool static_address(Dwarf_Die *variable, uint64_t *address);

/* types.c */

/* Describes the DW_AT_type of @die, apart from the field's name and offset. */
bool describe_type(Dwarf_Die *die, bool swapped, struct arena *arena, struct field *field);
