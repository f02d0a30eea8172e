#include "formats/ftrace/graph.h"

#include "base/units.h"

#define INDENT 2
#define MAX_DEPTH 256
#define MAX_NAME_LENGTH 512
#define MAX_FUNCTIONS (1 << 17)

/* "+ 28.173 us   |" */
static bool take_duration(const char **at, struct graph_line *line)
{
	const char *next = after_blanks(*at);
	int64_t duration = NO_DURATION;

	next += *next && strchr("$@*#!+", *next);
	if (take_decimal(&next, NS_PER_US, &duration) && !take(&next, "us"))
		return false;
	if (!take(&next, "|"))
		return false;
	line->duration = duration;
	*at = next;
	return true;
}

/* Parses the comment after a call: "name", "name = 0x0", "name ret=0x0" or "= 0x0". */
static void parse_call_comment(const char *comment, struct graph_line *line)
{
	const char *result = strstr(comment, "ret=") ?: strstr(comment, " = ");
	struct text_value value;

	if (line->kind == GRAPH_EXIT && take(&comment, "/* ") && *comment != '=')
		line->text = (struct text){ comment, strcspn(comment, " ") };
	if (!result)
		return;
	result = after_blanks(strchr(result, '=') + 1);
	line->has_result = take_number(&result, 10, &value);
	line->result = line->has_result ? value.integer : 0;
}

/* "name() {" or "name [module](arguments);" */
static bool parse_call(const char *call, struct graph_line *line)
{
	const char *opening = strchr(call, '('), *entry = strstr(call, ") {"), *end;

	if (!is_name_part(*call) || !opening || !(end = entry ?: strstr(opening, ");")))
		return false;
	line->kind = entry ? GRAPH_ENTRY : GRAPH_LEAF;
	line->text = (struct text){ call, strcspn(call, " (") };
	if (!entry)
		parse_call_comment(end + 2, line);
	return line->text.length <= MAX_NAME_LENGTH &&
	       (call + line->text.length == opening || call[line->text.length + 1] == '[');
}

bool graph_parse(const char *text, struct graph_line *line)
{
	*line = (struct graph_line){ .text = { "", 0 }, .duration = NO_DURATION };
	if (take(&text, "==========>") || take(&text, "<==========")) {
		line->kind = GRAPH_INTERRUPT;
		return true;
	}
	line->has_bar = take_duration(&text, line);
	const char *body = after_blanks(text);
	struct text whole = text_trim(text_of(body));

	line->depth = (body - text) / INDENT;
	line->depth -= line->has_bar && line->depth;
	if (*body == '}') {
		line->kind = GRAPH_EXIT;
		parse_call_comment(body + 1, line);
		return true;
	}
	if (whole.length < 3 || strncmp(body, "/* ", 3) != 0)
		return parse_call(body, line);
	line->kind = GRAPH_COMMENT;
	line->text = (struct text){ body + 3, whole.length - 3 };
	line->text.length -= text_ends_with(line->text, " */") ? 3 : 0;
	return true;
}

static void add_function_number(struct graph_function_names *functions, struct text name,
				struct text_event *event)
{
	struct string_entry *entry = string_map_find(&functions->numbers, name.data, name.length);

	if (!name.length || name.length > MAX_NAME_LENGTH ||
	    (!entry && functions->names.count == MAX_FUNCTIONS))
		return;
	if (!entry) {
		entry = string_map_add(&functions->numbers, name.data, name.length);
		vector_push(&functions->names,
			    (struct label)LABEL(functions->names.count,
						arena_strdup(functions->arena, entry->text)));
		*functions->labels =
			(struct labels){ LABELS_SORTED, .items = functions->names.items,
					 .count = functions->names.count };
		entry->value = (void *)(uintptr_t)functions->names.count;
	}
	event_add(event, (struct text_value){ text_of("func_id"), VALUE_UNSIGNED,
					      (uintptr_t)entry->value - 1,
					      .labels = functions->labels, .quiet = true });
}

void graph_finish_names(struct graph_function_names *functions)
{
	if (functions->names.count)
		functions->labels->items =
			arena_copy(functions->arena, functions->names.items,
				   functions->names.count * sizeof(struct label));
	string_map_free(&functions->numbers);
	vector_free(&functions->names);
}

void graph_make_event(struct graph_function_names *functions, const struct graph_line *line,
		      bool leaving, struct text_event *event)
{
	event_start(event, "ftrace", text_of(leaving ? "funcgraph_exit" : "funcgraph_entry"));
	event_add_text(event, "func", line->text);
	add_function_number(functions, line->text, event);
	event_add_integer(event, "depth", VALUE_SIGNED, line->depth);
	if (leaving && line->duration != NO_DURATION)
		event_add_integer(event, "duration_ns", VALUE_SIGNED, line->duration);
	if (leaving && line->has_result)
		event_add_integer(event, "retval", VALUE_HEX, line->result);
}

struct graph_call {
	char *name;
	uint32_t depth;
};

typedef VECTOR(struct graph_call) call_stack;

static void unwind(call_stack *stack, uint32_t depth)
{
	for (; stack->count && vector_last(stack)->depth >= depth; stack->count--)
		free(vector_last(stack)->name);
}

static void destroy_stack(call_stack *stack)
{
	if (!stack)
		return;
	unwind(stack, 0);
	vector_free(stack);
	free(stack);
}

void call_stacks_enter(struct call_stacks *stacks, uint64_t stack_key,
		       const struct graph_line *line)
{
	call_stack *stack = map_get(&stacks->by_key, stack_key);

	if (!stack) {
		stack = xcalloc(1, sizeof(*stack));
		map_put(&stacks->by_key, stack_key, stack);
	}
	unwind(stack, line->depth);
	if (stack->count < MAX_DEPTH)
		vector_push(stack, (struct graph_call){ xasprintf("%.*s", (int)line->text.length,
								  line->text.data),
							line->depth });
}

struct text call_stacks_leave(struct call_stacks *stacks, uint64_t stack_key, uint32_t depth)
{
	call_stack *stack = map_get(&stacks->by_key, stack_key);

	free(stacks->left);
	stacks->left = NULL;
	if (!stack)
		return text_of("");
	unwind(stack, depth + 1);
	if (stack->count && vector_last(stack)->depth == depth)
		stacks->left = stack->items[--stack->count].name;
	if (!stack->count)
		destroy_stack(map_remove(&stacks->by_key, stack_key));
	return text_of(stacks->left ?: "");
}

void call_stacks_move(struct call_stacks *stacks, uint64_t from, uint64_t to)
{
	call_stack *stack = map_remove(&stacks->by_key, from);

	if (!stack)
		return;
	destroy_stack(map_remove(&stacks->by_key, to));
	map_put(&stacks->by_key, to, stack);
}

void call_stacks_clear(struct call_stacks *stacks)
{
	map_for_each(entry, &stacks->by_key)
		destroy_stack(entry->value);
	map_free(&stacks->by_key);
	free(stacks->left);
	*stacks = (struct call_stacks){ 0 };
}
