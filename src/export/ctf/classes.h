/* Makes the CTF classes for the recorded ones. */
#pragma once

#include "export/ctf/trace.h"

/* Each adds to the trace, which frees what it has in classes_free(). */
struct output_class *classes_add(struct output_trace *trace, struct arena *arena,
				 const struct trace *input, const struct event_class *recorded,
				 uint32_t shape);
/* Finds it, if it is there already. */
struct output_stream_class *classes_stream_class(struct output_trace *trace, struct arena *arena,
						 const struct trace *input,
						 const struct stream_class *recorded, bool has_cpu);
void classes_free(struct output_trace *trace);
