/* The route that lays folded stacks out as a flame graph. */
#include "analysis/analyses.h"
#include "view/request.h"

enum {
	LEAST_SHARE = 10000, /* Frames below one part in this many are left out. */
	MAX_DEPTH = 256,
};

struct stack {
	const char *frames; /* Those that are not yet drawn, joined by semicolons; or NULL. */
	int64_t weight;
};

static int rank_of(char character)
{
	return character == ';' ? 1 : character ? 2 + (unsigned char)character : 0;
}

/* Sorts ";" before every character, so that "a;b" stays beside "a" and ahead of "a2". */
static int by_frames(const void *left, const void *right)
{
	const char *a = ((const struct stack *)left)->frames;
	const char *b = ((const struct stack *)right)->frames;

	for (; *a && *a == *b; a++)
		b++;
	return rank_of(*a) - rank_of(*b);
}

/* Takes the outermost frame off the stack, if that is @name. */
static bool take_frame(struct stack *stack, const char *name, size_t length)
{
	if (strcspn(stack->frames, ";") != length || memcmp(stack->frames, name, length) != 0)
		return false;
	stack->frames = stack->frames[length] ? stack->frames + length + 1 : NULL;
	return true;
}

struct flame {
	struct buffer *out;
	int64_t least;
};

static void add_frames(const struct flame *flame, struct stack *stack, const struct stack *end,
		       int depth, int64_t start)
{
	while (stack < end) {
		struct buffer name = { (char *)stack->frames, strcspn(stack->frames, ";") };
		struct stack *first = stack;
		int64_t total = 0, self = 0;

		for (; stack < end && take_frame(stack, name.data, name.size); stack++)
			total = add_saturating(total, stack->weight);
		for (; first < stack && !first->frames; first++)
			self = add_saturating(self, first->weight);
		if (total >= flame->least && depth < MAX_DEPTH) {
			json_open(flame->out, NULL, '[');
			json_integer(flame->out, NULL, depth);
			json_integer(flame->out, NULL, start);
			json_integer(flame->out, NULL, total);
			json_integer(flame->out, NULL, self);
			json_buffer(flame->out, NULL, &name);
			json_close(flame->out, ']');
			add_frames(flame, first, stack, depth + 1, start);
		}
		start = add_saturating(start, total);
	}
}

static void add_flame(struct buffer *out, const struct table *table)
{
	AUTO_VECTOR(struct stack) stacks = { 0 };
	int64_t total = 0;

	for (size_t row = 0; row < table->row_count; row++) {
		const struct cell *cells = table_row(table, row);

		vector_push(&stacks, (struct stack){ cells[0].text, cells[1].integer });
		total = add_saturating(total, cells[1].integer);
	}
	vector_sort(&stacks, by_frames);
	json_text(out, "unit", table_find_column(table, "count") < 0 ? "ns" : "samples");
	json_integer(out, "total", total);
	json_open(out, "frames", '[');
	if (stacks.count)
		add_frames(&(struct flame){ out, total / LEAST_SHARE }, stacks.items,
			   stacks.items + stacks.count, 0, 0);
	json_close(out, ']');
}

struct error *answer_flame(struct request *request)
{
	struct analysis_options options = { .interval = NOT_GIVEN,
					    .threshold = NOT_GIVEN,
					    .spans = request->viewer->options.spans,
					    .match = request->viewer->options.match };
	struct analysis_type type = folded_analysis;
	AUTO_ROUTE_QUERY route_query = { 0 };
	AUTO_RESULT *result = NULL;

	TRY(request_open_query(request, &route_query));
	type.name = "A flame graph"; /* For its errors. */
	TRY(analyze(&route_query.query, &type, &options, &result));
	add_flame(&request->answer, result_find(result, "rows"));
	return NULL;
}
