/* Makes the CTF classes for the recorded ones. */
#pragma once

#include "export/ctf/trace.h"

/* Adds a class to @trace. classes_free() frees it. */
struct output_class *classes_add(struct output_trace *trace, struct arena *arena,
				 const struct trace *input, const struct event_class *recorded,
				 uint32_t shape);
/* Finds the stream class, or adds it. */
struct output_stream_class *classes_stream_class(struct output_trace *trace, struct arena *arena,
						 const struct trace *input,
						 const struct stream_class *recorded, bool has_cpu);
void classes_free(struct output_trace *trace);
