/* Folded stacks, which flame graphs are drawn from: of sampled call chains, or else of spans. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "analysis/analyses.h"
#include "analysis/spans.h"
#include "base/escape.h"
#include "symbols/symbols.h"

struct stack_weight {
	const char *stack;
	const char *event; /* The name of the sampled event; empty for spans. */
	int64_t weight;
};

struct stack_weights {
	struct string_map by_stack; /* From a class and a stack to its item in @list. */
	VECTOR(struct stack_weight *) list;
};

struct folded {
	struct analysis analysis;
	struct span_matcher *matcher;
	struct stack_weights samples, spans;
	const struct field **addresses; /* By slot: where a sample was taken, or NULL. */
	bool saw_samples;
	struct buffer stack;
};

/* A frame must not contain a semicolon or a newline, so those are replaced. */
static void add_frame(struct buffer *stack, const char *name, size_t length)
{
	buffer_add_char(stack, ';');
	size_t start = stack->size;

	add_printable(stack, name, length);
	for (size_t i = start; i < stack->size; i++)
		if (stack->data[i] == ';')
			stack->data[i] = ':';
}

static void start_stack(struct folded *folded, const struct event_class *class, const char *comm)
{
	folded->stack.size = 0;
	buffer_add(&folded->stack, &class, sizeof(void *));
	if (comm)
		add_frame(&folded->stack, comm, strlen(comm));
}

static void add_weight(struct stack_weights *weights, const struct buffer *stack,
		       const struct event_class *class, int64_t weight)
{
	struct string_entry *entry = string_map_add(&weights->by_stack, stack->data, stack->size);
	struct stack_weight *item = entry->value;

	if (!item) {
		item = entry->value = arena_new(&weights->by_stack.arena, struct stack_weight, 1);
		item->stack = entry->text + sizeof(void *) + 1;
		item->event = class ? class->name : "";
		vector_push(&weights->list, item);
	}
	item->weight = add_saturating(item->weight, weight);
}

/* Addresses with no symbol are named after their file, and a run of them becomes one frame. */
static void add_address(struct buffer *stack, const struct event *event, uint64_t address)
{
	struct symbol symbol = { 0 };
	char text[NAME_MAX];

	symbols_find_at(event->class->source->symbols, event->pid, event->time, address, &symbol);
	if (!symbol.name && symbol.object)
		snprintf(text, sizeof(text), *symbol.object == '[' ? "%s" : "[%s]",
			 basename(symbol.object));
	else if (!symbol.name)
		snprintf(text, sizeof(text), "%#" PRIx64, address);
	size_t start = stack->size;

	add_frame(stack, symbol.name ?: text, strlen(symbol.name ?: text));
	size_t size = stack->size - start;

	if (!symbol.name && symbol.object && size <= start &&
	    !memcmp(stack->data + start - size, stack->data + start, size))
		stack->size = start;
}

static void add_chain(struct buffer *stack, const struct event *event, struct scoped_field chain)
{
	if (!chain.field)
		return;
	struct view view = field_view(chain.field, scoped_parent(chain, event));
	const struct field *element = chain.field->members;

	for (uint32_t i = array_length(chain.field, view); i--;) {
		struct view parent = array_element(chain.field, view, i);

		if (element->kind == FIELD_TEXT) {
			struct text name = field_text(element, parent);
			const char *offset = memmem(name.data, name.length, "+0x", 3);

			add_frame(stack, name.data,
				  offset ? (size_t)(offset - name.data) : name.length);
		} else if (field_is_integer(element)) {
			uint64_t address = field_integer(element, parent);

			/* 0 ends a chain, and the highest values mark kernel or user context. */
			if (address && address < -4095ULL)
				add_address(stack, event, address);
		}
	}
}

static void count_sample(struct folded *folded, const struct moment *now,
			 const struct binding *binding, const struct thread *thread)
{
	const struct event *event = now->event;
	const struct query *query = folded->analysis.query;
	const struct field *address = folded->addresses[event->class->slot];
	struct subject subject = event_subject(now->trace, event, thread);

	folded->saw_samples = true;
	if (now->time < query->window.begin || now->time > query->window.end ||
	    !filter_accepts(query->filter, now->marks, &subject))
		return;
	start_stack(folded, event->class, event->comm);
	size_t empty = folded->stack.size;

	add_chain(&folded->stack, event, binding->contexts[CONTEXT_USER_STACK]);
	add_chain(&folded->stack, event, binding->contexts[CONTEXT_STACK]);
	if (folded->stack.size == empty && address)
		add_address(&folded->stack, event,
			    field_integer(address, binding_payload(binding, event)));
	if (folded->stack.size == empty)
		add_frame(&folded->stack, "[unknown]", strlen("[unknown]"));
	add_weight(&folded->samples, &folded->stack, event->class, 1);
}

static bool is_sample(const struct folded *folded, const struct binding *binding, size_t slot)
{
	return !folded->analysis.options->spans.count &&
	       (binding->contexts[CONTEXT_STACK].field ||
		binding->contexts[CONTEXT_USER_STACK].field || folded->addresses[slot]);
}

static void on_event(struct observer *observer, const struct moment *now,
		     const struct binding *binding, struct thread *thread)
{
	struct folded *folded = container_of(observer, struct folded, analysis.observer);

	if (is_sample(folded, binding, now->event->class->slot))
		count_sample(folded, now, binding, thread);
}

static void on_span(void *context, const struct moment *now, const struct matched_span *span)
{
	struct folded *folded = context;
	struct subject subject = span_subject(span);

	if (!span->self_ns ||
	    !filter_accepts(folded->analysis.query->filter, span->marks | now->marks, &subject))
		return;
	start_stack(folded, NULL, subject.comm);
	for (size_t i = 0; i < span->depth; i++)
		add_frame(&folded->stack, span->outer[i].name, strlen(span->outer[i].name));
	add_frame(&folded->stack, span->name, strlen(span->name));
	add_weight(&folded->spans, &folded->stack, NULL, span->self_ns);
}

static struct error *begin(struct analysis *analysis)
{
	struct folded *folded = (struct folded *)analysis;
	const struct analysis_options *options = analysis->options;
	size_t slots = analysis->query->timeline->slots.count;

	if (options->by.count || options->interval >= 0 || options->threshold >= 0 || options->hist)
		return error_usage("--folded goes with none of --by, --interval, --threshold and "
				   "--hist");
	folded->addresses = xcalloc(slots, sizeof(void *));
	for (size_t slot = 0; slot < slots; slot++) {
		const struct binding *binding = &analysis->query->vocabulary->bindings[slot];
		const struct field *address = field_member(binding->payload, "ip");

		if (address && field_is_integer(address) &&
		    field_member(binding->payload, "period"))
			folded->addresses[slot] = address;
		if (is_sample(folded, binding, slot))
			analysis_want_slot(analysis, slot);
	}
	return run_match_spans(analysis->run,
			       (struct span_request){ options->spans, options->match,
						      .found = on_span, .context = folded },
			       &folded->matcher);
}

static int by_stack(const void *left, const void *right)
{
	const struct stack_weight *a = *(struct stack_weight *const *)left;
	const struct stack_weight *b = *(struct stack_weight *const *)right;

	return strcmp(a->event, b->event) ?: strcmp(a->stack, b->stack);
}

/* Samples of different events do not add up, so each event is then a root of its own. */
static void add_rows(struct result *result, struct table *table, struct stack_weights *weights)
{
	AUTO_BUFFER line = { 0 };

	vector_sort(&weights->list, by_stack);
	vector_for_each(item, &weights->list) {
		const struct stack_weight *each = *item;

		line.size = 0;
		if (strcmp(weights->list.items[0]->event, (*vector_last(&weights->list))->event) !=
		    0)
			add_frame(&line, each->event, strlen(each->event));
		buffer_printf(&line, ";%s", each->stack);
		TABLE_ADD(table, cell_text(buffer_text(&line) + 1), cell_integer(each->weight));
		buffer_printf(&result->lead, "%s %" PRId64 "\n", line.data + 1, each->weight);
	}
}

static struct error *finish(struct analysis *analysis)
{
	static const struct recipe recipe = {
		"call chains, the entries and exits of functions, or events named X_begin and X_end",
		"cpu-clock -g",
		"sched_switch -T",
		"--all && lttng add-context -k -t callstack-kernel",
		.weft = "-a -F 999 -g",
	};
	struct folded *folded = (struct folded *)analysis;
	bool has_spans = span_matcher_counts(folded->matcher).found;
	bool of_samples = folded->samples.list.count || (folded->saw_samples && !has_spans);
	const struct column columns[] = { { "stack" }, { of_samples ? "count" : "self_ns" } };
	struct timeline *timeline = analysis->query->timeline;

	if (!of_samples && !has_spans && !analysis->options->spans.count)
		return missing_events(analysis, &recipe);
	if (!of_samples)
		TRY(spans_check(analysis, folded->matcher));
	else if (has_spans)
		timeline_note(timeline, NOTE_INFO,
			      "these are the call chains; --span '*' folds the spans instead");
	struct table *table = result_add_table(analysis->result, "rows", columns, 2);

	add_rows(analysis->result, table, of_samples ? &folded->samples : &folded->spans);
	table->is_hidden = true;
	if (!table->row_count)
		timeline_note(timeline, NOTE_WARNING, "no stacks are in that window and filter");
	return NULL;
}

static void free_weights(struct stack_weights *weights)
{
	string_map_free(&weights->by_stack);
	vector_free(&weights->list);
}

static void release(struct analysis *analysis)
{
	struct folded *folded = (struct folded *)analysis;

	free_weights(&folded->samples);
	free_weights(&folded->spans);
	free(folded->addresses);
	buffer_free(&folded->stack);
}

const struct analysis_type folded_analysis = {
	.name = "spans --folded",
	.size = sizeof(struct folded),
	.observer = { .event = on_event, },
	.begin = begin,
	.finish = finish,
	.release = release,
};
