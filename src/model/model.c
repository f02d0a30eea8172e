#include <assert.h>
#include <inttypes.h>

#include "model/state.h"

static void add_machine(struct model *model, const struct machine *machine)
{
	struct tracked_machine *own = &model->machines[machine->index];

	own->machine = machine;
	for (size_t i = 0; i < FAMILY_COUNT; i++)
		own->blind[i] = own->everywhere[i] = NO_BLIND_SPOTS;
}

static bool chose_cpus(const struct source *source)
{
	size_t count = source->recorded_cpus.count;

	return count && (count < source->cpu_count || !source->cpu_count ||
			 memchr(source->recorded_cpus.items, false, count));
}

static void add_source(struct model *model, const struct trace *trace)
{
	static const struct source_survey no_survey = { .missing_cpu = NO_ID };

	model->sources[trace->index] = (struct tracked_source){
		.trace = trace,
		.machine = &model->machines[trace->machine->index],
		.trusted = FAMILY_BIT(FAMILY_NONE) | FAMILY_BIT(FAMILY_FUNCTIONS),
		.follows_some_tasks = trace->source->coverage == COVERAGE_TASKS,
		.survey = &no_survey,
		.chose_cpus = chose_cpus(trace->source),
		.steady = ALL_TIME,
		.unsteady_ns = UNSTEADY_NS,
		.userspace_is_foreign = trace->is_in_container,
		.blind = { NO_BLIND_SPOTS, NO_BLIND_SPOTS },
	};
}

static void note_filter(struct tracked_source *source, const struct meaning *meaning)
{
	switch (meaning->term) {
	case TERM_SYSCALL_ENTRY:
	case TERM_IRQ_ENTRY:
	case TERM_SOFTIRQ_ENTRY:
	case TERM_VM_EXIT:
	case TERM_WAKING:
	case TERM_WAKEUP:
		source->filtered_begins |= FAMILY_BIT(meaning->family);
		break;
	case TERM_SYSCALL_EXIT:
	case TERM_IRQ_EXIT:
	case TERM_SOFTIRQ_EXIT:
	case TERM_VM_ENTRY:
	case TERM_SWITCH:
	case TERM_SWITCH_OUT:
	case TERM_SWITCH_IN:
	case TERM_OWN_SWITCH:
	case TERM_RUNSTATE:
		source->filtered_ends |= FAMILY_BIT(meaning->family);
		break;
	default:
		break;
	}
}

static void add_class(struct model *model, size_t slot)
{
	const struct meaning *meaning = &model->vocabulary->meanings[slot];
	struct tracked_source *source =
		&model->sources[model->timeline->slots.items[slot].trace->index];

	model->source_of_slot[slot] = source;
	if (model->timeline->slots.items[slot].class->is_filtered)
		note_filter(source, meaning);
	source->declares_switches |= meaning->term == TERM_SWITCH;
	source->is_bare_metal |= meaning->flags & MEANS_BARE_METAL &&
				 (meaning->term == TERM_SWITCH || meaning->term == TERM_SWITCH_IN);
}

static void take_up(struct follower *follower, size_t first_slot)
{
	struct model *model = container_of(follower, struct model, follower);
	const struct timeline *timeline = model->timeline;

	vector_for_each(machine, &timeline->machines)
		if (!model->machines[(*machine)->index].machine)
			add_machine(model, *machine);
	vector_for_each(trace, &timeline->traces)
		if (!model->sources[trace->index].trace)
			add_source(model, trace);
	for (size_t slot = first_slot; slot < timeline->slots.count; slot++)
		add_class(model, slot);
	if (timeline->live)
		plan_live_tenures(model);
}

static void revisit_thread(struct follower *follower, const struct trace *trace, int32_t tid)
{
	model_revisit_thread(container_of(follower, struct model, follower), trace, tid);
}

static struct model *new_model(struct timeline *timeline, const struct vocabulary *vocabulary,
			       bool explains)
{
	struct model *model = xcalloc(1, sizeof(*model));
	struct arena *arena = &model->arena;
	size_t traces = timeline_trace_room(timeline), slots = timeline_slot_room(timeline);

	model->timeline = timeline;
	model->vocabulary = vocabulary;
	model->explains = explains;
	model->now.time = TIME_MIN;
	model->machines = arena_new(arena, struct tracked_machine, traces);
	model->sources = arena_new(arena, struct tracked_source, traces);
	model->source_of_slot = arena_new(arena, struct tracked_source *, slots);
	model->names_of_slot = arena_new(arena, struct map, slots);
	model->follower.revisit_thread = revisit_thread;
	timeline_follow(timeline, &model->follower, take_up);
	model->next_handover_time = TIME_MIN;
	return model;
}

struct model *model_create(struct timeline *timeline, const struct vocabulary *vocabulary,
			   unsigned families, bool for_analysis)
{
	struct model *model = new_model(timeline, vocabulary, for_analysis);

	vector_for_each(trace, &timeline->traces)
		if (for_analysis)
			plan_coverage(model, trace);
	model_follow(model, families | FAMILY_BIT(FAMILY_SCHEDULER));
	return model;
}

struct model *model_create_for_survey(struct timeline *timeline,
				      const struct vocabulary *vocabulary,
				      struct findings *findings)
{
	struct model *model = new_model(timeline, vocabulary, false);

	model->findings = findings;
	plan_coverage(model, &timeline->traces.items[findings->trace->index]);
	model_follow(model, ALL_FAMILIES);
	return model;
}

void model_observe(struct model *model, struct observer *observer)
{
	assert(model->observer_count < MAX_OBSERVERS);
	observer->index = model->observer_count;
	model->observers[model->observer_count++] = observer;
	model->reports_holders |= !!observer->held;
	model->reports_events |= observer->event || observer->stray;
}

static bool needs_unreadable(const struct model *model, const struct meaning *meaning)
{
	enum term term = meaning->intended_term;

	return term && term != TERM_PORT && term != TERM_MMIO &&
	       (term <= TERM_THREAD_DUMP || model->families & FAMILY_BIT(intended_family(meaning)));
}

void model_mark_wanted(const struct model *model, bool *wanted)
{
	vector_for_each(slot, &model->timeline->slots) {
		const struct meaning *meaning = &model->vocabulary->meanings[slot->class->slot];

		/* These change no state. An observer that needs them asks for them. */
		if (meaning->term == TERM_PORT || meaning->term == TERM_MMIO)
			continue;
		wanted[slot->class->slot] |= needs_unreadable(model, meaning);
		wanted[slot->class->slot] |= model->families & FAMILY_BIT(meaning->family) ||
					     slot->class->role >= ROLE_LOSS ||
					     meaning->flags & MEANS_EXITING ||
					     (meaning->term && meaning->term <= TERM_THREAD_DUMP);
	}
}

void model_mark_lead_in(const struct model *model, bool *lead_in)
{
	for (size_t slot = 0; slot < model->timeline->slots.count; slot++) {
		enum term term = model->vocabulary->meanings[slot].term;

		/* A tracer that stamps each event with its thread, and names that, needs none. */
		if (!model->source_of_slot[slot]->trace->source->threads_are_timed)
			lead_in[slot] |= term == TERM_SWITCH || term == TERM_SWITCH_IN ||
					 term == TERM_VCPU_RUNNING;
	}
}

static void follow_own_switches(struct model *model, const struct tracked_cpu *cpu)
{
	struct tracked_source *source = model->source;

	while (unlikely(source->running.count <= (size_t)cpu->cpu.number))
		vector_push(&source->running, NO_ID);
	source->running.items[cpu->cpu.number] = (int32_t)operand(model, OPERAND_NEXT_TID, NO_ID);
}

static void apply_unowned(struct model *model, struct thread *thread)
{
	switch (model->meaning->term) {
	case TERM_NEW_TASK:
		apply_new_task(model, thread);
		break;
	case TERM_EXEC:
		apply_exec(model, thread);
		break;
	case TERM_RENAME:
		apply_rename(model, thread);
		break;
	case TERM_THREAD_DUMP:
		apply_thread_dump(model);
		break;
	default:
		break;
	}
}

/* Whether the event shows that @thread is running, though no switch to it was seen. */
static bool proves_running(const struct model *model, const struct thread *thread,
			   const struct tracked_cpu *cpu)
{
	const struct tracked_source *source = model->source;

	if (likely(thread->state == THREAD_RUNNING) || !source->declares_switches ||
	    !(source->trusted & FAMILY_BIT(FAMILY_SCHEDULER)) || thread->tid == NO_ID)
		return false;
	if (cpu && cpu->cpu.current && !source->follows_some_tasks)
		return false;
	/* Interrupts would show it too, but then the result would depend on who asks for those. */
	return source->has_switched && shows_who_runs(model) &&
	       model->meaning->family != FAMILY_INTERRUPTS &&
	       model->meaning->family != FAMILY_BLOCK;
}

static void dispatch(struct model *model, struct thread *thread, struct tracked_cpu *cpu)
{
	const struct meaning *meaning = model->meaning;

	switch (meaning->family) {
	case FAMILY_SCHEDULER:
		apply_scheduler_event(model, thread, cpu);
		break;
	case FAMILY_SYSCALLS:
	case FAMILY_EXITS:
		if (unlikely(!thread || thread->is_idle))
			model->doubts.without_thread += meaning->term == TERM_SYSCALL_ENTRY ||
							meaning->term == TERM_VM_EXIT;
		else if (meaning->family == FAMILY_SYSCALLS)
			apply_syscall_event(model, thread);
		else
			apply_exit_event(model, thread);
		break;
	case FAMILY_INTERRUPTS:
		if (cpu)
			apply_interrupt_event(model, cpu);
		break;
	case FAMILY_BLOCK:
		if (cpu && cpu->cpu.depth && meaning->term == TERM_BLOCK_COMPLETE)
			cpu->cpu.interrupts[cpu->cpu.depth - 1].cause = CAUSE_DISK;
		break;
	default:
		apply_unowned(model, thread);
	}
	model->counts[meaning->term]++;
}

static void describe_event(struct event *event, const struct thread *thread,
			   const struct machine *machine)
{
	if (thread) {
		event->tid = thread->tid;
		event->pid = event->pid == NO_ID ? thread->pid : event->pid;
		event->comm = event->comm ?: thread->comm;
		event->vm = event->vm == NO_ID ? thread->vm : event->vm;
		event->vcpu = event->vcpu == NO_ID ? thread->vcpu : event->vcpu;
	}
	if (unlikely(machine->host) && event->vcpu == NO_ID) {
		event->vm = machine->hosting.vm;
		event->vcpu = event->cpu;
	}
}

/* The usual case: the event names a thread of which it tells nothing new. */
static inline struct thread *known_thread(const struct model *model, const struct event *event,
					  const struct tracked_cpu *cpu)
{
	if (event->tid <= 0)
		return NULL;
	struct thread *thread = cpu ? cpu->cpu.current : NULL;

	if (!thread || thread->tid != event->tid)
		thread = map_get(&model->source->machine->threads, event->tid);
	return thread && (event->pid == thread->pid || event->pid == NO_ID) &&
			       event->time < tracked(thread)->record_expires
		       ? thread
		       : NULL;
}

/* Every event of the scheduler's source shows that its CPU and its thread are being recorded. */
static inline void hear(struct model *model, struct thread *thread, struct tracked_cpu *cpu)
{
	enum term term = model->meaning->term;

	/* perf gives a wake-up to the woken thread's recording too, whoever the waker is. */
	if (thread && term != TERM_WAKING && term != TERM_WAKEUP)
		tracked(thread)->is_followed = true;
	/* Bookkeeping may carry any CPU's number. */
	if (!cpu || (!term && model->now.event->class->role != ROLE_EVENT))
		return;
	if (unlikely(cpu->heard_at == TIME_MIN))
		hear_first_event(model, cpu);
	if (unlikely(thread != cpu->cpu.current) && thread && cpu->cpu.current)
		check_context(model, thread, cpu);
	else
		cpu->heard_at = model->now.time;
}

struct thread *model_apply(struct model *model, struct event *event, marks_t marks)
{
	const struct meaning *meaning = event_meaning(model->vocabulary, event);
	struct tracked_source *source = model->source_of_slot[event->class->slot];

	if (unlikely(event->time >= model->next_handover_time))
		hand_over_until(model, event->time);
	model->now = (struct moment){ event->time, marks, event, source->trace };
	model->meaning = meaning;
	model->source = source;
	if (unlikely(event_is_gap(event))) {
		apply_gap(model, event);
		NOTIFY(model, event, &model->now, meaning, NULL);
		return NULL;
	}
	if (unlikely(source->open_gaps.count))
		close_open_gaps(model, event);
	model->payload = meaning_payload(meaning, event);

	/* On a board with several CPUs, only some kinds of event say which they are of. */
	bool has_one_cpu = unlikely(event->cpu == NO_ID) && source->machine->cpus.count <= 1 &&
			   (source->is_bare_metal || meaning->flags & MEANS_BARE_METAL);
	struct tracked_cpu *cpu = find_cpu(model, has_one_cpu ? 0 : event->cpu);
	struct thread *thread = known_thread(model, event, cpu) ?: find_event_thread(model, cpu);
	bool is_trusted = source->trusted & FAMILY_BIT(meaning->family);

	if (thread) {
		tracked(thread)->last_seen = event->time;
		thread->is_exiting |= meaning->flags & MEANS_EXITING;
	}
	if (source->trusted & FAMILY_BIT(FAMILY_SCHEDULER) && !(meaning->flags & MEANS_USERSPACE))
		hear(model, thread, cpu);
	if (thread && proves_running(model, thread, cpu))
		notice_running(model, thread, cpu);
	if (meaning->term == TERM_SWITCH && cpu)
		follow_own_switches(model, cpu);
	if (meaning->term && is_trusted)
		dispatch(model, thread, cpu);
	else if (unlikely(meaning->flags & MEANS_UNREADABLE))
		apply_unreadable(model, cpu);
	/* Xen logs a vCPU's arrival after the last one has left. */
	if (!thread && cpu && meaning->term)
		thread = cpu->cpu.current;
	describe_event(event, thread, source->trace->machine);
	if (!model->reports_events)
		return thread;
	if (is_trusted) {
		NOTIFY(model, event, &model->now, meaning, thread);
	} else if (!(source->machine->covered & FAMILY_BIT(meaning->family))) {
		NOTIFY(model, stray, &model->now, meaning, thread);
	}
	return thread;
}

static void note_unreadable(struct model *model)
{
	vector_for_each(events, &model->doubts.unreadable)
		timeline_note(model->timeline, NOTE_WARNING,
			      "%s: %s events left out, since they are in a form that Weft cannot "
			      "read: %" PRIu64,
			      events->class->source->path, events->class->name, events->count);
}

void model_finish(struct model *model)
{
	if (model->explains)
		note_unreadable(model);
	hand_over_until(model, TIME_MAX);
	for (size_t i = 0; i < model->timeline->traces.count && model->explains; i++)
		note_coverage(model, &model->sources[i]);
	forget_all_threads(model);
}

void model_destroy(struct model *model)
{
	if (!model)
		return;
	timeline_unfollow(&model->follower);
	model->observer_count = 0;
	forget_all_threads(model);
	vector_for_each(thread, &model->kept)
		free(*thread);
	vector_for_each(thread, &model->spare)
		free(*thread);
	vector_free(&model->spare);
	for (size_t i = 0; i < model->timeline->machines.count; i++) {
		vector_free(&model->machines[i].cpus);
		map_free(&model->machines[i].witnesses);
	}
	for (size_t i = 0; i < model->timeline->traces.count; i++) {
		vector_free(&model->sources[i].running);
		vector_free(&model->sources[i].open_gaps);
	}
	for (size_t i = 0; i < model->timeline->slots.count; i++)
		map_free(&model->names_of_slot[i]);
	vector_free(&model->kept);
	vector_free(&model->doubts.unreadable);
	vector_free(&model->handovers);
	string_map_free(&model->strings);
	arena_free(&model->arena);
	free(model);
}

uint64_t model_count(const struct model *model, enum term term)
{
	return model->counts[term];
}

bool model_met(const struct model *model, enum term term)
{
	vector_for_each(events, &model->doubts.unreadable)
		if (model->vocabulary->meanings[events->class->slot].intended_term == term)
			return true;
	return model->counts[term];
}

bool model_saw_vcpus(const struct model *model)
{
	return model->saw_vcpus;
}

struct model_doubts *model_doubts(struct model *model)
{
	return &model->doubts;
}
