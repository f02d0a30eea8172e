/* The keys of hist's --by: any field of an event, or what is known of its thread. */
#pragma once

#include "analysis/analysis.h"
#include "model/accessor.h"

/* A field by name, in every class that has it. */
struct named_field {
	const char *name;
	struct accessor *by_slot;
	bool is_filtered;	   /* Only classes that the filter may accept are searched. */
	bool is_real, is_compound; /* In some class. */
};

/* Looks for it in one class, and returns whether that has it. */
bool named_field_bind(struct named_field *field, const struct query *query, size_t slot);
/* Fails with a suggestion if no class has the field, unless the timeline is live. */
MUST_CHECK struct error *named_field_find(struct named_field *field, const struct query *query,
					  bool is_filtered, const char *option, const char *name,
					  struct arena *arena);

static inline struct field_value named_field_read(const struct named_field *field,
						  const struct event *event)
{
	return accessor_read(&field->by_slot[event->class->slot], event);
}

/* Adds the value's label or symbol, or else the value itself. */
void add_value_name(struct buffer *out, struct field_value value, const struct event *event);

struct hist_key {
	enum {
		KEY_NAME,
		KEY_COMM,
		KEY_THREAD,
		KEY_TID,
		KEY_PID,
		KEY_CPU,
		KEY_VM,
		KEY_VCPU,
		KEY_FIELD,
	} kind;
	struct named_field field;
};

struct hist_keys {
	VECTOR(struct hist_key) list;
	bool has_fields;
	struct arena arena;
};

MUST_CHECK struct error *hist_keys_parse(struct hist_keys *keys, const struct query *query,
					 const char *list);
void hist_keys_bind(struct hist_keys *keys, const struct query *query, size_t slot);
void hist_keys_free(struct hist_keys *keys);

/* Saves the fields of a span's first event, for hist_keys_format(). */
void hist_keys_save(const struct hist_keys *keys, const struct event *event, struct buffer *out);
/* A field comes from @saved, if that is not NULL and has it, and otherwise from @event. */
void hist_keys_format(const struct hist_keys *keys, const char *name, const struct subject *subject,
		      const char *saved, const struct event *event, struct buffer *out);
