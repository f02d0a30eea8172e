/*
 * Binding: makes a private copy of a declared type for one use, in which every length and tag is
 * connected to its field through a slot, and the fields that frame packets and events have roles.
 */
#pragma once

#include "formats/ctf/metadata/metadata.h"

/* Against the budget, a comparison of names is this many times cheaper than a field. */
#define NAMES_PER_FIELD 256

struct ctf_binder {
	struct ctf_metadata *metadata;
	/* The bound scopes that a path may lead to: the caller binds them in order. */
	struct ctf_type *scopes[CTF_SCOPE_COUNT];
	/* Of the stream class being bound: the roles found, and the clock that they map to. */
	uint32_t roles;
	const char *clock;
	bool header_is_read; /* A length or a tag in the event header is needed after it. */
	uint32_t slot_count;
	/* Aliases multiply, so a short text can declare vast types. This counts down the work. */
	int64_t budget;

	enum ctf_scope scope;
	uint32_t shared_slots, event_slots;
	unsigned depth;
	struct bind_frame {
		struct ctf_type *type;
		uint32_t current; /* The member being bound. */
	} frames[CTF_MAX_DEPTH + 2];
};

/* Sets binder->scopes[@scope]; to NULL if @declared is. */
MUST_CHECK struct error *ctf_bind(struct ctf_binder *binder, enum ctf_scope scope,
				  const struct ctf_type *declared);
/* Takes from a binder's budget, and fails once that is gone. */
MUST_CHECK struct error *ctf_charge(int64_t *budget, uint64_t fields);
