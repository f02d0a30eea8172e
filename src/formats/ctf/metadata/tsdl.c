/* TSDL's blocks: trace, env, clock, stream and event. */
#include <inttypes.h>
#include <stdio.h>

#include "formats/ctf/metadata/tsdl_parser.h"

/* Takes "name = value;" if @type is NULL, and otherwise "name := type;". */
typedef void block_entry(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			 struct ctf_type *type, void *block);

static bool at_compound_type(const struct tsdl_lexer *lexer)
{
	return tsdl_at_word(lexer, "struct") || tsdl_at_word(lexer, "enum") ||
	       tsdl_at_word(lexer, "variant");
}

static void parse_block(struct tsdl_parser *parser, block_entry *take, void *block)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	struct tsdl_scope scope = { 0 };

	tsdl_enter(parser, &scope);
	tsdl_expect(lexer, '{');
	while (!lexer->error && !tsdl_accept(lexer, '}')) {
		struct tsdl_attribute it = { .text = "" };
		struct ctf_type *type = NULL;

		if (tsdl_accept_definition(parser))
			continue;
		if (at_compound_type(lexer))
			tsdl_parse_type(parser);
		else if (tsdl_parse_dotted_name(parser, it.name) &&
			 tsdl_accept(lexer, TOKEN_TYPE_ASSIGN))
			type = tsdl_parse_type(parser);
		else
			tsdl_parse_value(parser, &it);
		if (take && *it.name && !lexer->error)
			take(parser, &it, type, block);
		tsdl_expect(lexer, ';');
	}
	tsdl_leave(parser);
	if (lexer->token != ';')
		tsdl_unexpected(lexer, "\";\"");
}

static struct ctf_type *scope_type(struct tsdl_parser *parser, const struct tsdl_attribute *it,
				   struct ctf_type *type)
{
	if (type && type->kind == CTF_STRUCT)
		return type;
	return tsdl_fail(&parser->lexer, "\"%s\" must be a structure", it->name);
}

/* Returns the text, in lower case. */
static const char *parse_uuid(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			      uint8_t uuid[static CTF_UUID_SIZE])
{
	static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
	static const char digits[] = "0123456789abcdef";
	char text[sizeof(shape)] = "";
	size_t i = 0;

	for (size_t nibble = 0; shape[i] && it->text[i]; i++) {
		text[i] = (char)(it->text[i] >= 'A' ? it->text[i] | 0x20 : it->text[i]);
		const char *digit = strchr(digits, text[i]);

		if (shape[i] == '-' ? text[i] != '-' : !digit)
			break;
		if (digit) {
			uuid[nibble / 2] = uuid[nibble / 2] << 4 | (digit - digits);
			nibble++;
		}
	}
	if (shape[i] || it->text[i])
		return tsdl_fail(&parser->lexer, "the UUID is malformed");
	return arena_strdup(&parser->metadata->names, text);
}

static void trace_entry(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			struct ctf_type *type, void *block)
{
	struct ctf_metadata *metadata = block;

	if (tsdl_is(it, "major") || tsdl_is(it, "minor")) {
		tsdl_unsigned(parser, it);
	} else if (tsdl_is(it, "byte_order")) {
		metadata->order = tsdl_order(parser, it);
	} else if (tsdl_is(it, "uuid")) {
		metadata->identity = parse_uuid(parser, it, metadata->uuid);
		metadata->has_uuid = true;
	} else if (tsdl_is(it, "packet.header")) {
		metadata->packet_header = scope_type(parser, it, type);
	}
}

static void environment_entry(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			      struct ctf_type *type, void *block)
{
	char number[24];

	snprintf(number, sizeof(number), "%s%" PRIu64, it->number < 0 ? "-" : "",
		 (uint64_t)(it->number < 0 ? -it->number : it->number));
	ctf_set_environment(block, it->name, it->kind == TOKEN_NUMBER ? number : it->text);
}

static void clock_entry(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			struct ctf_type *type, void *block)
{
	struct ctf_clock_declaration *clock = block;

	if (tsdl_is(it, "name"))
		clock->id = clock->name = tsdl_text(parser, it);
	else if (tsdl_is(it, "uuid"))
		clock->uuid = parse_uuid(parser, it, (uint8_t[CTF_UUID_SIZE]){ 0 });
	else if (tsdl_is(it, "freq"))
		clock->hz = tsdl_unsigned(parser, it);
	else if (tsdl_is(it, "offset_s"))
		clock->offset_seconds = tsdl_signed(parser, it);
	else if (tsdl_is(it, "offset"))
		clock->offset_cycles = tsdl_signed(parser, it);
	else if (tsdl_is(it, "absolute"))
		clock->is_absolute = tsdl_boolean(parser, it);
}

static void stream_entry(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			 struct ctf_type *type, void *block)
{
	struct ctf_stream_declaration *stream = block;

	if (tsdl_is(it, "id"))
		stream->id = tsdl_unsigned(parser, it);
	else if (tsdl_is(it, "packet.context"))
		stream->packet_context = scope_type(parser, it, type);
	else if (tsdl_is(it, "event.header"))
		stream->event_header = scope_type(parser, it, type);
	else if (tsdl_is(it, "event.context"))
		stream->common_context = scope_type(parser, it, type);
}

static void event_entry(struct tsdl_parser *parser, const struct tsdl_attribute *it,
			struct ctf_type *type, void *block)
{
	struct ctf_event_declaration *event = block;

	if (tsdl_is(it, "name")) {
		event->name = tsdl_text(parser, it);
	} else if (tsdl_is(it, "id")) {
		event->id = tsdl_unsigned(parser, it);
	} else if (tsdl_is(it, "stream_id")) {
		event->stream_id = tsdl_unsigned(parser, it);
		event->has_stream_id = true;
	} else if (tsdl_is(it, "context")) {
		event->context = scope_type(parser, it, type);
	} else if (tsdl_is(it, "fields")) {
		event->payload = scope_type(parser, it, type);
	}
}

static void parse_trace(struct tsdl_parser *parser)
{
	if (parser->metadata->order)
		tsdl_fail(&parser->lexer, "there is a second trace block");
	parse_block(parser, trace_entry, parser->metadata);
	if (!parser->metadata->order)
		tsdl_fail(&parser->lexer, "the trace block needs a byte_order of le or be");
}

static void parse_clock(struct tsdl_parser *parser)
{
	struct ctf_clock_declaration clock = { .hz = CTF_GIGA };

	parse_block(parser, clock_entry, &clock);
	if (!clock.name || !clock.hz)
		tsdl_fail(&parser->lexer, "a clock needs a name, and a frequency above zero");
	if (!parser->lexer.error)
		vector_push(&parser->metadata->clocks, clock);
}

static void parse_stream(struct tsdl_parser *parser)
{
	struct ctf_stream_declaration stream = { .offset = tsdl_offset(&parser->lexer) };

	parse_block(parser, stream_entry, &stream);
	if (!parser->lexer.error)
		vector_push(&parser->metadata->streams, stream);
}

static void parse_event(struct tsdl_parser *parser)
{
	struct ctf_event_declaration event = { .offset = tsdl_offset(&parser->lexer) };

	parse_block(parser, event_entry, &event);
	if (!parser->lexer.error)
		vector_push(&parser->metadata->events, event);
}

/* As in C's grammar, one declaration may have several type specifiers. */
static void parse_declarations(struct tsdl_parser *parser)
{
	do
		tsdl_parse_type(parser);
	while (at_compound_type(&parser->lexer));
}

static void parse_statement(struct tsdl_parser *parser)
{
	struct tsdl_lexer *lexer = &parser->lexer;

	if (tsdl_accept_definition(parser))
		return;
	if (tsdl_accept_word(lexer, "event"))
		parse_event(parser);
	else if (tsdl_accept_word(lexer, "stream"))
		parse_stream(parser);
	else if (tsdl_accept_word(lexer, "trace"))
		parse_trace(parser);
	else if (tsdl_accept_word(lexer, "clock"))
		parse_clock(parser);
	else if (tsdl_accept_word(lexer, "env"))
		parse_block(parser, environment_entry, parser->metadata);
	else if (tsdl_accept_word(lexer, "callsite"))
		parse_block(parser, NULL, NULL);
	else
		parse_declarations(parser);
	tsdl_expect(lexer, ';');
}

static bool starts_block(const char *at)
{
	return at[-1] == '\n' && (!strncmp(at, "event {", 7) || !strncmp(at, "stream {", 8));
}

/*
 * Once the trace and a stream are declared, a faulty block is only left out. Skips to the next
 * block, which tracers start on a new line. Returns false if parsing should stop.
 */
static bool recover(struct tsdl_parser *parser, const char *statement)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	struct ctf_metadata *metadata = parser->metadata;
	const char *at = max(lexer->start, statement + 1);

	if (!metadata->order || !(metadata->streams.count || metadata->events.count) ||
	    !strncmp(statement, "clock", 5))
		return false;
	vector_push(&metadata->faults, lexer->error);
	if (ctf_has_too_many_faults(metadata))
		at = lexer->end;
	while (at < lexer->end && !starts_block(at))
		at++;
	lexer->error = NULL;
	lexer->next = min(at, lexer->end);
	tsdl_advance(lexer);
	return true;
}

struct error *ctf_parse_tsdl(struct ctf_metadata *metadata, const char *text)
{
	struct tsdl_parser parser = {
		.lexer = { .metadata = metadata,
			   .text = text,
			   .end = text + metadata->size,
			   .start = text,
			   .next = text },
		.metadata = metadata,
	};
	struct tsdl_lexer *lexer = &parser.lexer;
	struct tsdl_scope scope = { 0 };

	metadata->version = 1;
	if (!strncmp(text, "\xef\xbb\xbf", 3))
		lexer->next += 3;
	tsdl_enter(&parser, &scope);
	tsdl_advance(lexer);
	while (lexer->token != TOKEN_END || lexer->error) {
		const char *statement = lexer->start;

		parse_statement(&parser);
		if (lexer->error && !recover(&parser, statement))
			break;
	}
	if (!metadata->order)
		tsdl_fail(lexer, "the metadata has no trace block");
	tsdl_leave(&parser);
	buffer_free(&parser.words);
	buffer_free(&lexer->string);
	return lexer->error;
}
