/* Events, their classes and their fields. */
#include <ctype.h>

#include "api/handles.h"
#include "base/escape.h"
#include "event/names.h"
#include "export/value_format.h"
#include "model/accessor.h"

/* Ids are handed out as they are. */
#if WEFT_XEN_IDLE != XEN_DOMAIN_IDLE || WEFT_NO_ID != NO_ID
#error "event.h's ids are not those of the events"
#endif

size_t weft_class_index(const struct weft_class *class)
{
	return class->index;
}

const char *weft_class_name(const struct weft_class *class)
{
	return class->class->name;
}

enum weft_kind weft_class_kind(const struct weft_class *class)
{
	enum event_role role = class->class->role;

	return role == ROLE_LOSS     ? WEFT_KIND_LOSS
	       : role == ROLE_DAMAGE ? WEFT_KIND_DAMAGE
				     : WEFT_KIND_EVENT;
}

const struct weft_source *weft_class_source(const struct weft_class *class)
{
	return class->source;
}

const char *weft_class_field_name(const struct weft_class *class, size_t index)
{
	const struct field *payload = class->class->scopes[SCOPE_PAYLOAD];

	return payload && index < payload->member_count ? payload->members[index].name : NULL;
}

enum weft_value_type weft_class_field_type(const struct weft_class *class, const char *field)
{
	struct accessor accessor;

	if (!accessor_find(class->vocabulary, class->class, field, &accessor))
		return WEFT_VALUE_NONE;
	if (accessor.is_marker_value)
		return WEFT_VALUE_SIGNED;
	switch (accessor.path[accessor.depth - 1]->kind) {
	case FIELD_SIGNED:
		return WEFT_VALUE_SIGNED;
	case FIELD_UNSIGNED:
	case FIELD_BOOL:
		return WEFT_VALUE_UNSIGNED;
	case FIELD_FLOAT:
		return WEFT_VALUE_REAL;
	case FIELD_TEXT:
		return WEFT_VALUE_TEXT;
	default:
		return WEFT_VALUE_COMPOUND;
	}
}

const struct weft_class *weft_event_class(const struct weft_event *event)
{
	return event->class;
}

int64_t weft_event_time(const struct weft_event *event)
{
	return event->event->time;
}

int32_t weft_event_cpu(const struct weft_event *event)
{
	return event->event->cpu;
}

int32_t weft_event_tid(const struct weft_event *event)
{
	return event->event->tid;
}

int32_t weft_event_pid(const struct weft_event *event)
{
	return event->event->pid;
}

const char *weft_event_comm(const struct weft_event *event)
{
	return event->event->comm;
}

int32_t weft_event_next_tid(const struct weft_event *event)
{
	const struct binding *binding = event_binding(event->class->vocabulary, event->event);

	return binding->kind == KIND_SWITCH
		       ? (int32_t)operand_or(binding, event->event, OPERAND_NEXT_TID, NO_ID)
		       : NO_ID;
}

int32_t weft_event_vm(const struct weft_event *event)
{
	return event->event->vm;
}

int32_t weft_event_vcpu(const struct weft_event *event)
{
	return event->event->vcpu;
}

uint64_t weft_event_locator(const struct weft_event *event)
{
	return event->locator;
}

static struct field_value element_of(struct field_value array, unsigned long index)
{
	if (array.kind != VALUE_COMPOUND || array.field->kind != FIELD_ARRAY)
		return (struct field_value){ VALUE_NONE };
	struct view view = field_view(array.field, array.parent);

	return index < array_length(array.field, view)
		       ? value_of_field(array.field->members,
					array_element(array.field, view, index))
		       : (struct field_value){ VALUE_NONE };
}

static struct field_value member_of(struct field_value structure, const char *name, size_t length)
{
	if (structure.kind != VALUE_COMPOUND || structure.field->kind != FIELD_STRUCT)
		return (struct field_value){ VALUE_NONE };
	AUTO_FREE char *whole = xasprintf("%.*s", (int)length, name);

	return value_of_field(field_member(structure.field, whole),
			      field_view(structure.field, structure.parent));
}

/* Follows steps such as "[2].address". */
static struct field_value follow_path(struct field_value value, const char *steps)
{
	while (*steps == '.' || (*steps == '[' && isdigit((unsigned char)steps[1]))) {
		char *end = (char *)steps + 1 + strcspn(steps + 1, ".[");

		if (*steps == '.') {
			value = member_of(value, steps + 1, end - steps - 1);
		} else {
			value = element_of(value, strtoul(steps + 1, &end, 10));
			if (*end++ != ']')
				break;
		}
		steps = end;
	}
	return *steps ? (struct field_value){ VALUE_NONE } : value;
}

static struct field_value read_field(const struct weft_event *event, const char *field)
{
	const struct weft_class *class = event->class;
	struct accessor accessor;

	if (accessor_find(class->vocabulary, class->class, field, &accessor))
		return accessor_read(&accessor, event->event);
	const char *steps = strchrnul(field, '[');
	AUTO_FREE char *array = xasprintf("%.*s", (int)(steps - field), field);

	return *steps && accessor_find(class->vocabulary, class->class, array, &accessor)
		       ? follow_path(accessor_read(&accessor, event->event), steps)
		       : (struct field_value){ VALUE_NONE };
}

bool weft_event_length(const struct weft_event *event, const char *field, size_t *length)
{
	struct field_value value = read_field(event, field);

	if (value.kind != VALUE_COMPOUND || value.field->kind != FIELD_ARRAY)
		return false;
	*length = array_length(value.field, field_view(value.field, value.parent));
	return true;
}

bool weft_event_integer(const struct weft_event *event, const char *field, int64_t *integer)
{
	struct field_value value = read_field(event, field);

	if (value.kind == VALUE_INTEGER)
		*integer = (int64_t)value.integer;
	return value.kind == VALUE_INTEGER;
}

bool weft_event_real(const struct weft_event *event, const char *field, double *real)
{
	struct field_value value = read_field(event, field);

	if (value.kind != VALUE_INTEGER && value.kind != VALUE_FLOAT)
		return false;
	*real = value.kind == VALUE_FLOAT ? value.real : (double)value.integer;
	return true;
}

char *weft_event_text(const struct weft_event *event, const char *field)
{
	USE_C_LOCALE;
	struct field_value value = read_field(event, field);
	struct buffer out = { 0 };

	if (value.kind == VALUE_NONE)
		return NULL;
	if (value.kind == VALUE_TEXT)
		buffer_add(&out, value.text.data, value.text.length);
	else if (value.field)
		add_value_text(&out, value.field, value.parent, event->event);
	else
		buffer_printf(&out, "%lld", (long long)value.integer);
	return buffer_text(&out);
}

char *weft_event_payload_text(const struct weft_event *event)
{
	USE_C_LOCALE;
	const struct field *payload = event->class->class->scopes[SCOPE_PAYLOAD];
	struct buffer out = { 0 };

	for (uint32_t i = 0; payload && i < payload->member_count; i++) {
		const struct field *member = &payload->members[i];

		if (member->quiet)
			continue;
		buffer_add_text(&out, out.size ? ", " : "");
		add_printable(&out, member->name, strlen(member->name));
		buffer_add_text(&out, " = ");
		add_value_text(&out, member, event_scope(event->event, SCOPE_PAYLOAD),
			       event->event);
	}
	return buffer_text(&out);
}
