#include "formats/ctf/resync.h"

enum {
	EVENTS_TO_SYNC = 8,
	EVENTS_TO_SYNC_AT_END = 3,
	/* The search gives up after this many ambiguous offsets. */
	MAX_AMBIGUOUS = 8,
	/* A probe sees at least half of this. */
	WINDOW_SIZE = 32 << 10,
};

struct resync_window {
	uint64_t offset;
	size_t size;
	uint8_t input[WINDOW_SIZE + BATCH_SLACK], output[WINDOW_SIZE];
};

static void load(struct resync_window *window, const struct file *file, uint64_t offset)
{
	window->offset = offset;
	window->size = file_read(file, offset, window->input, WINDOW_SIZE);
}

/*
 * Stray bytes may decode as an event that ends just where a real one begins. Its time is random, so
 * the first step must be short.
 */
static uint64_t longest_step(const struct ctf_stream_class *class, bool is_first)
{
	uint64_t range = min(class->fast_header.timestamp.mask, ctf_mask(40));

	return is_first ? range >> 8 : range >> 1;
}

static struct ctf_probe probe_at(struct ctf_event_reader reader, struct resync_window *window,
				 uint64_t offset)
{
	struct ctf_decoder *decoder = &reader.decoder;
	struct ctf_probe probe = { 0 };
	enum ctf_status status = CTF_DONE;
	bool rises = true;

	decoder->data = window->input;
	decoder->data_offset = window->offset;
	decoder->position = 8 * offset;
	decoder->end = 8 * (window->offset + window->size);
	decoder->out_end = window->output + WINDOW_SIZE;
	while (!status && probe.count < EVENTS_TO_SYNC) {
		decoder->out = window->output;
		status = ctf_skip_event(&reader);
		if (status)
			break;
		if (probe.count) {
			rises &= decoder->clock - probe.last <=
				 longest_step(reader.class, probe.count == 1);
		} else {
			probe.first = decoder->clock;
			probe.first_end = decoder->position / 8;
		}
		if (probe.count == 1)
			probe.second = decoder->clock;
		probe.last = decoder->clock;
		probe.count++;
	}
	probe.is_unreadable = status == CTF_UNKNOWN_ID || status == CTF_INVALID;
	probe.rises = rises && probe.last > probe.first;
	probe.is_in_sync =
		probe.rises && !probe.is_unreadable && probe.count >= EVENTS_TO_SYNC_AT_END;
	return probe;
}

struct ctf_probe ctf_probe_events(const struct ctf_event_reader *reader, const struct file *file,
				  uint64_t offset)
{
	AUTO_FREE struct resync_window *window = xcalloc(1, sizeof(*window));

	load(window, file, offset);
	return probe_at(*reader, window, offset);
}

/* Events of one size may also decode from a byte or two further on, with other values. */
static bool is_ambiguous(const struct ctf_event_reader *reader, struct resync_window *window,
			 uint64_t offset, uint64_t end)
{
	while (++offset < end)
		if (probe_at(*reader, window, offset).is_in_sync)
			return true;
	return false;
}

struct ctf_probe ctf_find_events(const struct ctf_event_reader *reader, const struct file *file,
				 uint64_t *offset)
{
	AUTO_FREE struct resync_window *window = xcalloc(1, sizeof(*window));
	unsigned ambiguous = 0;

	for (load(window, file, *offset); *offset < window->offset + window->size; ++*offset) {
		if (*offset == window->offset + WINDOW_SIZE / 2)
			load(window, file, *offset);
		struct ctf_probe probe = probe_at(*reader, window, *offset);

		if (!probe.is_in_sync)
			continue;
		if (!is_ambiguous(reader, window, *offset, probe.first_end))
			return probe;
		if (++ambiguous == MAX_AMBIGUOUS)
			break;
	}
	return (struct ctf_probe){ 0 };
}

bool ctf_only_zeros_follow(const struct file *file, uint64_t offset)
{
	uint8_t data[4096];

	for (size_t size; (size = file_read(file, offset, data, sizeof(data))); offset += size)
		if (!ctf_is_all_zeros(data, data + size))
			return false;
	return offset >= file->size;
}
