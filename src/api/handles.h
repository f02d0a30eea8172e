/* What stands behind the handles of weft/weft.h. */
#pragma once

#include <weft/weft.h>

#include "api/inputs.h"
#include "api/locator.h"

struct weft_source {
	const struct track *track;
	size_t input;
	uint64_t first_stream; /* Among those of all sources. */
};

struct weft_class {
	const struct event_class *class;
	const struct weft_source *source;
	const struct vocabulary *vocabulary;
	size_t index;
};

struct weft_event {
	const struct event *event;
	const struct weft_class *class;
	uint64_t locator;
};

struct weft_timeline {
	struct inputs inputs;
	struct span span;
	VECTOR(struct weft_source) sources;
	VECTOR(struct weft_class) classes;
	const struct weft_class **class_of_slot; /* NULL for those that are not numbered. */
	VECTOR(const struct note *) source_warnings;
	uint64_t stream_count;
	/*
	 * By stream: the furthest that cursors have seen its time step back. A reader's seek trusts
	 * the order, so it must aim that much earlier.
	 */
	int64_t *lateness;
	struct locator_scheme scheme;
	struct fetcher *fetcher; /* Made by the first fetch. */
};

void fetcher_destroy(struct fetcher *fetcher);
