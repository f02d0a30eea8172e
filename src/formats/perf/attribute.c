/* Attributes: what was recorded, and so how its records are laid out. */
#include "formats/perf/perf.h"

#define AT(member) offsetof(struct perf_event_attr, member)
#define FLAGS_OFFSET (AT(read_format) + 8)

/* Attributes grow with the kernel: what an old one lacks reads as zero. */
static uint64_t word_at(struct bytes attribute, size_t offset, size_t size)
{
	bytes_take(&attribute, offset);
	return bytes_word(&attribute, size);
}

/* A big-endian compiler fills each byte of a bit field from the top. */
static uint32_t read_flags(struct bytes attribute)
{
	unsigned mirror = attribute.swapped != HOST_IS_BIG_ENDIAN ? 7 : 0;
	uint32_t flags = 0;

	for (unsigned bit = 0; bit < 32; bit++) {
		uint8_t byte = word_at(attribute, FLAGS_OFFSET + bit / 8, 1);

		if (byte & 1 << (bit % 8 ^ mirror))
			flags |= 1U << bit;
	}
	return flags;
}

static uint8_t extend_trailer(struct perf_offsets *trailer, uint64_t is_present)
{
	if (!is_present)
		return 0;
	trailer->size += 8;
	return trailer->size;
}

static struct perf_offsets lay_out_trailer(uint64_t type)
{
	struct perf_offsets trailer = { 0 };
	uint8_t identifier = extend_trailer(&trailer, type & PERF_SAMPLE_IDENTIFIER);

	trailer.cpu = extend_trailer(&trailer, type & PERF_SAMPLE_CPU);
	extend_trailer(&trailer, type & PERF_SAMPLE_STREAM_ID);
	uint8_t id = extend_trailer(&trailer, type & PERF_SAMPLE_ID);

	trailer.id = identifier ?: id;
	trailer.time = extend_trailer(&trailer, type & PERF_SAMPLE_TIME);
	trailer.pid = extend_trailer(&trailer, type & PERF_SAMPLE_TID);
	return trailer;
}

static struct perf_attribute *parse_attribute(struct arena *arena, struct bytes bytes)
{
	struct perf_attribute *attribute = arena_new(arena, struct perf_attribute, 1);

	attribute->type = word_at(bytes, AT(type), 4);
	attribute->config = word_at(bytes, AT(config), 8);
	attribute->period = word_at(bytes, AT(sample_period), 8);
	attribute->sample_type = word_at(bytes, AT(sample_type), 8);
	attribute->read_format = word_at(bytes, AT(read_format), 8);
	attribute->flags = read_flags(bytes);
	attribute->branch_type = word_at(bytes, AT(branch_sample_type), 8);
	attribute->user_registers = word_at(bytes, AT(sample_regs_user), 8);
	attribute->clock_id = (int32_t)word_at(bytes, AT(clockid), 4);
	attribute->interrupt_registers = word_at(bytes, AT(sample_regs_intr), 8);
	if (attribute->flags & FLAG_SAMPLE_ID_ALL)
		attribute->trailer = lay_out_trailer(attribute->sample_type);
	perf_lay_out_samples(attribute);
	return attribute;
}

struct error *perf_add_attribute(struct perf *perf, struct bytes bytes, struct bytes ids)
{
	const char *path = perf->source.path;

	if (bytes.size < PERF_ATTR_SIZE_VER0)
		return error_at(path, bytes.file_offset, "an event's attributes are too short");
	if (perf->attributes.count == MAX_ATTRIBUTES ||
	    perf->attributes_by_id.count + ids.size / 8 > MAX_EVENT_IDS)
		return error_at(path, bytes.file_offset,
				"past the limit of %d kinds of event, or of %d ids for them",
				MAX_ATTRIBUTES, MAX_EVENT_IDS);
	struct perf_attribute *attribute = parse_attribute(&perf->source.arena, bytes);

	attribute->kind = 1ULL << (SIDEBAND_COUNT + perf->attributes.count % (64 - SIDEBAND_COUNT));
	vector_push(&perf->attributes, attribute);
	while (bytes_left(&ids) >= 8)
		map_put(&perf->attributes_by_id, bytes_u64(&ids), attribute);

	struct perf_attribute *first = perf->attributes.items[0];

	if (attribute == first) {
		/* perf gives the id 0 to the records that it synthesizes. */
		map_put(&perf->attributes_by_id, 0, first);
		return NULL;
	}
	if (attribute->sample.id != first->sample.id)
		return error_at(
			path, bytes.file_offset,
			"the events keep their ids in different places, so their samples cannot be told apart");
	perf->sample_id = first->sample.id;
	perf->trailer_id = first->trailer.id;
	return NULL;
}

void perf_index_ids(struct perf *perf)
{
	uint64_t last = 0;

	perf->first_id = UINT64_MAX;
	map_for_each(entry, &perf->attributes_by_id) {
		perf->first_id = min(perf->first_id, entry->key ?: UINT64_MAX);
		last = max(last, entry->key);
	}
	for (uint64_t i = 0; i < 2 * perf->attributes_by_id.count && perf->first_id + i <= last;
	     i++)
		vector_push(&perf->attribute_table,
			    map_get(&perf->attributes_by_id, perf->first_id + i));
}
