/*
 * Decode plans.
 *
 * A plan turns CTF's bits into the layout that event/field.h describes: a frame of fixed size,
 * followed by the data of variable length. Adjacent fields at known positions form one run, which
 * is copied whole. So most plans are a single copy, and the cursor then uses the event in place
 * without running the plan. See enum ctf_shape.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"
#include "formats/ctf/metadata/types.h"

enum ctf_step_kind {
	STEP_ALIGN,
	STEP_COPY,   /* A run of @bits, which starts on a byte. */
	STEP_BITS,   /* A number of @bits from anywhere, to a host-order word of @size bytes. */
	STEP_VARINT, /* To a host-order u64. */
	STEP_STORE,  /* From @field in the frame to @slot. */
	STEP_ROLES,  /* From @field in the frame to the decoder's @roles. */
	STEP_CHOOSE, /* A variant, whose frame is at @offset. */
	/* Each of the rest leaves a struct field_span at @offset. */
	STEP_STRING,	/* In code units of @size bytes. */
	STEP_WIDE_TEXT, /* The same, with a length in bytes. */
	STEP_BYTES,	/* Elements of @size bytes that need no decoding. */
	STEP_ELEMENTS,	/* Elements that become @size bytes each, by plans[0]. */
};

struct ctf_step {
	uint8_t kind; /* enum ctf_step_kind */
	bool big_endian, reversed, is_signed, optional;
	bool length_in_slot;
	uint32_t alignment; /* Applied before the step, in bits. */
	uint32_t offset;    /* In the frame. */
	uint32_t size, bits;
	uint32_t slot, roles;
	uint32_t choice_count;
	uint64_t length;
	union {
		const struct field *field;
		const struct ctf_choice *choices;
	};
	const struct ctf_plan *plans;
};

struct ctf_plan {
	const struct ctf_step *steps;
	uint32_t count;
	uint32_t size; /* Of the frame. */
};

/* Whether an event's bytes can be used in place. */
enum ctf_shape {
	SHAPE_FIXED,
	SHAPE_STRING,	/* A fixed part, then a string. */
	SHAPE_SEQUENCE, /* A fixed part with a length in it, then that many plain elements. */
	SHAPE_DECODED,	/* The plan must be run. */
};

/* The contexts and the payload of one event class. */
struct ctf_body {
	const struct event_class *class;
	enum ctf_shape shape;
	uint32_t alignment;  /* In bits. */
	uint32_t fixed_size; /* In bytes. */
	uint32_t stride;
	const struct field *length;
	struct ctf_plan plan;
};

struct ctf_planner {
	struct arena *arena;
	int64_t *budget; /* See ctf_binder.budget. */
};

/* For a packet's header or context, or an event's header. @type and so @field may be NULL. */
MUST_CHECK struct error *ctf_plan_scope(const struct ctf_planner *planner,
					const struct ctf_type *type, struct ctf_plan *plan,
					struct field **field);
/* @types and @scopes are by enum scope. */
MUST_CHECK struct error *ctf_plan_body(const struct ctf_planner *planner,
				       struct ctf_type *const *types, struct ctf_body *body,
				       const struct field **scopes);
