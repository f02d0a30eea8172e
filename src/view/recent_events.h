/* A ring of copies of a live timeline's latest events, for the event list. It starts zeroed. */
#pragma once

#include "timeline/merger.h"

#define RECENT_PAGES 64

struct event_ring {
	struct recent_page {
		struct buffer records;
		struct time_range times;
	} pages[RECENT_PAGES];
	uint64_t newest; /* It only grows, so past RECENT_PAGES the oldest have gone. */
};

void recent_add(struct event_ring *recent, const struct slice *slice);
void recent_free(struct event_ring *recent);
/* Gives those within @window to @take, in the order in which they came, until it returns false. */
void recent_read(const struct event_ring *recent, struct time_range window,
		 bool (*take)(void *context, const struct event *event), void *context);
