/* CTF 2's metadata: JSON fragments, each after the byte 0x1e. */
#include <inttypes.h>

#include "formats/ctf/metadata/json_types.h"

/* Each level of types is up to three of JSON. */
#define MAX_JSON_DEPTH (3 * CTF_MAX_DEPTH + 16)

static struct ctf_type *parse_scope(struct ctf_json *json, json_object *fragment, const char *key)
{
	json_object *class = json_object_object_get(fragment, key);
	struct ctf_type *type = class ? ctf_json_type(json, class) : NULL;

	if (type && type->kind != CTF_STRUCT)
		return ctf_json_fail(json, "\"%s\" must be a structure", key);
	return type;
}

static void parse_uuid(struct ctf_json *json, json_object *bytes)
{
	struct ctf_metadata *metadata = json->metadata;
	AUTO_BUFFER text = { 0 };

	if (json_object_array_length(bytes) != CTF_UUID_SIZE) {
		ctf_json_fail(json, "the UUID is malformed");
		return;
	}
	for (size_t i = 0; i < CTF_UUID_SIZE; i++) {
		metadata->uuid[i] = json_object_get_int(json_object_array_get_idx(bytes, i));
		buffer_printf(&text, "%02x", metadata->uuid[i]);
	}
	metadata->has_uuid = true;
	metadata->identity = arena_strdup(&metadata->names, buffer_text(&text));
}

static void parse_preamble(struct ctf_json *json, json_object *fragment, uint64_t offset)
{
	json_object *uuid = ctf_json_get(json, fragment, "uuid", json_type_array);
	json_object *extensions = ctf_json_get(json, fragment, "extensions", json_type_object);

	json->metadata->version = 2;
	if (ctf_json_unsigned(json, fragment, "version", 0) != 2)
		ctf_json_fail(json, "the preamble is not of version 2");
	if (extensions && json_object_object_length(extensions))
		ctf_json_fail(json, "the trace needs an extension of CTF 2, and Weft has none");
	if (uuid)
		parse_uuid(json, uuid);
}

static void parse_alias(struct ctf_json *json, json_object *fragment, uint64_t offset)
{
	const char *name = ctf_json_text(json, fragment, "name");
	struct ctf_type *type =
		ctf_json_type(json, json_object_object_get(fragment, "field-class"));

	if (!name || string_map_find(&json->aliases, name, strlen(name)))
		ctf_json_fail(json, "each alias needs a name of its own");
	else if (type)
		string_map_add(&json->aliases, name, strlen(name))->value = type;
}

static void parse_trace(struct ctf_json *json, json_object *fragment, uint64_t offset)
{
	struct ctf_metadata *metadata = json->metadata;
	json_object *environment = ctf_json_get(json, fragment, "environment", json_type_object);
	const char *uid = ctf_json_text(json, fragment, "uid");

	if (uid)
		metadata->identity = arena_printf(&metadata->names, "%s\n%s\n%s", uid,
						  ctf_json_text(json, fragment, "namespace") ?: "",
						  ctf_json_text(json, fragment, "name") ?: "");
	metadata->packet_header = parse_scope(json, fragment, "packet-header-field-class");
	if (!environment)
		return;
	json_object_object_foreach(environment, name, value)
		ctf_set_environment(metadata, name, json_object_get_string(value) ?: "");
}

static void parse_clock(struct ctf_json *json, json_object *fragment, uint64_t offset)
{
	json_object *from_origin =
		ctf_json_get(json, fragment, "offset-from-origin", json_type_object);
	json_object *origin = json_object_object_get(fragment, "origin");
	struct ctf_clock_declaration clock = {
		.id = ctf_json_text(json, fragment, "id"),
		.uuid = ctf_json_text(json, fragment, "uid"),
		.hz = ctf_json_unsigned(json, fragment, "frequency", 0),
		.offset_seconds =
			ctf_json_number(ctf_json_get(json, from_origin, "seconds", json_type_int)),
		.offset_cycles = ctf_json_unsigned(json, from_origin, "cycles", 0),
		.is_absolute = origin && !strcmp(json_object_get_string(origin), "unix-epoch"),
	};

	clock.name = ctf_json_text(json, fragment, "name") ?: clock.id;
	if (!clock.id || !clock.hz)
		ctf_json_fail(json, "a clock needs an id, and a frequency above zero");
	if (!json->error)
		vector_push(&json->metadata->clocks, clock);
}

static void parse_stream(struct ctf_json *json, json_object *fragment, uint64_t offset)
{
	struct ctf_stream_declaration stream = {
		.id = ctf_json_unsigned(json, fragment, "id", 0),
		.offset = offset,
		.clock = ctf_json_text(json, fragment, "default-clock-class-id"),
		.packet_context = parse_scope(json, fragment, "packet-context-field-class"),
		.event_header = parse_scope(json, fragment, "event-record-header-field-class"),
		.common_context =
			parse_scope(json, fragment, "event-record-common-context-field-class"),
	};

	if (!json->error)
		vector_push(&json->metadata->streams, stream);
}

static void parse_event(struct ctf_json *json, json_object *fragment, uint64_t offset)
{
	struct ctf_event_declaration event = {
		.name = ctf_json_text(json, fragment, "name"),
		.id = ctf_json_unsigned(json, fragment, "id", 0),
		.stream_id = ctf_json_unsigned(json, fragment, "data-stream-class-id", 0),
		.offset = offset,
		.has_stream_id = true,
		.context = parse_scope(json, fragment, "specific-context-field-class"),
		.payload = parse_scope(json, fragment, "payload-field-class"),
	};

	if (!json->error)
		vector_push(&json->metadata->events, event);
}

static void parse_fragment(struct ctf_json *json, json_object *fragment, uint64_t offset)
{
	static const struct {
		const char *type;
		void (*parse)(struct ctf_json *json, json_object *fragment, uint64_t offset);
	} kinds[] = {
		{ "preamble", parse_preamble },	       { "field-class-alias", parse_alias },
		{ "trace-class", parse_trace },	       { "clock-class", parse_clock },
		{ "data-stream-class", parse_stream }, { "event-record-class", parse_event },
	};
	const char *type =
		json_object_get_string(ctf_json_get(json, fragment, "type", json_type_string))
			?: "";
	size_t i = 0;

	while (i < ARRAY_SIZE(kinds) && strcmp(kinds[i].type, type) != 0)
		i++;
	if (i == ARRAY_SIZE(kinds))
		ctf_json_fail(json, "\"%.80s\" is not a fragment of CTF 2", type);
	else if ((kinds[i].parse == parse_preamble) != !json->metadata->version)
		ctf_json_fail(json, "the first fragment, and no other, must be the preamble");
	else
		kinds[i].parse(json, fragment, offset);
}

static struct error *parse_text(struct ctf_json *json, json_tokener *tokener, const char *text,
				size_t size, uint64_t offset)
{
	json_tokener_reset(tokener);
	json_object *fragment = json_tokener_parse_ex(tokener, text, (int)size);
	enum json_tokener_error status = json_tokener_get_error(tokener);

	json->error = NULL;
	if (status == json_tokener_continue)
		ctf_json_fail(json, "a fragment is cut short");
	else if (status)
		ctf_json_fail(json, "a fragment is not JSON: %s", json_tokener_error_desc(status));
	else
		parse_fragment(json, fragment, offset);
	json_object_put(fragment);
	return error_prefix(json->error, "%s: offset %" PRIu64, json->metadata->path, offset);
}

struct error *ctf_parse_json(struct ctf_metadata *metadata, const char *text)
{
	struct ctf_json json = { .metadata = metadata };
	json_tokener *tokener = json_tokener_new_ex(MAX_JSON_DEPTH);
	const char *end = text + metadata->size, *at = strchr(text, '\x1e');
	struct error *error = NULL;

	if (!tokener)
		return error_errno("%s", metadata->path);
	metadata->order = CTF_LITTLE_ENDIAN;
	for (const char *next; at < end && !error; at = next) {
		next = memchr(at + 1, '\x1e', end - at - 1) ?: end;
		if (at + 1 + strspn(at + 1, " \t\r\n") == next)
			continue;
		error = parse_text(&json, tokener, at + 1, next - at - 1,
				   ctf_file_offset(metadata, at - text));
		/* Once a stream class is declared, a faulty fragment is only left out. */
		if (error && metadata->streams.count) {
			vector_push(&metadata->faults, error);
			next = ctf_has_too_many_faults(metadata) ? end : next;
			error = NULL;
		}
	}
	json_tokener_free(tokener);
	string_map_free(&json.aliases);
	if (!error && !metadata->version)
		return error_at(metadata->path, 0, "the metadata has no preamble");
	return error;
}
