/* What the metadata says of the machine, the tracer and the clock. */
#pragma once

#include "formats/ctf/stream.h"

/* Whether both traces are from the same boot, or else have the same host name. */
bool ctf_same_machine(const struct ctf_metadata *a, const struct ctf_metadata *b);
/* Sets the source's machine, tracer and clock. Call after adding all traces and streams. */
void ctf_describe(struct ctf_source *source);
/* Sets only the tracer and the kernel. The strings still belong to @primary. */
void ctf_describe_tracer(struct source *source, const struct ctf_metadata *primary);
