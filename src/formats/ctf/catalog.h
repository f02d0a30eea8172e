/* One class in a live source for all the traces that declare the same event. */
#pragma once

#include "formats/ctf/growing.h"
#include "formats/ctf/trace.h"

#define CTF_MAX_LIVE_CLASSES 65536
#define CTF_MAX_CATALOG_SIZE (32 << 20)

struct ctf_catalog {
	struct feed *feed;
	struct source *source;
	bool follows_tracer;
	/* Names, labels, fields and stream classes as bytes, so that equal ones are one. */
	struct string_map interned;
	size_t size;
	struct string_map classes;
	struct map labels;   /* From one trace's label tables to the interned ones, as a cache. */
	VECTOR(bool) wanted; /* By class index; all true. */
};

/* Makes a compiled trace give the catalog's classes in place of its own. Under feed_lock(). */
MUST_CHECK struct error *ctf_catalog_share_classes(struct ctf_catalog *catalog,
						   struct ctf_trace *trace);
