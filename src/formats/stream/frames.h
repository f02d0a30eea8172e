/*
 * The pipe form of a recording: a signature, and then frames that build up its folder.
 *
 * All that describes the trace comes before the first watermark, and every frame of data holds
 * whole packets or whole lines. So a reader can follow it live, and can use all before any cut.
 * A class that appears later comes as more metadata, and then as a record in the journal, before
 * any packet has its events.
 */
#pragma once

#include <stdint.h>

#define STREAM_SIGNATURE "weft stream 1\n\0"
#define STREAM_SIGNATURE_SIZE 16
/* What all versions begin with. */
#define STREAM_SIGNATURE_PREFIX "weft stream "

/* A reader passes over any other type. */
enum frame_type {
	FRAME_FILE = 1,	 /* The name of the next file, relative to the folder. They count from 0. */
	FRAME_DATA,	 /* More of a file. */
	FRAME_WATERMARK, /* A 64-bit time. All that happened up to then has been sent. */
	FRAME_END,
};

/* Little-endian, like the watermark. */
struct frame_header {
	uint32_t type, file;
	uint64_t size; /* Of what follows. */
};
