/*
 * --save writes packets as they came, and they do not show what the viewer missed. So each such gap
 * is saved beside them, in a CTF trace of the same machine that has no events. A gap is a stream of
 * one empty packet that reports discarded events, which is read as a loss of unknown size.
 */
#include <ctype.h>
#include <endian.h>
#include <inttypes.h>

#include "base/file.h"
#include "formats/relay/save.h"
#include "formats/relay/state.h"

/* The UUIDs sort last, since the first trace of a folder gives the source its tracer and clock. */
#define METADATA                                                                                   \
	"/* CTF 1.8 */\n"                                                                          \
	"typealias integer { size = 64; align = 8; } := u64;\n"                                    \
	"trace { major = 1; minor = 8; byte_order = le;\n"                                         \
	"\tuuid = \"ffffffff-ffff-ffff-ffff-fffffffffff%c\"; };\n"                                 \
	"env { %s%s};\n"                                                                           \
	"clock { name = monotonic; absolute = true; %s};\n"                                        \
	"typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time;\n"      \
	"stream { packet.context := struct {\n"                                                    \
	"\ttime timestamp_begin; time timestamp_end; u64 events_discarded; }; };\n"

static void add_setting(struct buffer *out, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(out, "%s = \"", name);
	for (const unsigned char *c = (const unsigned char *)value; *c; c++)
		buffer_printf(out, isascii(*c) && (isalnum(*c) || *c == '-') ? "%c" : "\\%03o", *c);
	buffer_add_text(out, "\"; ");
}

/* Traces are read as one source if they have the same boot id, or else the same host name. */
static void describe_machine(struct saved_gaps *gaps, const struct ctf_metadata *metadata)
{
	const struct ctf_clock_declaration *clock = metadata->clocks.items;

	add_setting(&gaps->environment, "hostname", ctf_environment(metadata, "hostname"));
	if (clock && ctf_is_lttng(metadata) && !strcmp(clock->name, "monotonic")) {
		add_setting(&gaps->environment, "tracer_name",
			    ctf_environment(metadata, "tracer_name"));
		add_setting(&gaps->clock, "uuid", clock->uuid);
	}
}

void saved_gaps_note_packet(struct relay_stream *stream)
{
	struct relay_trace *trace = stream->trace;
	struct saved_gaps *gaps = &trace->session->source->gaps;

	if (stream->had_packet)
		return;
	int64_t begin =
		ctf_growing_time(trace->ctf, stream->index.stream_class_id, stream->index.begin);

	/* A packet that is not at the start of the relay's file had others before it. */
	stream->unread_until = stream->index.offset ? begin : TIME_MIN;
	trace->begin = min(trace->begin, begin);
	if (!gaps->has_packets)
		describe_machine(gaps, ctf_growing_metadata(trace->ctf));
	gaps->has_packets = true;
}

static struct error *write_gap(struct saved_gaps *gaps, const char *save_folder, bool is_userspace,
			       int64_t begin, int64_t end)
{
	AUTO_FREE char *folder =
		xasprintf("%s/gaps-%s", save_folder, is_userspace ? "ust" : "kernel");
	AUTO_FREE char *name = xasprintf("gap-%" PRIu64, ++gaps->count);
	const uint64_t packet[] = { htole64(begin), htole64(end), htole64(1) };

	if (!is_folder(folder)) {
		AUTO_FREE char *metadata = xasprintf(
			METADATA, is_userspace ? 'f' : 'e', buffer_text(&gaps->environment),
			is_userspace ? "domain = \"ust\"; " : "", buffer_text(&gaps->clock));

		TRY(save_append(folder, "metadata", metadata, strlen(metadata)));
	}
	return save_append(folder, name, packet, sizeof(packet));
}

void saved_gaps_add(struct relay *relay, struct relay_source *source, const char *save_folder,
		    bool is_userspace, int64_t begin, int64_t end)
{
	if (!save_folder || !source->gaps.has_packets)
		return;
	/* A packet may begin long before the first event, which is where the saved trace begins. */
	begin = max(begin, end >= source->first_event ? source->first_event : 0);
	struct error *error =
		write_gap(&source->gaps, save_folder, is_userspace, begin, max(begin, end));

	source->streams_saved++;
	if (error)
		feed_note(&relay->feed, NOTE_DAMAGE, "--save: a gap is not kept: %s",
			  error->message);
	error_free(error);
}

void saved_gaps_end_trace(struct relay *relay, const struct relay_trace *trace)
{
	struct relay_source *source = trace->session->source;

	if (trace->begin == TIME_MAX)
		return;
	if (trace->unread_until >= trace->begin)
		saved_gaps_add(relay, source, trace->save_folder, trace->is_userspace, trace->begin,
			       trace->unread_until);
	if (trace->unread_from < source->last_event)
		saved_gaps_add(relay, source, trace->save_folder, trace->is_userspace,
			       max(trace->unread_from, trace->begin), source->last_event);
}

void saved_gaps_add_missed(struct relay *relay, struct relay_source *source)
{
	if (source->last_event != TIME_MIN)
		saved_gaps_add(relay, source, source->save_path, true, source->last_event,
			       source->last_event);
}
