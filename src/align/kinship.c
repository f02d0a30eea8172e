#include "align/kinship.h"

#include "align/machines.h"
#include "align/reader.h"

/* How far apart two tracers may stamp one switch. */
#define STAMP_DISTANCE (250 * NS_PER_US)

enum {
	MAX_EVENTS = 1 << 17,
	MAX_SIGHTS = 1 << 13,
	ENOUGH = 8,
};

/* A thread had a CPU for this time. */
struct stay {
	int64_t begin, end;
	int32_t tid;
};

typedef VECTOR(struct stay) stay_list;

struct cpu_sample {
	stay_list stays;  /* From a switch to the next, or else from an entry to an exit. */
	stay_list sights; /* Instants: events in a thread. */
	struct stay open; /* Its tid is NO_ID if there is none. */
	bool has_switched;
};

struct sample {
	VECTOR(struct cpu_sample) cpus;
	size_t sights;
};

struct vote {
	unsigned agreed, compared;
};

static struct cpu_sample *cpu_of(struct sample *sample, int32_t cpu)
{
	while (sample->cpus.count <= (size_t)cpu)
		vector_add(&sample->cpus)->open.tid = NO_ID;
	return &sample->cpus.items[cpu];
}

static int32_t thread_of(const struct binding *binding, const struct event *event)
{
	if (binding->kind == KIND_SWITCH)
		return (int32_t)operand_or(binding, event, OPERAND_TID, NO_ID);
	if (event->tid != NO_ID)
		return event->tid;
	return (int32_t)context_or(binding, event, CONTEXT_TID,
				   binding->flags & BINDING_USERSPACE
					   ? context_or(binding, event, CONTEXT_INNER_TID, NO_ID)
					   : NO_ID);
}

/* A burst of one thread's events is one piece of evidence. */
static void add_sight(struct sample *sample, struct cpu_sample *cpu, int32_t tid, int64_t time)
{
	const struct stay *last = cpu->sights.count ? vector_last(&cpu->sights) : NULL;

	if (tid == NO_ID ||
	    (last && last->tid == tid && subtract_saturating(time, last->begin) < STAMP_DISTANCE))
		return;
	vector_push(&cpu->sights, (struct stay){ time, time, tid });
	sample->sights++;
}

static void take_event(struct sample *sample, const struct binding *binding,
		       const struct event *event, int64_t time, bool has_all_switches)
{
	struct cpu_sample *cpu = cpu_of(sample, event->cpu);
	int32_t tid = thread_of(binding, event), next = NO_ID;

	add_sight(sample, cpu, tid, time);
	if (binding->kind == KIND_SWITCH) {
		next = (int32_t)operand_or(binding, event, OPERAND_NEXT_TID, NO_ID);
		add_sight(sample, cpu, next, time);
		cpu->has_switched = has_all_switches && !event->class->is_filtered;
		next = cpu->has_switched ? next : NO_ID;
	} else if (cpu->has_switched ||
		   (binding->kind != KIND_VM_ENTRY && binding->kind != KIND_VM_EXIT)) {
		return;
	} else if (binding->kind == KIND_VM_ENTRY) {
		cpu->open = (struct stay){ time, time, tid };
		return;
	}
	if (tid != NO_ID && tid == cpu->open.tid)
		vector_push(&cpu->stays, (struct stay){ cpu->open.begin, time, tid });
	cpu->open = (struct stay){ time, time, next };
}

static bool is_event_or_gap(const struct binding *binding, const struct event_class *class)
{
	return class->role == ROLE_EVENT || class->role >= ROLE_LOSS;
}

/* From the source's own time @begin on. The sample's times are those that @curve gives. */
static struct sample take_sample(const struct clock_graph *graph, const struct clock_node *node,
				 int64_t begin, const struct curve *curve)
{
	struct sample sample = { 0 };
	const struct event *event;
	struct align_reader reader;

	reader_open(&reader, graph, node, is_event_or_gap, (struct time_range){ begin, TIME_MAX });
	for (int count = 0;
	     count < MAX_EVENTS && sample.sights < MAX_SIGHTS && (event = reader_next(&reader));) {
		if (event_is_gap(event)) {
			vector_for_each(cpu, &sample.cpus)
				cpu->open.tid = NO_ID;
		} else if (event->time >= begin && event->class->role == ROLE_EVENT) {
			count++;
			if (has_cpu(event))
				take_event(&sample, reader_binding(&reader, event), event,
					   curve_apply(curve, event->time),
					   node->source->coverage != COVERAGE_TASKS);
		}
	}
	reader_close(&reader);
	return sample;
}

static void sample_free(struct sample *sample)
{
	vector_for_each(cpu, &sample->cpus) {
		vector_free(&cpu->stays);
		vector_free(&cpu->sights);
	}
	vector_free(&sample->cpus);
}

/* Any two machines are often idle together, so that is no agreement. */
static void compare_sight(struct vote *vote, struct stay sight, const stay_list *stays)
{
	int64_t latest = add_saturating(sight.begin, STAMP_DISTANCE);
	bool is_covered = false, agrees = false;

	for (size_t i = vector_count_below(stays, end,
					   subtract_saturating(sight.begin, STAMP_DISTANCE));
	     i < stays->count && stays->items[i].begin <= latest; i++) {
		const struct stay *stay = &stays->items[i];

		agrees |= stay->tid == sight.tid;
		is_covered |= stay->begin <= sight.begin && sight.begin <= stay->end;
	}
	if (!is_covered || (agrees && !sight.tid))
		return;
	vote->compared++;
	vote->agreed += agrees;
}

static struct vote compare_samples(const struct sample *seen, const struct sample *known)
{
	struct vote vote = { 0 };

	for (size_t cpu = 0; cpu < min(seen->cpus.count, known->cpus.count); cpu++)
		vector_for_each(sight, &seen->cpus.items[cpu].sights)
			compare_sight(&vote, *sight, &known->cpus.items[cpu].stays);
	return vote;
}

static enum kinship judge(struct vote vote)
{
	if (vote.compared && 4 * vote.agreed >= 3 * vote.compared)
		return vote.compared >= ENOUGH ? KINSHIP_SAME : KINSHIP_LIKELY;
	return vote.compared >= ENOUGH && 2 * vote.agreed < vote.compared ? KINSHIP_STRANGER
									  : KINSHIP_UNKNOWN;
}

/* A program's or a log's thread ids may be those of a container. */
static bool has_kernel_ids(const struct clock_node *node)
{
	return !is_userspace_only(node) && !is_log(node);
}

/*
 * A filter that the file does not declare makes its stays too long, but its events are still true.
 * So agreement one way outweighs disagreement the other way.
 */
enum kinship compare_threads(const struct clock_graph *graph, const struct clock_node *a,
			     const struct clock_node *b, const struct curve *curve)
{
	struct curve back = curve_inverse(curve);
	int64_t begin = max(curve_apply(curve, node_span(a).begin), node_span(b).begin);
	struct sample first = take_sample(graph, a, curve_apply(&back, begin), curve);
	struct sample second = take_sample(graph, b, begin, &(struct curve){ 0 });
	struct vote votes[] = { compare_samples(&first, &second),
				compare_samples(&second, &first) };
	enum kinship best = max(judge(votes[0]), judge(votes[1]));
	enum kinship worst = min(judge(votes[0]), judge(votes[1]));

	sample_free(&first);
	sample_free(&second);
	curve_free(&back);
	if (worst != KINSHIP_STRANGER || best == KINSHIP_SAME)
		return best;
	/* A single agreement may be chance. */
	bool is_disputed = (votes[0].agreed > 1 && 2 * votes[0].agreed >= votes[0].compared) ||
			   (votes[1].agreed > 1 && 2 * votes[1].agreed >= votes[1].compared);

	return !is_disputed && has_kernel_ids(a) && has_kernel_ids(b) ? KINSHIP_STRANGER
								      : KINSHIP_UNKNOWN;
}
