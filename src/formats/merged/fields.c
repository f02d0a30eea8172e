#include "formats/merged/fields.h"

struct field_restorer {
	const label_tables *tables;
	struct arena *arena;
	bool is_unused;
};

struct error *fields_add_label_table(label_tables *tables, struct arena *arena, json_object *record)
{
	json_object *items = json_object_object_get(record, "items");
	size_t count = json_length(items) / 3;
	struct label *labels = arena_new(arena, struct label, count);

	for (size_t i = 0; i < count; i++) {
		const char *name = json_as_text(json_object_array_get_idx(items, 3 * i + 2));

		if (!name)
			return error_new("a label has no name");
		labels[i].low = json_object_get_uint64(json_object_array_get_idx(items, 3 * i));
		labels[i].high =
			json_object_get_uint64(json_object_array_get_idx(items, 3 * i + 1));
		/* A flag of several bits is a run of labels that share their name's address. */
		labels[i].name = i && !strcmp(labels[i - 1].name, name) ? labels[i - 1].name
									: arena_strdup(arena, name);
	}
	vector_push(tables, (struct labels){ .items = labels, .count = count });
	return NULL;
}

/* @parent has all its members by now, since a selector may come after the field. */
static struct error *restore_labels(const struct field_restorer *restorer, json_object *description,
				    const struct field *parent, struct field *field)
{
	json_object *chain = json_object_object_get(description, "labels");
	const struct labels **end = &field->labels;

	for (size_t i = 0; i < json_length(chain) && field_is_integer(field); i++) {
		json_object *link = json_object_array_get_idx(chain, i);
		json_object *selector = json_object_object_get(link, "selector");
		uint64_t table = json_object_get_uint64(json_object_object_get(link, "table"));
		uint64_t member = json_object_get_uint64(selector);

		if (table >= restorer->tables->count ||
		    (selector && (member >= parent->member_count ||
				  !field_is_integer(&parent->members[member]))))
			return error_new("the labels of \"%s\" refer to nothing",
					 field->name ?: "");
		struct labels *labels = arena_copy(restorer->arena, &restorer->tables->items[table],
						   sizeof(*labels));

		TRY(attributes_load(labels_attributes, link, restorer->arena, labels));
		labels->selector = selector ? &parent->members[member] : NULL;
		*end = labels;
		end = &labels->otherwise;
	}
	return NULL;
}

/* Finds the next matching member. CTF's structure has the same order, but may have extras. */
static const struct field *next_written(const struct field *parent, uint32_t *next,
					json_object *description)
{
	const char *name = json_as_text(json_object_object_get(description, "ctf_name"))
				   ?: json_as_text(json_object_object_get(description, "name"));

	while (*next < parent->member_count) {
		const struct field *member = &parent->members[(*next)++];

		if (parent->kind != FIELD_STRUCT ||
		    (name && member->name && !strcmp(member->name, name)))
			return member;
	}
	return NULL;
}

static struct error *restore(const struct field_restorer *restorer, json_object *description,
			     const struct field *written, struct field *field);

static struct error *restore_members(const struct field_restorer *restorer,
				     json_object *description, const struct field *written,
				     struct field *field)
{
	json_object *descriptions = json_object_object_get(description, "members");
	size_t count = json_length(descriptions);
	struct field *members = arena_new(restorer->arena, struct field, count);
	uint32_t next = 0;

	if (field->kind == FIELD_ARRAY && count != 1)
		return error_new("the array \"%s\" has no element", field->name ?: "");
	field->members = members;
	field->member_count = count;
	for (size_t i = 0; i < count; i++) {
		json_object *member = json_object_array_get_idx(descriptions, i);

		TRY(restore(restorer, member, written ? next_written(written, &next, member) : NULL,
			    &members[i]));
		if (field->kind != FIELD_ARRAY && !members[i].name)
			members[i].name = "";
	}
	for (size_t i = 0; i < count; i++)
		TRY(restore_labels(restorer, json_object_array_get_idx(descriptions, i), field,
				   &members[i]));
	return NULL;
}

static bool matches_metadata(const struct field *field, const struct field *written)
{
	if (!field_is_integer(field))
		return !written || field->kind == written->kind;
	return (!written || field_is_integer(written)) && field->bits &&
	       field->bits <= (written ? written->bits : 64);
}

static bool is_pair_of_integers(const struct field *field)
{
	return field->kind == FIELD_STRUCT && field->member_count == 2 &&
	       field_is_integer(&field->members[0]) && field_is_integer(&field->members[1]);
}

static struct error *restore(const struct field_restorer *restorer, json_object *description,
			     const struct field *written, struct field *field)
{
	*field = written ? *written : (struct field){ .size = sizeof(uint64_t) };
	field->labels = NULL;
	TRY(attributes_load(field_attributes, description, restorer->arena, field));
	if ((!written && !restorer->is_unused) || !matches_metadata(field, written))
		return error_new("the field \"%s\" is not as the metadata declares it",
				 field->name ?: "");
	if (field->kind >= FIELD_ARRAY)
		TRY(restore_members(restorer, description, written, field));
	if (field->display == DISPLAY_XEN_VCPU && !is_pair_of_integers(field))
		field->display = DISPLAY_DECIMAL;
	return NULL;
}

struct error *fields_restore(const label_tables *tables, struct arena *arena,
			     json_object *description, const struct field *written,
			     const struct field **restored)
{
	struct field_restorer restorer = { tables, arena, !written };

	*restored = NULL;
	if (!description)
		return NULL;
	struct field *field = arena_new(arena, struct field, 1);

	*restored = field;
	return restore(&restorer, description, written, field);
}
