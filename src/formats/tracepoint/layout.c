#include "formats/tracepoint/layout.h"

#include <event-parse.h>
#include <pthread.h>

#include "formats/scan.h"

/* No record is larger than a ring buffer's page, and no page than this. */
#define MAX_RECORD_SIZE (1 << 24)

#define DIGITS "0123456789"
#define NAME DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* libtraceevent's tokenizer keeps its state in globals. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_word_size(uint32_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The size of an array's element, from the name of its type. 0 if that does not tell. */
static uint32_t size_by_type(const char *type, uint32_t long_size)
{
	const struct {
		const char *part;
		uint32_t size;
	} hints[] = {
		{ "*", long_size },    { "long long", 8 },
		{ "long", long_size }, { "cpumask_t", long_size },
		{ "char", 1 },	       { "short", 2 },
		{ "64", 8 },	       { "32", 4 },
		{ "16", 2 },	       { "8", 1 },
		{ "int", 4 },
	};
	size_t length = strcspn(type, "[");

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		if (memmem(type, length, hints[i].part, strlen(hints[i].part)))
			return hints[i].size;
	return 0;
}

void layout_make_array(struct arena *arena, struct field *field, enum field_kind kind,
		       uint32_t element_size, enum field_display display)
{
	struct field *element = arena_new(arena, struct field, 1);

	*element = (struct field){ INTEGER_FIELD(NULL, kind, 0, element_size), .display = display,
				   .swapped = field->swapped };
	field->kind = FIELD_ARRAY;
	field->members = element;
	field->member_count = 1;
}

static void convert_array(const struct tracepoints *tracepoints, struct arena *arena,
			  const struct tep_format_field *from, struct field *field)
{
	uint32_t element = size_by_type(from->type, tracepoints->long_size);
	bool is_pointer = from->flags & TEP_FIELD_IS_POINTER;

	if (strstr(from->type, "char") && !strstr(from->type, "unsigned") && !is_pointer) {
		field->kind = FIELD_TEXT;
		return;
	}
	if (!element && from->arraylen)
		element = from->size / from->arraylen;
	if (!is_word_size(element) || (field->place == PLACE_INLINE && field->size & (element - 1)))
		element = 1;
	layout_make_array(arena, field, element > 1 ? field->kind : FIELD_UNSIGNED, element,
			  is_pointer ? DISPLAY_HEX : DISPLAY_DECIMAL);
}

static bool convert_field(const struct tracepoints *tracepoints, struct arena *arena,
			  const struct tep_format_field *from, struct field *field)
{
	if (!from->name || !from->type || from->offset < 0 || from->offset > MAX_RECORD_SIZE ||
	    from->size < 0 || from->size > MAX_RECORD_SIZE)
		return false;
	*field = (struct field){
		.name = arena_strdup(arena, from->name),
		.kind = from->flags & TEP_FIELD_IS_SIGNED ? FIELD_SIGNED : FIELD_UNSIGNED,
		.offset = from->offset,
		.size = from->size,
		.swapped = tracepoints->swapped,
	};
	if (from->flags & TEP_FIELD_IS_DYNAMIC) {
		if (from->size != sizeof(uint32_t))
			return false;
		field->place = from->flags & TEP_FIELD_IS_RELATIVE ? PLACE_REL_LOC : PLACE_DATA_LOC;
	} else if (!from->size) {
		field->place = PLACE_TAIL;
	}
	if (field->place != PLACE_INLINE || from->flags & TEP_FIELD_IS_ARRAY ||
	    !is_word_size(field->size)) {
		convert_array(tracepoints, arena, from, field);
		return true;
	}
	field->bits = 8 * field->size;
	/* A device's major and minor numbers can be told apart in hex. */
	if (from->flags & TEP_FIELD_IS_POINTER || !strcmp(from->type, "dev_t"))
		field->display = DISPLAY_HEX;
	return true;
}

static struct field *convert_fields(const struct tracepoints *tracepoints, struct arena *arena,
				    const struct tep_format *format)
{
	if (format->nr_fields < 0 || format->nr_fields > TRACEPOINT_MAX_FIELDS)
		return NULL;
	struct field *members = arena_new(arena, struct field, format->nr_fields);
	struct field *structure = scope_create(arena, 0, members, 0);

	for (const struct tep_format_field *from = format->fields; from; from = from->next)
		if (structure->member_count == (uint32_t)format->nr_fields ||
		    !convert_field(tracepoints, arena, from, &members[structure->member_count++]))
			return NULL;
	return structure;
}

static bool skip_word(const char **at, const char *word)
{
	*at = after_blanks(*at);
	return take_prefix(at, word);
}

static bool skip_any(const char **at, const char *characters)
{
	*at = after_blanks(*at);
	size_t length = strspn(*at, characters);

	*at += length;
	return length;
}

/* "char comm[16];", "__data_loc char[] name;", "void __attribute__((user)) * buffer;" */
static bool skip_declaration(const char **at)
{
	bool has_name = false;

	if (!skip_any(at, NAME))
		return false;
	for (;;) {
		if (skip_word(at, "__attribute__((")) {
			if (!skip_any(at, NAME) || !skip_word(at, "))"))
				return false;
			has_name = false;
		} else if (skip_any(at, NAME "*")) {
			has_name = true;
		} else {
			break;
		}
	}
	if (skip_word(at, "[")) {
		skip_any(at, NAME " ()+-*/<>=|&?:,.!~%^");
		if (!skip_word(at, "]"))
			return false;
		skip_any(at, NAME);
	}
	return has_name && skip_word(at, ";");
}

static bool skip_number(const char **at, const char *key)
{
	return skip_word(at, key) && skip_any(at, DIGITS) && skip_word(at, ";");
}

/* On lines that no kernel writes, libtraceevent leaks memory or follows a null pointer. */
static bool is_safe_to_parse(struct text text)
{
	for (const char *at = text.data; at < text.data + text.length;) {
		if (!skip_word(&at, "field:") || !skip_declaration(&at) ||
		    !skip_number(&at, "offset:") || !skip_number(&at, "size:"))
			return false;
		if (!skip_word(&at, "\n") && *at &&
		    (!skip_number(&at, "signed:") || (!skip_word(&at, "\n") && *at)))
			return false;
	}
	return true;
}

/* The library takes only whole formats, so the lines are wrapped in one that has nothing else. */
static struct field *parse_fields(const struct tracepoints *tracepoints, struct arena *arena,
				  struct text text)
{
	struct tep_event *event = NULL;
	struct field *structure = NULL;

	if (!is_safe_to_parse(text))
		return NULL;
	AUTO_FREE char *format = xasprintf("name: x\nID: 0\nformat:\n\n%.*s\nprint fmt: \"\"\n",
					   (int)text.length, text.data);

	pthread_mutex_lock(&parser_lock);
	tep_set_loglevel(TEP_LOG_NONE);
	struct tep_handle *parser = tep_alloc();

	if (parser && !tep_parse_format(parser, &event, format, strlen(format), "") && event &&
	    !(event->flags & TEP_EVENT_FL_FAILED))
		structure = convert_fields(tracepoints, arena, &event->format);
	tep_free(parser);
	pthread_mutex_unlock(&parser_lock);
	return structure;
}

struct field *layout_parse(struct tracepoints *tracepoints, struct arena *arena, struct text text,
			   struct field *structure)
{
	struct string_entry *known =
		string_map_add(&tracepoints->field_lists, text.data, text.length);

	known->value = known->value ?: parse_fields(tracepoints, arena, text);
	if (!known->value)
		return NULL;
	*structure = *(struct field *)known->value;
	struct field *members =
		arena_copy(arena, structure->members, structure->member_count * sizeof(*members));

	structure->members = members;
	return members;
}
