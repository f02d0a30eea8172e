/* JSON Lines. An object may also take several lines, or stand in one array with the others. */
#include <json.h>

#include "formats/log/log.h"

static const char between_objects[] = " \t[],\36";

static bool recognize(const struct input *input)
{
	AUTO_LINES lines = { input->file };
	struct line line;

	while (lines_next(&lines, &line) && line.number <= OPENING_LINES &&
	       line.offset < INPUT_HEAD_SIZE) {
		const char *text = line.text + strspn(line.text, between_objects);

		if (*text == '{' && strchr("\"}", text[1 + strspn(text + 1, " \t")]))
			return true;
		/* The first line may be the end of one that was cut, or a title. */
		if (!is_remark(text) && line.number > 1)
			break;
	}
	return false;
}

struct json_reader {
	struct log *log;
	struct json_tokener *tokener;
	size_t object_size; /* So far; 0 between objects. */
	struct buffer key, bytes;
};

/* The journal gives text that is not UTF-8, or has control characters, as an array of bytes. */
static bool gather_bytes(struct json_object *array, struct buffer *bytes)
{
	bytes->size = 0;
	for (size_t i = 0; i < json_object_array_length(array); i++) {
		struct json_object *item = json_object_array_get_idx(array, i);

		if (!json_object_is_type(item, json_type_int))
			return false;
		buffer_add_char(bytes, (char)json_object_get_int(item));
	}
	return true;
}

/* Returns the kind of cell for any JSON type except a string or an object. */
static enum cell_kind kind_of(enum json_type type)
{
	if (type == json_type_array)
		return CELL_TEXT;
	return type == json_type_boolean ? CELL_BOOL : CELL_NUMBER;
}

static void add_value(struct json_reader *reader, struct json_object *value)
{
	struct log *log = reader->log;
	const char *key = buffer_text(&reader->key), *text;
	struct log_column *column =
		log->is_journal ? journal_column(log, key) : log_column(log, key, key, true);
	enum json_type type = json_object_get_type(value);
	size_t length;

	if (type == json_type_string) {
		log_add_cell(log, column, CELL_STRING, json_object_get_string(value),
			     json_object_get_string_len(value));
	} else if (log->is_journal && type == json_type_array &&
		   gather_bytes(value, &reader->bytes)) {
		log_add_cell(log, column, CELL_TEXT, reader->bytes.data, reader->bytes.size);
	} else {
		/* A double gives back its text as written, so a time keeps every digit. */
		text = json_object_to_json_string_length(
			value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &length);
		log_add_cell(log, column, kind_of(type), text, length);
	}
}

/* The tokener limits the depth. */
static void add_members(struct json_reader *reader, struct json_object *object)
{
	size_t prefix = reader->key.size;
	struct json_object_iter member;

	json_object_object_foreachC(object, member)
	{
		reader->key.size = prefix;
		buffer_add(&reader->key, member.key, strnlen(member.key, 200));
		if (json_object_is_type(member.val, json_type_object)) {
			buffer_add_char(&reader->key, '.');
			add_members(reader, member.val);
		} else if (member.val) {
			add_value(reader, member.val);
		}
	}
}

static void add_row(struct json_reader *reader, struct json_object *object)
{
	struct log *log = reader->log;

	if (!log->columns.count && json_object_object_get_ex(object, JOURNAL_DATE_KEY, NULL))
		journal_begin(log);
	reader->key.size = 0;
	add_members(reader, object);
	log_end_row(log);
}

static void end_object(struct json_reader *reader)
{
	json_tokener_reset(reader->tokener);
	reader->object_size = 0;
}

/* Returns what follows the object on its line, or NULL if there is no more to read there. */
static const char *read_object(struct json_reader *reader, const char *text, const char *end)
{
	struct json_object *object =
		json_tokener_parse_ex(reader->tokener, text, (int)(end - text));
	enum json_tokener_error error = json_tokener_get_error(reader->tokener);
	const char *rest = object ? text + json_tokener_get_parse_end(reader->tokener) : NULL;

	if (error == json_tokener_continue) {
		reader->object_size += end - text;
		return NULL;
	}
	if (object)
		add_row(reader, object);
	else
		log_complain(reader->log, NOTE_DAMAGE, "not JSON: %s",
			     json_tokener_error_desc(error));
	json_object_put(object);
	end_object(reader);
	return rest;
}

static void read_line(struct json_reader *reader, const struct line *line)
{
	const char *text = line->text, *end = text + line->length;
	struct log *log = reader->log;

	/* The inner lines of an object are indented. */
	if (reader->object_size && *text == '{') {
		log_complain(log, NOTE_DAMAGE, "an object is cut short");
		end_object(reader);
	}
	if (!reader->object_size)
		log_begin_row(log, line);
	if (line->is_too_long || reader->object_size > MAX_LINE_SIZE) {
		log_complain(
			log, NOTE_DAMAGE,
			"a line or an object is longer than the limit of %d bytes (jq -c '.[]' splits an array)",
			MAX_LINE_SIZE);
		end_object(reader);
		return;
	}
	if (reader->object_size)
		text = read_object(reader, text, end);
	while (text && !log->failure && !is_remark(text += strspn(text, between_objects))) {
		log_begin_row(log, line);
		if (*text != '{') {
			log_complain(log, NOTE_DAMAGE, "\"%.40s\" is not a JSON object", text);
			return;
		}
		text = read_object(reader, text, end);
	}
}

static void read_json(struct log *log)
{
	struct json_reader reader = { log, json_tokener_new() };
	AUTO_LINES lines = { log->input->file };
	struct line line;

	while (log_next_line(log, &lines, &line))
		read_line(&reader, &line);
	if (reader.object_size)
		log_complain(log, NOTE_DAMAGE, "an object is cut short");
	json_tokener_free(reader.tokener);
	buffer_free(&reader.key);
	buffer_free(&reader.bytes);
}

const struct log_syntax json_syntax = { "jsonl", recognize, read_json };
