/*
 * Binding copies a declared type for one use. In the copy, each array length and variant tag is
 * linked to its field through a decoder slot, and the header fields have their roles.
 */
#pragma once

#include "formats/ctf/metadata/metadata.h"

/* This many comparisons of names take as much from the budget as one field. */
#define NAMES_PER_FIELD 256

struct ctf_binder {
	struct ctf_metadata *metadata;
	/* The bound scopes that a path may lead to: the caller binds them in order. */
	struct ctf_type *scopes[CTF_SCOPE_COUNT];
	/* The roles found in the current stream class, and the clock of its timestamps. */
	uint32_t roles;
	const char *clock;
	bool header_is_read; /* A later field has its length or tag in the event header. */
	uint32_t slot_count;
	/* The work that is still allowed. With aliases, short metadata can declare huge types. */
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
/* Subtracts @fields from @budget, and fails when the budget is used up. */
MUST_CHECK struct error *ctf_charge(int64_t *budget, uint64_t fields);
