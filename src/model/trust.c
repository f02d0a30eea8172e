/* Which source is believed for each family of events, where a machine has several. */
#include "model/state.h"
#include "timeline/seek.h"

/* Most keys are then of threads that have long ended. */
#define MAX_LIVE_WITNESSES 16384

const char *const family_names[FAMILY_COUNT] = {
	"scheduler events", "system calls", "interrupts",
	"block requests",   "VM exits",	    "function calls",
};

/* Without one of these, the rest of a family says little. */
static bool is_essential(enum event_kind kind)
{
	switch (kind) {
	case KIND_SWITCH:
	case KIND_SWITCH_IN:
	case KIND_OWN_SWITCH:
	case KIND_RUNSTATE:
	case KIND_VCPU_RUNNING:
	case KIND_SYSCALL_ENTRY:
	case KIND_IRQ_ENTRY:
	case KIND_SOFTIRQ_ENTRY:
	case KIND_TIMER_ENTRY:
	case KIND_BLOCK_COMPLETE:
	case KIND_VM_EXIT:
	case KIND_FUNCTION_ENTRY:
		return true;
	default:
		return false;
	}
}

struct trust_candidate {
	struct trace *trace;
	struct time_range range;
	bool *essentials; /* By class. */
	bool follows_some_tasks, lacks_wakeups;
};

typedef VECTOR(struct trust_candidate) candidate_list;

/* System-wide recordings first, then those with wake-ups, then as the user named them. */
static int by_preference(const void *left, const void *right)
{
	const struct trust_candidate *a = left, *b = right;

	return three_way(a->follows_some_tasks, b->follows_some_tasks)
		       ?: three_way(a->lacks_wakeups, b->lacks_wakeups) ?: three_way(a->trace->index, b->trace->index);
}

static bool has_wakeups(struct model *model, const struct trace *trace)
{
	const struct binding *bindings = model->vocabulary->bindings + trace->first_slot;
	size_t count = trace->source->classes.count;
	bool *wakeups = arena_new(&model->arena, bool, count);

	for (size_t i = 0; i < count; i++)
		wakeups[i] = bindings[i].kind == KIND_WAKING || bindings[i].kind == KIND_WAKEUP;
	return memchr(wakeups, true, count) && source_has_any(trace->source, wakeups);
}

static void find_candidates(struct model *model, const struct machine *machine, enum family family,
			    candidate_list *candidates)
{
	vector_for_each(trace, &model->timeline->traces) {
		const struct binding *bindings = model->vocabulary->bindings + trace->first_slot;
		size_t count = trace->source->classes.count;

		if (trace->machine != machine ||
		    (model->findings && trace != model->findings->trace))
			continue;
		bool *essentials = arena_new(&model->arena, bool, count);

		for (size_t i = 0; i < count; i++)
			essentials[i] =
				bindings[i].family == family && is_essential(bindings[i].kind);
		if (memchr(essentials, true, count))
			vector_push(candidates,
				    (struct trust_candidate){
					    trace, trace_range(trace), essentials,
					    model->sources[trace->index].follows_some_tasks });
	}
	if (family == FAMILY_SCHEDULER && candidates->count > 1)
		vector_for_each(candidate, candidates)
			candidate->lacks_wakeups = !has_wakeups(model, candidate->trace);
	vector_sort(candidates, by_preference);
}

static void add_tenure(struct model *model, const struct trace *trace, enum family family,
		       struct time_range range)
{
	vector_push(&model->handovers,
		    (struct handover){ range.begin, trace->index, family, HANDOVER_BEGINS });
	vector_push(&model->handovers, (struct handover){ add_saturating(range.end, 1),
							  trace->index, family, HANDOVER_ENDS });
}

/* Gives @candidate what the better ones before it leave of its span. */
static void add_tenures(struct model *model, const struct trust_candidate *first,
			const struct trust_candidate *candidate, enum family family)
{
	for (struct time_range rest = candidate->range; !range_is_empty(rest);) {
		struct time_range tenure = rest;
		const struct trust_candidate *cover = NULL;

		for (const struct trust_candidate *better = first; better < candidate; better++) {
			if (range_is_empty(range_intersection(better->range, rest)))
				continue;
			if (better->range.begin <= rest.begin)
				cover = cover ?: better;
			else
				tenure.end = min(tenure.end, better->range.begin - 1);
		}
		if (cover && model->explains)
			timeline_note(model->timeline, NOTE_INFO,
				      "%s: where both have %s, those of %s are used",
				      candidate->trace->source->path, family_names[family],
				      cover->trace->source->path);
		if (cover)
			tenure.end = cover->range.end;
		else
			add_tenure(model, candidate->trace, family, tenure);
		if (tenure.end >= rest.end)
			break;
		rest.begin = tenure.end + 1;
	}
}

static void plan_family(struct model *model, const struct machine *machine, enum family family)
{
	candidate_list candidates = { 0 };

	find_candidates(model, machine, family, &candidates);
	vector_for_each(candidate, &candidates) {
		/* A trace.dat may declare every event that the kernel has. */
		if (candidates.count > 1 &&
		    !source_has_any(candidate->trace->source, candidate->essentials))
			candidate->range = EMPTY_RANGE;
		add_tenures(model, candidates.items, candidate, family);
	}
	vector_free(&candidates);
}

static int by_time(const void *left, const void *right)
{
	const struct handover *a = left, *b = right;

	return three_way(a->time, b->time) ?: three_way(a->kind, b->kind) ?:
		       three_way(a->trace, b->trace) ?: three_way(a->family, b->family);
}

static unsigned declared_families(const struct model *model, const struct trace *trace)
{
	unsigned families = 0;

	vector_for_each(class, &trace->source->classes) {
		const struct binding *binding = &model->vocabulary->bindings[(*class)->slot];

		if (is_essential(binding->kind) && binding->family < FAMILY_FUNCTIONS)
			families |= FAMILY_BIT(binding->family);
	}
	return families;
}

static void plan_handovers(struct model *model, const struct trace *trace, unsigned families,
			   int64_t time, enum handover_kind kind)
{
	model->sources[trace->index].planned ^= families;
	for (enum family family = 0; family < FAMILY_FUNCTIONS; family++)
		if (families & FAMILY_BIT(family))
			vector_push(&model->handovers,
				    (struct handover){ time, trace->index, family, kind });
}

static void plan_live_trace(struct model *model, struct trace *trace, int64_t earliest)
{
	unsigned families = declared_families(model, trace) & model->families;

	vector_for_each(other, &model->timeline->traces) {
		unsigned theirs = other->machine == trace->machine
					  ? model->sources[other->index].planned & families
					  : 0;

		if (theirs && other != trace && model->explains)
			timeline_note(model->timeline, NOTE_INFO,
				      "%s: where both have %s, those of %s are used",
				      trace->source->path, family_names[__builtin_ctz(theirs)],
				      other->source->path);
		families &= ~theirs;
	}
	plan_handovers(model, trace, families, max(trace_range(trace).begin, earliest),
		       HANDOVER_BEGINS);
}

/* Nobody knows which live source will last, so the first to have a family keeps it until it ends.
 */
void plan_live_tenures(struct model *model)
{
	int64_t earliest = model->now.time;

	vector_for_each(trace, &model->timeline->traces) {
		unsigned planned = model->sources[trace->index].planned;
		int64_t end = add_saturating(trace_range(trace).end, 1);

		if (!planned || trace->own_range.last == TIME_MAX)
			continue;
		plan_handovers(model, trace, planned, end, HANDOVER_ENDS);
		earliest = max(earliest, end);
	}
	vector_for_each(trace, &model->timeline->traces)
		if (trace->own_range.last == TIME_MAX)
			plan_live_trace(model, trace, earliest);
	if (model->next_handover < model->handovers.count)
		qsort(model->handovers.items + model->next_handover,
		      model->handovers.count - model->next_handover, sizeof(struct handover),
		      by_time);
	model->next_handover_time = TIME_MIN;
}

void model_follow(struct model *model, unsigned families)
{
	families &= ~model->families;
	model->families |= families;
	if (model->timeline->live) {
		plan_live_tenures(model);
		return;
	}
	/* Programs and the kernel trace different functions, so no source repeats another's. */
	vector_for_each(machine, &model->timeline->machines)
		for (enum family family = 0; family < FAMILY_FUNCTIONS; family++)
			if (families & FAMILY_BIT(family))
				plan_family(model, *machine, family);
	vector_sort(&model->handovers, by_time);
}

static void begin_tenure(struct model *model, enum family family)
{
	struct tracked_source *source = model->source;
	bool is_unusable = source->survey->unusable & FAMILY_BIT(family);

	source->has_begun = true;
	source->trusted |= FAMILY_BIT(family);
	source->machine->covered |= FAMILY_BIT(family);
	if (family == FAMILY_SCHEDULER)
		source->machine->scheduler = source;
	if (family == FAMILY_BLOCK)
		source->machine->misses_block_events =
			source->follows_some_tasks || source->chose_cpus;
	blind(model, NO_ID, FAMILY_BIT(family), (struct time_range){ TIME_MIN, model->now.time },
	      is_unusable);
	if (is_unusable)
		vector_push(&source->open_gaps,
			    (struct open_gap){ NO_STREAM, NO_ID, FAMILY_BIT(family) });
}

static void hand_over(struct model *model, const struct handover *handover)
{
	static const struct binding nothing = { .family = FAMILY_NONE };
	struct tracked_source *source = model->source = &model->sources[handover->trace];
	unsigned family = FAMILY_BIT(handover->family);

	model->binding = &nothing;
	model->now = (struct moment){ handover->time, .trace = source->trace };
	if (handover->kind == HANDOVER_BEGINS) {
		begin_tenure(model, handover->family);
		return;
	}
	model->now.time = subtract_saturating(handover->time, 1);
	if (handover->kind == HANDOVER_GAP) {
		bool is_open = handover->end == TIME_MAX;

		begin_gap(model, (struct open_gap){ NO_STREAM, handover->cpu },
			  (struct time_range){ model->now.time,
					       is_open ? handover->time : handover->end },
			  is_open);
		NOTIFY(model, inferred_gap,
		       range_intersection((struct time_range){ model->now.time, handover->end },
					  trace_range((struct trace *)source->trace)));
		return;
	}
	if (handover->family == FAMILY_SCHEDULER)
		end_scheduling(model, source);
	vector_for_each(cpu, &source->machine->cpus)
		if (*cpu)
			forget_cpu(model, *cpu, family);
	vector_for_each(gap, &source->open_gaps) {
		blind(model, gap->cpu, gap->families & family,
		      (struct time_range){ handover->time, handover->time }, -1);
		gap->families &= ~family;
	}
	source->trusted &= ~family;
	source->machine->covered &= ~family;
}

void hand_over_until(struct model *model, int64_t time)
{
	for (model->next_handover_time = TIME_MAX; model->next_handover < model->handovers.count;) {
		const struct handover *next = &model->handovers.items[model->next_handover];

		if (next->time > time) {
			model->next_handover_time = next->time;
			break;
		}
		model->next_handover++;
		hand_over(model, next);
	}
}

bool has_other_witness(struct map *witnesses, uint64_t key, const struct moment *now)
{
	struct trace *witness = map_get(witnesses, key);

	if (witness == now->trace)
		return false;
	if (witness && now->time <= trace_range(witness).end)
		return true;
	if (now->trace->source->live && witnesses->count == MAX_LIVE_WITNESSES)
		map_free(witnesses);
	map_put(witnesses, key, (struct trace *)now->trace);
	return false;
}

bool model_is_repeat(struct model *model, const struct moment *now)
{
	const struct binding *binding = event_binding(model->vocabulary, now->event);
	struct map *witnesses = &model->machines[now->trace->machine->index].witnesses;
	const char *name = now->event->class->name, *colon = strchr(name, ':');

	if (model->timeline->traces.count == 1 || binding->family != FAMILY_NONE ||
	    binding->flags & BINDING_USERSPACE)
		return false;
	name = binding->kind == KIND_MARKER ? "marker" : binding->alias ?: colon ? colon + 1 : name;
	return has_other_witness(witnesses, (uintptr_t)model_intern(model, name, strlen(name)),
				 now);
}
