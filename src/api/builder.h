/* What the rest of the library does with a builder. */
#pragma once

#include "api/handles.h"

MUST_CHECK struct error *builder_create(const char *format, const char *path,
					struct weft_builder **builder);
/* Sorts the events, and moves their source to @sources. */
MUST_CHECK struct error *builder_finish(struct weft_builder *builder, source_list *sources);
