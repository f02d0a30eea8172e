/* Writes the records from which src/formats/merged restores the sources. */
#include "export/ctf/trace.h"

struct manifest {
	FILE *file; /* NULL to write nothing. */
	const struct output_trace *trace;
	struct map label_tables; /* From a table's items to its struct label_table. */
	uint32_t label_table_count;
	struct arena arena;
};

struct label_table {
	uint32_t number, count;
};

static void set_number(json_object *object, const char *key, int64_t value)
{
	json_object_object_add(object, key, json_object_new_int64(value));
}

static void set_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

static json_object *set_array(json_object *object, const char *key)
{
	json_object *array = json_object_new_array_ext(1);

	json_object_object_add(object, key, array);
	return array;
}

static json_object *describe(const struct manifest_attribute *table, const void *from)
{
	return attributes_store(table, from, json_object_new_object());
}

static json_object *new_record(const char *type)
{
	json_object *record = json_object_new_object();

	set_text(record, "record", type);
	return record;
}

static json_object *new_source_record(const struct manifest *manifest, const char *type,
				      const struct trace *input)
{
	json_object *record = new_record(type);

	set_number(record, "source", input - manifest->trace->inputs);
	return record;
}

/* Writes the record and frees it. */
static void emit(struct manifest *manifest, json_object *record)
{
	if (manifest->file) {
		fputs(json_object_to_json_string_ext(record, JSON_C_TO_STRING_NOSLASHESCAPE),
		      manifest->file);
		fputc('\n', manifest->file);
	}
	json_object_put(record);
}

/* Whether the map only adds a constant, which it then gives. */
static bool is_plain_shift(const struct clock_map *map, int64_t *shift)
{
	*shift = 0;
	vector_for_each(segment, &map->segments) {
		int64_t own = subtract_saturating(segment->to, segment->from);

		if (segment->shift > 62 || segment->multiplier != 1LL << segment->shift ||
		    (segment != map->segments.items && own != *shift))
			return false;
		*shift = own;
	}
	return true;
}

/* The source's clock, described so that it holds for the times as they are written. */
static struct source_clock moved_clock(const struct timeline *timeline, const struct trace *input)
{
	struct source_clock clock = input->source->clock;
	int64_t shift;

	if (!is_plain_shift(&input->map, &shift))
		return (struct source_clock){
			.kind = clock.kind == CLOCK_KIND_NONE ? clock.kind : CLOCK_KIND_UNKNOWN,
			.has_date = timeline_clock(timeline)->has_date,
			.date_offset = timeline_clock(timeline)->date_offset,
		};
	clock.hz = input->hz ?: clock.hz;
	clock.origin = add_saturating(clock_map_apply(&input->rate, clock.origin), shift);
	if (clock.has_date)
		clock.date_offset = subtract_saturating(clock.date_offset, shift);
	if (clock.from_tsc.multiplier)
		clock.from_tsc.zero += shift;
	if (shift)
		clock.trace_id = clock.shifted_to_id = 0;
	return clock;
}

static json_object *with_vcpu_tids(json_object *object, const int32_t *tids, uint32_t count)
{
	json_object *array = count ? set_array(object, "vcpu_tids") : NULL;

	for (uint32_t i = 0; i < count; i++)
		json_object_array_add(array, json_object_new_int(tids[i]));
	return object;
}

static json_object *describe_placement(const struct trace *input, const char *timeline_id)
{
	struct stored_placement placement = {
		.timeline_id = timeline_id,
		.alignment = input->alignment,
		.machine = input->index,
		.host_machine = NO_ID,
		.hosting.vm = NO_ID,
	};
	const struct machine *machine = input->machine;

	if (machine) {
		placement.machine = machine->index;
		placement.host_machine = machine->host ? (int32_t)machine->host->index : NO_ID;
		placement.hosting = machine->hosting;
	}
	return with_vcpu_tids(describe(placement_attributes, &placement),
			      placement.hosting.vcpu_tids, placement.hosting.cpu_count);
}

static void describe_extent(const struct manifest *manifest, const struct trace *input,
			    json_object *record)
{
	const struct source *source = input->source;
	struct source moved = { .lacks_events = source->lacks_events,
				.is_unfinished = source->is_unfinished };
	json_object *cpus = source->recorded_cpus.count ? set_array(record, "recorded_cpus") : NULL;

	vector_for_each(is_recorded, &source->recorded_cpus)
		json_object_array_add(cpus, json_object_new_boolean(*is_recorded));
	if (source->recorded_until)
		moved.recorded_until = min(trace_to_timeline(input, source->recorded_until),
					   manifest->trace->until);
	attributes_store(progress_attributes, &moved, record);
}

static void write_source(struct manifest *manifest, const struct trace *input,
			 const char *timeline_id)
{
	const struct source *source = input->source;
	json_object *record = attributes_store(source_attributes, source, new_record("source"));
	struct source_clock clock = moved_clock(manifest->trace->timeline, input);

	if (input->machine && input->machine->name)
		set_text(record, "machine", input->machine->name);
	describe_extent(manifest, input, record);
	json_object_object_add(record, "clock", describe(clock_attributes, &clock));
	json_object_object_add(record, "placement", describe_placement(input, timeline_id));
	json_object_object_add(record, "symbols", json_object_new_boolean(source->symbols != NULL));
	json_object *guests = set_array(record, "guests");

	vector_for_each(guest, &source->guests)
		json_object_array_add(guests, with_vcpu_tids(describe(guest_attributes, guest),
							     guest->vcpu_tids, guest->vcpu_count));
	emit(manifest, record);
}

static void write_note(struct manifest *manifest, const struct trace *input,
		       const struct note *note)
{
	emit(manifest,
	     attributes_store(note_attributes, note, new_source_record(manifest, "note", input)));
}

static void write_threads(struct manifest *manifest, const struct trace *input)
{
	AUTO_VECTOR(const struct thread_record *) history = { 0 };

	map_for_each(entry, &input->source->threads) {
		for (const struct thread_record *it = entry->value; it; it = it->older)
			vector_push(&history, it);
		while (history.count) {
			struct thread_record thread = *history.items[--history.count];

			thread.since = trace_to_timeline(input, thread.since);
			emit(manifest,
			     attributes_store(thread_attributes, &thread,
					      new_source_record(manifest, "thread", input)));
		}
	}
}

static void write_trigger(struct manifest *manifest, const struct trace *input)
{
	struct trigger trigger = *input->source->trigger;

	trigger.begin = trace_to_timeline(input, trigger.begin);
	trigger.end = trace_to_timeline(input, trigger.end);
	emit(manifest, attributes_store(trigger_attributes, &trigger,
					new_source_record(manifest, "trigger", input)));
}

/* Writes the table before its first use, and returns its number. */
static uint32_t label_table_number(struct manifest *manifest, const struct labels *labels)
{
	struct label_table *table = map_get(&manifest->label_tables, (uintptr_t)labels->items);

	if (table && table->count == labels->count)
		return table->number;
	json_object *record = new_record("labels"), *items = set_array(record, "items");

	for (uint32_t i = 0; i < labels->count; i++) {
		json_object_array_add(items, json_object_new_uint64(labels->items[i].low));
		json_object_array_add(items, json_object_new_uint64(labels->items[i].high));
		json_object_array_add(items, json_object_new_string(labels->items[i].name));
	}
	emit(manifest, record);
	table = arena_new(&manifest->arena, struct label_table, 1);
	*table = (struct label_table){ manifest->label_table_count++, labels->count };
	map_put(&manifest->label_tables, (uintptr_t)labels->items, table);
	return table->number;
}

/* The index of the member that reads the same bits as @selector, or -1. */
static int64_t selector_index(const struct field *parent, const struct field *selector)
{
	for (uint32_t i = 0; parent && parent->kind == FIELD_STRUCT && i < parent->member_count;
	     i++) {
		const struct field *member = &parent->members[i];

		if (field_is_integer(member) && member->offset == selector->offset &&
		    member->shift == selector->shift && member->bits == selector->bits)
			return i;
	}
	return -1;
}

static void describe_labels(struct manifest *manifest, json_object *object,
			    const struct labels *labels, const struct field *parent)
{
	json_object *chain = set_array(object, "labels");

	for (; labels; labels = labels->selector ? labels->otherwise : NULL) {
		int64_t selector = labels->selector ? selector_index(parent, labels->selector) : 0;

		if (selector < 0)
			return;
		json_object *link = describe(labels_attributes, labels);

		set_number(link, "table", label_table_number(manifest, labels));
		if (labels->selector)
			set_number(link, "selector", selector);
		json_object_array_add(chain, link);
	}
}

static json_object *describe_field(struct manifest *manifest, const struct layout_node *node,
				   const struct field *parent)
{
	const struct field *field = node->field;
	json_object *object = describe(field_attributes, field);

	if (node->identifier &&
	    (!field->name || strcmp(identifier_name(node->identifier), field->name) != 0))
		set_text(object, "ctf_name", identifier_name(node->identifier));
	if (field->labels && field_is_integer(field))
		describe_labels(manifest, object, field->labels, parent);
	json_object *members = node->children ? set_array(object, "members") : NULL;

	for (const struct layout_node *child = node->children; child; child = child->next)
		if (child->field)
			json_object_array_add(members, describe_field(manifest, child, field));
	return object;
}

static void set_scope(struct manifest *manifest, json_object *record, const char *key,
		      const struct layout_node *scope)
{
	if (scope)
		json_object_object_add(record, key, describe_field(manifest, scope, NULL));
}

static void write_stream_class(struct manifest *manifest, const struct output_stream_class *class)
{
	json_object *record = new_source_record(manifest, "stream_class", class->input);

	set_number(record, "id", class->id);
	set_scope(manifest, record, "packet_context", class->context);
	emit(manifest, attributes_store(stream_class_attributes, class->recorded, record));
}

static void write_class(struct manifest *manifest, const struct output_class *class)
{
	json_object *record = new_source_record(manifest, "class", class->stream_class->input);
	json_object *extras = json_object_new_object();

	if (!class->is_unused)
		set_number(record, "id", class->id);
	attributes_store(class_attributes, class->recorded, record);
	if (class->stream_class->recorded)
		set_number(record, "stream_class", class->stream_class->id);
	for (enum extra extra = 0; extra < EXTRA_COUNT; extra++)
		if (class->extras[extra])
			set_text(extras, extra_keys[extra], identifier_name(class->extras[extra]));
	json_object_object_add(record, "extras", extras);
	for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
		set_scope(manifest, record, scope_keys[scope], class->scopes[scope]);
		if (class->in_payload[scope])
			json_object_object_add(json_object_object_get(record, scope_keys[scope]),
					       "in_payload", json_object_new_boolean(true));
	}
	emit(manifest, record);
}

static int by_place_in_ties(const void *left, const void *right)
{
	const struct output_stream *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->class->input != b->class->input)
		return three_way(a->class->input, b->class->input);
	return three_way(a->recorded, b->recorded) ?: three_way(a->key, b->key);
}

static void write_sources(struct manifest *manifest, const char *timeline_id)
{
	const struct output_trace *trace = manifest->trace;

	for (const struct trace *input = trace->inputs; input < trace->inputs + trace->trace_count;
	     input++) {
		write_source(manifest, input, timeline_id);
		if (input->source->trigger)
			write_trigger(manifest, input);
		vector_for_each(note, &input->source->notes)
			write_note(manifest, input, note);
		write_threads(manifest, input);
	}
	/* What was assumed about the clocks is as true of the merged trace. */
	if (!trace->inputs->index)
		vector_for_each(note, &trace->timeline->notes)
			write_note(manifest, trace->inputs, note);
}

/* Going through the earlier classes again gives the tables of labels their numbers. */
void write_late_records(FILE *file, const struct output_trace *trace, size_t first)
{
	struct manifest manifest = { NULL, trace };

	for (size_t i = 0; i < trace->classes.count; i++) {
		manifest.file = i < first ? NULL : file;
		write_class(&manifest, trace->classes.items[i]);
	}
	map_free(&manifest.label_tables);
	arena_free(&manifest.arena);
}

void write_manifest(FILE *file, struct output_trace *trace, const struct output_clock *clock)
{
	struct manifest manifest = { file, trace };
	json_object *record = new_record("weft");

	set_number(record, "version", MERGED_VERSION);
	emit(&manifest, record);
	write_sources(&manifest, clock->uuid);
	vector_for_each(comm, &trace->comm_list) {
		record = new_record("comm");
		set_text(record, "name", *comm);
		emit(&manifest, record);
	}
	vector_for_each(class, &trace->stream_classes)
		if ((*class)->recorded)
			write_stream_class(&manifest, *class);
	vector_for_each(class, &trace->classes)
		write_class(&manifest, *class);
	vector_sort(&trace->streams, by_place_in_ties);
	vector_for_each(stream, &trace->streams) {
		record = new_source_record(&manifest, "stream", (*stream)->class->input);
		emit(&manifest, attributes_store(stream_attributes, &(*stream)->record, record));
	}
	emit(&manifest, new_record("end"));
	map_free(&manifest.label_tables);
	arena_free(&manifest.arena);
}
