/* What the CTF reader needs beyond CTF, for the folder of a process that used libweft-tracer. */
#pragma once

#include "event/source.h"
#include "formats/ctf/metadata/metadata.h"

/* A ring that still holds the end of its stream, since its process has crashed or still runs. */
struct undrained_ring {
	char *stream_path;
	uint64_t stream_size; /* How much of that file to read. @packets replaces the rest. */
	struct file *packets; /* The rest of the stream; NULL if there is none. The caller's. */
};

typedef VECTOR(struct undrained_ring) undrained_ring_list;

bool is_tracer_trace(const struct ctf_metadata *metadata);
/* Converts the rings in @folder to CTF packets. Corrupt ones are noted as damage. */
void tracer_find_undrained_rings(const char *folder, struct source *source,
				 undrained_ring_list *undrained_rings);
/* Adds the process's code to the source's symbols. @origin is that of its clock. */
void tracer_add_symbols(const struct ctf_metadata *metadata, int64_t origin,
			const char *const *symbol_paths, struct source *source);
/* Makes the addresses of functions print as names, which TSDL cannot express. */
void tracer_mark_addresses(struct source *source);
