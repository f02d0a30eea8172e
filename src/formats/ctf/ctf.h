/* The CTF reader, for formats that are built on it. */
#pragma once

#include "formats/format.h"

/*
 * Opens the one trace whose metadata is in @folder. If @subfolder is not NULL, the files in
 * "@folder/@subfolder" are streams too, decoded with the same metadata; it need not exist.
 */
MUST_CHECK struct error *ctf_open_trace(const char *folder, const char *subfolder,
					const struct open_options *options, struct source **source);

/* The first file of a stream, relative to its trace's folder: "channel0_1", "SUBFOLDER/name". */
const char *ctf_stream_file(const struct source *source, uint32_t stream);
