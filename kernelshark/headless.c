/*
 * Loads files through libkshark and a plugin, with no window, and prints what KernelShark would
 * show. The tests, the tutorial and the measurements use it.
 *
 *	kshark-headless [OPTION...] PLUGIN FILE...
 *
 *	-s	only a summary: entries, speed and memory
 *	-l	the lists of events and tasks, in place of the entries
 *	-r	load twice, as KernelShark does when its plugins change
 *	-b	from the last entry to the first
 *	-e NAME	filter: show only this event
 *	-f NAME	add the value of this integer field
 *	-o NS	the time offset of each file after the first
 *
 * An entry is a line of: stream, time, CPU, the pid in the graph, the pid in the list, task,
 * auxiliary text, event, and fields, with tabs between.
 */
#include <inttypes.h>
#include <libkshark.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

struct headless_options {
	bool summary, lists, reload, backward;
	const char *event, *field;
	int64_t offset;
};

static void put_and_free(char *text, const char *end)
{
	printf("%s%s", text ?: "(null)", end);
	free(text);
}

static void print_entry(const struct kshark_entry *entry, const char *field)
{
	int64_t value;

	printf("%d\t%" PRId64 "\t%d\t%d\t%d\t", entry->stream_id, entry->ts, entry->cpu, entry->pid,
	       kshark_get_pid(entry));
	put_and_free(kshark_get_task(entry), "\t");
	put_and_free(kshark_get_aux_info(entry), "\t");
	put_and_free(kshark_get_event_name(entry), "\t");
	put_and_free(kshark_get_info(entry), "");
	if (field && kshark_get_event_field_type(entry, field) == KS_INTEGER_FIELD &&
	    !kshark_read_event_field_int(entry, field, &value))
		printf("\t%" PRId64, value);
	putchar('\n');
}

static void print_event_type(int stream_id, int id)
{
	struct kshark_entry probe = { .visible = 0xff, .stream_id = stream_id, .event_id = id };
	char **fields = NULL;
	int count = kshark_get_all_event_field_names(&probe, &fields);

	printf("event\t%d\t", id);
	put_and_free(kshark_event_from_id(stream_id, id), "\t");
	for (int i = 0; i < count; i++)
		put_and_free(fields[i], i + 1 < count ? " " : "");
	putchar('\n');
	free(fields);
}

static void print_lists(struct kshark_context *context, struct kshark_data_stream *stream)
{
	int *ids = kshark_get_all_event_ids(stream), *pids = NULL;
	ssize_t task_count = kshark_get_task_pids(context, stream->stream_id, &pids);

	printf("cpus\t%d\n", stream->n_cpus);
	for (int i = 0; i < stream->n_events; i++)
		print_event_type(stream->stream_id, ids[i]);
	for (ssize_t i = 0; i < task_count; i++) {
		printf("task\t%d\t", pids[i]);
		put_and_free(kshark_comm_from_pid(stream->stream_id, pids[i]), "\n");
	}
	free(pids);
	free(ids);
}

static double seconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void print_summary(double count, double elapsed)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("%.0f entries in %.2f s: %.1f million a second, %.1f million a CPU second, "
	       "%.1f bytes each at the peak\n",
	       count, elapsed, count / elapsed / 1e6,
	       count / seconds_on(CLOCK_PROCESS_CPUTIME_ID) / 1e6,
	       (double)usage.ru_maxrss * 1024 / count);
}

static bool open_file(struct kshark_context *context, const char *file,
		      const struct headless_options *options)
{
	int id = kshark_open(context, file);

	if (id < 0) {
		fprintf(stderr, "%s: cannot be opened: %s\n", file, strerror(-id));
		return false;
	}
	if (id && options->offset)
		kshark_set_clock_offset(context, (struct kshark_entry *[]){ NULL }, 0, id,
					options->offset);
	if (options->event)
		kshark_filter_add_id(context, id, KS_SHOW_EVENT_FILTER,
				     kshark_find_event_id(context->stream[id], options->event));
	return true;
}

static void free_entries(struct kshark_entry **entries, ssize_t count)
{
	for (ssize_t i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
}

/* kshark_load_all_entries() does this too, but its own leak would hide a plugin's. */
static ssize_t load_files(struct kshark_context *context, struct kshark_entry ***entries)
{
	ssize_t count = kshark_load_entries(context, 0, entries);

	for (int id = 1; count >= 0 && id < context->n_streams; id++) {
		struct kshark_entry_data_set sets[] = { { *entries, count }, { NULL } };

		sets[1].n_rows = kshark_load_entries(context, id, &sets[1].data);
		if (sets[1].n_rows < 0) {
			free_entries(*entries, count);
			return sets[1].n_rows;
		}
		*entries = kshark_merge_data_entries(sets, 2);
		count += sets[1].n_rows;
		free(sets[0].data);
		free(sets[1].data);
	}
	return count;
}

static bool show_files(struct kshark_context *context, char **files,
		       const struct headless_options *options)
{
	double start = seconds_on(CLOCK_MONOTONIC);
	struct kshark_entry **entries = NULL;

	context->filter_mask = KS_TEXT_VIEW_FILTER_MASK;
	for (; *files; files++)
		if (!open_file(context, *files, options))
			return false;
	ssize_t count = load_files(context, &entries);

	if (options->reload && count > 0) {
		free_entries(entries, count);
		entries = NULL;
		count = load_files(context, &entries);
	}
	if (options->summary)
		print_summary((double)count, seconds_on(CLOCK_MONOTONIC) - start);
	for (int id = 0; options->lists && id < context->n_streams; id++)
		print_lists(context, context->stream[id]);
	for (ssize_t i = 0; !options->summary && !options->lists && i < count; i++) {
		const struct kshark_entry *entry = entries[options->backward ? count - 1 - i : i];

		if (entry->visible & KS_TEXT_VIEW_FILTER_MASK)
			print_entry(entry, options->field);
	}
	if (count >= 0)
		free_entries(entries, count);
	return count >= 0;
}

static bool parse_options(int count, char **arguments, struct headless_options *options)
{
	for (int option; (option = getopt(count, arguments, "slrbe:f:o:")) != -1;) {
		options->summary |= option == 's';
		options->lists |= option == 'l';
		options->reload |= option == 'r';
		options->backward |= option == 'b';
		if (option == 'e')
			options->event = optarg;
		else if (option == 'f')
			options->field = optarg;
		else if (option == 'o')
			options->offset = strtoll(optarg, NULL, 0);
		else if (option == '?')
			return false;
	}
	return count - optind >= 2;
}

int main(int count, char **arguments)
{
	struct kshark_context *context = NULL;
	struct headless_options options = { 0 };

	if (!parse_options(count, arguments, &options)) {
		fputs("usage: kshark-headless [-slrb] [-e EVENT] [-f FIELD] [-o NS] PLUGIN FILE...\n",
		      stderr);
		return 2;
	}
	bool is_done = kshark_instance(&context) &&
		       kshark_register_plugin(context, "input", arguments[optind]) &&
		       show_files(context, arguments + optind + 1, &options);

	kshark_free(context);
	return !is_done;
}
