/*
 * The CTF reader, as other formats use it.
 *
 * The metadata, in TSDL or JSON, is parsed into declarations (metadata.h) and types (types.h).
 * Compiling a trace (trace.h) binds each use of a type (bind.h) and plans its decoding (plan.h). A
 * cursor walks the packets (packet.h) of a stream (stream.h). It uses their events (events.h) in
 * place if it can, and otherwise runs the plans (decode.h).
 */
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
