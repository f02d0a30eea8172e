#include "analysis/hist_keys.h"

#include <inttypes.h>

#include "base/digits.h"
#include "event/describe.h"

static const struct {
	const char *word;
	unsigned kind;
} words[] = {
	{ "name", KEY_NAME }, { "comm", KEY_COMM }, { "thread", KEY_THREAD },
	{ "tid", KEY_TID },   { "pid", KEY_PID },   { "process", KEY_PID },
	{ "cpu", KEY_CPU },   { "vm", KEY_VM },	    { "vcpu", KEY_VCPU },
};

static bool may_be_real(const struct field *field)
{
	for (uint32_t i = 0; field->kind == FIELD_VARIANT && i < field->member_count; i++)
		if (may_be_real(&field->members[i]))
			return true;
	return field->kind == FIELD_FLOAT;
}

static bool is_eligible(const struct named_field *field, const struct query *query,
			const struct event_class *class)
{
	return class->role == ROLE_EVENT &&
	       (!field->is_filtered || filter_may_accept(query->filter, class));
}

bool named_field_bind(struct named_field *field, const struct query *query, size_t slot)
{
	const struct event_class *class = query->timeline->slots.items[slot].class;
	struct accessor *accessor = &field->by_slot[slot];

	if (!is_eligible(field, query, class) ||
	    !accessor_find(query->vocabulary, class, field->name, accessor))
		return false;
	const struct field *last = accessor->path[accessor->depth - 1];

	if (last->kind == FIELD_ARRAY || last->kind == FIELD_STRUCT) {
		accessor->depth = 0;
		field->is_compound = true;
	}
	field->is_real |= may_be_real(last);
	return accessor->depth;
}

struct error *named_field_find(struct named_field *field, const struct query *query,
			       bool is_filtered, const char *option, const char *name,
			       struct arena *arena)
{
	struct suggestion suggestion = { name };
	bool is_found = query->timeline->live;

	*field = (struct named_field){
		name, arena_new(arena, struct accessor, timeline_slot_room(query->timeline)),
		is_filtered
	};
	vector_for_each(slot, &query->timeline->slots) {
		if (is_eligible(field, query, slot->class))
			suggest_fields(&suggestion, slot->class);
		is_found |= named_field_bind(field, query, slot->class->slot);
	}
	if (is_found)
		return NULL;
	if (field->is_compound)
		return error_usage("%s: \"%s\" is not one number or text", option, name);
	return error_usage("%s: no %sevent has the field \"%s\"%s", option,
			   is_filtered && query->filter ? "chosen " : "", name,
			   suggestion_hint(&suggestion, "; weft print shows the fields"));
}

static void add_integer(struct buffer *out, int64_t integer)
{
	buffer_commit(out, put_signed(buffer_reserve(out, DIGITS_ROOM), integer));
}

void add_value_name(struct buffer *out, struct field_value value, const struct event *event)
{
	if (value.field && field_describe(value.field, value.parent, event, out))
		return;
	if (value.kind == VALUE_TEXT)
		buffer_add(out, value.text.data, value.text.length);
	else if (value.kind == VALUE_FLOAT)
		buffer_printf(out, "%g", value.real);
	else if (value.kind != VALUE_INTEGER)
		buffer_add_char(out, '?');
	else if (value.integer > INT64_MAX || (value.field && value.field->display))
		buffer_printf(out, "%#" PRIx64, (uint64_t)value.integer);
	else
		add_integer(out, (int64_t)value.integer);
}

static struct error *add_key(struct hist_keys *keys, const struct query *query, const char *word)
{
	struct hist_key *key = vector_add(&keys->list);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcmp(words[i].word, word)) {
			key->kind = words[i].kind;
			return NULL;
		}
	}
	key->kind = KEY_FIELD;
	keys->has_fields = true;
	return named_field_find(&key->field, query, false, "--by", word, &keys->arena);
}

struct error *hist_keys_parse(struct hist_keys *keys, const struct query *query, const char *list)
{
	char *rest = arena_strdup(&keys->arena, list);

	for (const char *word; (word = strsep(&rest, ","));)
		if (*word)
			TRY(add_key(keys, query, word));
	return NULL;
}

void hist_keys_bind(struct hist_keys *keys, const struct query *query, size_t slot)
{
	vector_for_each(key, &keys->list)
		if (key->kind == KEY_FIELD)
			named_field_bind(&key->field, query, slot);
}

void hist_keys_free(struct hist_keys *keys)
{
	vector_free(&keys->list);
	arena_free(&keys->arena);
}

/* A string for each field: empty if the event lacks it, and otherwise "=" and the value. */
void hist_keys_save(const struct hist_keys *keys, const struct event *event, struct buffer *out)
{
	vector_for_each(key, &keys->list) {
		if (key->kind != KEY_FIELD)
			continue;
		struct field_value value = named_field_read(&key->field, event);

		if (value.kind != VALUE_NONE) {
			buffer_add_char(out, '=');
			add_value_name(out, value, event);
		}
		buffer_add_char(out, '\0');
	}
}

static void add_id(struct buffer *out, const char *prefix, int32_t id)
{
	buffer_add_text(out, prefix);
	if (id == NO_ID)
		buffer_add_char(out, '?');
	else
		add_integer(out, (uint32_t)id);
}

static void add_subject_key(struct buffer *out, const struct hist_key *key,
			    const struct subject *subject)
{
	switch (key->kind) {
	case KEY_COMM:
		buffer_add_text(out, subject->comm ?: "?");
		break;
	case KEY_THREAD:
		buffer_add_text(out, subject->comm ?: "?");
		add_id(out, " ", subject->tid);
		break;
	case KEY_TID:
		add_id(out, "", subject->tid);
		break;
	case KEY_PID:
		add_id(out, "", subject->pid);
		break;
	case KEY_CPU:
		add_id(out, "cpu", subject->cpu);
		break;
	case KEY_VM:
		add_id(out, machine_vm_prefix(subject->trace->machine) ?: "", subject->vm);
		break;
	default:
		add_id(out, "vcpu", subject->vcpu);
	}
}

void hist_keys_format(const struct hist_keys *keys, const char *name, const struct subject *subject,
		      const char *saved, const struct event *event, struct buffer *out)
{
	vector_for_each(key, &keys->list) {
		if (key != keys->list.items)
			buffer_add_char(out, ' ');
		if (key->kind == KEY_NAME)
			buffer_add_text(out, name);
		else if (key->kind != KEY_FIELD)
			add_subject_key(out, key, subject);
		else if (saved && *saved)
			buffer_add_text(out, saved + 1);
		else
			add_value_name(out, named_field_read(&key->field, event), event);
		if (saved && key->kind == KEY_FIELD)
			saved += strlen(saved) + 1;
	}
}
