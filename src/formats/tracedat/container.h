/*
 * The structure of a trace.dat file, and its options.
 *
 * Version 6 is one run of metadata, then a table of each CPU's data. Version 7 has sections, which
 * may be compressed, and a chain of option sections that point to the others.
 */
#pragma once

#include "formats/tracedat/compression.h"
#include "formats/tracedat/timing.h"
#include "formats/tracepoint/tracepoint.h"

#define MAX_METADATA_SIZE (128 << 20) /* Of version 6, and of each section of version 7. */
#define MAX_PAGE_SIZE (8 << 20)
#define MAX_PAGES_IN_CHUNK 256
#define MAX_INSTANCES 128
#define MAX_CPUS 16384
#define MAX_STREAMS 65536

/* A section has the number of the option that points to it. */
enum option_id {
	OPTION_DONE = 0,
	OPTION_DATE = 1,
	OPTION_CPUSTAT = 2,
	OPTION_BUFFER = 3,
	OPTION_TRACECLOCK = 4,
	OPTION_UNAME = 5,
	OPTION_OFFSET = 7,
	OPTION_CPUCOUNT = 8,
	OPTION_VERSION = 9,
	OPTION_TRACEID = 11,
	OPTION_TIME_SHIFT = 12,
	OPTION_GUEST = 13,
	OPTION_TSC2NSEC = 14,
	OPTION_FIRST_METADATA = 16, /* One for each enum tracedat_metadata, in that order. */
	OPTION_BUFFER_TEXT = 22,
	OPTION_LAST_BOOT_INFO = 24,
};

enum tracedat_metadata {
	METADATA_HEADERS,
	METADATA_FTRACE_FORMATS,
	METADATA_FORMATS,
	METADATA_KALLSYMS,
	METADATA_PRINTK,
	METADATA_CMDLINES,
	METADATA_COUNT,
};

#define SECTION_HEADER_SIZE 16
#define SECTION_IS_COMPRESSED 1

struct tracedat_section {
	uint64_t offset; /* Of the header. */
	uint64_t size;	 /* After the header. */
	uint16_t id;
	bool compressed;
};

/* One CPU's pages, or its chunks of compressed pages. The file may end before they do. */
struct cpu_data {
	int32_t cpu;
	uint64_t offset, end;
};

/* A ring buffer: the top one, whose name is empty, or one under tracefs's "instances". */
struct tracedat_instance {
	const char *name, *clock;
	uint64_t offset; /* Of its section, or in version 6 of its table. */
	uint32_t page_size;
	bool compressed;
	VECTOR(struct cpu_data) cpus;
};

/* A copy of per_cpu/cpuN/stats, taken as the recording ended. */
struct cpu_stats {
	uint32_t instance; /* 0 for the top one, else 1 + its index in stats_instances. */
	int32_t cpu;
	uint64_t unread, read; /* Events that were in the buffer then, and that had left it. */
	uint64_t dropped;      /* Dropped because the buffer was full. */
	uint64_t overrun_commits;
};

struct container {
	const struct file *file;
	struct source *source; /* For notes, and its arena for strings. */
	unsigned version;
	bool swapped;
	uint8_t long_size; /* The kernel's. */
	uint32_t page_size, cpu_count;
	struct compression compression;
	VECTOR(struct tracedat_instance) instances;
	/* The latency tracers leave text in place of pages. */
	struct tracedat_section text;

	struct buffer head; /* Version 6's metadata, which @metadata point into. */
	struct bytes metadata[METADATA_COUNT];
	uint64_t metadata_offsets[METADATA_COUNT]; /* Version 7's offsets; 0 for none. */

	const char *uname, *recorder_version, *clock;
	const char *last_boot; /* An instance's name, a colon, and its last_boot_info. */
	bool has_clock_option;
	struct tracedat_timing timing;
	VECTOR(struct recorded_guest) guests;
	VECTOR(struct cpu_stats) stats;
	string_list stats_instances;
};

/* Fills a zeroed container, which is to be freed even if this fails. */
MUST_CHECK struct error *container_open(struct container *container, const struct file *file,
					struct source *source);
void container_free(struct container *container);

/* Returns one kind of metadata, perhaps in @storage. Empty if it is absent or damaged. */
struct bytes container_metadata(struct container *container, enum tracedat_metadata kind,
				struct buffer *storage);
/* Adds the tracepoint formats. False if some of them are lost. */
bool container_add_formats(struct container *container, struct tracepoints *tracepoints);

/* False if the file ends within the header. */
static inline bool container_section_at(const struct container *container, uint64_t offset,
					struct tracedat_section *section)
{
	uint8_t header[SECTION_HEADER_SIZE];

	if (offset >= container->file->size ||
	    file_read(container->file, offset, header, sizeof(header)) != sizeof(header))
		return false;
	*section = (struct tracedat_section){
		.offset = offset,
		.id = load16(header, container->swapped),
		.compressed = load16(header + 2, container->swapped) & SECTION_IS_COMPRESSED,
		.size = load64(header + 8, container->swapped),
	};
	return true;
}

static inline bool is_page_size(uint32_t size)
{
	return size >= 256 && size <= MAX_PAGE_SIZE && !(size & (size - 1));
}

/* How large a chunk of compressed pages may be. */
static inline uint32_t chunk_limit(uint32_t page_size)
{
	return min((uint64_t)MAX_PAGES_IN_CHUNK * page_size, (uint64_t)MAX_METADATA_SIZE);
}

/* The name of the file's @ordinal'th instance, as the statistics have it; or NULL. */
const char *options_instance_name(const struct container *container, uint32_t ordinal);
/* Takes in one option. Those that we do not know are stepped over. */
void options_read(struct container *container, uint16_t id, struct bytes option);
/* Returns the bracketed clock in "local [global] counter", or NULL. */
const char *options_chosen_clock(struct container *container, struct bytes text);

/* Finds the CPUs' data in the @ordinal'th buffer section, whose BUFFER option is lost. */
void salvage_instance(struct container *container, struct tracedat_section section,
		      uint32_t ordinal);
