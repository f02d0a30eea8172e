#include "align/chain.h"

#include <ctype.h>
#include <xxhash.h>

#include "align/machines.h"
#include "model/accessor.h"
#include "query/run.h"

static const char *trimmed(struct arena *arena, const char *begin, const char *end)
{
	while (begin < end && isspace((unsigned char)*begin))
		begin++;
	while (end > begin && isspace((unsigned char)end[-1]))
		end--;
	return arena_strndup(arena, begin, end - begin);
}

/* The bracket that closes the one at @at, or the end of the text. */
static const char *closing_bracket(const char *at)
{
	char quote = 0;

	for (int depth = 0; *at; at++) {
		if (quote && *at == '\\' && at[1])
			at++;
		else if (quote)
			quote = (char)(*at == quote ? 0 : quote);
		else if (*at == '"' || *at == '\'')
			quote = *at;
		else if (*at == '[')
			depth++;
		else if (*at == ']' && !--depth)
			break;
	}
	return at;
}

/* Reads "EVENT[FILTER].FIELD". Returns what follows it, or NULL if it is malformed. */
static const char *parse_link(struct arena *arena, const char *text, struct link *link)
{
	const char *end = text + strcspn(text, "<"), *bracket = memchr(text, '[', end - text);
	const char *dot = memchr(text, '.', end - text);

	if (bracket) {
		const char *close = closing_bracket(bracket);

		if (!*close)
			return NULL;
		link->filter = trimmed(arena, bracket + 1, close);
		link->filter = *link->filter ? link->filter : NULL;
		dot = close + 1;
		end = dot + strcspn(dot, "<");
	}
	if (!dot || *dot != '.')
		return NULL;
	link->event = trimmed(arena, text, bracket ?: dot);
	link->field = trimmed(arena, dot + 1, end);
	link->continues = *end;
	return *link->event && *link->field && *link->event != '=' ? end + link->continues : NULL;
}

static struct error *parse_chain(struct chains *chains, const char *text)
{
	size_t first = chains->links.count;
	const char *at = text;

	do
		at = parse_link(&chains->arena, at, vector_add(&chains->links));
	while (at && vector_last(&chains->links)->continues);
	if (!at || chains->links.count - first < 2)
		return error_usage(
			"--order: \"%s\" does not have the form 'A.f < B.g', or 'A.f < B[FILTER].g < C.h'",
			text);
	return NULL;
}

/* A log may hold as text, or with a decimal point, what a tracer holds as an integer. */
static bool key_of(struct field_value value, struct link *link, uint64_t *key)
{
	char text[UNIT_TEXT_SIZE];
	__int128 integer;

	if (value.kind == VALUE_INTEGER) {
		*key = (uint64_t)value.integer;
	} else if (value.kind == VALUE_FLOAT && __builtin_fabs(value.real) < 0x1p63 &&
		   value.real == (double)(int64_t)value.real) {
		*key = (uint64_t)(int64_t)value.real;
	} else if (value.kind == VALUE_FLOAT) {
		*key = XXH3_64bits(&value.real, sizeof(value.real));
		link->has_text = true;
	} else if (value.kind == VALUE_TEXT) {
		bool is_number = value.text.length < sizeof(text);

		if (is_number) {
			*(char *)mempcpy(text, value.text.data, value.text.length) = '\0';
			is_number = parse_integer(text, &integer);
		}
		*key = is_number ? (uint64_t)integer
				 : XXH3_64bits(value.text.data, value.text.length);
		link->has_text |= !is_number;
	}
	return value.kind != VALUE_NONE && value.kind != VALUE_COMPOUND;
}

static struct error *find_accessors(const struct query *query, const struct link *link,
				    struct accessor *accessors)
{
	struct suggestion suggestion = { link->field };
	bool is_found = false;

	vector_for_each(slot, &query->timeline->slots)
		if (filter_may_accept(query->filter, slot->class))
			is_found |= accessor_find(query->vocabulary, slot->class, link->field,
						  &accessors[slot->class->slot]);
	if (is_found)
		return NULL;
	vector_for_each(slot, &query->timeline->slots)
		if (filter_may_accept(query->filter, slot->class))
			suggest_fields(&suggestion, slot->class);
	return error_usage("%s has no field \"%s\"%s", link->event, link->field,
			   suggestion_hint(&suggestion, ""));
}

static void collect(struct query *query, struct link *link, const struct accessor *accessors)
{
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct run *run = run_open(query, &(struct run_request){ .gives_events = true });

	for (; run_next(run, slice); run_release(run, slice))
		for (size_t i = 0; i < slice->count; i++) {
			const struct event *event = slice->events[i];
			const struct accessor *accessor = &accessors[event->class->slot];
			struct keyed_time item = { .time = event->time };

			if (accessor->depth &&
			    key_of(accessor_read(accessor, event), link, &item.key))
				keyed_times_add(
					&link->by_node[event_trace(query->timeline, event)->index],
					item);
		}
	run_close(run);
}

static struct error *read_link(struct clock_graph *graph, struct link *link)
{
	struct timeline *timeline = graph->timeline;
	AUTO_FREE struct losses *losses = xcalloc(graph->nodes.count, sizeof(*losses));
	AUTO_FREE struct accessor *accessors = xcalloc(timeline->slots.count, sizeof(*accessors));
	struct query query = { timeline, graph->vocabulary, ALL_TIME, .losses = losses };
	struct filter_options options = { .expressions = { &link->filter, !!link->filter },
					  .events = { &link->event, 1 } };

	TRY(filter_create(timeline, graph->vocabulary, &options, &query.filter));
	struct error *error = find_accessors(&query, link, accessors);

	if (!error)
		collect(&query, link, accessors);
	for (size_t i = 0; i < graph->nodes.count; i++)
		keyed_times_finish(&link->by_node[i]);
	filter_destroy(query.filter);
	return error;
}

struct error *chains_read(struct chains *chains, struct clock_graph *graph)
{
	struct timeline *timeline = graph->timeline;
	struct error *error = NULL;

	vector_for_each(text, &graph->options->orders)
		TRY(parse_chain(chains, *text));
	chains->rates = arena_new(&chains->arena, uint64_t, graph->nodes.count);
	/* Filters need machines. While the clocks are apart, each source has one to itself. */
	vector_for_each(node, &graph->nodes) {
		chains->rates[node->trace->index] = node->trace->hz;
		node->trace->machine = timeline_add_machine(timeline, node_machine_name(node));
		node->trace->machine->is_xen = is_xen_trace(node);
	}
	for (size_t i = 0; i < chains->links.count && !error; i++) {
		struct link *link = &chains->links.items[i];

		link->by_node = arena_new(&chains->arena, struct keyed_times, graph->nodes.count);
		error = error_prefix(read_link(graph, link), "--order");
	}
	timeline->machines.count = 0;
	return error;
}

void chains_free(struct chains *chains, const struct clock_graph *graph)
{
	vector_for_each(link, &chains->links)
		for (size_t i = 0; link->by_node && i < graph->nodes.count; i++)
			vector_free(&link->by_node[i].all);
	vector_free(&chains->links);
	arena_free(&chains->arena);
}
