/* Following trace_pipe. Any line may bring a new class, so parsing holds the feed's lock. */
#include "base/lines.h"
#include "formats/ftrace/line_kind.h"
#include "formats/ftrace/parser.h"
#include "formats/pipe/reader.h"
#include "formats/pipe/sorter.h"

/* The kernel merges its CPUs, so a line is never out of order by as much as this interval. */
#define ROUND_INTERVAL (50 * NS_PER_MS)
#define IDLE_TIMEOUT (100 * NS_PER_MS)
/* A thread may end unseen, so one is forgotten if it is silent while this many new ones appear. */
#define THREAD_GENERATION 8192
/* Loss notices have no time either, so this many lines must show that there is no clock. */
#define UNTIMED_LINES 16

enum ftrace_tag {
	TAG_EVENT,  /* A struct event, and its bytes. */
	TAG_THREAD, /* A struct thread_record, and its name. */
};

struct seen_thread {
	int32_t pid;
	int64_t time;
	uint64_t generation;
	char name[];
};

struct text_follower {
	struct pipe_reader *reader;
	struct ftrace_writer writer;
	struct ftrace_parser *parser;
	struct sorter sorter;
	struct buffer line;
	bool is_in_long_line;
	int64_t round_end;
	struct map threads;
	uint64_t threads_added, generation;
};

static void hold_event(struct ftrace_writer *writer, const struct event *given)
{
	struct text_follower *self = container_of(writer, struct text_follower, writer);
	struct event event = *given;

	/* A gap cannot begin before the events that were already released. */
	if (event_is_gap(&event))
		event.time = max(event.time, min(self->sorter.released, event_gap(&event).end));
	void *copy = sorter_add(&self->sorter, event.time, TAG_EVENT, sizeof(event) + event.size);

	memcpy(mempcpy(copy, &event, sizeof(event)), event.data, event.size);
}

static void hold_thread(struct ftrace_writer *writer, const struct columns *columns)
{
	struct text_follower *self = container_of(writer, struct text_follower, writer);
	struct seen_thread *seen = map_get(&self->threads, columns->tid);
	struct text comm = columns->comm;

	if (!seen || seen->pid != columns->pid || !text_equals(comm, seen->name)) {
		struct thread_record record = { seen || self->generation ? columns->time : TIME_MIN,
						columns->tid, columns->pid };
		char *copy = sorter_add(&self->sorter, columns->time, TAG_THREAD,
					sizeof(record) + comm.length + 1);

		self->threads_added += !seen;
		free(seen);
		seen = xcalloc(1, sizeof(*seen) + comm.length + 1);
		seen->pid = columns->pid;
		memcpy(seen->name, comm.data, comm.length);
		map_put(&self->threads, columns->tid, seen);
		memcpy(mempcpy(copy, &record, sizeof(record)), seen->name, comm.length + 1);
	}
	seen->time = columns->time;
	seen->generation = self->generation;
}

static void forget_threads(struct text_follower *self)
{
	AUTO_VECTOR(int32_t) gone = { 0 };

	map_for_each(entry, &self->threads)
		if (((struct seen_thread *)entry->value)->generation != self->generation)
			vector_push(&gone, (int32_t)entry->key);
	vector_for_each(tid, &gone) {
		AUTO_FREE struct seen_thread *seen = map_remove(&self->threads, *tid);

		feed_end_thread(self->reader->feed, self->writer.source, *tid, seen->time);
	}
	self->generation++;
	self->threads_added = 0;
}

static void emit(struct sorter *sorter, const struct sorted_record *sorted, struct batch *batch)
{
	struct text_follower *self = container_of(sorter, struct text_follower, sorter);

	if (sorted->tag == TAG_THREAD) {
		struct thread_record record = *(const struct thread_record *)sorted->data;

		record.name = (const char *)sorted->data + sizeof(record);
		feed_set_thread(self->reader->feed, self->writer.source, &record);
		return;
	}
	const struct event *held = (const struct event *)sorted->data;
	const void *data = memcpy(batch_alloc(batch, held->size), held + 1, held->size);
	struct event *event =
		batch_add(batch, held->class, held->time, held->cpu, data, held->size);

	event->tid = held->tid;
	event->pid = held->pid;
}

/* Copies the next whole line, without its end and its zero bytes. Returns its size in @bytes. */
static size_t next_line(struct bytes *bytes, struct buffer *line, bool is_final)
{
	const char *text = (const char *)bytes->data + bytes->position;
	size_t size = min(bytes_left(bytes), (size_t)MAX_LINE_SIZE);
	const char *end = size ? memchr(text, '\n', size) : NULL;

	if (!end && !is_final && size < MAX_LINE_SIZE)
		return 0;
	size = end ? (size_t)(end + 1 - text) : size;
	line->size = 0;
	for (size_t at = 0, length; at < size; at += length + 1)
		buffer_add(line, text + at, length = strnlen(text + at, size - at));
	while (line->size && strchr("\r\n", line->data[line->size - 1]))
		line->size--;
	buffer_text(line);
	bytes_take(bytes, size);
	return size;
}

static void parse_lines(struct text_follower *self)
{
	struct pipe_reader *reader = self->reader;
	struct bytes bytes = pipe_peek(reader);
	bool is_final = reader->has_ended && !reader->was_stopped;

	for (size_t size; (size = next_line(&bytes, &self->line, is_final));
	     pipe_consume(reader, size)) {
		bool is_whole = bytes.data[bytes.position - 1] == '\n';
		bool is_too_long = !is_whole && size == MAX_LINE_SIZE;

		if (is_too_long && !self->is_in_long_line)
			parser_add_damage(self->parser, reader->offset,
					  "a line is over the limit of 1 MiB");
		if (!is_too_long && !self->is_in_long_line) {
			if (!is_whole)
				parser_note_cut_line(self->parser, reader->offset + size);
			pipe_save(reader, self->line.data, self->line.size);
			pipe_save(reader, "\n", 1);
			parser_add_line(self->parser, self->line.data, reader->offset);
		}
		self->is_in_long_line = is_too_long;
	}
}

static void take_input(struct text_follower *self)
{
	struct pipe_reader *reader = self->reader;
	struct sorter *sorter = &self->sorter;
	bool is_quiet = reader->idle_ns >= IDLE_TIMEOUT;
	bool ends_round = reader->last_arrival >= self->round_end;

	feed_lock(reader->feed);
	parse_lines(self);
	parser_release(self->parser,
		       is_quiet && !pipe_peek(reader).size ? TIME_MAX : sorter->latest_before);
	feed_unlock(reader->feed);
	if (is_quiet)
		sorter_release(sorter, TIME_MAX);
	if (ends_round) {
		sorter_end_round(sorter);
		self->round_end = reader->last_arrival + ROUND_INTERVAL;
	}
	sorter_make_room(sorter);
	if (self->threads_added >= THREAD_GENERATION)
		forget_threads(self);
}

/* Counts each kind of line, and finds the first time. True if it has ftrace's heading. */
static bool classify_lines(struct bytes bytes, unsigned counts[static LINE_KIND_COUNT],
			   int64_t *time)
{
	AUTO_BUFFER line = { 0 };
	bool has_heading = false, has_time = false;

	while (next_line(&bytes, &line, false)) {
		counts[line_kind(line.data)]++;
		has_heading |= !strncmp(line.data, "# tracer: ", 10);
		has_time = has_time || line_time(line.data, time);
	}
	*time = has_time ? *time : 0;
	return has_heading;
}

/* Waits for the first event, which shows the clock, and returns its time. */
static int64_t wait_for_event(struct pipe_reader *reader)
{
	for (;;) {
		unsigned counts[LINE_KIND_COUNT] = { 0 };
		struct bytes head = pipe_peek(reader);
		int64_t time;

		classify_lines(head, counts, &time);
		if (time || counts[LINE_EVENT] > UNTIMED_LINES || head.size >= INPUT_HEAD_SIZE ||
		    !pipe_await_bytes(reader, head.size + 1))
			return time;
	}
}

static struct error *follow(struct pipe_reader *reader)
{
	struct feed *feed = reader->feed;
	struct source *source = source_create(sizeof(*source), "ftrace-text", reader->pipe->path);
	struct text_follower self = {
		.reader = reader,
		.writer = { .take_event = hold_event,
			    .take_thread = hold_thread,
			    .source = source },
		.sorter = SORTER_INIT(emit),
	};

	self.parser = parser_create(&self.writer, wait_for_event(reader));
	parse_lines(&self);
	parser_describe(self.parser);
	feed_add_source(feed, source, SORTER_PERIOD);
	self.sorter.stream = feed_add_stream(feed, source, false);
	feed_set_ready(feed);
	while (!reader->has_ended) {
		pipe_read_more(reader);
		take_input(&self);
	}
	feed_lock(feed);
	parser_finish(self.parser);
	feed_unlock(feed);
	sorter_finish(&self.sorter);
	map_for_each(entry, &self.threads)
		free(entry->value);
	map_free(&self.threads);
	buffer_free(&self.line);
	return writer_finish(&self.writer);
}

static bool recognize(const uint8_t *head, size_t size)
{
	unsigned counts[LINE_KIND_COUNT] = { 0 };
	int64_t time;

	return classify_lines((struct bytes){ head, size }, counts, &time) ||
	       lines_are_ftrace(counts);
}

const struct pipe_format ftrace_pipe_format = { recognize, follow };
