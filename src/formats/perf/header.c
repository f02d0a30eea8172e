/*
 * What a recording says about itself. A file has it in a header and in features after the data.
 * A pipe has the same things as records.
 */
#include <inttypes.h>

#include "base/units.h"
#include "formats/perf/record.h"

enum {
	OLDEST_HEADER_SIZE = 72, /* Without features. */
	HEADER_SIZE = 104,
	SECTION_SIZE = 16,
	FEATURE_BITS = 256,
	LARGEST_ATTRIBUTE = 4096,
	/* Offsets of the header's fields, for messages. */
	OFFSET_OF_HEADER_SIZE = 8,
	OFFSET_OF_ATTRIBUTE_SIZE = 16,
	OFFSET_OF_DATA_SECTION = 40,
};

enum perf_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
};

struct perf_section {
	uint64_t offset, size;
};

/* The magic is a 64-bit number, so a big-endian writer spells it backward. */
static bool is_magic(uint64_t word)
{
	return word == 0x32454c4946524550 /* PERFILE2 */ ||
	       word == 0x454c494646524550 /* PERFFILE */;
}

bool perf_has_magic(const uint8_t *head, size_t size)
{
	return size >= 8 && (is_magic(load64(head, false)) || is_magic(load64(head, true)));
}

bool perf_is_swapped(const uint8_t *head)
{
	return !is_magic(load64(head, false));
}

static struct perf_section read_section(struct bytes *bytes)
{
	uint64_t offset = bytes_u64(bytes);

	return (struct perf_section){ offset, bytes_u64(bytes) };
}

/* @bytes is over @buffer, whose contents are replaced. */
static struct error *load(const struct perf *perf, const struct file *file,
			  struct perf_section section, const char *what, struct buffer *buffer,
			  struct bytes *bytes)
{
	buffer->size = 0;
	*bytes = (struct bytes){ .file_offset = section.offset, .swapped = perf->swapped };
	if (section.size > MAX_FEATURE_SIZE)
		return error_at(file->path, section.offset,
				"the size of %s, %" PRIu64 " bytes, is past the limit of %d MiB",
				what, section.size, MAX_FEATURE_SIZE >> 20);
	TRY(file_load(file, section.offset, section.size, what, buffer));
	bytes->data = (const uint8_t *)buffer->data;
	bytes->size = buffer->size;
	return NULL;
}

/* Copies the rest of @text to the source's arena. Returns NULL if it is empty. */
static const char *copy_text(struct perf *perf, struct bytes text)
{
	size_t left = bytes_left(&text);

	if (!left || !text.data[text.position])
		return NULL;
	return arena_strndup(&perf->source.arena, (const char *)text.data + text.position, left);
}

static const char *read_string(struct perf *perf, struct bytes *bytes)
{
	return copy_text(perf, bytes_slice(bytes, bytes_u32(bytes)));
}

static void read_event_names(struct perf *perf, struct bytes *bytes)
{
	uint32_t count = bytes_u32(bytes), attribute_size = bytes_u32(bytes);

	for (uint32_t i = 0; i < count && !bytes->overrun; i++) {
		bytes_take(bytes, attribute_size);
		uint64_t id_count = bytes_u32(bytes);
		const char *name = read_string(perf, bytes);
		struct bytes ids = bytes_slice(bytes, 8 * id_count);
		struct perf_attribute *attribute =
			i < perf->attributes.count ? perf->attributes.items[i] : NULL;

		if (ids.size)
			attribute = map_get(&perf->attributes_by_id, bytes_u64(&ids));
		if (attribute && name)
			attribute->name = name;
	}
}

static void read_build_ids(struct perf *perf, struct bytes *bytes)
{
	while (bytes_left(bytes) >= RECORD_HEADER_SIZE) {
		uint32_t size = record_size(bytes->data + bytes->position, bytes->swapped);

		bytes->overrun = size < RECORD_HEADER_SIZE;
		perf_read_build_id(perf, bytes_slice(bytes, size));
	}
}

static void read_clock_data(struct source_clock *clock, struct bytes *bytes)
{
	uint32_t version = bytes_u32(bytes);

	bytes_take(bytes, 4); /* The clock's id, which the attributes have too. */
	int64_t date = (int64_t)bytes_u64(bytes), time = (int64_t)bytes_u64(bytes);

	clock->has_date = version == 1 && !bytes->overrun;
	clock->date_offset = clock->has_date ? subtract_saturating(date, time) : 0;
}

/* They are parsed last, when the architecture is known. */
void perf_keep_tracing_data(struct perf *perf, struct bytes bytes)
{
	perf->tracing_data.size = 0;
	perf->tracing_data_offset = bytes_offset(&bytes);
	buffer_add(&perf->tracing_data, bytes.data + bytes.position, bytes_left(&bytes));
}

static const char *describe_feature(uint64_t feature)
{
	static const char *const descriptions[] = {
		[FEATURE_TRACING_DATA] = "the tracepoint formats",
		[FEATURE_BUILD_ID] = "the build ids",
		[FEATURE_HOSTNAME] = "the host name",
		[FEATURE_OSRELEASE] = "the kernel's release",
		[FEATURE_VERSION] = "perf's version",
		[FEATURE_ARCH] = "the architecture",
		[FEATURE_NRCPUS] = "the number of CPUs",
		[FEATURE_CMDLINE] = "the command line",
		[FEATURE_EVENT_DESC] = "the events' names",
		[FEATURE_DIR_FORMAT] = "the folder's version",
		[FEATURE_CLOCK_DATA] = "the clock's date",
	};

	return feature < ARRAY_SIZE(descriptions) ? descriptions[feature] : NULL;
}

static void read_feature(struct perf *perf, const char *path, uint64_t feature, struct bytes bytes)
{
	struct source *source = &perf->source;
	const char *version;

	if (!bytes_left(&bytes))
		return;
	switch (feature) {
	case FEATURE_TRACING_DATA:
		perf_keep_tracing_data(perf, bytes);
		break;
	case FEATURE_BUILD_ID:
		read_build_ids(perf, &bytes);
		break;
	case FEATURE_HOSTNAME:
		source->machine = read_string(perf, &bytes);
		break;
	case FEATURE_OSRELEASE:
		source->kernel_release = read_string(perf, &bytes);
		break;
	case FEATURE_VERSION:
		if ((version = read_string(perf, &bytes)))
			source->tracer = arena_printf(&source->arena, "perf %s", version);
		break;
	case FEATURE_ARCH:
		source->arch = read_string(perf, &bytes);
		break;
	case FEATURE_NRCPUS:
		source->cpu_count = bytes_u32(&bytes);
		perf->online_cpus = bytes_u32(&bytes);
		break;
	case FEATURE_CMDLINE:
		perf_read_command(&perf->command, &source->arena, &bytes);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(perf, &bytes);
		break;
	case FEATURE_DIR_FORMAT:
		perf->has_data_files = true;
		break;
	case FEATURE_CLOCK_DATA:
		read_clock_data(&source->clock, &bytes);
		break;
	default:
		break;
	}
	if (bytes.overrun)
		source_note_damage(source,
				   error_at(path, bytes_offset(&bytes), "cannot make sense of %s",
					    describe_feature(feature)));
}

static void read_time_conversion(struct source_clock *clock, struct bytes body)
{
	uint64_t shift = bytes_u64(&body), multiplier = bytes_u64(&body), zero = bytes_u64(&body);

	if (body.overrun || shift >= 64 || multiplier > UINT32_MAX)
		return;
	clock->from_tsc.zero = zero;
	clock->from_tsc.multiplier = multiplier;
	clock->from_tsc.shift = shift;
}

static void read_event_update(struct perf *perf, struct bytes body)
{
	enum {
		UPDATE_NAME = 2
	};
	uint64_t type = bytes_u64(&body);
	struct perf_attribute *attribute = map_get(&perf->attributes_by_id, bytes_u64(&body));

	if (type == UPDATE_NAME && attribute)
		attribute->name = copy_text(perf, body) ?: attribute->name;
}

void perf_read_tracing_record(struct perf *perf, const struct file *file, struct bytes record)
{
	bytes_take(&record, RECORD_HEADER_SIZE);
	struct perf_section section = { record.file_offset + record.size, bytes_u32(&record) };
	AUTO_BUFFER buffer = { 0 };
	struct bytes bytes;

	if (!source_note_damage(&perf->source, load(perf, file, section, "the tracepoint formats",
						    &buffer, &bytes)))
		perf_keep_tracing_data(perf, bytes);
}

struct error *perf_read_attribute_record(struct perf *perf, struct bytes record)
{
	bytes_take(&record, RECORD_HEADER_SIZE);
	if (bytes_left(&record) < 8)
		return NULL;
	uint32_t length = load32(record.data + record.position + 4, record.swapped);
	struct bytes attribute = bytes_slice(&record, length ?: PERF_ATTR_SIZE_VER0);

	return perf_add_attribute(perf, attribute, bytes_slice(&record, bytes_left(&record)));
}

void perf_read_header_record(struct perf *perf, const char *path, struct bytes record)
{
	struct bytes body = record;
	uint32_t type = record_type(bytes_take(&body, RECORD_HEADER_SIZE), body.swapped);

	if (type == RECORD_FEATURE) {
		uint64_t feature = bytes_u64(&body);

		read_feature(perf, path, feature, body);
	} else if (type == RECORD_BUILD_ID) {
		perf_read_build_id(perf, record);
	} else if (type == RECORD_EVENT_UPDATE) {
		read_event_update(perf, body);
	} else if (type == RECORD_THREAD_MAP) {
		perf_read_thread_map(perf, body);
	} else if (type == RECORD_CPU_MAP) {
		perf_read_cpu_map(perf, body);
	} else if (type == RECORD_ID_INDEX) {
		perf_read_id_index(perf, body);
	} else if (type == RECORD_TIME_CONV) {
		read_time_conversion(&perf->source.clock, body);
	}
}

/* The bitmap is of the writer's longs. Every perf that has features records the host name. */
static bool has_feature(struct bytes bitmap, unsigned feature)
{
	size_t long_size = load64(bitmap.data, bitmap.swapped) & 1 << FEATURE_HOSTNAME ? 8 : 4;
	size_t bits = 8 * long_size;
	uint64_t word =
		load_word(bitmap.data + feature / bits * long_size, long_size, bitmap.swapped);

	return word >> feature % bits & 1;
}

/* A table after the data has a section for each feature that is present. */
static void read_features(struct perf *perf, const struct perf_region *region, struct bytes bitmap)
{
	struct perf_section entry = { region->end, SECTION_SIZE };
	AUTO_BUFFER buffer = { 0 };
	struct bytes bytes;

	for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
		if (!has_feature(bitmap, feature))
			continue;
		if (source_note_damage(&perf->source,
				       load(perf, region->file, entry, "the table of features",
					    &buffer, &bytes)))
			return;
		struct perf_section section = read_section(&bytes);
		const char *what = describe_feature(feature);

		entry.offset += SECTION_SIZE;
		/* For other features, only check that the file is long enough to hold them. */
		if (!what)
			section = (struct perf_section){ section.offset + section.size, 0 };
		struct error *error = load(perf, region->file, section, what ?: "the last features",
					   &buffer, &bytes);
		bool is_lost = source_note_damage(&perf->source, error);

		if (is_lost && !what)
			return;
		if (!is_lost && what)
			read_feature(perf, region->file->path, feature, bytes);
	}
}

static struct error *read_attributes(struct perf *perf, const struct file *file,
				     struct perf_section section, uint64_t entry_size)
{
	AUTO_BUFFER table_buffer = { 0 };
	AUTO_BUFFER id_buffer = { 0 };
	struct bytes table, ids;
	uint64_t id_bytes = 0;

	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || entry_size > LARGEST_ATTRIBUTE ||
	    section.size % entry_size)
		return error_at(file->path, OFFSET_OF_ATTRIBUTE_SIZE,
				"%" PRIu64 " bytes of attributes cannot be of %" PRIu64
				" bytes each",
				section.size, entry_size);
	TRY(load(perf, file, section, "the attributes", &table_buffer, &table));
	while (bytes_left(&table)) {
		struct bytes attribute = bytes_slice(&table, entry_size - SECTION_SIZE);

		source_note_damage(&perf->source, load(perf, file, read_section(&table),
						       "an event's ids", &id_buffer, &ids));
		if ((id_bytes += ids.size) > MAX_FEATURE_SIZE)
			return error_at(file->path, ids.file_offset,
					"past the limit of %d ids for events", MAX_EVENT_IDS);
		TRY(perf_add_attribute(perf, attribute, ids));
	}
	return NULL;
}

static struct error *read_file_header(struct perf *perf, struct perf_region *region,
				      struct bytes header)
{
	const struct file *file = region->file;
	uint64_t entry_size = bytes_u64(&header);
	struct perf_section attributes = read_section(&header), data = read_section(&header);

	read_section(&header); /* Event types, long unused. */
	struct bytes bitmap = bytes_slice(&header, FEATURE_BITS / 8);

	TRY(read_attributes(perf, file, attributes, entry_size));
	if (data.offset < header.size)
		return error_at(file->path, OFFSET_OF_DATA_SECTION,
				"the data cannot begin at offset %" PRIu64, data.offset);
	region->begin = min(data.offset, file->size);
	if (!data.size) {
		region->fault = "the recorder did not finish the file";
	} else if (data.size > file->size - region->begin) {
		region->fault = "the file is cut short";
	} else {
		region->end = region->begin + data.size;
		if (bitmap.size)
			read_features(perf, region, bitmap);
	}
	return NULL;
}

/* The scan needs the attributes, which come before the first sample. It reads the rest itself. */
static struct error *read_piped_attributes(struct perf *perf, const struct perf_region *region)
{
	AUTO_FREE uint8_t *data = xmalloc(UINT16_MAX);

	for (uint64_t offset = region->begin;
	     file_read(region->file, offset, data, RECORD_HEADER_SIZE) == RECORD_HEADER_SIZE;) {
		uint32_t type = record_type(data, perf->swapped);
		uint32_t size = record_size(data, perf->swapped);
		struct bytes record = { data, size, 0, offset, perf->swapped };

		if (size < RECORD_HEADER_SIZE || type == PERF_RECORD_SAMPLE ||
		    is_compressed_type(type) || type == RECORD_AUXTRACE ||
		    file_read(region->file, offset, data, size) != size)
			break;
		if (type == RECORD_ATTR)
			TRY(perf_read_attribute_record(perf, record));
		offset += size + perf_extra_data_size(record);
	}
	return NULL;
}

struct error *perf_read_header(struct perf *perf)
{
	struct perf_region *region = &perf->regions.items[0];
	const char *path = region->file->path;
	AUTO_BUFFER buffer = { 0 };
	struct bytes header;

	TRY(load(perf, region->file, (struct perf_section){ 0, PIPE_HEADER_SIZE }, "the header",
		 &buffer, &header));
	perf->swapped = perf_is_swapped(header.data);
	uint64_t size = load64(header.data + OFFSET_OF_HEADER_SIZE, perf->swapped);

	if (size == PIPE_HEADER_SIZE) {
		region->begin = size;
		TRY(read_piped_attributes(perf, region));
	} else if (size == OLDEST_HEADER_SIZE ||
		   (size >= HEADER_SIZE && size <= LARGEST_ATTRIBUTE)) {
		TRY(load(perf, region->file, (struct perf_section){ 0, size }, "the header",
			 &buffer, &header));
		bytes_take(&header, PIPE_HEADER_SIZE);
		TRY(read_file_header(perf, region, header));
	} else {
		return error_at(path, OFFSET_OF_HEADER_SIZE,
				"the header cannot be %" PRIu64 " bytes long", size);
	}
	if (!perf->attributes.count)
		return error_at(path, region->begin, "the recording describes no event");
	perf_index_ids(perf);
	return NULL;
}
