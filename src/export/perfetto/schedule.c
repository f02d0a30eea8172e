/* The model's runs and waits, as the switches and wake-ups from which Perfetto makes its own. */
#include "export/perfetto/export.h"

enum {
	BUNDLE_SIZE = 2048,
	PID_MAX_LIMIT = 1 << 22,

	STATE_RUNNABLE = 0,
	STATE_SLEEPING = 0x1,
	STATE_UNINTERRUPTIBLE = 0x2,
	STATE_STOPPED = 0x4 | 0x8,
	STATE_DEAD = 0x10,
	STATE_IDLE = 0x80,
	STATE_PREEMPTED = 0x100,
	STATE_UNKNOWN = 0x200, /* No kernel writes this, and Perfetto gives it no name. */
	OLD_STATE_IDLE = 0x402,

	FLAG_HARDIRQ = 0x08,
	FLAG_SOFTIRQ = 0x10,
};

static const struct turn idle = { 0, DEFAULT_PRIORITY, "swapper" };

void find_priorities(struct export *export)
{
	const struct timeline *timeline = export->query->timeline;

	export->priorities = xcalloc(timeline->slots.count, sizeof(const struct field *));
	for (size_t slot = 0; slot < timeline->slots.count; slot++) {
		const struct binding *binding = &export->query->vocabulary->bindings[slot];
		const struct field *field = field_member(binding->payload, "next_prio");

		if (binding->kind == KIND_SWITCH && field && field_is_integer(field))
			export->priorities[slot] = field;
	}
}

static int32_t arriving_priority(const struct export *export, const struct event *event,
				 const struct thread *thread)
{
	const struct field *field = event ? export->priorities[event->class->slot] : NULL;

	if (!field)
		return DEFAULT_PRIORITY;
	const struct binding *binding = event_binding(export->query->vocabulary, event);
	bool is_lttng = !strcmp(binding->operands[OPERAND_NEXT_TID]->name, "next_tid");

	if (operand_or(binding, event, OPERAND_NEXT_TID, NO_ID) != thread->tid)
		return DEFAULT_PRIORITY;
	return (int32_t)(field_integer(field, binding_payload(binding, event)) +
			 (is_lttng ? LTTNG_PRIORITY_BASE : 0));
}

static int64_t leaving_state(const struct export *export, const struct event *event,
			     enum thread_state next)
{
	const struct binding *binding =
		event ? event_binding(export->query->vocabulary, event) : NULL;
	int64_t recorded =
		binding && binding->kind == KIND_SWITCH
			? (int64_t)task_state(operand_or(binding, event, OPERAND_STATE, 0),
					      binding->shifts_states)
			: 0;

	switch (next) {
	case THREAD_WAITING:
		return recorded ? STATE_PREEMPTED : STATE_RUNNABLE;
	case THREAD_BLOCKED:
		if (recorded == STATE_IDLE || recorded == OLD_STATE_IDLE)
			return STATE_IDLE;
		return recorded & (STATE_UNINTERRUPTIBLE | STATE_STOPPED) ?: STATE_SLEEPING;
	case THREAD_DEAD:
		return STATE_DEAD;
	default:
		return STATE_UNKNOWN;
	}
}

static void flush_cpu(struct export *export, const struct machine *machine, struct drawn_cpu *cpu)
{
	Pf__CpuEvents number = PF__CPU_EVENTS__INIT;
	Pf__Packet packet = PF__PACKET__INIT;

	if (!cpu->events.size)
		return;
	number.has_cpu = true;
	number.cpu = cpu->number;
	append_message(&cpu->events, &number.base);
	packet.has_cpu_events = true;
	packet.cpu_events = (ProtobufCBinaryData){ cpu->events.size, (uint8_t *)cpu->events.data };
	stream_add(&export->stream, machine, &packet);
	cpu->events.size = 0;
}

static void add_event(struct export *export, const struct machine *machine, struct drawn_cpu *cpu,
		      int64_t time, Pf__KernelEvent *event)
{
	Pf__CpuEvents events = PF__CPU_EVENTS__INIT;

	event->time = stream_time(&export->stream, time);
	events.event = event;
	append_message(&cpu->events, &events.base);
	if (cpu->events.size >= BUNDLE_SIZE)
		flush_cpu(export, machine, cpu);
}

static void add_switch(struct export *export, const struct machine *machine, struct drawn_cpu *cpu,
		       int64_t time, const struct turn *next)
{
	const struct turn *previous = cpu->last.tid ? &cpu->last : &idle;
	Pf__KernelEvent event = PF__KERNEL_EVENT__INIT;
	Pf__Switch switched = PF__SWITCH__INIT;

	switched.previous_name = (char *)previous->comm;
	switched.previous_tid = previous->tid;
	switched.previous_priority = previous->priority;
	switched.previous_state = previous->state;
	switched.next_name = (char *)next->comm;
	switched.next_tid = next->tid;
	switched.next_priority = next->priority;
	event.tid = previous->tid;
	event.switched = &switched;
	add_event(export, machine, cpu, time, &event);
	cpu->last = *next;
}

/*
 * Perfetto ends a process with its first thread, though others may live on. So it is told of an
 * end only when the id is needed again.
 */
void claim_thread_id(struct export *export, const struct thread *thread)
{
	struct drawn_machine *machine = &export->machines[thread->machine->index];
	struct time_range window = export->query->window;
	Pf__KernelEvent event = PF__KERNEL_EVENT__INIT;
	Pf__Freed freed = PF__FREED__INIT;
	int32_t tid = thread->tid;

	if (tid <= 0 || tid >= PID_MAX_LIMIT)
		return;
	machine->used_ids = machine->used_ids ?: xcalloc(PID_MAX_LIMIT / 8, 1);
	bool was_used = machine->used_ids[tid / 8] & 1 << tid % 8;

	machine->used_ids[tid / 8] |= 1 << tid % 8;
	if (!was_used || thread->since <= window.begin || thread->since > window.end)
		return;
	freed.tid = tid;
	event.freed = &freed;
	add_event(export, thread->machine, drawn_cpu(export, thread->machine, 0), thread->since - 1,
		  &event);
}

static void draw_run(struct export *export, const struct moment *now, struct thread *thread,
		     enum thread_state next, struct time_range range)
{
	struct drawn_cpu *cpu = drawn_cpu(export, thread->machine, thread->cpu->number);
	struct turn turn = { exported_tid(thread), drawn_thread(export, thread)->priority,
			     thread->comm ?: "", range.end,
			     leaving_state(export, now->event, next) };

	/* Nothing follows, so there is no need of a state that Perfetto counts as an error. */
	if (range.end >= export->range.end &&
	    (range.end < now->time || turn.state == STATE_UNKNOWN))
		turn.state = STATE_RUNNABLE;
	if (cpu->last.tid && cpu->last.end < range.begin)
		add_switch(export, thread->machine, cpu, cpu->last.end, &idle);
	add_switch(export, thread->machine, cpu, cpu->last.tid ? cpu->last.end : range.begin,
		   &turn);
}

/* In Perfetto only a run ends a wait. Where something else did, this adds an empty one. */
static void end_wait(struct export *export, const struct moment *now, struct thread *thread,
		     enum thread_state next)
{
	struct thread *holder = thread->cpu->current;
	struct time_range instant = { now->time, now->time };
	struct time_range held = { holder ? holder->since : now->time, now->time };

	if (!clip_interval(export, now, thread, thread->marks, &instant))
		return;
	if (holder && !holder->is_idle && clip_interval(export, now, holder, holder->marks, &held))
		draw_run(export, now, holder, THREAD_WAITING, held);
	draw_run(export, now, thread, next, instant);
}

static int by_serial(const void *a, const void *b)
{
	return three_way((*(struct thread *const *)a)->serial,
			 (*(struct thread *const *)b)->serial);
}

void cut_waits(struct export *export, const struct moment *now)
{
	const struct machine *machine = now->trace->machine;
	struct map *runnable = &export->machines[machine->index].runnable;
	AUTO_VECTOR(struct thread *) threads = { 0 };

	if (model_is_whole(export->model, machine, FAMILY_SCHEDULER, now->time))
		return;
	map_for_each(entry, runnable)
		vector_push(&threads, entry->value);
	map_free(runnable);
	vector_sort(&threads, by_serial);
	vector_for_each(thread, &threads)
		end_wait(export, now, *thread, THREAD_UNKNOWN);
}

/* A wait that begins during a gap is as doubtful as one that a gap cuts. */
static enum thread_state follow_wait(struct export *export, const struct moment *now,
				     struct thread *thread, enum thread_state next)
{
	if (next != THREAD_WAITING)
		return next;
	if (!model_is_whole(export->model, thread->machine, FAMILY_SCHEDULER, now->time))
		return THREAD_UNKNOWN;
	map_put(&export->machines[thread->machine->index].runnable, thread->serial, thread);
	return next;
}

static void draw_wakeup(struct export *export, struct thread *thread, struct wakeup wakeup)
{
	Pf__KernelEvent event = PF__KERNEL_EVENT__INIT;
	Pf__Waking waking = PF__WAKING__INIT;
	enum interrupt_kind context = thread->waker.context;

	waking.name = (char *)(thread->comm ?: "");
	waking.tid = exported_tid(thread);
	waking.cpu = thread->cpu ? thread->cpu->number : wakeup.cpu;
	event.tid = wakeup.tid;
	event.has_flags = true;
	if (context)
		event.flags = context == INTERRUPT_SOFT ? FLAG_SOFTIRQ : FLAG_HARDIRQ;
	event.waking = &waking;
	add_event(export, thread->machine, drawn_cpu(export, thread->machine, wakeup.cpu),
		  thread->since, &event);
}

void draw_state(struct observer *observer, const struct moment *now, struct thread *thread,
		enum thread_state next, const struct cpu *next_cpu)
{
	struct export *export = container_of(observer, struct export, observer);
	struct time_range range = { thread->since, now->time };
	int32_t tid = exported_tid(thread);

	if (!tid || tid == NO_ID)
		return;
	struct drawn_thread *drawn = drawn_thread(export, thread);
	bool is_run = thread->state == THREAD_RUNNING;
	bool is_woken = thread->state == THREAD_WAITING && drawn->wakeup.is_known &&
			thread->since >= export->query->window.begin;

	if (!is_run)
		map_remove(&export->machines[thread->machine->index].runnable, thread->serial);
	if ((is_run || is_woken) && clip_interval(export, now, thread, thread->marks, &range)) {
		thread_place(export, thread, range.begin);
		if (is_woken)
			draw_wakeup(export, thread, drawn->wakeup);
		else if (thread->cpu)
			draw_run(export, now, thread, follow_wait(export, now, thread, next),
				 range);
		else
			export->runs_without_cpu++;
	}
	/* Xen can pause a vCPU that is waiting. */
	if (thread->state == THREAD_WAITING && next == THREAD_BLOCKED && thread->cpu)
		end_wait(export, now, thread, next);
	drawn->wakeup.is_known = false;
	if (next == THREAD_RUNNING)
		drawn->priority = arriving_priority(export, now->event, thread);
	else if (next == THREAD_WAITING && !is_run && thread->waker.time == now->time)
		export->just_woken = drawn;
	else if (next == THREAD_WAITING && !is_run)
		drawn->wakeup = drawn->early;
}

void note_waker(struct export *export, const struct moment *now, const struct binding *binding,
		const struct thread *thread)
{
	int32_t tid = thread ? exported_tid(thread) : 0;
	struct wakeup wakeup = { true, (uint32_t)now->event->cpu < MAX_CPUS ? now->event->cpu : 0,
				 tid == NO_ID ? 0 : tid };

	if (export->just_woken) {
		export->just_woken->wakeup = wakeup;
		export->just_woken = NULL;
	} else if (binding->kind == KIND_WAKING) {
		struct thread *woken = model_find_thread(
			export->model, now->trace->machine,
			(int32_t)operand_or(binding, now->event, OPERAND_TID, NO_ID));

		if (woken)
			drawn_thread(export, woken)->early = wakeup;
	}
}

void finish_cpu(struct export *export, const struct machine *machine, struct drawn_cpu *cpu)
{
	if (cpu->last.tid)
		add_switch(export, machine, cpu, cpu->last.end, &idle);
	flush_cpu(export, machine, cpu);
	buffer_free(&cpu->events);
	free(cpu);
}
