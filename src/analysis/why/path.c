#include "analysis/why/path.h"

/* From a halt to the guest's wake-up there are a handful of intervals. */
enum {
	MAX_STEPS_FROM_HALT = 32
};

/* A stretch to explain, from @floor until the time that the walk has come back to. */
struct why_frame {
	enum {
		FRAME_THREAD, /* By the states of @thread. */
		FRAME_VCPU,   /* It is @guest, unless the host had the vCPU @thread do otherwise. */
		FRAME_FIXED,  /* It is @guest. */
	} kind;
	bool is_doubtful;
	link_t waiter;
	int64_t floor;
	struct history_thread *thread;
	struct {
		struct blame blame;
		uint32_t cpu;
		link_t stack;
	} guest;
};

struct why_walk {
	struct path *path;
	struct why_history *history;
	VECTOR(struct why_frame) frames;
	int64_t now;		  /* All from here on is explained. */
	struct path_segment held; /* The earliest segment, which may yet grow. */
};

static struct why_frame *top(struct why_walk *walk)
{
	return vector_last(&walk->frames);
}

/* Where the user or the tracer related the clocks, and gave no bound, they are believed. */
static int64_t trace_error(const struct trace *trace)
{
	if (trace->alignment.error_ns != UNKNOWN_ERROR)
		return trace->alignment.error_ns;
	return strcmp(trace->alignment.method ?: "", "wall") ? 0 : INT64_MAX;
}

/* How far the times of one source may be from those of another. */
static int64_t error_between(const struct trace *a, const struct trace *b)
{
	if (a == b)
		return 0;
	return add_saturating(trace_error(a), trace_error(b));
}

static bool is_from_host(enum activity activity)
{
	return activity == ACTIVITY_HYPERVISOR || activity == ACTIVITY_STOLEN ||
	       activity == ACTIVITY_STOLEN_BESIDE_IDLE;
}

static int64_t segment_error(const struct why_walk *walk, const struct path_segment *segment)
{
	const struct trace *own = history_thread(walk->history, segment->blame.thread)->trace;
	const struct history_cpu *cpu = history_cpu(walk->history, segment->cpu);
	int64_t error = error_between(own, walk->path->subject->trace);

	if (!own->machine->host || !is_from_host(segment->blame.activity) || !cpu)
		return error;
	vector_for_each(trace, &walk->history->timeline->traces)
		if (trace->machine == cpu->machine)
			return max(error, error_between(own, trace));
	return error;
}

static void flush_segment(struct why_walk *walk)
{
	struct path_segment *segment = &walk->held;
	struct path *path = walk->path;

	if (!segment->blame.thread)
		return;
	int64_t error = segment_error(walk, segment);

	if (segment_length(segment) < error) {
		segment->is_below_error = true;
		path->error_ns = max(path->error_ns, error);
	}
	segment->next = path->first;
	path->first = spill_add(&path->spill, segment, sizeof(*segment));
}

/* Explains the time from @begin until now. */
static void emit(struct why_walk *walk, int64_t begin, struct blame blame, uint32_t cpu,
		 link_t stack)
{
	const struct why_frame *frame = top(walk);
	struct path_segment *held = &walk->held;

	begin = max(begin, frame->floor);
	if (!blame_equals(&blame, &held->blame) || cpu != held->cpu || stack != held->stack ||
	    frame->waiter != held->waiter) {
		flush_segment(walk);
		memset(held, 0, sizeof(*held));
		held->end = walk->now;
		held->blame = blame;
		held->cpu = cpu;
		held->stack = stack;
		held->waiter = frame->waiter;
		held->is_doubtful = frame->is_doubtful;
	}
	held->begin = walk->now = begin;
}

/* Whether an interval of @list covers the moment before now. Raises @begin to the last change. */
static bool look(struct why_walk *walk, struct interval_list *list, int64_t *begin,
		 struct history_interval *interval)
{
	if (!list || !history_seek(walk->history, list, walk->now, interval))
		return false;
	bool covers = interval->end >= walk->now;

	*begin = max(*begin, covers ? interval->begin : interval->end);
	return covers;
}

/* A frame for the time since @begin, on behalf of the same waiter. */
static struct why_frame *push(struct why_walk *walk, int kind, struct history_thread *thread,
			      int64_t begin)
{
	struct why_frame frame = *top(walk);

	frame.kind = kind;
	frame.thread = thread;
	frame.floor = max(frame.floor, begin);
	if (thread)
		thread->is_on_path = true;
	vector_push(&walk->frames, frame);
	return top(walk);
}

static void pop(struct why_walk *walk)
{
	if (top(walk)->thread)
		top(walk)->thread->is_on_path = false;
	walk->frames.count--;
}

static void set_guest(struct why_frame *frame, struct blame blame, uint32_t cpu, link_t stack)
{
	frame->guest.blame = blame;
	frame->guest.cpu = cpu;
	frame->guest.stack = stack;
}

/* Whose time it is: a guest's thread, when the walk is in the vCPU beneath it. */
static uint32_t owner(const struct why_frame *frame)
{
	return frame->kind == FRAME_THREAD ? frame->thread->index : frame->guest.blame.thread;
}

/* On a real CPU: in an interrupt's handler, in a system call, or in its own code. */
static void explain_own_time(struct why_walk *walk, struct history_thread *thread, int64_t begin,
			     uint32_t index)
{
	struct history_cpu *cpu = history_cpu(walk->history, index);
	struct blame blame = { ACTIVITY_RUNNING, thread->index };
	struct history_interval inside;

	if (cpu && look(walk, &cpu->interrupts, &begin, &inside)) {
		blame.activity = ACTIVITY_HANDLING;
		blame.name = inside.name;
	} else if (!thread->info.is_vcpu && look(walk, &thread->calls, &begin, &inside)) {
		blame.call = inside.name;
	}
	emit(walk, begin, blame, index, NO_LINK);
}

static void explain_as_guest(struct why_walk *walk, int64_t begin)
{
	const struct why_frame *frame = top(walk);

	if (frame->guest.blame.activity == ACTIVITY_RUNNING)
		explain_own_time(walk, history_thread(walk->history, owner(frame)), begin,
				 frame->guest.cpu);
	else
		emit(walk, begin, frame->guest.blame, frame->guest.cpu, frame->guest.stack);
}

static struct history_thread *free_vcpu(const struct why_walk *walk, uint32_t index)
{
	const struct history_cpu *cpu = history_cpu(walk->history, index);

	return cpu && cpu->vcpu && !cpu->vcpu->is_on_path ? cpu->vcpu : NULL;
}

/* False for a vCPU whose guest has the thread waiting: then only stolen time matters. */
static bool is_running_above(const struct why_frame *frame)
{
	return frame->kind == FRAME_THREAD || frame->guest.blame.activity == ACTIVITY_RUNNING;
}

static void explain_turn(struct why_walk *walk, const struct history_interval *turn)
{
	const struct why_frame *frame = top(walk);
	struct history_thread *thread = frame->thread, *vcpu = free_vcpu(walk, turn->cpu);
	struct blame blame = { ACTIVITY_RUNNING, owner(frame) };
	int64_t begin = turn->begin;
	struct history_interval exit;

	if (is_running_above(frame) && look(walk, thread->exits, &begin, &exit)) {
		bool polls = exit.is_halt && frame->kind == FRAME_THREAD &&
			     machine_has_tids(thread->trace->machine);

		blame.activity = polls ? ACTIVITY_HALT_POLLING : ACTIVITY_HYPERVISOR;
		blame.name = polls ? 0 : exit.name;
		emit(walk, begin, blame, turn->cpu, NO_LINK);
	} else if (frame->kind == FRAME_VCPU) {
		explain_as_guest(walk, begin);
	} else if (vcpu) {
		set_guest(push(walk, FRAME_VCPU, vcpu, begin), blame, turn->cpu, NO_LINK);
	} else {
		explain_own_time(walk, thread, begin, turn->cpu);
	}
}

static void explain_wait(struct why_walk *walk, const struct history_interval *wait)
{
	const struct why_frame *frame = top(walk);
	struct history_cpu *cpu = history_cpu(walk->history, wait->cpu);
	struct history_thread *vcpu =
		frame->kind == FRAME_THREAD ? free_vcpu(walk, wait->cpu) : NULL;
	bool is_stolen = frame->thread->info.is_vcpu;
	struct blame blame = { is_stolen ? ACTIVITY_STOLEN : ACTIVITY_WAITING, owner(frame) };
	int64_t begin = wait->begin;
	struct history_interval turn;

	if (cpu && look(walk, &cpu->holders, &begin, &turn)) {
		if (history_thread(walk->history, turn.thread)->info.is_idle)
			blame.activity = is_stolen ? ACTIVITY_STOLEN_BESIDE_IDLE
						   : ACTIVITY_WAITING_BESIDE_IDLE;
		else if (turn.thread != frame->thread->index)
			blame.holder = turn.thread;
	} else if (wait->thread && !is_stolen) {
		blame.activity = ACTIVITY_PREEMPTED;
		blame.holder = wait->thread;
	}
	if (vcpu)
		set_guest(push(walk, FRAME_VCPU, vcpu, begin), blame, wait->cpu, NO_LINK);
	else
		emit(walk, begin, blame, wait->cpu, NO_LINK);
}

static void follow(struct why_walk *walk, struct history_thread *waker, int64_t begin,
		   struct waiter waiter, bool is_doubtful)
{
	struct why_frame *frame = push(walk, FRAME_THREAD, waker, begin);

	waiter.outer = frame->waiter;
	waiter.is_doubtful = is_doubtful;
	frame->waiter = spill_add(&walk->path->spill, &waiter, sizeof(waiter));
	frame->is_doubtful |= is_doubtful;
}

/* Whether the vCPU halted again between @since and now, and perhaps only polled. */
static bool halted_since(struct why_walk *walk, struct history_thread *vcpu, int64_t since)
{
	struct history_interval exit;

	if (!vcpu->exits || !history_seek(walk->history, vcpu->exits, walk->now, &exit))
		return false;
	struct interval_list exits = *vcpu->exits;

	for (int steps = 0; exit.begin >= since; steps++) {
		if (exit.is_halt || steps == MAX_STEPS_FROM_HALT)
			return true;
		if (!history_seek(walk->history, &exits, exit.begin, &exit))
			break;
	}
	return false;
}

/* Finds the sleep from which the host woke an idle guest's CPU for the interrupt of just now. */
static bool find_halt(struct why_walk *walk, struct history_cpu *cpu, struct history_interval *halt)
{
	struct history_interval turn;

	if (!history_seek(walk->history, &cpu->holders, walk->now, &turn) || turn.end < walk->now ||
	    !history_thread(walk->history, turn.thread)->info.is_idle ||
	    !history_seek(walk->history, &cpu->vcpu->states, walk->now, halt))
		return false;
	struct interval_list states = cpu->vcpu->states;

	for (int steps = 0; halt->kind == STATE_RUNNING || halt->kind == STATE_WAITING; steps++) {
		int64_t begin = halt->begin;

		if (steps == MAX_STEPS_FROM_HALT ||
		    !history_seek(walk->history, &states, begin, halt) || halt->end < begin)
			return false;
	}
	return halt->end > turn.begin && halt->end < walk->now &&
	       !halted_since(walk, cpu->vcpu, halt->end);
}

/* A guest's device is some thread of the host's, and its interrupt may wait for a host's CPU. */
static bool explain_delivery(struct why_walk *walk, const struct history_interval *sleep,
			     struct blame blame)
{
	struct history_thread *vcpu = free_vcpu(walk, sleep->cpu);
	struct history_interval halt;

	if (!vcpu || top(walk)->kind != FRAME_THREAD || sleep->end != walk->now ||
	    !find_halt(walk, history_cpu(walk->history, sleep->cpu), &halt))
		return false;
	struct history_thread *device = history_thread(walk->history, halt.thread);

	if (halt.kind == STATE_WOKEN && sleep->kind != STATE_TIMER && !device->is_on_path)
		follow(walk, device, sleep->begin,
		       (struct waiter){ blame.thread, sleep->call, sleep->stack },
		       halt.is_doubtful);
	else
		set_guest(push(walk, FRAME_FIXED, NULL, sleep->begin), blame, 0, sleep->stack);

	/* The later part goes on top, as a sibling of the earlier. */
	struct why_frame outer = top(walk)[-1], *later = push(walk, FRAME_VCPU, vcpu, halt.end);

	later->waiter = outer.waiter;
	later->is_doubtful = outer.is_doubtful;
	set_guest(later, blame, 0, sleep->stack);
	return true;
}

static enum activity activity_of_sleep(enum state_kind kind)
{
	switch (kind) {
	case STATE_TIMER:
		return ACTIVITY_TIMER;
	case STATE_DISK:
		return ACTIVITY_DISK;
	case STATE_NETWORK:
		return ACTIVITY_NETWORK;
	case STATE_INTERRUPT:
		return ACTIVITY_INTERRUPT;
	case STATE_OFF_CPU:
		return ACTIVITY_OFF_CPU;
	default:
		return ACTIVITY_BLOCKED;
	}
}

/* What a pool's worker did before it was called for this job has nothing to do with the job. */
static bool is_idle_worker(const struct why_frame *frame, const struct history_interval *sleep)
{
	const char *comm = frame->thread->info.comm;

	return frame->waiter && sleep->is_idle_sleep && comm && !strncmp(comm, "kworker/", 8);
}

/* The device that a worker was called for is the one that its waiter was waiting for. */
static void return_to_waiter(struct why_walk *walk, struct history_interval *sleep,
			     struct blame *blame)
{
	struct waiter waiter;

	spill_read(&walk->path->spill, top(walk)->waiter, &waiter, sizeof(waiter));
	if (!waiter.thread || waiter.is_unborn)
		return;
	top(walk)->waiter = waiter.outer;
	blame->thread = waiter.thread;
	blame->call = waiter.call;
	sleep->stack = waiter.stack;
}

static void explain_sleep(struct why_walk *walk, struct history_interval sleep)
{
	const struct why_frame *frame = top(walk);
	struct history_thread *waker = history_thread(walk->history, sleep.thread);
	struct blame blame = {
		.activity = activity_of_sleep(sleep.kind),
		.thread = owner(frame),
		.name = sleep.name,
		.call = frame->thread->info.is_vcpu ? 0 : sleep.call,
	};

	if (is_idle_worker(frame, &sleep)) {
		sleep.begin = frame->floor;
		if (sleep.kind == STATE_DISK || sleep.kind == STATE_NETWORK)
			return_to_waiter(walk, &sleep, &blame);
	}
	if (waker && !waker->is_on_path)
		follow(walk, waker, sleep.begin,
		       (struct waiter){ blame.thread, blame.call, sleep.stack,
					.is_unborn = sleep.kind == STATE_UNBORN },
		       sleep.is_doubtful);
	else if (blame.activity >= ACTIVITY_BLOCKED || !explain_delivery(walk, &sleep, blame))
		emit(walk, sleep.begin, blame, 0, sleep.stack);
}

/* A guest's thread that runs on a sleeping vCPU waits for the host, unless the vCPU has halted. */
static void explain_sleeping_vcpu(struct why_walk *walk, struct history_interval sleep)
{
	const struct why_frame *frame = top(walk);
	struct history_interval exit;

	if (!is_running_above(frame) || !look(walk, frame->thread->exits, &sleep.begin, &exit))
		explain_as_guest(walk, sleep.begin);
	else if (exit.is_halt || sleep.kind == STATE_BLOCKED)
		emit(walk, sleep.begin,
		     (struct blame){ ACTIVITY_HYPERVISOR, owner(frame), .name = exit.name }, 0,
		     NO_LINK);
	else
		explain_sleep(walk, sleep);
}

static void explain_hole(struct why_walk *walk, int64_t begin)
{
	const struct why_frame *frame = top(walk);
	const struct history_thread *thread = frame->thread;
	struct history_machine *machine = history_machine(walk->history, thread->trace->machine);
	struct blame blame = { ACTIVITY_UNRECORDED, owner(frame) };
	struct history_interval gap;

	if (!is_running_above(frame)) {
		explain_as_guest(walk, begin);
		return;
	}
	if (frame->kind == FRAME_VCPU) {
		blame.activity = ACTIVITY_HOST_UNRECORDED;
	} else if (thread->is_dead && walk->now > thread->seen.end) {
		blame.activity = ACTIVITY_DEAD;
		begin = max(begin, thread->seen.end);
	} else if (walk->now > machine->recorded.end) {
		begin = max(begin, machine->recorded.end);
	} else if (history_seek(walk->history, &machine->gaps, walk->now, &gap) &&
		   gap.end > begin) {
		blame.activity = ACTIVITY_LOST;
	}
	emit(walk, begin, blame, 0, NO_LINK);
}

/* Explains a little more, or pushes a frame for a thread that has none. So the walk ends. */
static void step(struct why_walk *walk)
{
	const struct why_frame *frame = top(walk);
	int64_t begin = frame->floor;
	struct history_interval state;

	if (frame->kind == FRAME_FIXED)
		explain_as_guest(walk, begin);
	else if (!look(walk, &frame->thread->states, &begin, &state))
		explain_hole(walk, begin);
	else if (state.kind == STATE_RUNNING)
		explain_turn(walk, &state);
	else if (state.kind == STATE_WAITING)
		explain_wait(walk, &state);
	else if (frame->kind == FRAME_VCPU && state.kind == STATE_OFF_CPU)
		explain_hole(walk, begin);
	else if (frame->kind == FRAME_VCPU)
		explain_sleeping_vcpu(walk, state);
	else
		explain_sleep(walk, state);
}

struct error *path_find(struct path *path, struct why_history *history,
			struct history_thread *subject, struct time_range window)
{
	struct why_walk walk = { path, history, .now = window.end };

	*path = (struct path){ history, subject, window };
	subject->is_on_path = true;
	vector_push(&walk.frames,
		    (struct why_frame){ FRAME_THREAD, .floor = window.begin, .thread = subject });
	while (walk.frames.count) {
		if (walk.now > top(&walk)->floor && !history->spill.error)
			step(&walk);
		else
			pop(&walk);
	}
	flush_segment(&walk);
	vector_free(&walk.frames);
	return spill_take_error(&history->spill) ?: spill_take_error(&path->spill);
}

void path_free(struct path *path)
{
	spill_free(&path->spill);
}
