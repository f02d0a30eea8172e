/*
 * GDB's trace file ("tsave"): lines of definitions, an empty line, and then binary frames.
 *
 * A frame is a tracepoint's number, a size, and blocks of registers, memory and trace variables.
 */
#pragma once

#include "base/file.h"
#include "event/source.h"

#define TFILE_MAGIC "\177TRACE0\n"

/* One address of a tracepoint, which may have several. */
struct tfile_tracepoint {
	uint32_t number;
	uint64_t address;
	bool steps;	      /* It has a while-stepping action. */
	const char *location; /* As the user gave it: "ledger.c:18". May be NULL. */
};

struct trace_variable {
	uint32_t number;
	const struct field *field;
};

struct tfile {
	const struct file *file;
	struct source *source;
	uint64_t frames_offset;
	bool swapped;

	VECTOR(struct tfile_tracepoint) tracepoints;   /* By number. */
	VECTOR(struct trace_variable) trace_variables; /* By number. */
	const struct trace_variable *timestamp;	       /* Or NULL. */

	uint32_t register_block_size;
	/* A structure over that block; or its bytes, if the file does not describe the target. */
	struct field *registers;
	const struct field *pc; /* One of its members, or NULL. */

	/* From the status line; 0 where it does not say. */
	uint64_t frames_kept, frames_created, start_us;
};

struct memory_block {
	uint64_t address;
	const uint8_t *data;
	uint32_t size;
	uint32_t named; /* How many of the bytes belong to variables. */
};

struct trace_value {
	const struct trace_variable *variable;
	int64_t value;
};

struct tfile_frame {
	uint64_t number;
	uint32_t tracepoint;
	struct view registers;		    /* Empty if none were collected. */
	VECTOR(struct memory_block) memory; /* By address. */
	VECTOR(struct trace_value) values;
};

/* Reads frame after frame. Set @tfile and @offset, and zero the rest. */
struct frame_reader {
	const struct tfile *tfile;
	uint64_t offset;
	bool has_ended;
	struct tfile_frame frame;
	struct buffer data;
};

/* Fills in the rest of @tfile from its file. */
MUST_CHECK struct error *tfile_read_header(struct tfile *tfile);
/* The first with this number, or NULL. */
const struct tfile_tracepoint *tfile_tracepoint(const struct tfile *tfile, uint32_t number);
/* Whether the frames are in the other byte order, of which the file has no mark. */
bool tfile_is_swapped(const struct tfile *tfile);
/* Reads a register. Returns false if the frame lacks it, or it is not an integer. */
bool frame_register(const struct tfile_frame *frame, const struct field *field, uint64_t *value);
/*
 * Returns the bytes at @address, and adds them to the block's @named. NULL if no block has them
 * all.
 */
const uint8_t *frame_variable_bytes(struct tfile_frame *frame, uint64_t address, uint64_t size);

/*
 * Returns whether reader->frame is the next frame, or as much of it as is sound. Either way it may
 * set @damage, and there may be more frames until reader->has_ended.
 */
bool frame_reader_next(struct frame_reader *reader, struct error **damage);
void frame_reader_free(struct frame_reader *reader);

/* An array of @size bytes, shown in hex. */
struct field byte_array_field(const char *name, uint32_t size);
