#include "analysis/why/stacks.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "symbols/symbols.h"

enum {
	MAX_STACK_SIZE = 8192,
	MAX_FUNCTION_NAME = 255,
};

/* Frames follow it. Each is a byte of length and a name, or a zero byte and an address. */
struct stack_header {
	int64_t time;
	uint32_t size; /* With this header. */
	uint32_t trace;
	int32_t pid;
	uint32_t padding;
};

static void add_frame(struct buffer *stack, const struct field *element, struct view parent)
{
	if (field_is_integer(element)) {
		uint64_t address = field_integer(element, parent);

		/* Tracers end or divide a stack with zeros or small negative numbers. */
		if (!address || address >= (uint64_t)-4095)
			return;
		buffer_add_char(stack, 0);
		buffer_add(stack, &address, sizeof(address));
	} else if (element->kind == FIELD_TEXT) {
		struct text name = field_text(element, parent);
		size_t length = min(name.length, (size_t)MAX_FUNCTION_NAME);

		if (length)
			buffer_add_char(stack, (char)length);
		buffer_add(stack, name.data, length);
	}
}

void stack_capture(struct buffer *stack, const struct moment *now, const struct binding *binding,
		   const struct thread *thread)
{
	for (enum context context = CONTEXT_STACK; context <= CONTEXT_USER_STACK; context++) {
		const struct field *array = binding->contexts[context].field;

		if (!array)
			continue;
		struct stack_header header = { now->time, 0, now->trace->index, thread->pid };
		struct view view =
			field_view(array, scoped_parent(binding->contexts[context], now->event));

		if (!stack->size)
			buffer_add(stack, &header, sizeof(header));
		for (uint32_t i = 0; i < array_length(array, view) && stack->size < MAX_STACK_SIZE;
		     i++)
			add_frame(stack, array->members, array_element(array, view, i));
	}
}

link_t stack_store(struct why_history *history, struct buffer *stack)
{
	if (stack->size <= sizeof(struct stack_header))
		return NO_LINK;
	((struct stack_header *)stack->data)->size = stack->size;
	return spill_add(&history->spill, stack->data, stack->size);
}

static bool is_tracer_or_scheduler(const char *function)
{
	static const char *const globs[] = { "*trace*sched_switch", "lttng_*", "__event_probe__*",
					     "schedule" };

	for (size_t i = 0; i < ARRAY_SIZE(globs); i++)
		if (!fnmatch(globs[i], function, 0))
			return true;
	return false;
}

static const char *name_address(const struct why_history *history,
				const struct stack_header *header, uint64_t address,
				struct arena *arena)
{
	const struct source *source = history->timeline->traces.items[header->trace].source;
	struct symbol symbol;

	if (!symbols_find_at(source->symbols, header->pid, header->time, address, &symbol))
		symbol = (struct symbol){ 0 };
	if (symbol.name)
		return symbol.name;
	return symbol.object && *symbol.object == '/'
		       ? arena_printf(arena, "%#" PRIx64 " in %s", address, basename(symbol.object))
		       : arena_printf(arena, "%#" PRIx64, address);
}

void stack_describe(struct why_history *history, link_t link, struct arena *arena,
		    string_list *functions)
{
	struct stack_header header;

	spill_read(&history->spill, link, &header, sizeof(header));
	if (!header.size)
		return;
	char *data = arena_alloc(arena, header.size);

	spill_read(&history->spill, link, data, header.size);
	for (size_t at = sizeof(header); at < header.size && !history->spill.error;) {
		size_t length = (uint8_t)data[at++];
		const char *function;

		if (length) {
			char *name = arena_strndup(arena, data + at, length);

			*strchrnul(name, '+') = '\0';
			function = name;
		} else {
			function = name_address(history, &header,
						load64((uint8_t *)data + at, false), arena);
		}
		at += length ?: sizeof(uint64_t);
		if (!strcmp(function, "__schedule"))
			functions->count = 0;
		else if (functions->count || !is_tracer_or_scheduler(function))
			vector_push(functions, function);
	}
}
