#include "align/guest/namesake.h"

#include "align/guest/absences.h"

enum {
	SAMPLE_SIZE = 256,
	ENOUGH = 16,
	MAX_EVENTS = 1 << 18,
};

struct cpu_view {
	int64_t entered; /* When the host last went into a guest. */
	int64_t seen;	 /* When the other source last had an event here that was no switch... */
	int32_t tid;	 /* ... and in which thread. */
};

struct comparison {
	struct reader own, host;
	const struct curve *curve;
	const struct event *next; /* Of @own. */
	VECTOR(struct cpu_view) cpus;
	unsigned agreed, compared;
	int events_left;
};

static bool is_kvm_or_switch(const struct meaning *meaning, const struct event_class *class)
{
	return meaning->term == TERM_VM_EXIT || meaning->term == TERM_VM_ENTRY ||
	       meaning->term == TERM_SWITCH;
}

static struct cpu_view *view_of(struct comparison *comparison, int32_t cpu)
{
	while (comparison->cpus.count <= (size_t)cpu)
		vector_push(&comparison->cpus, (struct cpu_view){ TIME_MAX, TIME_MIN, NO_ID });
	return &comparison->cpus.items[cpu];
}

static void read_own_until(struct comparison *comparison, int64_t until)
{
	struct reader *own = &comparison->own;

	for (; comparison->next && comparison->events_left-- > 0;
	     comparison->next = reader_next(own)) {
		const struct event *event = comparison->next;
		int64_t time = curve_apply(comparison->curve, event->time);

		if (time >= until)
			return;
		if (reader_meaning(own, event)->term == TERM_SWITCH) {
			reader_follow_switch(own, event);
		} else if (has_cpu(event) && event->class->role == ROLE_EVENT) {
			view_of(comparison, event->cpu)->seen = time;
			view_of(comparison, event->cpu)->tid = reader_thread_of(own, event);
		}
	}
	comparison->next = NULL;
}

/* Which thread the other source has on the CPU, by its switches or by an event in this stay. */
static void compare_at_exit(struct comparison *comparison, const struct event *exit)
{
	read_own_until(comparison, exit->time);
	struct cpu_view *view = view_of(comparison, exit->cpu);
	int32_t tid = reader_thread_of(&comparison->host, exit);
	int32_t seen = reader_running(&comparison->own, exit->cpu);

	if (seen == NO_ID && view->seen >= view->entered)
		seen = view->tid;
	view->entered = TIME_MAX;
	if (comparison->next && seen != NO_ID && tid != NO_ID) {
		comparison->compared++;
		comparison->agreed += seen == tid;
	}
}

static enum kinship compare_threads(struct comparison *comparison)
{
	const struct event *event;

	comparison->next = reader_next(&comparison->own);
	while (comparison->next && comparison->compared < SAMPLE_SIZE &&
	       comparison->events_left-- > 0 && (event = reader_next(&comparison->host))) {
		enum term term = reader_meaning(&comparison->host, event)->term;

		if (term == TERM_SWITCH)
			reader_follow_switch(&comparison->host, event);
		else if (term == TERM_VM_ENTRY && has_cpu(event))
			view_of(comparison, event->cpu)->entered = event->time;
		else if (term == TERM_VM_EXIT && has_cpu(event))
			compare_at_exit(comparison, event);
	}
	if (comparison->compared < ENOUGH)
		return KINSHIP_UNKNOWN;
	if (comparison->agreed >= comparison->compared * 3 / 4)
		return KINSHIP_SAME;
	return comparison->agreed > comparison->compared / 4 ? KINSHIP_UNKNOWN : KINSHIP_STRANGER;
}

enum kinship compare_with_host(const struct graph *graph, const struct node *node,
			       const struct node *host, const struct curve *curve)
{
	struct comparison comparison = { .curve = curve, .events_left = MAX_EVENTS };
	struct curve back = curve_inverse(curve);
	int64_t begin = max(curve_apply(curve, node_span(node).begin), node_span(host).begin);

	reader_open(&comparison.own, graph, node, is_event,
		    (struct span){ curve_apply(&back, begin), TIME_MAX });
	reader_open(&comparison.host, graph, host, is_kvm_or_switch,
		    (struct span){ begin, TIME_MAX });
	enum kinship kinship = compare_threads(&comparison);

	reader_close(&comparison.own);
	reader_close(&comparison.host);
	vector_free(&comparison.cpus);
	curve_free(&back);
	return kinship;
}
