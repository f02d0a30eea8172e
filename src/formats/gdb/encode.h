/* Turns a frame into an event. Frames that collected the same things share a class. */
#pragma once

#include "formats/gdb/program.h"

/* Set @programs, and zero the rest. */
struct encoder {
	struct programs *programs;
	struct string_map classes; /* By shape. */
	size_t field_count;
	/* Of the event in hand. */
	VECTOR(const struct field *) shape;
	VECTOR(uint32_t) spans; /* Where the payload has a locator of something in the tail. */
	struct buffer payload, tail;
};

/* Sets the event's class and bytes, which last until the next call. */
MUST_CHECK struct error *encode_frame(struct encoder *encoder, struct tfile_frame *frame,
				      struct event *event);
void encoder_free(struct encoder *encoder);
