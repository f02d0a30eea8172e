#include "export/event_records.h"

#include "base/digits.h"
#include "base/escape.h"
#include "event/describe.h"
#include "event/names.h"
#include "export/event_text.h"
#include "export/notation.h"

const char event_csv_header[] = "time_ns,source,machine,cpu,pid,tid,comm,vm,vcpu,name,fields\n";

/* The columns before the fields are the same in both forms. */
struct export_record {
	struct buffer *out;
	bool is_json;
};

static void add_key(struct export_record record, const char *key)
{
	if (record.is_json)
		buffer_add_text(record.out, key);
	else if (*key == ',')
		buffer_add_char(record.out, ',');
}

static void add_string(struct export_record record, const char *key, const char *text)
{
	add_key(record, key);
	if (text)
		(record.is_json ? add_json_string : add_csv_cell)(record.out, text, strlen(text));
	else if (record.is_json)
		buffer_add_text(record.out, "null");
}

static void add_number(struct export_record record, const char *key, int64_t number, bool is_known)
{
	if (!is_known) {
		add_string(record, key, NULL);
		return;
	}
	add_key(record, key);
	buffer_commit(record.out, put_signed(buffer_reserve(record.out, DIGITS_ROOM), number));
}

static void add_id(struct export_record record, const char *key, int32_t id)
{
	add_number(record, key, (uint32_t)id, id != NO_ID);
}

static void add_header(struct export_record record, const struct trace *trace,
		       const struct event *event)
{
	const struct machine *machine = trace->machine;
	char domain[XEN_NAME_SIZE];

	add_number(record, "{\"time_ns\":", event->time, class_has_time(event->class));
	add_string(record, ",\"source\":", trace->source->path);
	add_string(record, ",\"machine\":", machine->name);
	add_id(record, ",\"cpu\":", event->cpu);
	add_id(record, ",\"pid\":", event->pid);
	add_id(record, ",\"tid\":", event->tid);
	add_string(record, ",\"comm\":", event->comm);
	if (event->vm != NO_ID && (machine->host ?: machine)->is_xen) {
		xen_domain_name(domain, event->vm);
		add_string(record, ",\"vm\":", domain);
	} else {
		add_id(record, ",\"vm\":", event->vm);
	}
	add_id(record, ",\"vcpu\":", event->vcpu);
	add_string(record, ",\"name\":", event->class->name);
}

void add_payload_json(struct buffer *out, const struct event *event)
{
	const struct field *payload = event->class->scopes[SCOPE_PAYLOAD];

	if (payload)
		add_value_json(out, payload, event_view(event), event);
	else
		buffer_add_text(out, "{}");
}

/* Opens the object at its first member, so that an empty one is left out. */
static void add_member_key(struct buffer *out, const char **opening, const char *name)
{
	buffer_add_text(out, *opening ?: ",");
	add_json_string(out, name, strlen(name));
	buffer_add_char(out, ':');
	*opening = NULL;
}

static void add_members(struct buffer *out, const char **opening, const struct field *scope,
			struct view parent, const struct event *event)
{
	for (uint32_t i = 0; scope && i < scope->member_count; i++) {
		add_member_key(out, opening, scope->members[i].name);
		add_value_json(out, &scope->members[i], field_view(scope, parent), event);
	}
}

static void add_contexts(struct buffer *out, const struct event *event)
{
	const struct event_class *class = event->class;
	const char *opening = ",\"context\":{";

	if (class->stream_class)
		add_members(out, &opening, class->stream_class->packet_context,
			    event->batch->context, event);
	add_members(out, &opening, class->scopes[SCOPE_COMMON], event_view(event), event);
	add_members(out, &opening, class->scopes[SCOPE_CONTEXT], event_view(event), event);
	if (!opening)
		buffer_add_char(out, '}');
}

static void add_name_or_null(struct buffer *out, const struct field *field, struct view parent,
			     const struct event *event)
{
	AUTO_BUFFER name = { 0 };

	if (field_describe(field, parent, event, &name))
		add_json_string(out, name.data, name.size);
	else
		buffer_add_text(out, "null");
}

static void add_label(struct buffer *out, const char **opening, const struct field *field,
		      struct view parent, const struct event *event)
{
	if (field_is_integer(field) && field_may_have_name(field)) {
		add_member_key(out, opening, field->name);
		add_name_or_null(out, field, parent, event);
	} else if (field->kind == FIELD_ARRAY && field_may_have_name(field->members)) {
		struct view view = field_view(field, parent);

		add_member_key(out, opening, field->name);
		buffer_add_char(out, '[');
		for (uint32_t i = 0; i < array_length(field, view); i++) {
			if (i)
				buffer_add_char(out, ',');
			add_name_or_null(out, field->members, array_element(field, view, i), event);
		}
		buffer_add_char(out, ']');
	}
}

static void add_labels(struct buffer *out, const struct event *event)
{
	const char *opening = ",\"labels\":{";

	for (enum scope i = 0; i < SCOPE_COUNT; i++) {
		const struct field *scope = event->class->scopes[i];

		for (uint32_t j = 0; scope && j < scope->member_count; j++)
			if (!scope->members[j].quiet)
				add_label(out, &opening, &scope->members[j], event_scope(event, i),
					  event);
	}
	if (!opening)
		buffer_add_char(out, '}');
}

void add_event_json(struct buffer *out, const struct timeline *timeline, const struct event *event)
{
	add_header((struct export_record){ out, true }, event_trace(timeline, event), event);
	buffer_add_text(out, ",\"fields\":");
	add_payload_json(out, event);
	add_labels(out, event);
	add_contexts(out, event);
	buffer_add_text(out, "}\n");
}

void add_event_csv(struct buffer *out, const struct timeline *timeline, const struct event *event)
{
	AUTO_BUFFER fields = { 0 };

	add_header((struct export_record){ out, false }, event_trace(timeline, event), event);
	buffer_add_char(out, ',');
	add_payload_json(&fields, event);
	add_csv_cell(out, fields.data, fields.size);
	buffer_add_char(out, '\n');
}
