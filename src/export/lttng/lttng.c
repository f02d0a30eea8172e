/*
 * Trace Compass gives every event to the thread that the CPU's last sched_switch put there. So for
 * each CPU this follows both who runs there and who the output has last shown there, and adds a
 * switch whenever the two differ. That one rule serves Xen, recordings of some processes, windows,
 * filters and loss.
 */
#include "export/lttng/lttng.h"

#include "export/ctf/writer.h"
#include "export/lttng/traces.h"

/* A thread's status in the state dump. */
enum {
	DUMPED_UNKNOWN = 0,
	DUMPED_RUNNING = 6,
};

#define UNKNOWN_PRIORITY (DEFAULT_PRIORITY - LTTNG_PRIORITY_BASE)

struct occupant {
	int32_t tid, pid;
	const char *comm;
};

static const struct occupant nobody = { NO_ID, NO_ID };

struct seat {
	int32_t cpu;
	struct occupant running; /* Nobody if that is not known, or is filtered out. */
	struct occupant shown;	 /* Nobody before the first switch. */
	int64_t leaving_state;	 /* Of @shown. */
	const char *idle_name;
	uint32_t open_handlers;
	bool has_changed;
};

struct machine_state {
	const struct machine_traces *traces;
	VECTOR(struct seat *) seats;
	VECTOR(struct seat *) changed;
	struct map dumped; /* By tid: those of the first dump. */
	bool has_begun;
	int64_t end;
};

struct export
{
	struct observer observer;
	struct query *query;
	struct run *run;
	struct model *model;
	struct lttng_traces traces;
	struct ctf_writer *writer;
	struct machine_state *machines;
	uint64_t runs_without_cpu;
	struct batch batch; /* An empty one, for the writer. */
	struct buffer bytes;
	struct arena arena;
	struct error *error;
};

static struct seat *find_seat(struct export *export, struct machine_state *machine, int32_t cpu)
{
	if (cpu < 0 || cpu >= MAX_CPUS)
		return NULL;
	while (machine->seats.count <= (size_t)cpu)
		vector_add(&machine->seats);
	struct seat **seat = &machine->seats.items[cpu];

	if (unlikely(!*seat)) {
		*seat = arena_new(&export->arena, struct seat, 1);
		**seat = (struct seat){
			.cpu = cpu,
			.running = nobody,
			.shown = nobody,
			.leaving_state = LTTNG_STATE_UNKNOWN,
			.idle_name = arena_printf(&export->arena, "swapper/%d", cpu),
		};
	}
	return *seat;
}

static struct occupant occupant_of(const struct thread *thread)
{
	return (struct occupant){ exported_tid(thread), exported_pid(thread), thread->comm };
}

static void write_event(struct export *export, struct event *event, struct occupant context)
{
	event->tid = context.tid;
	event->pid = context.pid;
	event->comm = context.comm;
	event->vm = event->vcpu = NO_ID;
	event->batch = &export->batch;
	export->error = export->error ?: ctf_writer_add(export->writer, &event, 1);
}

static void write_made(struct export *export, const struct machine_state *machine,
		       enum made_event kind, int64_t time, int32_t cpu, struct occupant context,
		       const struct lttng_value *values)
{
	struct event event = { .time = time, .cpu = cpu };

	lttng_class_fill(machine->traces->made[kind], values, &export->bytes, &event);
	write_event(export, &event, context);
}

static struct occupant or_idle(const struct seat *seat, struct occupant occupant)
{
	return occupant.tid == NO_ID || !occupant.tid ? (struct occupant){ 0, 0, seat->idle_name }
						      : occupant;
}

static void show(struct export *export, const struct machine_state *machine, struct seat *seat,
		 enum made_event kind, int64_t time, struct occupant occupant)
{
	struct occupant previous = or_idle(seat, seat->shown), next = or_idle(seat, occupant);

	if (previous.tid != next.tid)
		write_made(export, machine, kind, time, seat->cpu, previous,
			   (const struct lttng_value[]){
				   { .text = previous.comm },
				   { previous.tid },
				   { UNKNOWN_PRIORITY },
				   { previous.tid ? seat->leaving_state : LTTNG_RUNNABLE },
				   { .text = next.comm },
				   { next.tid },
				   { UNKNOWN_PRIORITY },
				   { true } });
	if (previous.tid != next.tid || occupant.tid != NO_ID)
		seat->shown = next;
	seat->leaving_state = LTTNG_STATE_UNKNOWN;
}

/* A thread is on one CPU at a time. */
static void supply(struct export *export, const struct machine_state *machine, struct seat *seat,
		   int64_t time, struct occupant occupant)
{
	vector_for_each(other, &machine->seats)
		if (occupant.tid && *other && *other != seat && (*other)->shown.tid == occupant.tid)
			show(export, machine, *other, SUPPLIED_SWITCH, time, nobody);
	show(export, machine, seat, SUPPLIED_SWITCH, time, occupant);
}

static void catch_up(struct export *export, struct machine_state *machine, enum made_event kind,
		     int64_t time)
{
	vector_for_each(seat, &machine->changed) {
		(*seat)->has_changed = false;
		show(export, machine, *seat, kind, time, (*seat)->running);
	}
	machine->changed.count = 0;
}

static void note_change(struct machine_state *machine, struct seat *seat, struct occupant running)
{
	seat->running = running;
	if (!seat->has_changed)
		vector_push(&machine->changed, seat);
	seat->has_changed = true;
}

static void dump_thread(struct export *export, const struct machine_state *machine, int64_t time,
			int32_t cpu, struct occupant thread, int status)
{
	write_made(export, machine, MADE_DUMP, time, cpu, nobody,
		   (const struct lttng_value[]){ { thread.tid },
						 { thread.pid },
						 { 0 },
						 { .text = thread.comm },
						 { status } });
}

static int by_tid(const void *a, const void *b)
{
	return three_way(((const struct occupant *)a)->tid, ((const struct occupant *)b)->tid);
}

/* Only perf says which threads there are from the start. The others are dumped as they appear. */
static void dump_listed_threads(struct export *export, struct machine_state *machine,
				const struct trace *trace, int64_t time, int32_t cpu)
{
	AUTO_VECTOR(struct occupant) threads = { 0 };

	map_for_each(entry, &trace->source->threads) {
		const struct thread_record *record = source_thread(
			trace->source, (int32_t)entry->key, trace_from_timeline(trace, time));

		if (record && record->tid > 0 && record->name &&
		    !map_get(&machine->dumped, entry->key))
			vector_push(&threads,
				    (struct occupant){ record->tid, record->pid, record->name });
	}
	vector_sort(&threads, by_tid);
	vector_for_each(thread, &threads) {
		dump_thread(export, machine, time, cpu, *thread, DUMPED_UNKNOWN);
		map_put(&machine->dumped, thread->tid, machine);
	}
}

static void dump_first(struct export *export, const struct machine *recorded, int64_t time,
		       int32_t cpu)
{
	struct machine_state *machine = &export->machines[recorded->index];

	if (export->query->filter || !machine->traces->kernel)
		return;
	vector_for_each(trace, &export->query->timeline->traces) {
		if (trace->machine != recorded || !trace->source->threads_are_timed)
			continue;
		write_made(export, machine, MADE_DUMP_START, time, cpu, nobody, NULL);
		dump_listed_threads(export, machine, trace, time, cpu);
		write_made(export, machine, MADE_DUMP_END, time, cpu, nobody, NULL);
	}
}

/* Returns whether the window has begun. Until then, changes pile up. */
static bool begin_window(struct export *export, const struct moment *now)
{
	struct machine_state *machine = &export->machines[now->trace->machine->index];
	int64_t begin = export->query->window.begin;
	int64_t time = now->event ? now->event->time : now->time;

	if (likely(machine->has_begun) || time < begin)
		return machine->has_begun;
	machine->has_begun = true;
	if (machine->changed.count)
		dump_first(export, now->trace->machine, begin, machine->changed.items[0]->cpu);
	else if (now->event && time <= export->query->window.end)
		dump_first(export, now->trace->machine, time, max(now->event->cpu, 0));
	catch_up(export, machine, SUPPLIED_SWITCH, begin);
	return true;
}

static int64_t leaving_state(enum thread_state next)
{
	switch (next) {
	case THREAD_WAITING:
		return LTTNG_RUNNABLE;
	case THREAD_BLOCKED:
		return LTTNG_INTERRUPTIBLE;
	case THREAD_DEAD:
		return LTTNG_DEAD;
	default:
		return LTTNG_STATE_UNKNOWN;
	}
}

/* Whether it tells of scheduling in other words than Linux's, so that ours take its place. */
static bool is_foreign(const struct binding *binding)
{
	return binding->family == FAMILY_SCHEDULER &&
	       (binding->kind == KIND_OWN_SWITCH || binding->kind == KIND_RUNSTATE ||
		binding->kind == KIND_VCPU_RUNNING || binding->kind == KIND_SWITCH_IN ||
		binding->kind == KIND_SWITCH_OUT || binding->flags & BINDING_BARE_METAL);
}

static void show_waking(struct export *export, struct machine_state *machine,
			const struct moment *now, const struct thread *thread)
{
	const struct seat *seat = find_seat(export, machine, max(now->event->cpu, 0));

	if (seat && machine->traces->kernel && now->time <= export->query->window.end &&
	    query_accepts_thread(export->query, now->trace, thread, now->marks))
		write_made(export, machine, MADE_WAKING, now->time, seat->cpu, seat->shown,
			   (const struct lttng_value[]){
				   { .text = thread->comm },
				   { exported_tid(thread) },
				   { UNKNOWN_PRIORITY },
				   { thread->cpu ? thread->cpu->number : seat->cpu } });
}

/* Xen can pause a waiting vCPU, but under Linux only a run ends a wait. This one is empty. */
static void end_wait(struct export *export, struct machine_state *machine, const struct moment *now,
		     const struct thread *thread)
{
	struct seat *seat = find_seat(export, machine, thread->cpu->number);
	struct occupant holder = seat->shown;

	if (now->time > export->query->window.end ||
	    !query_accepts_thread(export->query, now->trace, thread, now->marks))
		return;
	seat->leaving_state = LTTNG_RUNNABLE;
	show(export, machine, seat, SUPPLIED_SWITCH, now->time, occupant_of(thread));
	seat->leaving_state = LTTNG_INTERRUPTIBLE;
	show(export, machine, seat, SUPPLIED_SWITCH, now->time, holder);
}

static void on_state(struct observer *observer, const struct moment *now, struct thread *thread,
		     enum thread_state next, const struct cpu *next_cpu)
{
	struct export *export = container_of(observer, struct export, observer);
	struct machine_state *machine = &export->machines[thread->machine->index];
	bool has_begun = begin_window(export, now);

	if (!machine->traces->kernel)
		return;
	if (thread->cpu && thread->cpu->current == thread) {
		struct seat *seat = find_seat(export, machine, thread->cpu->number);

		if (seat->shown.tid == exported_tid(thread))
			seat->leaving_state = leaving_state(next);
		note_change(machine, seat, nobody);
	} else if (next == THREAD_WAITING && has_begun && now->event &&
		   is_foreign(event_binding(export->query->vocabulary, now->event))) {
		show_waking(export, machine, now, thread);
	} else if (thread->state == THREAD_WAITING && next == THREAD_BLOCKED && thread->cpu &&
		   has_begun) {
		end_wait(export, machine, now, thread);
	}
	if (next == THREAD_RUNNING && next_cpu) {
		/* The filter goes by the CPU that it comes to. */
		struct thread arrived = *thread;

		arrived.cpu = (struct cpu *)next_cpu;
		note_change(machine, find_seat(export, machine, next_cpu->number),
			    query_accepts_thread(export->query, now->trace, &arrived, now->marks)
				    ? occupant_of(thread)
				    : nobody);
	}
	export->runs_without_cpu += next == THREAD_RUNNING && !next_cpu;
	/* One recording has ended, and another goes on. */
	if (!now->event && has_begun && next != THREAD_RUNNING &&
	    now->time < min(machine->end, export->query->window.end))
		catch_up(export, machine, SUPPLIED_SWITCH, now->time);
}

static void write_gap(struct export *export, const struct machine_traces *traces,
		      const struct event *recorded)
{
	struct time_range window = export->query->window;
	bool is_userspace = stream_is_userspace(recorded->class->source, recorded->batch->stream);
	struct source *trace = is_userspace ? traces->userspace : traces->kernel;
	struct event event = *recorded;
	struct gap gap = event_gap(recorded);

	trace = trace ?: traces->kernel ?: traces->userspace;
	if (!trace || gap.end < window.begin)
		return;
	gap.end = min(gap.end, window.end);
	event.time = max(event.time, window.begin);
	event.data = (const uint8_t *)&gap;
	event.class = recorded->class->role == ROLE_LOSS ? trace->loss_class : trace->damage_class;
	write_event(export, &event, nobody);
}

/* Next to a switch, an event may name the thread that is leaving. These cannot be there. */
static bool proves_thread(const struct model *model, const struct binding *binding)
{
	return binding->family == FAMILY_SYSCALLS || binding->family == FAMILY_EXITS ||
	       binding->kind == KIND_WAKING ||
	       !(model_count(model, KIND_SWITCH) || model_count(model, KIND_OWN_SWITCH) ||
		 model_count(model, KIND_SWITCH_IN) || model_count(model, KIND_RUNSTATE));
}

static void introduce(struct export *export, struct machine_state *machine, struct seat *seat,
		      const struct moment *now, const struct binding *binding,
		      struct thread *thread)
{
	struct occupant occupant = occupant_of(thread);
	void **is_dumped = &thread->data[export->observer.index];

	if (occupant.tid == NO_ID || thread->state == THREAD_DEAD)
		return;
	if (seat->shown.tid != occupant.tid && binding->kind != KIND_SWITCH &&
	    seat->running.tid == NO_ID &&
	    (proves_thread(export->model, binding) || seat->shown.tid == NO_ID))
		supply(export, machine, seat, now->time, occupant);
	if (likely(*is_dumped) || !occupant.tid || !occupant.comm)
		return;
	*is_dumped = export;
	if (!map_get(&machine->dumped, occupant.tid) && binding->kind != KIND_SWITCH)
		dump_thread(export, machine, now->time, seat->cpu, occupant, DUMPED_RUNNING);
}

static void follow_recorded_switch(struct export *export, struct machine_state *machine,
				   struct seat *seat, const struct moment *now,
				   const struct binding *binding, const struct thread *thread)
{
	const struct event *event = now->event;
	int32_t next = (int32_t)operand_or(binding, event, OPERAND_NEXT_TID, NO_ID);
	struct text name = operand_text(binding, event, OPERAND_NEXT_COMM);

	if (thread && seat->shown.tid != NO_ID && seat->shown.tid != exported_tid(thread) &&
	    seat->shown.tid != next)
		supply(export, machine, seat, now->time, occupant_of(thread));
	seat->leaving_state = LTTNG_STATE_UNKNOWN;
	if (seat->running.tid == next)
		seat->shown = seat->running;
	else
		seat->shown =
			(struct occupant){ next, NO_ID,
					   model_intern(export->model, name.data, name.length) };
}

/* Such an exit empties the Control Flow view of Trace Compass 12.0. */
static bool is_lone_handler_exit(struct seat *seat, const struct binding *binding)
{
	if (!binding->operands[OPERAND_NUMBER] || binding->subject)
		return false;
	if (binding->kind == KIND_IRQ_EXIT && !seat->open_handlers)
		return true;
	seat->open_handlers += (binding->kind == KIND_IRQ_ENTRY) - (binding->kind == KIND_IRQ_EXIT);
	return false;
}

static void write_recorded(struct export *export, struct machine_state *machine,
			   const struct moment *now, const struct binding *binding,
			   struct thread *thread)
{
	const struct lttng_class *class = export->traces.classes[now->event->class->slot];
	struct event event = *now->event;
	bool is_kernel = !(binding->flags & BINDING_USERSPACE);
	bool has_own_context = !class->payload && (binding->contexts[CONTEXT_TID].field ||
						   binding->contexts[CONTEXT_INNER_TID].field);

	if (event.cpu == NO_ID && binding->flags & BINDING_BARE_METAL)
		event.cpu = 0;
	struct seat *seat = is_kernel ? find_seat(export, machine, event.cpu) : NULL;

	if (seat && !export->query->filter && is_lone_handler_exit(seat, binding))
		return;
	if (seat && thread)
		introduce(export, machine, seat, now, binding, thread);
	if (seat && binding->kind == KIND_SWITCH)
		follow_recorded_switch(export, machine, seat, now, binding, thread);
	lttng_class_convert(class, binding, export->model, now->trace->machine, &export->bytes,
			    &event);
	write_event(export, &event, thread && !has_own_context ? occupant_of(thread) : nobody);
}

static void on_event(struct observer *observer, const struct moment *now,
		     const struct binding *binding, struct thread *thread)
{
	struct export *export = container_of(observer, struct export, observer);
	struct machine_state *machine = &export->machines[now->trace->machine->index];
	bool has_begun = begin_window(export, now);

	if (now->time > export->query->window.end)
		return;
	if (has_begun && binding->kind != KIND_SWITCH)
		catch_up(export, machine, is_foreign(binding) ? MADE_SWITCH : SUPPLIED_SWITCH,
			 now->time);
	if (unlikely(event_is_gap(now->event)))
		write_gap(export, machine->traces, now->event);
	else if (now->event->class->role == ROLE_EVENT &&
		 query_accepts_event(export->query, now, thread))
		write_recorded(export, machine, now, binding, thread);
	if (has_begun)
		catch_up(export, machine, SUPPLIED_SWITCH, now->time);
}

static void prepare_machines(struct export *export)
{
	struct timeline *timeline = export->query->timeline;

	export->machines =
		arena_new(&export->arena, struct machine_state, timeline->machines.count);
	for (size_t i = 0; i < timeline->machines.count; i++)
		export->machines[i] =
			(struct machine_state){ &export->traces.machines[i], .end = TIME_MIN };
	vector_for_each(trace, &timeline->traces) {
		struct machine_state *machine = &export->machines[trace->machine->index];

		machine->end = max(machine->end, trace_range(trace).end);
	}
}

static void release(struct export *export)
{
	ctf_writer_destroy(export->writer);
	run_close(export->run);
	for (size_t i = 0; i < export->query->timeline->machines.count; i++) {
		vector_free(&export->machines[i].seats);
		vector_free(&export->machines[i].changed);
		map_free(&export->machines[i].dumped);
	}
	lttng_traces_free(&export->traces);
	buffer_free(&export->bytes);
	arena_free(&export->arena);
}

struct error *export_lttng(struct query *query, const char *folder,
			   const struct interruption *interruption)
{
	struct timeline *timeline = query->timeline;
	struct export export = { { .event = on_event, .stray = on_event, .state = on_state },
				 query };

	lttng_traces_init(&export.traces, query);
	prepare_machines(&export);
	export.writer = ctf_writer_create_lttng(export.traces.timeline, folder);
	export.run = open_export_run(query, &export.observer);
	export.model = export.run->model;
	export.run->until = query->window.end;
	struct error *error = finish_export_run(export.run, &export.error, interruption);

	error = error ?: ctf_writer_finish(export.writer, NULL);
	note_runs_without_cpu(timeline, export.runs_without_cpu);
	release(&export);
	return error;
}
