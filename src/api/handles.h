/*
 * The structures behind the handles of include/weft. A public function that may read or write text
 * begins with USE_C_LOCALE.
 */
#pragma once

#include <weft/weft.h>

#include "base/c_locale.h"
#include "export/render.h"
#include "open/inputs.h"
#include "open/locator.h"

struct weft_source {
	const struct trace *trace;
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
	struct time_range range;
	VECTOR(struct weft_source) sources;
	VECTOR(struct weft_class) classes;
	const struct weft_class **class_of_slot; /* NULL for those that are not numbered. */
	note_list messages;
	size_t opening_notes; /* How many of the inner timeline's notes are about its clocks. */
	/* Copies of what it was opened with. */
	string_list paths, symbol_paths;
	const char *arguments; /* As a shell would give them to the command. */
	struct arena arena;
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

/*
 * Moves the inner timeline's notes to the messages. A merged trace keeps that timeline's notes, and
 * should not inherit those of whatever analysis ran before.
 */
void collect_messages(struct weft_timeline *timeline);

/* Every error leaves the library through this. Passes NULL through. */
struct weft_error *publish_error(struct error *error);

struct weft_result {
	struct result *result;
	struct render_options render;
};

/* Takes over @result, and copies the names that it borrowed. */
struct weft_result *publish_result(struct result *result, struct render_options render);
