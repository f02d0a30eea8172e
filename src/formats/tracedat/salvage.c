/*
 * Version 7 says where each CPU's data is only after the data, so a cut file does not say. The CPUs
 * follow each other, each from the start of a page, and those with no events are left out.
 */
#include <inttypes.h>

#include "formats/tracedat/container.h"

static uint64_t next_page(const struct container *container, uint64_t offset)
{
	return (offset + container->page_size - 1) & ~((uint64_t)container->page_size - 1);
}

static uint64_t word_at(const struct container *container, uint64_t offset, size_t size)
{
	uint8_t word[8] = { 0 };

	file_read(container->file, offset, word, size);
	return load_word(word, size, container->swapped);
}

/* Finds one CPU's compressed data, which is a count of chunks and then the chunks. */
static struct cpu_data find_chunks(const struct container *container, uint64_t offset, uint64_t end)
{
	uint32_t limit = chunk_limit(container->page_size);
	uint32_t left = word_at(container, offset, sizeof(left));
	struct cpu_data data = { NO_ID, offset + sizeof(left), offset + sizeof(left) };
	struct compressed_block block;

	/* The count is filled in last: with 0, the recorder died here. */
	if (!left)
		data.end = end;
	for (; left; left--) {
		if (!block_read_header(container->file, container->swapped, data.end, &block) ||
		    !block_is_plausible(block, limit)) {
			data.end = max(end, data.end + BLOCK_HEADER_SIZE);
			break;
		}
		data.end = block_end(block);
	}
	return data;
}

/* Finds one CPU's pages. They end where a page is older than the one before it. */
static struct cpu_data find_pages(const struct container *container, uint64_t offset, uint64_t end)
{
	struct cpu_data data = { NO_ID, offset, offset };

	for (uint64_t latest = 0; data.end < end; data.end += container->page_size) {
		uint64_t time = word_at(container, data.end, sizeof(time));

		if (time < latest && data.end + sizeof(time) <= end)
			break;
		latest = time;
	}
	return data;
}

static bool had_events(const struct cpu_stats *stats, uint32_t ordinal)
{
	return stats->instance == ordinal && (stats->read || stats->unread);
}

/* The CPUs that lay wholly after the cut get data past the end of the file, which is damage. */
static void add_cut_cpus(const struct container *container, struct tracedat_instance *instance,
			 uint32_t ordinal)
{
	int32_t last = instance->cpus.count ? vector_last(&instance->cpus)->cpu : NO_ID;
	uint64_t at = instance->cpus.count ? vector_last(&instance->cpus)->end : 0;

	at = max(at, container->file->size);
	vector_for_each(stats, &container->stats) {
		if (!had_events(stats, ordinal) || stats->cpu <= last)
			continue;
		last = stats->cpu;
		vector_push(&instance->cpus,
			    (struct cpu_data){ last, at, at + container->page_size });
		at += container->page_size;
	}
}

/* Gives each CPU's data its number. Returns false if nothing shows which CPUs had events. */
static bool number_cpus(const struct container *container, struct tracedat_instance *instance,
			uint32_t ordinal)
{
	size_t next = 0;

	if (instance->cpus.count == container->cpu_count) {
		vector_for_each(data, &instance->cpus)
			data->cpu = (int32_t)next++;
		return true;
	}
	vector_for_each(stats, &container->stats)
		if (had_events(stats, ordinal) && next < instance->cpus.count)
			instance->cpus.items[next++].cpu = stats->cpu;
	if (next == instance->cpus.count)
		return true;
	vector_for_each(data, &instance->cpus)
		data->cpu = NO_ID;
	return false;
}

static const char *instance_name(const struct container *container, uint32_t ordinal)
{
	return options_instance_name(container, ordinal)
		       ?: arena_printf(&container->source->arena, "unnamed-%" PRIu32, ordinal);
}

void salvage_instance(struct container *container, struct tracedat_section section,
		      uint32_t ordinal)
{
	struct tracedat_instance instance = { .name = instance_name(container, ordinal),
					      .offset = section.offset,
					      .page_size = container->page_size,
					      .compressed = section.compressed };
	uint64_t at = section.offset + SECTION_HEADER_SIZE, end = container->file->size;
	bool is_cut = !section.size || section.size > end - at;

	if (!is_cut)
		end = at + section.size;
	while ((at = next_page(container, at)) < end && instance.cpus.count < MAX_CPUS) {
		vector_push(&instance.cpus, section.compressed ? find_chunks(container, at, end)
							       : find_pages(container, at, end));
		at = vector_last(&instance.cpus)->end;
	}
	/* A cut between two pages leaves no other sign. */
	if (is_cut && !section.compressed && instance.cpus.count && at == end)
		vector_last(&instance.cpus)->end += container->page_size;
	bool numbered = number_cpus(container, &instance, ordinal);

	source_note_damage(
		container->source,
		error_at(container->file->path, section.offset,
			 "this buffer's table of CPUs is lost; the data of %zu was found%s",
			 instance.cpus.count, numbered ? "" : ", but not their numbers"));
	if (is_cut && numbered)
		add_cut_cpus(container, &instance, ordinal);
	vector_push(&container->instances, instance);
}
