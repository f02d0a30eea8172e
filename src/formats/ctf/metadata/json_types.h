/* CTF 2's field classes, and the checked access to JSON that all of its metadata needs. */
#pragma once

#include <json.h>

#include "formats/ctf/metadata/metadata.h"

/* Only the first error is kept. A function that fails returns NULL or its fallback. */
struct ctf_json {
	struct ctf_metadata *metadata;
	struct string_map aliases; /* To types. */
	struct error *error;
};

PRINTF(2, 3) void *ctf_json_fail(struct ctf_json *json, const char *format, ...);

/* NULL if @object lacks the key. A value of another type is an error. */
json_object *ctf_json_get(struct ctf_json *json, json_object *object, const char *key,
			  json_type type);
/* The copy lives as long as the metadata. */
const char *ctf_json_text(struct ctf_json *json, json_object *object, const char *key);
uint64_t ctf_json_unsigned(struct ctf_json *json, json_object *object, const char *key,
			   uint64_t fallback);
/* Returns a JSON integer, whether it is signed or unsigned. */
__int128 ctf_json_number(json_object *value);

/* Parses a field class, or looks up the name of an alias. */
struct ctf_type *ctf_json_type(struct ctf_json *json, json_object *class);
