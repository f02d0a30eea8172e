/* How threads change state, and when the state that ends can be believed. */
#include "model/state.h"

static void report_holder(struct model *model, struct tracked_thread *waiter)
{
	if (model->now.time > waiter->held_since)
		NOTIFY(model, held, &model->now, &waiter->thread, waiter->thread.cpu->current,
		       waiter->held_since);
	waiter->held_since = model->now.time;
}

static void set_current(struct model *model, struct tracked_cpu *cpu, struct thread *thread)
{
	for (struct tracked_thread *waiter = cpu->waiters; waiter; waiter = waiter->next_waiter)
		report_holder(model, waiter);
	cpu->cpu.current = thread;
}

static void leave_queue(struct model *model, struct tracked_thread *waiter)
{
	if (likely(!waiter->waiter_link))
		return;
	report_holder(model, waiter);
	*waiter->waiter_link = waiter->next_waiter;
	if (waiter->next_waiter)
		waiter->next_waiter->waiter_link = waiter->waiter_link;
	waiter->waiter_link = NULL;
}

static void join_queue(struct model *model, struct tracked_thread *waiter, struct tracked_cpu *cpu)
{
	if (likely(!waiter->thread.is_vcpu) || !model->reports_holders || !cpu)
		return;
	waiter->held_since = model->now.time;
	waiter->next_waiter = cpu->waiters;
	waiter->waiter_link = &cpu->waiters;
	if (cpu->waiters)
		cpu->waiters->waiter_link = &waiter->next_waiter;
	cpu->waiters = waiter;
}

/* Off a CPU, a thread could have run unseen wherever events are missing. */
static bool can_be_believed(struct model *model, const struct thread *thread)
{
	if (thread->state == THREAD_RUNNING && thread->cpu)
		return is_clear_since(tracked_cpu(thread->cpu)->blind[FAMILY_SCHEDULER],
				      thread->since);
	return is_clear_since(model->machines[thread->machine->index].blind[FAMILY_SCHEDULER],
			      thread->since);
}

bool model_believes(struct model *model, const struct track *track, const struct thread *thread)
{
	const struct tracked_thread *own = tracked(thread);

	/* A recording of some tasks does not show what becomes of the others that they wake. */
	if (model->sources[track->index].follows_some_tasks &&
	    (own->last_seen == TIME_MIN || own->is_exiting))
		return false;
	return can_be_believed(model, thread);
}

static const struct cpu_start *find_cpu_start(const struct track *track, int32_t number)
{
	return (size_t)number < track->cpu_starts.count && track->cpu_starts.items[number].is_known
		       ? &track->cpu_starts.items[number]
		       : NULL;
}

/* CPUs start at different times, and the thread may have run on this one before that. */
static bool predates_cpu(const struct model *model, const struct thread *thread,
			 struct tracked_cpu *cpu)
{
	if (!cpu || likely(thread->since >= cpu->recorded_since) || thread->state == THREAD_RUNNING)
		return false;
	const struct cpu_start *start = find_cpu_start(model->source->track, cpu->cpu.number);

	cpu->recorded_since = start && !model->source->follows_some_tasks
				      ? track_to_timeline(model->source->track, start->time)
				      : TIME_MIN;
	return thread->since < cpu->recorded_since;
}

/* The thread may run unseen, and so leave the call or exit that it is in. */
static void lose_sight(struct thread *thread)
{
	thread->syscall.name = NULL;
	thread->exit.reason = NULL;
}

/* Where CPUs are missing, any surprise about a waiting thread means that it has been on one. */
void suspect_absence(struct model *model, struct thread *thread)
{
	if (likely(!model->source->machine->misses_cpus) || thread->state != THREAD_WAITING)
		return;
	thread->state = THREAD_UNKNOWN;
	lose_sight(thread);
}

/* Running again without a wake-up, where those are recorded, it had been preempted. */
static enum thread_state settle_off_cpu(const struct model *model, enum thread_state next)
{
	if (next == THREAD_WAITING)
		return THREAD_BLOCKED;
	return next == THREAD_RUNNING && (model->counts[TERM_WAKEUP] || model->counts[TERM_WAKING])
		       ? THREAD_WAITING
		       : THREAD_UNKNOWN;
}

void change_state(struct model *model, struct thread *thread, enum thread_state next,
		  struct tracked_cpu *cpu)
{
	if (unlikely(thread->state == THREAD_OFF_CPU))
		thread->state = settle_off_cpu(model, next);
	if (tracked_cpu(thread->cpu) != cpu)
		suspect_absence(model, thread);
	if (next == THREAD_RUNNING && predates_cpu(model, thread, cpu))
		thread->state = THREAD_UNKNOWN;
	if (thread->state != THREAD_UNKNOWN && unlikely(!can_be_believed(model, thread))) {
		model->doubts.cut_by_gaps += !thread->is_idle;
		thread->state = THREAD_UNKNOWN;
	}
	leave_queue(model, tracked(thread));
	thread->since = min(thread->since, model->now.time);
	NOTIFY(model, state, &model->now, thread, next, cpu ? &cpu->cpu : NULL);

	if (thread->cpu && thread->cpu->current == thread)
		set_current(model, tracked_cpu(thread->cpu), NULL);
	thread->state = next;
	thread->since = model->now.time;
	thread->marks = model->now.marks;
	if (cpu)
		thread->cpu = &cpu->cpu;
	if (next == THREAD_RUNNING) {
		thread->waker.time = TIME_MIN;
		if (cpu)
			set_current(model, cpu, thread);
	} else if (next == THREAD_WAITING) {
		join_queue(model, tracked(thread), tracked_cpu(thread->cpu));
	} else if (next == THREAD_DEAD) {
		bury_thread(model, thread);
	}
}

/* Its state cannot have lasted until now, and nothing says when it ended. */
void disbelieve(struct model *model, struct thread *thread, struct tracked_cpu *cpu)
{
	if (thread->state != THREAD_UNKNOWN && !thread->is_idle &&
	    !model->source->follows_some_tasks && can_be_believed(model, thread) &&
	    !predates_cpu(model, thread, cpu)) {
		model->doubts.inconsistencies++;
		lose_sight(thread);
	}
	thread->state = THREAD_UNKNOWN;
}

void vacate_cpu(struct model *model, struct tracked_cpu *cpu)
{
	if (cpu->cpu.current)
		change_state(model, cpu->cpu.current, THREAD_UNKNOWN, NULL);
}

/* A recording of some tasks lets go of one as it exits, before its last switch. */
static void end_unless_followed(struct model *model, struct thread *thread)
{
	struct moment now = model->now;

	if (!model->source->follows_some_tasks || !tracked(thread)->is_exiting ||
	    thread->state != THREAD_RUNNING)
		return;
	model->now = (struct moment){ max(thread->since, min(tracked(thread)->last_seen, now.time)),
				      .track = now.track };
	change_state(model, thread, THREAD_UNKNOWN, NULL);
	model->now = now;
}

static void evict_stranger(struct model *model, struct tracked_cpu *cpu)
{
	if (cpu && unlikely(cpu->cpu.current))
		end_unless_followed(model, cpu->cpu.current);
	if (cpu && cpu->cpu.current) {
		disbelieve(model, cpu->cpu.current, NULL);
		vacate_cpu(model, cpu);
	}
}

/* An id that is heard of after its thread's death is another thread's. */
struct thread *living_thread(struct model *model, struct thread *thread)
{
	if (likely(!thread || thread->state != THREAD_DEAD))
		return thread;
	unmap_thread(model->source->machine, thread);
	return find_thread(model, thread->tid, NULL);
}

/* With no switch since the CPU's recording began, @thread has been running all that time. */
static void run_since_start(struct model *model, struct thread *thread, struct tracked_cpu *cpu)
{
	const struct tracked_source *source = model->source;
	const struct cpu_start *start = find_cpu_start(source->track, cpu->cpu.number);
	bool is_first = !cpu->has_switched && !source->follows_some_tasks && !thread->cpu &&
			thread->state == THREAD_UNKNOWN && start &&
			(start->tid == NO_ID || start->tid == thread->tid);
	int64_t now = model->now.time;

	if (is_first) {
		int64_t since = max(track_to_timeline(source->track, start->time),
				    cpu->blind[FAMILY_SCHEDULER].until);

		model->now.time = min(now, since);
	}
	change_state(model, thread, THREAD_RUNNING, cpu);
	model->now.time = now;
}

/* @thread is evidently running, though no switch to it was seen. */
void notice_running(struct model *model, struct thread *thread, struct tracked_cpu *cpu)
{
	if (thread->state == THREAD_DEAD || (thread->state == THREAD_RUNNING && !cpu))
		return;
	evict_stranger(model, cpu);
	/* A recording of some tasks shows when they sleep, but not what wakes them. */
	if (thread->state != THREAD_BLOCKED || !model->source->follows_some_tasks)
		disbelieve(model, thread, cpu);
	if (cpu)
		run_since_start(model, thread, cpu);
	else
		change_state(model, thread, THREAD_RUNNING, NULL);
}

static void adopt_unnamed(struct thread *thread, struct tracked_cpu *cpu)
{
	struct thread *unnamed = &cpu->unnamed->thread;

	thread->syscall = unnamed->syscall;
	thread->exit = unnamed->exit;
	if (unnamed->is_vcpu) {
		thread->is_vcpu = true;
		if (!tracked(thread)->has_cpu_number)
			thread->vcpu = unnamed->vcpu;
	}
	unnamed->tid = thread->tid;
	unnamed->pid = thread->pid;
	unnamed->vm = unnamed->is_vcpu ? thread->pid : NO_ID;
	unnamed->comm = thread->comm;
}

static void mark_switched(struct model *model, struct tracked_cpu *cpu, struct thread *previous)
{
	if (likely(!cpu || cpu->has_switched))
		return;
	cpu->has_switched = model->source->has_switched = true;
	if (cpu->unnamed && previous)
		adopt_unnamed(previous, cpu);
	cpu->unnamed = NULL;
}

void switch_out(struct model *model, struct thread *thread, struct tracked_cpu *cpu,
		enum thread_state next)
{
	if (unlikely(thread->state != THREAD_RUNNING || (cpu && cpu->cpu.current != thread)))
		notice_running(model, thread, cpu);
	mark_switched(model, cpu, thread);
	if (unlikely(thread->state == THREAD_DEAD))
		return;
	change_state(model, thread, thread->is_idle ? THREAD_UNKNOWN : next, cpu);
	thread->was_preempted = thread->is_queued = true;
	if (next != THREAD_BLOCKED)
		thread->waker.time = TIME_MIN;
}

void switch_in(struct model *model, struct thread *thread, struct tracked_cpu *cpu)
{
	if (unlikely(thread->state == THREAD_RUNNING)) {
		if (!cpu || cpu->cpu.current == thread)
			return;
		disbelieve(model, thread, cpu);
	}
	/* The wake-up came as it was falling asleep, and no other has come since. */
	if (unlikely(thread->state == THREAD_BLOCKED && thread->waker.time != TIME_MIN)) {
		thread->state = THREAD_WAITING;
		thread->was_preempted = thread->is_queued = false;
	}
	evict_stranger(model, cpu);
	mark_switched(model, cpu, NULL);
	change_state(model, thread, THREAD_RUNNING, cpu);
}

/* A recording may leave out some CPUs. Returns whether @thread has gone to one of those. */
static bool leaves_recording(struct model *model, struct thread *thread, struct tracked_cpu *target)
{
	if (!target || likely(target->is_seen) || model->source->follows_some_tasks ||
	    find_cpu_start(model->source->track, target->cpu.number))
		return false;
	target->is_missed = model->source->machine->misses_cpus = true;
	change_state(model, thread, THREAD_UNKNOWN, target);
	lose_sight(thread);
	return true;
}

void wake_thread(struct model *model, struct thread *thread, struct tracked_cpu *target)
{
	if (leaves_recording(model, thread, target))
		return;
	change_state(model, thread, THREAD_WAITING, target);
	thread->was_preempted = false;
	thread->is_queued = target && model->meaning->term == TERM_WAKEUP;
}

void requeue_thread(struct model *model, struct thread *thread, struct tracked_cpu *target)
{
	if (leaves_recording(model, thread, target))
		return;
	if (target && &target->cpu != thread->cpu) {
		NOTIFY(model, requeue, &model->now, thread);
		leave_queue(model, tracked(thread));
		thread->cpu = &target->cpu;
		join_queue(model, tracked(thread), target);
	}
	thread->is_queued |= !!target;
}

/* A CPU that never switched, in a recording of all switches, ran its first thread throughout. */
static void notice_lone_threads(struct model *model, const struct tracked_source *source)
{
	for (size_t i = 0; i < source->track->cpu_starts.count; i++) {
		const struct cpu_start *start = find_cpu_start(source->track, (int32_t)i);
		struct tracked_cpu *cpu = find_cpu(model, (int64_t)i);

		if (!start || cpu->has_switched || cpu->cpu.current)
			continue;
		struct thread *thread = find_thread(model, start->tid, cpu);

		if (thread && thread->state == THREAD_UNKNOWN && !thread->cpu)
			run_since_start(model, thread, cpu);
	}
}

void end_scheduling(struct model *model, struct tracked_source *source)
{
	if (source->has_switched && !source->follows_some_tasks)
		notice_lone_threads(model, source);
	/* The waiters go first, while their CPUs still have holders. */
	for (int pass = 0; pass < 2; pass++)
		map_for_each(entry, &source->machine->threads) {
			struct thread *thread = entry->value;

			if (thread->state == THREAD_UNKNOWN || thread->state == THREAD_DEAD ||
			    (thread->state == THREAD_RUNNING) != pass)
				continue;
			/* Its return to a CPU would not have been recorded. */
			if (source->follows_some_tasks && thread->state == THREAD_WAITING &&
			    tracked(thread)->last_seen == TIME_MIN)
				thread->state = THREAD_UNKNOWN;
			end_unless_followed(model, thread);
			change_state(model, thread, THREAD_UNKNOWN, NULL);
		}
}

static void cut_state(struct model *model, struct thread *thread)
{
	if (thread->since >= model->now.time || tracked(thread)->is_exiting ||
	    !(thread->state == THREAD_RUNNING ||
	      (thread->state == THREAD_BLOCKED && thread->is_vcpu)) ||
	    !can_be_believed(model, thread))
		return;
	NOTIFY(model, state, &model->now, thread, thread->state, thread->cpu);
	thread->since = model->now.time;
}

void model_cut_states(struct model *model, int64_t time)
{
	hand_over_until(model, time);
	for (size_t i = 0; i < model->timeline->tracks.count; i++) {
		struct tracked_source *source = model->source = &model->sources[i];

		if (!(source->trusted & FAMILY_BIT(FAMILY_SCHEDULER)) ||
		    !track_is_heard_at(source->track, time))
			continue;
		model->now = (struct moment){ time, .track = source->track };
		map_for_each(entry, &source->machine->threads)
			cut_state(model, entry->value);
	}
}
