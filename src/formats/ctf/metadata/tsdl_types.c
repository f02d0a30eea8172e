/* TSDL's compound types, declarators and type names. */
#include "formats/ctf/metadata/tsdl_parser.h"

static struct ctf_type *parse_specifier(struct tsdl_parser *parser, bool before_declarator);

void tsdl_enter(struct tsdl_parser *parser, struct tsdl_scope *scope)
{
	scope->outer = parser->scope;
	parser->scope = scope;
}

void tsdl_leave(struct tsdl_parser *parser)
{
	struct tsdl_scope *scope = parser->scope;

	parser->scope = scope->outer;
	string_map_free(&scope->types);
	string_map_free(&scope->fields);
	vector_free(&scope->members);
}

static void *look_up(const struct string_map *map, const char *name)
{
	const struct string_entry *entry = string_map_find(map, name, strlen(name));

	return entry ? entry->value : NULL;
}

static struct ctf_type *find_type(struct tsdl_parser *parser, const char *name)
{
	for (const struct tsdl_scope *scope = parser->scope; scope; scope = scope->outer) {
		struct ctf_type *type = look_up(&scope->types, name);

		if (type)
			return type;
	}
	return tsdl_fail(&parser->lexer, "the type \"%.80s\" is not defined", name);
}

/* Passes @type through. Does nothing without a @name. */
static struct ctf_type *define_type(struct tsdl_parser *parser, const char *name,
				    struct ctf_type *type)
{
	if (!name || !type)
		return type;
	struct string_entry *entry = string_map_add(&parser->scope->types, name, strlen(name));

	if (entry->value)
		return tsdl_fail(&parser->lexer, "the type \"%.80s\" is defined twice", name);
	entry->value = type;
	return type;
}

/* Returns the field in scope that a path of one name refers to. NULL for any other path. */
static const struct ctf_type *visible_field(const struct tsdl_parser *parser,
					    const struct ctf_path *path)
{
	if (path->origin != CTF_NEAREST || path->count != 1)
		return NULL;
	for (const struct tsdl_scope *scope = parser->scope; scope; scope = scope->outer) {
		const struct ctf_type *type = look_up(&scope->fields, path->names[0]);

		if (type && !scope->is_variant)
			return type;
	}
	return NULL;
}

static struct ctf_type *check_depth(struct tsdl_parser *parser, struct ctf_type *type)
{
	if (parser->depth <= CTF_MAX_DEPTH && (!type || type->depth <= CTF_MAX_DEPTH))
		return type;
	return tsdl_fail(&parser->lexer, "types nest deeper than the limit of %d", CTF_MAX_DEPTH);
}

static const char *parse_identifier(struct tsdl_parser *parser)
{
	struct tsdl_lexer *lexer = &parser->lexer;

	if (lexer->token != TOKEN_NAME || tsdl_at_keyword(lexer) || tsdl_at_c_type(lexer))
		return tsdl_unexpected(lexer, "a name that is not a keyword");
	char *name = arena_strndup(&parser->metadata->names, lexer->start, tsdl_length(lexer));

	tsdl_advance(lexer);
	return name;
}

/* "struct NAME", if a name comes next. */
static const char *parse_tag_name(struct tsdl_parser *parser, const char *keyword)
{
	const char *name = parser->lexer.token == TOKEN_NAME ? parse_identifier(parser) : NULL;

	return name ? arena_printf(&parser->metadata->types, "%s %s", keyword, name) : NULL;
}

static struct ctf_path *split_path(struct arena *arena, enum ctf_scope origin, const char *dotted)
{
	struct ctf_path *path = arena_new(arena, struct ctf_path, 1);
	char *rest = arena_strdup(arena, dotted);

	path->origin = origin;
	path->names = arena_new(arena, const char *, strlen(dotted) / 2 + 1);
	while (rest)
		path->names[path->count++] = strsep(&rest, ".");
	return path;
}

static const struct ctf_path *path_from_text(struct tsdl_parser *parser, const char *text)
{
	static const char *const prefixes[CTF_SCOPE_COUNT] = {
		"trace.packet.header.",	 "stream.packet.context.", "stream.event.header.",
		"stream.event.context.", "event.context.",	   "event.fields.",
	};
	struct arena *arena = &parser->metadata->types;

	for (enum ctf_scope scope = 0; scope < CTF_SCOPE_COUNT; scope++)
		if (!strncmp(text, prefixes[scope], strlen(prefixes[scope])))
			return split_path(arena, scope, text + strlen(prefixes[scope]));
	return split_path(arena, CTF_NEAREST, text);
}

/* Inside the brackets: a number, a field, or an entry of the environment. */
static void parse_length(struct tsdl_parser *parser, struct ctf_type *array)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	char text[TSDL_NAME_SIZE];

	if (lexer->token == TOKEN_NUMBER) {
		array->length = tsdl_parse_number(parser);
	} else if (lexer->token != TOKEN_NAME) {
		tsdl_unexpected(lexer, "a length");
	} else if (tsdl_parse_dotted_name(parser, text)) {
		const char *value = strncmp(text, "env.", 4)
					    ? NULL
					    : ctf_environment(parser->metadata, text + 4);

		if (value)
			array->length = strtoull(value, NULL, 10);
		else
			array->path = path_from_text(parser, text);
	}
}

/* Parses any array brackets after a name. The first pair is the outermost array. */
static struct ctf_type *parse_dimensions(struct tsdl_parser *parser, struct ctf_type *element)
{
	struct arena *arena = &parser->metadata->types;
	struct ctf_type bounds = { 0 };

	if (!element || !tsdl_accept(&parser->lexer, '['))
		return element;
	parse_length(parser, &bounds);
	tsdl_expect(&parser->lexer, ']');
	parser->depth++;
	element = parse_dimensions(parser, check_depth(parser, element));
	parser->depth--;
	if (!element)
		return NULL;
	bool is_text = element->kind == CTF_INTEGER && element->unit && element->bits == 8 &&
		       element->alignment == 8;
	struct ctf_type *array =
		is_text ? ctf_type_new(arena, CTF_TEXT) : ctf_array_new(arena, element);

	array->length = bounds.length;
	array->path = bounds.path;
	return check_depth(parser, array);
}

static void add_word(struct tsdl_parser *parser)
{
	if (parser->words.size)
		buffer_add_char(&parser->words, ' ');
	buffer_add(&parser->words, parser->lexer.start, tsdl_length(&parser->lexer));
	tsdl_advance(&parser->lexer);
}

/* "uint8_t", "unsigned long" or "void *", until the next use of @parser->words. */
static const char *parse_type_name(struct tsdl_parser *parser, bool before_declarator)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	bool has_type = false;

	parser->words.size = 0;
	while (lexer->token == TOKEN_NAME && !tsdl_at_keyword(lexer)) {
		if (has_type && before_declarator && !tsdl_at_c_type(lexer))
			break;
		has_type |= !tsdl_at_word(lexer, "const");
		add_word(parser);
	}
	if (!has_type)
		return tsdl_unexpected(lexer, "a type");
	while (lexer->token == '*' || tsdl_at_word(lexer, "const"))
		add_word(parser);
	return buffer_text(&parser->words);
}

static void parse_typealias(struct tsdl_parser *parser)
{
	struct ctf_type *type = parse_dimensions(parser, tsdl_parse_type(parser));

	if (!tsdl_accept(&parser->lexer, TOKEN_TYPE_ASSIGN))
		tsdl_unexpected(&parser->lexer, "\":=\"");
	define_type(parser, parse_type_name(parser, false), type);
}

static void parse_typedef(struct tsdl_parser *parser)
{
	struct ctf_type *base = parse_specifier(parser, true);

	do {
		const char *name = parse_identifier(parser);
		struct ctf_type *type = parse_dimensions(parser, base);
		const struct ctf_path *path = type && type != base ? type->path : NULL;

		if (path && path->origin == CTF_NEAREST && path->count == 1 &&
		    !visible_field(parser, path))
			tsdl_fail(&parser->lexer, "the length \"%s\" is not an earlier field",
				  path->names[0]);
		define_type(parser, name, type);
	} while (tsdl_accept(&parser->lexer, ','));
}

bool tsdl_accept_definition(struct tsdl_parser *parser)
{
	if (tsdl_accept_word(&parser->lexer, "typealias"))
		parse_typealias(parser);
	else if (tsdl_accept_word(&parser->lexer, "typedef"))
		parse_typedef(parser);
	else
		return false;
	tsdl_expect(&parser->lexer, ';');
	return true;
}

static void add_member(struct tsdl_parser *parser, const char *spelling, struct ctf_type *type)
{
	struct tsdl_scope *scope = parser->scope;
	struct string_entry *entry = string_map_add(&scope->fields, spelling, strlen(spelling));

	if (entry->value)
		tsdl_fail(&parser->lexer, "two fields are named \"%.80s\"", spelling);
	entry->value = type;
	vector_push(&scope->members, (struct ctf_member){ spelling, spelling, type });
}

static void parse_members(struct tsdl_parser *parser)
{
	struct ctf_type *base = parse_specifier(parser, true);

	/* With no name, it only declares a type. */
	for (bool more = base && parser->lexer.token != ';'; more;) {
		const char *name = parse_identifier(parser);
		struct ctf_type *type = parse_dimensions(parser, base);

		if (name && type)
			add_member(parser, name, type);
		more = tsdl_accept(&parser->lexer, ',');
	}
	tsdl_expect(&parser->lexer, ';');
}

/* A leading underscore only escapes keywords, so remove it unless two names would then clash. */
static void strip_underscores(struct tsdl_scope *scope)
{
	vector_for_each(member, &scope->members) {
		const char *bare = member->spelling + strspn(member->spelling, "_");

		if (bare != member->spelling && member->spelling[1] &&
		    !(look_up(&scope->fields, member->spelling + 1) &&
		      look_up(&scope->fields, bare)))
			member->name++;
	}
}

/* The braces of a structure or a variant. */
static struct ctf_type *parse_body(struct tsdl_parser *parser, enum ctf_kind kind)
{
	struct arena *arena = &parser->metadata->types;
	struct ctf_type *type = ctf_type_new(arena, kind);
	struct tsdl_scope scope = { .is_variant = kind == CTF_VARIANT };

	tsdl_enter(parser, &scope);
	tsdl_expect(&parser->lexer, '{');
	while (!parser->lexer.error && !tsdl_accept(&parser->lexer, '}'))
		if (!tsdl_accept_definition(parser))
			parse_members(parser);
	strip_underscores(&scope);
	ctf_type_set_members(arena, type, scope.members.items, scope.members.count);
	tsdl_leave(parser);
	return parser->lexer.error ? NULL : type;
}

static struct ctf_type *parse_struct(struct tsdl_parser *parser)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	const char *name = parse_tag_name(parser, "struct");

	if (name && lexer->token != '{')
		return find_type(parser, name);
	struct ctf_type *type = parse_body(parser, CTF_STRUCT);

	if (type && tsdl_accept_word(lexer, "align")) {
		tsdl_expect(lexer, '(');
		uint32_t bits = tsdl_alignment(parser, max(tsdl_parse_number(parser), 0));

		type->alignment = max(type->alignment, bits);
		tsdl_expect(lexer, ')');
	}
	return define_type(parser, name, type);
}

/* An unused variant is never bound, so its tag is checked here where that is possible. */
static void check_tag(struct tsdl_parser *parser, const struct ctf_type *variant)
{
	const struct ctf_type *tag = visible_field(parser, variant->path);
	uint32_t labels = tag && tag->labels ? tag->labels->count : 0;

	if (!tag || (uint64_t)labels * variant->member_count > 1024)
		return;
	for (uint32_t i = 0; i < labels; i++)
		if (ctf_find_member(variant, variant->member_count, tag->labels->items[i].name))
			return;
	tsdl_fail(&parser->lexer, "the tag \"%s\" is not an enumeration of the variant's fields",
		  variant->path->names[0]);
}

static struct ctf_type *parse_variant(struct tsdl_parser *parser)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	const char *name = parse_tag_name(parser, "variant");
	char tag[TSDL_NAME_SIZE] = "";

	if (tsdl_accept(lexer, '<')) {
		if (tsdl_at_word(lexer, "variant"))
			return tsdl_unexpected(lexer, "the name of a field");
		tsdl_parse_dotted_name(parser, tag);
		tsdl_expect(lexer, '>');
	}
	bool has_body = !name || lexer->token == '{';
	struct ctf_type *type =
		has_body ? parse_body(parser, CTF_VARIANT) : find_type(parser, name);

	if (type && *tag) {
		type = arena_copy(&parser->metadata->types, type, sizeof(*type));
		type->path = path_from_text(parser, tag);
		check_tag(parser, type);
	}
	return define_type(parser, has_body ? name : NULL, type);
}

/* Returns the value that the next label has unless it gives its own. */
static __int128 parse_label(struct tsdl_parser *parser, const struct ctf_type *container,
			    __int128 low, ctf_label_list *list)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	struct arena *names = &parser->metadata->names;
	__int128 limit = (__int128)1 << (container->bits - container->is_signed), high = low;
	const char *name = lexer->token == TOKEN_STRING
				   ? arena_strdup(names, buffer_text(&lexer->string))
				   : arena_strndup(names, lexer->start, tsdl_length(lexer));

	if (!tsdl_accept(lexer, TOKEN_STRING) && !tsdl_accept(lexer, TOKEN_NAME))
		tsdl_unexpected(lexer, "a label");
	if (tsdl_accept(lexer, '=')) {
		low = tsdl_parse_number(parser);
		high = tsdl_accept(lexer, TOKEN_ELLIPSIS) ? tsdl_parse_number(parser) : low;
	}
	int token = lexer->token;

	if (low > high || high >= limit || low < (container->is_signed ? -limit : 0)) {
		tsdl_fail(lexer, "the values of the label \"%.80s\" do not fit its integer", name);
		tsdl_downgrade_error(lexer, token);
	} else {
		vector_push(list, (struct label){ low, high, name });
	}
	return high + 1;
}

static struct ctf_type *parse_enum(struct tsdl_parser *parser)
{
	struct tsdl_lexer *lexer = &parser->lexer;
	const char *name = parse_tag_name(parser, "enum");
	AUTO_FREE ctf_label_list list = { 0 };
	__int128 next = 0;

	if (name && lexer->token != ':' && lexer->token != '{')
		return find_type(parser, name);
	struct ctf_type *type =
		tsdl_accept(lexer, ':') ? tsdl_parse_type(parser) : find_type(parser, "int");

	if (!type || type->kind != CTF_INTEGER)
		return tsdl_fail(lexer, "an enumeration must be of integers");
	tsdl_expect(lexer, '{');
	do
		next = parse_label(parser, type, next, &list);
	while (tsdl_accept(lexer, ',') && lexer->token != '}');
	tsdl_expect(lexer, '}');
	type = arena_copy(&parser->metadata->types, type, sizeof(*type));
	type->labels = ctf_labels_new(&parser->metadata->names, &list, type->is_signed);
	type->unit = 0;
	return define_type(parser, name, type);
}

static struct ctf_type *parse_keyword_or_name(struct tsdl_parser *parser, bool before_declarator)
{
	struct tsdl_lexer *lexer = &parser->lexer;

	if (tsdl_accept_word(lexer, "integer"))
		return tsdl_parse_scalar(parser, CTF_INTEGER);
	if (tsdl_accept_word(lexer, "floating_point"))
		return tsdl_parse_scalar(parser, CTF_FLOAT);
	if (tsdl_accept_word(lexer, "string"))
		return tsdl_parse_scalar(parser, CTF_STRING);
	if (tsdl_accept_word(lexer, "struct"))
		return parse_struct(parser);
	if (tsdl_accept_word(lexer, "variant"))
		return parse_variant(parser);
	if (tsdl_accept_word(lexer, "enum"))
		return parse_enum(parser);
	const char *name = parse_type_name(parser, before_declarator);

	return name ? find_type(parser, name) : NULL;
}

static struct ctf_type *parse_specifier(struct tsdl_parser *parser, bool before_declarator)
{
	parser->depth++;
	check_depth(parser, NULL);
	struct ctf_type *type = parse_keyword_or_name(parser, before_declarator);

	parser->depth--;
	return parser->lexer.error ? NULL : check_depth(parser, type);
}

struct ctf_type *tsdl_parse_type(struct tsdl_parser *parser)
{
	return parse_specifier(parser, false);
}
