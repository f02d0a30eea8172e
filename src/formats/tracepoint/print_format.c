#include "formats/tracepoint/print_format.h"

#include "base/vector.h"
#include "formats/tracepoint/expression.h"
#include "formats/tracepoint/layout.h"

/* A kernel that reports raw task states combines no more flags than this. */
#define MAX_STATE_FLAGS 3
#define MAX_STATE_LETTERS 16

typedef VECTOR(struct label) label_list;

static bool is_field(struct expression_operand operand)
{
	return operand.known && operand.field && !operand.compared;
}

static bool is_whole_field(struct expression_operand operand)
{
	return is_field(operand) && operand.value == UINT64_MAX;
}

static struct labels *make_labels(struct arena *arena, enum labels_kind kind,
				  const struct label *items, uint32_t count)
{
	struct labels *labels = arena_new(arena, struct labels, 1);

	labels->kind = kind;
	labels->items = arena_copy(arena, items, count * sizeof(*items));
	labels->count = count;
	return labels;
}

/* Adds each state that is @state with up to @flags_left of the letters from @first on. */
static void add_states(struct arena *arena, label_list *states, const struct labels *letters,
		       uint32_t first, struct label state, unsigned flags_left)
{
	for (uint32_t i = first; flags_left && i < min(letters->count, (uint32_t)MAX_STATE_LETTERS);
	     i++) {
		const struct label *letter = &letters->items[i];
		struct label more = LABEL(state.low | letter->low, letter->name);

		if (state.name)
			more.name = arena_printf(arena, "%s|%s", state.name, letter->name);
		vector_push(states, more);
		add_states(arena, states, letters, i + 1, more, flags_left - 1);
	}
}

const struct labels *task_state_labels(struct arena *arena, const struct labels *letters,
				       uint64_t preempted)
{
	AUTO_FREE label_list states = { 0 };
	unsigned flags = MAX_STATE_FLAGS;

	/* Kernels that have the letter I report only one state at a time. */
	for (uint32_t i = 0; i < letters->count; i++)
		if (!strcmp(letters->items[i].name, "I"))
			flags = 1;
	vector_push(&states, (struct label)LABEL(0, "R"));
	vector_push(&states, (struct label)LABEL(preempted, "R+"));
	add_states(arena, &states, letters, 0, (struct label){ 0 }, flags);
	return make_labels(arena, LABELS_SORTED, states.items,
			   labels_sort(states.items, states.count));
}

/* @value as field_integer() would give it. */
static uint64_t as_read(const struct field *field, uint64_t value)
{
	unsigned unused = 64 - field->bits;

	value <<= unused;
	return field->kind == FIELD_SIGNED ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

/* The entries `, { 1, "name" }` of a table. Those whose value is an enumerator's name are lost. */
static void scan_entries(struct arena *arena, struct format_scanner *scanner,
			 const struct field *field, label_list *items)
{
	AUTO_BUFFER name = { 0 };

	while (scan_token(scanner, ",") && scan_token(scanner, "{")) {
		struct expression_operand key = scan_expression(scanner);

		name.size = 0;
		if (key.known && !key.field && scan_token(scanner, ",") &&
		    scan_string(scanner, &name) && name.size)
			vector_push(items,
				    (struct label)LABEL(as_read(field, key.value),
							arena_strdup(arena, buffer_text(&name))));
		scan_until(scanner, "");
		scan_token(scanner, "}");
	}
}

/* A call of __print_symbolic() or __print_flags(). NULL if none is next, or it is of no use. */
static struct labels *scan_table(struct arena *arena, struct format_scanner *scanner,
				 struct field **subject)
{
	bool flags = scan_token(scanner, "__print_flags");
	AUTO_FREE label_list items = { 0 };

	if (!flags && !scan_token(scanner, "__print_symbolic"))
		return NULL;
	scan_token(scanner, "_u64");
	if (!scan_token(scanner, "("))
		return NULL;
	struct expression_operand operand = scan_expression(scanner);

	if (flags && scan_token(scanner, ","))
		scan_until(scanner, ","); /* The separator. */
	if (is_field(operand) && field_is_integer(operand.field))
		scan_entries(arena, scanner, operand.field, &items);
	scan_until(scanner, "");
	scan_token(scanner, ")");
	if (!items.count)
		return NULL;
	struct labels *labels = flags ? make_labels(arena, LABELS_FLAGS, items.items, items.count)
				      : make_labels(arena, LABELS_SORTED, items.items,
						    labels_sort(items.items, items.count));

	labels->ignored_bits = ~operand.value;
	*subject = operand.field;
	return labels;
}

static void set_labels(struct field *field, const struct labels *labels)
{
	if (!labels || !field || field->labels)
		return;
	field->labels = labels;
	if (labels->kind == LABELS_FLAGS)
		field->display = DISPLAY_HEX;
}

/* `"yes" : "no"`, where @condition chooses. */
static void scan_two_words(struct arena *arena, struct format_scanner *scanner,
			   struct expression_operand condition)
{
	AUTO_BUFFER yes = { 0 };
	AUTO_BUFFER no = { 0 };
	struct field *field = condition.field;

	if (!is_field(condition) || !field_is_integer(field) || !scan_string(scanner, &yes) ||
	    !scan_token(scanner, ":") || !scan_string(scanner, &no))
		return;
	if (!strcmp(field->name, "prev_state") && !strcmp(buffer_text(&yes), "+") &&
	    field->labels) {
		field->labels = task_state_labels(arena, field->labels, condition.value);
		field->display = DISPLAY_DECIMAL;
	} else if (is_whole_field(condition) && yes.size && no.size) {
		struct label words[] = { LABEL(0, arena_strdup(arena, buffer_text(&no))),
					 { 1, UINT64_MAX,
					   arena_strdup(arena, buffer_text(&yes)) } };

		set_labels(field, make_labels(arena, LABELS_SORTED, words, ARRAY_SIZE(words)));
	}
}

/* Scans the two branches after "@condition ?", and takes labels from them. */
static void scan_choice(struct arena *arena, struct format_scanner *scanner,
			struct expression_operand condition)
{
	struct field *field = NULL, *other_field = NULL;

	scan_two_words(arena, scanner, condition);
	struct labels *labels = scan_table(arena, scanner, &field);

	scan_until(scanner, ":,");
	struct labels *other =
		scan_token(scanner, ":") ? scan_table(arena, scanner, &other_field) : NULL;

	if (labels && condition.compared && field_is_integer(condition.field)) {
		labels->selector = condition.field;
		labels->selected_by = condition.value;
		labels->otherwise = other_field == field ? other : NULL;
	}
	set_labels(field, labels);
	set_labels(other_field, other);
}

static void set_display(struct arena *arena, struct field *field, enum field_display display)
{
	if (field_is_integer(field))
		field->display = display;
	else if (field->kind == FIELD_TEXT)
		layout_make_array(arena, field, FIELD_UNSIGNED, 1, display);
	else if (field->members->display != display)
		layout_make_array(arena, field, field->members->kind, field->members->size,
				  display);
}

/* @conversion is at the letter of the conversion that prints all of @field. */
static void apply_conversion(struct arena *arena, struct field *field, const char *conversion)
{
	if (*conversion == 's' && field->kind == FIELD_ARRAY && field->members->size == 1) {
		field->kind = FIELD_TEXT;
		field->members = NULL;
		field->member_count = 0;
	} else if (*conversion == 'p' && conversion[1] && strchr("sSfFB", conversion[1])) {
		set_display(arena, field, DISPLAY_SYMBOL);
	} else if (!strncmp(conversion, "pI4", 3)) {
		set_display(arena, field, DISPLAY_DECIMAL);
	} else if (*conversion == 'p' || *conversion == 'x' || *conversion == 'X') {
		set_display(arena, field, DISPLAY_HEX);
	} else if (*conversion == 'o') {
		set_display(arena, field, DISPLAY_OCTAL);
	}
}

/* `name, 1)`. The bytes that a system call was given are declared as characters. */
static void scan_dynamic_array(struct arena *arena, struct format_scanner *scanner)
{
	struct field *field = scan_field(scanner).field;

	if (field && field->kind == FIELD_TEXT)
		set_display(arena, field, DISPLAY_HEX);
	scan_until(scanner, "");
	scan_token(scanner, ")");
}

static void scan_argument(struct arena *arena, struct format_scanner *scanner,
			  const char *conversion)
{
	struct field *subject = NULL;
	struct labels *labels = scan_table(arena, scanner, &subject);

	set_labels(subject, labels);
	if (scan_token(scanner, "__print_hex(") || scan_token(scanner, "__print_hex_str(")) {
		struct expression_operand bytes = scan_expression(scanner);

		if (is_whole_field(bytes))
			set_display(arena, bytes.field, DISPLAY_HEX);
		scan_until(scanner, "");
		scan_token(scanner, ")");
	}
	if (scan_token(scanner, "__print_dynamic_array("))
		scan_dynamic_array(arena, scanner);
	struct expression_operand operand = scan_expression(scanner);

	if (scan_token(scanner, "?"))
		scan_choice(arena, scanner, operand);
	else if (is_whole_field(operand) && (*scanner->at == ',' || !*scanner->at))
		apply_conversion(arena, operand.field, conversion);
	scan_until(scanner, ",");
}

void print_format_apply(struct arena *arena, const char *format, struct field *fields,
			uint32_t count)
{
	struct format_scanner scanner = { .at = format, .fields = fields, .field_count = count };
	AUTO_BUFFER text = { 0 };

	scan_string(&scanner, &text);
	for (const char *at = buffer_text(&text); (at = strchr(at, '%')); at += !!*at) {
		for (at++; *at && strchr("0123456789#-+ .*hlLzZtj", *at); at++)
			if (*at == '*' && scan_token(&scanner, ","))
				scan_until(&scanner, ",");
		if (*at != '%' && scan_token(&scanner, ","))
			scan_argument(arena, &scanner, at);
	}
}
