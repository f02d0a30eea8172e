/* Turns a frame into an event. Frames that collected the same things share a class. */
#pragma once

#include "formats/gdb/program.h"

/* Set @programs, and zero the rest. */
struct encoder {
	struct programs *programs;
	struct string_map classes; /* By shape. */
	size_t field_count;
	/* These describe the event that is being built. */
	VECTOR(const struct field *) shape;
	VECTOR(uint32_t) locators; /* The offsets in @payload of locators into @tail. */
	struct buffer payload, tail;
};

/* Sets the event's class and bytes, which last until the next call. */
MUST_CHECK struct error *encode_frame(struct encoder *encoder, struct tfile_frame *frame,
				      struct event *event);
void encoder_free(struct encoder *encoder);
