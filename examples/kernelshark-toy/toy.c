/*
 * A whole KernelShark input plugin, for a toy format: see docs/kernelshark-tutorial.md.
 *
 * After the line "toy 1", each line is an event, in time order:
 *
 *	NANOSECONDS CPU WORKER EVENT VALUE
 */
#include <inttypes.h>
#include <libkshark.h>
#include <stdio.h>
#include <stdlib.h>

#define MAGIC "toy 1\n"
#define MAX_CPUS 1024

/* An event's id is its index here. */
static const char *const event_names[] = { "start", "step", "stop" };
#define EVENT_COUNT (int)(sizeof(event_names) / sizeof(*event_names))

struct record {
	int64_t time, value;
	int cpu, worker, event_id;
};

/* Each open file has its own state, since KernelShark can have several. */
static FILE *stream_file(struct kshark_data_stream *stream)
{
	return ((struct kshark_generic_stream_interface *)stream->interface)->handle;
}

static int find_event_id(struct kshark_data_stream *stream, const char *name)
{
	for (int id = 0; id < EVENT_COUNT; id++)
		if (!strcmp(event_names[id], name))
			return id;
	return -ENODATA;
}

/* 1 for a record, 0 at the end of the file, or a negative errno. */
static int read_record(struct kshark_data_stream *stream, struct record *record)
{
	char name[16];
	int count = fscanf(stream_file(stream), "%18" SCNd64 " %9d %9d %15s %18" SCNd64,
			   &record->time, &record->cpu, &record->worker, name, &record->value);

	if (count == EOF)
		return 0;
	if (count != 5 || record->cpu < 0 || record->cpu >= MAX_CPUS || record->worker < 0)
		return -EINVAL;
	record->event_id = find_event_id(stream, name);
	return record->event_id < 0 ? -EINVAL : 1;
}

static struct kshark_entry *make_entry(struct kshark_data_stream *stream,
				       struct kshark_context *context, struct record *record,
				       long offset)
{
	struct kshark_entry *entry = malloc(sizeof(*entry));

	if (!entry)
		return NULL;
	*entry = (struct kshark_entry){
		.visible = 0xff,
		.stream_id = stream->stream_id,
		.event_id = record->event_id,
		.cpu = record->cpu,
		.pid = record->worker,
		.offset = offset,
		.ts = record->time,
	};
	kshark_hash_id_add(stream->tasks, entry->pid);
	if (entry->cpu >= stream->n_cpus)
		stream->n_cpus = entry->cpu + 1;
	kshark_postprocess_entry(stream, record, entry);
	kshark_apply_filters(context, stream, entry);
	return entry;
}

/* Reads every record. Makes up to @room entries too, if there are @entries. */
static ssize_t read_all(struct kshark_data_stream *stream, struct kshark_context *context,
			struct kshark_entry **entries, ssize_t room)
{
	struct record record = { .time = INT64_MIN };
	ssize_t count = 0;

	fseek(stream_file(stream), strlen(MAGIC), SEEK_SET);
	for (; !entries || count < room; count++) {
		long offset = ftell(stream_file(stream));
		int64_t previous = record.time;
		int status = read_record(stream, &record);

		if (!status)
			break;
		if (status < 0 || record.time < previous) {
			fprintf(stderr, "%s: event %zd is spoiled or out of order\n", stream->file,
				count + 1);
			return -EINVAL;
		}
		if (entries && !(entries[count] = make_entry(stream, context, &record, offset)))
			return -ENOMEM;
	}
	return count;
}

static ssize_t load_entries(struct kshark_data_stream *stream, struct kshark_context *context,
			    struct kshark_entry ***loaded)
{
	ssize_t room = read_all(stream, context, NULL, 0);

	if (room <= 0)
		return room;
	struct kshark_entry **entries = calloc(room, sizeof(*entries));
	ssize_t count = entries ? read_all(stream, context, entries, room) : -ENOMEM;

	if (count >= 0) {
		*loaded = entries;
		return count;
	}
	while (entries && room)
		free(entries[--room]);
	free(entries);
	return count;
}

static char *get_info(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	struct record record;
	char *info;

	pthread_mutex_lock(&stream->input_mutex);
	fseek(stream_file(stream), entry->offset, SEEK_SET);
	int status = read_record(stream, &record);

	pthread_mutex_unlock(&stream->input_mutex);
	return status > 0 && asprintf(&info, "value = %" PRId64, record.value) > 0 ? info : NULL;
}

/* The entry may be made up, with nothing but its pid. */
static char *get_task(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	char *name;

	if (entry->pid == stream->idle_pid)
		return strdup("<idle>");
	return asprintf(&name, "worker%d", entry->pid) > 0 ? name : NULL;
}

/* This one may have nothing but its event id. */
static char *get_event_name(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	bool is_known = entry->event_id >= 0 && entry->event_id < EVENT_COUNT;

	return is_known ? strdup(event_names[entry->event_id]) : NULL;
}

static int get_pid(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	return entry->pid;
}

static int get_event_id(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
	return entry->event_id;
}

static int *get_all_event_ids(struct kshark_data_stream *stream)
{
	int *ids = calloc(EVENT_COUNT, sizeof(*ids));

	for (int id = 0; ids && id < EVENT_COUNT; id++)
		ids[id] = id;
	return ids;
}

/* KernelShark looks up these four. Everything else is static, since it loads with RTLD_GLOBAL. */
const char *KSHARK_INPUT_FORMAT(void);
bool KSHARK_INPUT_CHECK(const char *path);
int KSHARK_INPUT_INITIALIZER(struct kshark_data_stream *stream);
int KSHARK_INPUT_DEINITIALIZER(struct kshark_data_stream *stream);

const char *KSHARK_INPUT_FORMAT(void)
{
	return "toy";
}

bool KSHARK_INPUT_CHECK(const char *path)
{
	char line[sizeof(MAGIC)];
	FILE *file = fopen(path, "re");
	bool is_ours = file && fgets(line, sizeof(line), file) && !strcmp(line, MAGIC);

	if (file)
		fclose(file);
	return is_ours;
}

int KSHARK_INPUT_INITIALIZER(struct kshark_data_stream *stream)
{
	FILE *file = fopen(stream->file, "re");

	if (!file)
		return -errno;
	struct kshark_generic_stream_interface *interface = malloc(sizeof(*interface));

	if (!interface) {
		fclose(file);
		return -ENOMEM;
	}
	*interface = (struct kshark_generic_stream_interface){
		.type = KS_GENERIC_DATA_INTERFACE,
		.load_entries = load_entries,
		.get_pid = (stream_get_int_func)get_pid,
		.get_task = get_task,
		.get_event_id = (stream_get_int_func)get_event_id,
		.get_event_name = get_event_name,
		.get_info = get_info,
		.find_event_id = find_event_id,
		.get_all_event_ids = get_all_event_ids,
		.handle = file,
	};
	stream->interface = interface;
	stream->n_events = EVENT_COUNT;
	stream->idle_pid = 0;
	return 0;
}

int KSHARK_INPUT_DEINITIALIZER(struct kshark_data_stream *stream)
{
	fclose(stream_file(stream));
	return 0;
}
