/* A timeline as a Perfetto trace: what the model made of it, and the other events as instants. */
#pragma once

#include "export/observing.h"

/* The first packet, encoded: it names the writer, and no more. */
#define PERFETTO_SIGNATURE "\n\x1b\xea\x02\x16\x22\x14weft perfetto export\x50\x02"

/* Fills the empty file @path. @spans and @match are as in struct span_request. */
MUST_CHECK struct error *export_perfetto(struct query *query, const char *path, string_list spans,
					 const char *match,
					 const struct interruption *interruption);
