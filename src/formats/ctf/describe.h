/* What the metadata says of the machine, the tracer and the clock. */
#pragma once

#include "formats/ctf/stream.h"

/* Whether one boot of one machine recorded both, as far as they tell. */
bool ctf_same_machine(const struct ctf_metadata *a, const struct ctf_metadata *b);
/* Once all the source's traces and streams are there. */
void ctf_describe(struct ctf_source *source);
/* The part of that which is about the tracer and the kernel. The strings stay @primary's. */
void ctf_describe_tracer(struct source *source, const struct ctf_metadata *primary);
