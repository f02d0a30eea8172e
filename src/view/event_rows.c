#include "view/event_rows.h"

#include "base/json_writer.h"
#include "export/value_format.h"

enum {
	MAX_VALUE_SIZE = 8192
};

static void add_fields(struct buffer *out, const struct field *scope, struct view parent,
		       const struct event *event)
{
	AUTO_BUFFER value = { 0 };

	for (uint32_t i = 0; scope && i < scope->member_count; i++) {
		const struct field *field = &scope->members[i];

		if (field->quiet)
			continue;
		value.size = 0;
		add_value_text(&value, field, field_view(scope, parent), event);
		if (value.size > MAX_VALUE_SIZE) {
			value.size = MAX_VALUE_SIZE;
			buffer_add_text(&value, "...");
		}
		json_open(out, NULL, '[');
		json_text(out, NULL, field->name);
		json_buffer(out, NULL, &value);
		json_close(out, ']');
	}
}

void add_event_members(struct buffer *out, const struct timeline *timeline,
		       const struct event *event)
{
	const struct trace *trace = event_trace(timeline, event);
	const struct event_class *class = event->class;

	json_text(out, "name", class->name);
	json_integer(out, "source", trace->index);
	json_text(out, "machine", trace->machine->name);
	json_id(out, "cpu", event->cpu);
	json_id(out, "pid", event->pid);
	json_id(out, "tid", event->tid);
	json_text(out, "comm", event->comm);
	json_flag(out, "gap", event_is_gap(event));
	json_open(out, "fields", '[');
	add_fields(out, class->scopes[SCOPE_PAYLOAD], event_view(event), event);
	json_close(out, ']');
	json_open(out, "context", '[');
	if (class->stream_class)
		add_fields(out, class->stream_class->packet_context, event->batch->context, event);
	add_fields(out, class->scopes[SCOPE_COMMON], event_view(event), event);
	add_fields(out, class->scopes[SCOPE_CONTEXT], event_view(event), event);
	json_close(out, ']');
}

bool event_holds_text(const struct event *event, const char *text, struct buffer *scratch)
{
	const struct field *payload = event->class->scopes[SCOPE_PAYLOAD];

	if (strcasestr(event->class->name, text) || (event->comm && strcasestr(event->comm, text)))
		return true;
	scratch->size = 0;
	if (payload)
		add_value_text(scratch, payload, event_view(event), event);
	return strcasestr(buffer_text(scratch), text);
}
