#include "formats/ctf/metadata/json_types.h"

typedef VECTOR(struct ctf_choice) choice_list;

void *ctf_json_fail(struct ctf_json *json, const char *format, ...)
{
	AUTO_BUFFER message = { 0 };

	buffer_printf_varargs(&message, format);
	json->error = json->error ?: error_new("%s", buffer_text(&message));
	return NULL;
}

json_object *ctf_json_get(struct ctf_json *json, json_object *object, const char *key,
			  json_type type)
{
	json_object *value = json_object_object_get(object, key);

	if (!value || json_object_is_type(value, type))
		return value;
	return ctf_json_fail(json, "\"%.80s\" must be of the JSON type %s", key,
			     json_type_to_name(type));
}

static json_object *require(struct ctf_json *json, json_object *object, const char *key,
			    json_type type)
{
	return ctf_json_get(json, object, key, type)
		       ?: ctf_json_fail(json, "\"%s\" is missing", key);
}

const char *ctf_json_text(struct ctf_json *json, json_object *object, const char *key)
{
	json_object *value = ctf_json_get(json, object, key, json_type_string);

	return value ? arena_strdup(&json->metadata->names, json_object_get_string(value)) : NULL;
}

__int128 ctf_json_number(json_object *value)
{
	int64_t number = json_object_get_int64(value);

	return number < 0 ? (__int128)number : (__int128)json_object_get_uint64(value);
}

uint64_t ctf_json_unsigned(struct ctf_json *json, json_object *object, const char *key,
			   uint64_t fallback)
{
	json_object *value = ctf_json_get(json, object, key, json_type_int);

	if (value && ctf_json_number(value) < 0)
		ctf_json_fail(json, "\"%s\" must be zero or more", key);
	return value ? json_object_get_uint64(value) : fallback;
}

/* 0 unless @value is an array. */
static size_t length_of(json_object *value)
{
	return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 0;
}

/* Returns the index of the string @value in @words, which end with NULL. */
static unsigned choose(struct ctf_json *json, json_object *value, const char *what,
		       const char *const *words)
{
	const char *text = json_object_get_string(value) ?: "";

	for (unsigned i = 0; words[i]; i++)
		if (!strcmp(words[i], text))
			return i;
	ctf_json_fail(json, "\"%.80s\" is not %s of CTF 2", text, what);
	return 0;
}

#define CHOOSE(json, value, what, ...)                                                             \
	choose(json, value, what, (const char *const[]){ __VA_ARGS__, NULL })

static uint32_t parse_alignment(struct ctf_json *json, json_object *class, const char *key)
{
	uint64_t bits = ctf_json_unsigned(json, class, key, 1);

	if (ctf_is_alignment(bits))
		return bits;
	ctf_json_fail(json, "an alignment must be a power of two, up to %d bits",
		      CTF_MAX_ALIGNMENT);
	return 1;
}

static void parse_roles(struct ctf_json *json, json_object *class, struct ctf_type *type)
{
	static const char *const names[] = {
		[CTF_MAGIC] = "packet-magic-number",
		[CTF_UUID] = "metadata-stream-uuid",
		[CTF_STREAM_CLASS_ID] = "data-stream-class-id",
		[CTF_STREAM_ID] = "data-stream-id",
		[CTF_PACKET_SIZE] = "packet-total-length",
		[CTF_CONTENT_SIZE] = "packet-content-length",
		[CTF_TIMESTAMP] = "default-clock-timestamp",
		[CTF_END_TIMESTAMP] = "packet-end-default-clock-timestamp",
		[CTF_DISCARDED] = "discarded-event-record-counter-snapshot",
		[CTF_SEQUENCE] = "packet-sequence-number",
		[CTF_EVENT_ID] = "event-record-class-id",
		NULL,
	};
	json_object *roles = ctf_json_get(json, class, "roles", json_type_array);

	for (size_t i = 0; i < length_of(roles); i++)
		type->roles |= CTF_ROLE(
			choose(json, json_object_array_get_idx(roles, i), "a role", names));
}

static void parse_ranges(struct ctf_json *json, json_object *ranges, uint32_t member,
			 choice_list *choices)
{
	if (!length_of(ranges))
		ctf_json_fail(json, "a set of ranges is missing or empty");
	for (size_t i = 0; i < length_of(ranges); i++) {
		json_object *range = json_object_array_get_idx(ranges, i);
		json_object *low =
			length_of(range) == 2 ? json_object_array_get_idx(range, 0) : NULL;
		json_object *high = low ? json_object_array_get_idx(range, 1) : NULL;

		if (!json_object_is_type(low, json_type_int) ||
		    !json_object_is_type(high, json_type_int) ||
		    ctf_json_number(low) > ctf_json_number(high))
			ctf_json_fail(json, "a range must be two integers, the lower first");
		else
			vector_push(choices, (struct ctf_choice){ ctf_json_number(low),
								  ctf_json_number(high), member });
	}
}

/* An integer's mappings, or a bit map's flags, whose ranges are of bit numbers. */
static const struct labels *parse_labels(struct ctf_json *json, json_object *names, bool are_flags,
					 bool is_signed)
{
	struct arena *arena = &json->metadata->names;
	AUTO_FREE ctf_label_list list = { 0 };

	json_object_object_foreach(names, key, value)
	{
		AUTO_FREE choice_list ranges = { 0 };
		const char *name = arena_strdup(arena, key);
		uint64_t flags = 0;

		parse_ranges(json, value, 0, &ranges);
		vector_for_each(range, &ranges) {
			if (!are_flags)
				vector_push(&list, (struct label){ range->low, range->high, name });
			else if (range->low < 64)
				flags |= ctf_mask(min(range->high, (uint64_t)63) + 1) >>
					 range->low << range->low;
		}
		/* Any one of its bits sets a flag. */
		for (; flags; flags &= flags - 1)
			vector_push(&list, (struct label)LABEL(flags & -flags, name));
	}
	struct labels *labels = ctf_labels_new(arena, &list, is_signed);

	labels->kind = are_flags ? LABELS_FLAGS : LABELS_RANGES;
	return labels->count ? labels : NULL;
}

static struct ctf_type *parse_integer(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				      const char *suffix)
{
	struct ctf_type *type = ctf_type_new(&json->metadata->types, kind);
	bool is_map = !strcmp(suffix, "bit-map");
	json_object *names =
		ctf_json_get(json, class, is_map ? "flags" : "mappings", json_type_object);
	uint64_t base = ctf_json_unsigned(json, class, "preferred-display-base",
					  strncmp(suffix, "bit-", 4) ? 10 : 16);

	type->is_signed = !strcmp(suffix, "signed-integer");
	if (base == 16)
		type->display = DISPLAY_HEX;
	else if (base == 8)
		type->display = DISPLAY_OCTAL;
	else if (base == 2)
		type->display = DISPLAY_BINARY;
	else if (base != 10)
		ctf_json_fail(json, "a display base must be 2, 8, 10 or 16");
	if (names)
		type->labels = parse_labels(json, names, is_map, type->is_signed);
	parse_roles(json, class, type);
	return type;
}

static struct ctf_type *parse_fixed(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				    const char *suffix)
{
	struct ctf_type *type = parse_integer(json, class, kind, suffix);
	json_object *bit_order = json_object_object_get(class, "bit-order");
	bool big_endian = CHOOSE(json, require(json, class, "byte-order", json_type_string),
				 "a byte order", "little-endian", "big-endian");

	type->order = big_endian ? CTF_BIG_ENDIAN : CTF_LITTLE_ENDIAN;
	type->reversed = bit_order && big_endian != CHOOSE(json, bit_order, "a bit order",
							   "first-to-last", "last-to-first");
	type->alignment = parse_alignment(json, class, "alignment");
	type->bits = min(ctf_json_unsigned(json, class, "length", 0), (uint64_t)INT32_MAX);
	if (!type->bits)
		return ctf_json_fail(json, "a number needs a length of one bit or more");
	return ctf_fit_number(&json->metadata->types, type)
		       ?: ctf_json_fail(json, "a number of over 64 bits must be whole bytes");
}

static const struct ctf_path *parse_location(struct ctf_json *json, json_object *class,
					     const char *key)
{
	struct arena *arena = &json->metadata->types;
	json_object *location = require(json, class, key, json_type_object);
	json_object *names = require(json, location, "path", json_type_array);
	json_object *origin = json_object_object_get(location, "origin");
	struct ctf_path *path = arena_new(arena, struct ctf_path, 1);

	path->origin = !origin ? CTF_RELATIVE
			       : CHOOSE(json, origin, "a scope", "packet-header", "packet-context",
					"event-record-header", "event-record-common-context",
					"event-record-specific-context", "event-record-payload");
	path->names = arena_new(arena, const char *, length_of(names));
	for (size_t i = 0; i < length_of(names); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(names, i));

		/* A null element means "parent", so it cancels the name before it. */
		if (!name && path->count && path->names[path->count - 1])
			path->count--;
		else
			path->names[path->count++] = name ? arena_strdup(arena, name) : NULL;
	}
	return path->count ? path : ctf_json_fail(json, "the path of \"%s\" is empty", key);
}

static struct ctf_type *parse_text(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				   const char *suffix)
{
	struct ctf_type *type = ctf_type_new(&json->metadata->types, kind);
	json_object *encoding = json_object_object_get(class, "encoding");
	unsigned choice = !encoding ? 0
				    : CHOOSE(json, encoding, "an encoding", "utf-8", "utf-16be",
					     "utf-16le", "utf-32be", "utf-32le");

	type->unit = 1 << (choice + 1) / 2;
	type->order = choice % 2 ? CTF_BIG_ENDIAN : CTF_LITTLE_ENDIAN;
	return type;
}

static struct ctf_type *parse_blob(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				   const char *suffix)
{
	struct ctf_type *type = ctf_blob_new(&json->metadata->types);

	parse_roles(json, class, type);
	return type;
}

static struct ctf_type *parse_array(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				    const char *suffix)
{
	struct ctf_type *element =
		ctf_json_type(json, json_object_object_get(class, "element-field-class"));

	if (!element)
		return NULL;
	struct ctf_type *type = ctf_array_new(&json->metadata->types, element);

	type->alignment = max(type->alignment, parse_alignment(json, class, "minimum-alignment"));
	return type;
}

static void add_member(struct ctf_json *json, json_object *item, const char *name,
		       ctf_member_list *members)
{
	struct ctf_type *type = ctf_json_type(json, json_object_object_get(item, "field-class"));

	if (type)
		vector_push(members, (struct ctf_member){ name, name, type });
}

static struct ctf_type *parse_struct(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				     const char *suffix)
{
	json_object *items = ctf_json_get(json, class, "member-classes", json_type_array);
	struct ctf_type *type = ctf_type_new(&json->metadata->types, kind);
	AUTO_FREE ctf_member_list members = { 0 };
	CLEANUP(string_map_free) struct string_map names = { 0 };

	for (size_t i = 0; i < length_of(items) && !json->error; i++) {
		json_object *item = json_object_array_get_idx(items, i);
		const char *name = ctf_json_text(json, item, "name");
		struct string_entry *entry =
			name ? string_map_add(&names, name, strlen(name)) : NULL;

		if (!entry || entry->value)
			return ctf_json_fail(json, "each member needs a name of its own");
		entry->value = item;
		add_member(json, item, name, &members);
	}
	type->alignment = parse_alignment(json, class, "minimum-alignment");
	ctf_type_set_members(&json->metadata->types, type, members.items, members.count);
	return type;
}

static void add_options(struct ctf_json *json, json_object *class, ctf_member_list *members,
			choice_list *choices)
{
	json_object *options = require(json, class, "options", json_type_array);

	for (size_t i = 0; i < length_of(options) && !json->error; i++) {
		json_object *option = json_object_array_get_idx(options, i);

		add_member(json, option, ctf_json_text(json, option, "name"), members);
		parse_ranges(json, json_object_object_get(option, "selector-field-ranges"), i,
			     choices);
	}
}

static void add_optional_member(struct ctf_json *json, json_object *class, ctf_member_list *members,
				choice_list *choices)
{
	json_object *ranges = json_object_object_get(class, "selector-field-ranges");

	add_member(json, class, NULL, members);
	if (ranges)
		parse_ranges(json, ranges, 0, choices);
	else /* The selector is a boolean. */
		vector_push(choices, (struct ctf_choice){ 1, UINT64_MAX, 0 });
}

static struct ctf_type *parse_variant(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				      const char *suffix)
{
	struct arena *arena = &json->metadata->types;
	struct ctf_type *type = ctf_type_new(arena, kind);
	AUTO_FREE ctf_member_list members = { 0 };
	AUTO_FREE choice_list choices = { 0 };

	type->optional = !strcmp(suffix, "optional");
	if (type->optional)
		add_optional_member(json, class, &members, &choices);
	else
		add_options(json, class, &members, &choices);
	ctf_type_set_members(arena, type, members.items, members.count);
	type->choices = arena_copy(arena, choices.items, choices.count * sizeof(*choices.items));
	type->choice_count = choices.count;
	type->path = parse_location(json, class, "selector-field-location");
	return type;
}

/* The name of a field class is its @prefix and then its @suffix. */
static const struct class_kind {
	const char *prefix, *suffix;
	enum ctf_kind kind;
	struct ctf_type *(*parse)(struct ctf_json *json, json_object *class, enum ctf_kind kind,
				  const char *suffix);
} class_kinds[] = {
	{ "fixed-length-", "unsigned-integer", CTF_INTEGER, parse_fixed },
	{ "fixed-length-", "signed-integer", CTF_INTEGER, parse_fixed },
	{ "fixed-length-", "bit-array", CTF_INTEGER, parse_fixed },
	{ "fixed-length-", "bit-map", CTF_INTEGER, parse_fixed },
	{ "fixed-length-", "boolean", CTF_BOOL, parse_fixed },
	{ "fixed-length-", "floating-point-number", CTF_FLOAT, parse_fixed },
	{ "variable-length-", "unsigned-integer", CTF_VARINT, parse_integer },
	{ "variable-length-", "signed-integer", CTF_VARINT, parse_integer },
	{ "null-terminated-", "string", CTF_STRING, parse_text },
	{ "static-length-", "string", CTF_TEXT, parse_text },
	{ "dynamic-length-", "string", CTF_TEXT, parse_text },
	{ "static-length-", "blob", CTF_ARRAY, parse_blob },
	{ "dynamic-length-", "blob", CTF_ARRAY, parse_blob },
	{ "static-length-", "array", CTF_ARRAY, parse_array },
	{ "dynamic-length-", "array", CTF_ARRAY, parse_array },
	{ "", "structure", CTF_STRUCT, parse_struct },
	{ "", "variant", CTF_VARIANT, parse_variant },
	{ "", "optional", CTF_VARIANT, parse_variant },
};

static struct ctf_type *parse_class(struct ctf_json *json, json_object *class,
				    const struct class_kind *kind)
{
	struct ctf_type *type = kind->parse(json, class, kind->kind, kind->suffix);

	if (!type)
		return NULL;
	if (!strcmp(kind->prefix, "dynamic-length-"))
		type->path = parse_location(json, class, "length-field-location");
	if (!strcmp(kind->prefix, "static-length-") &&
	    require(json, class, "length", json_type_int))
		type->length = ctf_json_unsigned(json, class, "length", 0);
	if (type->depth > CTF_MAX_DEPTH)
		ctf_json_fail(json, "types nest deeper than the limit of %d", CTF_MAX_DEPTH);
	return json->error ? NULL : type;
}

struct ctf_type *ctf_json_type(struct ctf_json *json, json_object *class)
{
	if (json_object_is_type(class, json_type_string)) {
		const char *alias = json_object_get_string(class);
		const struct string_entry *entry =
			string_map_find(&json->aliases, alias, strlen(alias));

		return entry ? entry->value
			     : ctf_json_fail(json, "the alias \"%.80s\" is not defined", alias);
	}
	const char *name = json_object_get_string(require(json, class, "type", json_type_string));

	for (size_t i = 0; name && i < ARRAY_SIZE(class_kinds); i++) {
		const struct class_kind *kind = &class_kinds[i];
		size_t length = strlen(kind->prefix);

		if (!strncmp(name, kind->prefix, length) && !strcmp(name + length, kind->suffix))
			return parse_class(json, class, kind);
	}
	return ctf_json_fail(json, "\"%.80s\" is not a field class of CTF 2", name ?: "");
}
