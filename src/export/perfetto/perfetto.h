/* Exports a timeline as a Perfetto trace: the model's intervals as slices, the rest as instants. */
#pragma once

#include "export/model_export.h"

/* The encoded first packet. It only names the writer, so that --force can recognize the file. */
#define PERFETTO_SIGNATURE "\n\x1b\xea\x02\x16\x22\x14weft perfetto export\x50\x02"

/* Fills the empty file @path. @spans and @match are as in struct span_request. */
MUST_CHECK struct error *export_perfetto(struct query *query, const char *path, string_list spans,
					 const char *match,
					 const struct interruption *interruption);
