#include "formats/ctf/metadata/metadata.h"

void ctf_metadata_free(struct ctf_metadata *metadata)
{
	vector_for_each(fault, &metadata->faults)
		error_free(*fault);
	vector_free(&metadata->faults);
	vector_free(&metadata->packets);
	vector_free(&metadata->clocks);
	vector_free(&metadata->streams);
	vector_free(&metadata->events);
	string_map_free(&metadata->environment);
	arena_free(&metadata->types);
	arena_free(&metadata->names);
}

uint64_t ctf_file_offset(const struct ctf_metadata *metadata, uint64_t text_offset)
{
	size_t count = vector_count_below(&metadata->packets, text_offset, text_offset + 1);
	const struct ctf_metadata_packet *packet =
		count ? &metadata->packets.items[count - 1] : NULL;

	return packet ? packet->file_offset + text_offset - packet->text_offset : text_offset;
}

const char *ctf_environment(const struct ctf_metadata *metadata, const char *name)
{
	const struct string_entry *entry =
		string_map_find(&metadata->environment, name, strlen(name));

	return entry ? entry->value : NULL;
}

bool ctf_is_lttng(const struct ctf_metadata *metadata)
{
	return !strncmp(ctf_environment(metadata, "tracer_name") ?: "", "lttng-", 6);
}

void ctf_set_environment(struct ctf_metadata *metadata, const char *name, const char *value)
{
	string_map_add(&metadata->environment, name, strlen(name))->value =
		arena_strdup(&metadata->names, value);
}
