/* A trace's metadata as it is declared, in terms that suit both versions of CTF. */
#pragma once

#include "base/file.h"
#include "formats/ctf/metadata/types.h"

struct ctf_clock_declaration {
	const char *id; /* What the rest of the metadata calls it. */
	const char *name;
	const char *uuid; /* Or NULL. */
	uint64_t hz;
	__int128 offset_seconds, offset_cycles;
	bool is_absolute;
};

struct ctf_stream_declaration {
	uint64_t id;
	uint64_t offset;   /* In the metadata file. */
	const char *clock; /* Or NULL. */
	struct ctf_type *packet_context, *event_header, *common_context;
};

struct ctf_event_declaration {
	const char *name; /* Or NULL. */
	uint64_t id, stream_id;
	uint64_t offset;
	bool has_stream_id;
	struct ctf_type *context, *payload;
};

/* A metadata packet. Its text is at @file_offset in the file, and @text_offset in the whole. */
struct ctf_metadata_packet {
	uint64_t text_offset, file_offset;
};

struct ctf_metadata {
	const char *path;
	uint64_t size; /* Of the text. */
	VECTOR(struct ctf_metadata_packet) packets;
	unsigned version; /* 1 or 2. */
	enum ctf_order order;
	bool has_uuid;
	uint8_t uuid[CTF_UUID_SIZE];
	/* The same in all folders that hold parts of one trace; or NULL. */
	const char *identity;
	struct string_map environment; /* The values are strings, even of numbers. */
	struct ctf_type *packet_header;
	VECTOR(struct ctf_clock_declaration) clocks;
	VECTOR(struct ctf_stream_declaration) streams;
	VECTOR(struct ctf_event_declaration) events;
	VECTOR(struct error *) faults; /* Errors in declarations that were left out. */
	struct arena types;
	struct arena names; /* Names and labels, which outlive the types. */
};

/* @metadata is zeroed, and is the caller's to free even on failure. */
MUST_CHECK struct error *ctf_metadata_load(struct ctf_metadata *metadata, const struct file *file);
void ctf_metadata_free(struct ctf_metadata *metadata);

/* NULL if there is no such entry. */
const char *ctf_environment(const struct ctf_metadata *metadata, const char *name);
bool ctf_is_lttng(const struct ctf_metadata *metadata);

/* The rest is for the two parsers. Their @text is followed by a zero byte. */
MUST_CHECK struct error *ctf_parse_tsdl(struct ctf_metadata *metadata, const char *text);
MUST_CHECK struct error *ctf_parse_json(struct ctf_metadata *metadata, const char *text);

uint64_t ctf_file_offset(const struct ctf_metadata *metadata, uint64_t text_offset);
void ctf_set_environment(struct ctf_metadata *metadata, const char *name, const char *value);

static inline bool ctf_has_too_many_faults(const struct ctf_metadata *metadata)
{
	return metadata->faults.count >= 100;
}
