#include "align/guest/namesake.h"

#include "align/guest/absences.h"

enum {
	SAMPLE_SIZE = 256,
	ENOUGH = 16,
	MAX_EVENTS = 1 << 18,
};

static bool is_switch(const struct meaning *meaning, const struct event_class *class)
{
	return meaning->term == TERM_SWITCH;
}

static bool is_exit_or_switch(const struct meaning *meaning, const struct event_class *class)
{
	return is_vm_exit(meaning, class) || is_switch(meaning, class);
}

/* Returns the term of the event, having followed it if it is a switch. */
static enum term take_event(struct reader *reader, const struct event *event)
{
	enum term term = reader_meaning(reader, event)->term;

	if (term == TERM_SWITCH)
		reader_follow_switch(reader, event);
	return term;
}

static enum kinship compare_threads(struct reader *own, struct reader *host,
				    const struct curve *curve)
{
	const struct event *next = reader_next(own), *exit;
	unsigned agreed = 0, compared = 0;

	for (int left = MAX_EVENTS; left > 0 && next && compared < SAMPLE_SIZE; left--) {
		if (!(exit = reader_next(host)))
			break;
		if (take_event(host, exit) != TERM_VM_EXIT)
			continue;
		for (; next && curve_apply(curve, next->time) < exit->time; next = reader_next(own))
			take_event(own, next);
		int32_t seen = reader_running(own, exit->cpu), tid = reader_thread_of(host, exit);

		compared += seen != NO_ID && tid != NO_ID;
		agreed += seen != NO_ID && seen == tid;
	}
	if (compared < ENOUGH)
		return KINSHIP_UNKNOWN;
	return agreed >= compared * 3 / 4 ? KINSHIP_SAME
	       : agreed			  ? KINSHIP_UNKNOWN
					  : KINSHIP_STRANGER;
}

enum kinship compare_with_host(const struct graph *graph, const struct node *node,
			       const struct node *host, const struct curve *curve)
{
	struct curve back = curve_inverse(curve);
	int64_t begin = max(curve_apply(curve, node_span(node).begin), node_span(host).begin);
	struct reader own, others;

	reader_open(&own, graph, node, is_switch,
		    (struct span){ curve_apply(&back, begin), TIME_MAX });
	reader_open(&others, graph, host, is_exit_or_switch, (struct span){ begin, TIME_MAX });
	enum kinship kinship = compare_threads(&own, &others, curve);

	reader_close(&own);
	reader_close(&others);
	curve_free(&back);
	return kinship;
}
