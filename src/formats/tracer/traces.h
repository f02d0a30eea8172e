/* What the CTF reader needs beyond CTF, for the folder of a process that used libweft-tracer. */
#pragma once

#include "event/source.h"
#include "formats/ctf/metadata/metadata.h"

/* Of a stream whose ring is still there, since its process has crashed or still runs. */
struct leftover {
	char *stream_path;
	uint64_t stream_size; /* What follows in that file is in @packets too, or is cut short. */
	struct file *packets; /* The rest of the stream; NULL if there is none. The caller's. */
};

typedef VECTOR(struct leftover) leftover_list;

bool is_tracer_trace(const struct ctf_metadata *metadata);
/* What is spoiled is noted as damage. */
void tracer_find_leftovers(const char *folder, struct source *source, leftover_list *leftovers);
/* Adds the process's code to the source's symbols. @origin is that of its clock. */
void tracer_add_symbols(const struct ctf_metadata *metadata, int64_t origin,
			const char *const *symbol_paths, struct source *source);
/* Has the addresses of functions shown by name, which TSDL cannot ask for. */
void tracer_mark_addresses(struct source *source);
