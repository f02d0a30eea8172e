/* Interns event classes, so that live traces that declare the same event share one class. */
#pragma once

#include "formats/ctf/growing.h"
#include "formats/ctf/trace.h"

#define CTF_MAX_LIVE_CLASSES 65536
#define CTF_MAX_CATALOG_SIZE (32 << 20)

struct ctf_catalog {
	struct feed *feed;
	struct source *source;
	bool follows_tracer;
	/* Names, labels, fields and stream classes, keyed by their bytes. */
	struct string_map interned;
	size_t size;
	struct string_map classes;
	struct map labels;   /* From one trace's label tables to the interned ones, as a cache. */
	VECTOR(bool) wanted; /* By class index; all true. */
};

/* Replaces a compiled trace's event classes with the catalog's. Call under feed_lock(). */
MUST_CHECK struct error *ctf_catalog_share_classes(struct ctf_catalog *catalog,
						   struct ctf_trace *trace);
