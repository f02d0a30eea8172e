/* The files that describe a trace's streams. */
#include <inttypes.h>
#include <xxhash.h>

#include "export/ctf/trace.h"
#include "symbols/symbols.h"

static void set_uuid(struct output_clock *clock, const struct buffer *text)
{
	XXH128_hash_t hash = XXH3_128bits(text->data, text->size);

	snprintf(clock->uuid, sizeof(clock->uuid), "%08x-%04x-8%03x-8%03x-%012" PRIx64,
		 (uint32_t)(hash.high64 >> 32), (uint16_t)(hash.high64 >> 16),
		 (unsigned)hash.high64 & 0xfff, (unsigned)(hash.low64 >> 52),
		 (uint64_t)hash.low64 & 0xffffffffffff);
}

/* Trace Compass tells machines apart by their clocks. */
static void name_machine_clock(const struct source *source, struct output_clock *clock)
{
	AUTO_BUFFER text = { 0 };

	buffer_printf(&text, "%s %s", source->machine, source->boot_id ?: "");
	set_uuid(clock, &text);
}

/* The UUID depends only on the inputs and their times, so the output is reproducible. */
void output_clock_name(struct timeline *timeline, struct output_clock *clock)
{
	AUTO_BUFFER text = { 0 };

	vector_for_each(input, &timeline->traces) {
		const struct source *source = input->source;
		struct time_range range = trace_range(input);

		buffer_printf(&text, "%s %s %s %" PRId64 " %" PRId64 "\n", source->path,
			      source->machine ?: "", source->boot_id ?: "", range.begin, range.end);
	}
	set_uuid(clock, &text);
}

static struct error *save_description(struct output_trace *trace, const struct output_clock *clock,
				      bool is_manifest)
{
	AUTO_FREE char *path =
		xasprintf("%s/%s", trace->folder, is_manifest ? MERGED_MANIFEST : "metadata");
	FILE *file = fopen(path, "we");

	if (!file)
		return error_errno("cannot create %s", path);
	if (is_manifest)
		write_manifest(file, trace, clock);
	else
		write_metadata(file, trace, clock);
	bool failed = ferror(file);

	return fclose(file) || failed ? error_errno("cannot write %s", path) : NULL;
}

static struct error *save_symbols(const struct output_trace *trace)
{
	for (unsigned i = 0; i < trace->input_count; i++) {
		AUTO_FREE char *path = xasprintf("%s/" MERGED_SYMBOLS, trace->folder, i);

		if (trace->inputs[i].source->symbols)
			TRY(symbols_save(trace->inputs[i].source->symbols, path));
	}
	return NULL;
}

struct error *write_descriptions(struct output_trace *traces, size_t count,
				 struct timeline *timeline, struct output_clock *clock)
{
	if (count && traces->as_lttng) {
		for (size_t i = 0; i < count; i++) {
			name_machine_clock(traces[i].inputs->source, clock);
			TRY(save_description(&traces[i], clock, false));
		}
		return NULL;
	}
	output_clock_name(timeline, clock);
	for (size_t i = 0; i < count; i++)
		TRY(save_symbols(&traces[i]) ?: save_description(&traces[i], clock, true));
	for (size_t i = 0; i < count; i++)
		TRY(save_description(&traces[i], clock, false));
	return NULL;
}
