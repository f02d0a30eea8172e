#include "analysis/top/collector.h"

#include "analysis/syscall_result.h"
#include "table/holders.h"

enum {
	/* A live clock that leaps further does not owe a frame for each interval on the way. */
	LONGEST_LIVE_LEAP = 10000
};

/* A part of a run or a wait, and all that decides where its time goes. */
struct state_interval {
	struct time_range range;
	enum thread_state state; /* THREAD_UNKNOWN for none. */
	const struct cpu *cpu;
	bool is_accepted, is_of_vcpu;
};

struct thread_notes {
	uint32_t trace;		       /* That last changed its state. */
	struct state_interval entered; /* On trust. */
	struct holders holders;	       /* Of a vCPU's current wait, by frame. */
	struct frame_row *row;	       /* A cache, for the frame @row_index. */
	int64_t row_index;
};

static struct top_collector *collector_of(struct observer *observer)
{
	return container_of(observer, struct top_collector, analysis.observer);
}

static struct thread_notes *find_notes(const struct top_collector *collector,
				       const struct thread *thread)
{
	return thread->data[collector->analysis.observer.index];
}

static struct thread_notes *notes_of(struct top_collector *collector, struct thread *thread)
{
	void **data = &thread->data[collector->analysis.observer.index];

	return *data ?: (*data = xcalloc(1, sizeof(struct thread_notes)));
}

static int64_t index_at(const struct top_collector *collector, int64_t time)
{
	if (likely(collector->open && time >= collector->open->range.begin))
		return collector->open->index;
	return max(subtract_saturating(time, collector->range.begin), 0) / collector->interval;
}

/* NULL if it is not kept. */
static struct top_frame *frame_at(const struct top_collector *collector, int64_t time)
{
	if (likely(collector->open && time >= collector->open->range.begin))
		return collector->open;
	return history_frame(collector->history, index_at(collector, time));
}

/* Cuts off @rest up to the end of its first frame that is kept. Returns that, or NULL. */
static struct top_frame *take_part(const struct top_collector *collector, struct time_range *rest,
				   int64_t *ns)
{
	if (rest->begin >= rest->end)
		return NULL;
	struct top_frame *frame = frame_at(collector, rest->begin);

	if (!frame && index_at(collector, rest->begin) < collector->history->first)
		frame = history_frame(collector->history, collector->history->first);
	if (!frame)
		return NULL;
	struct time_range part = range_intersection(*rest, frame->range);

	rest->begin = frame->range.end;
	*ns = range_length(part);
	return part.begin < part.end ? frame : NULL;
}

static void describe(struct frame_row *row, const struct thread *thread)
{
	row->thread = thread_info_of(thread);
	row->cpu = thread->cpu ? thread->cpu->number : NO_ID;
}

static struct frame_row *thread_row(struct top_collector *collector, struct top_frame *frame,
				    struct thread *thread)
{
	struct thread_notes *notes = notes_of(collector, thread);

	if (likely(notes->row && notes->row_index == frame->index))
		return notes->row;
	struct frame_row *row =
		history_row(collector->history, frame, thread->machine,
			    make_row_key(ROW_THREAD, thread->machine, thread->serial));

	if (frame == collector->open || !row->thread.comm || thread->is_vcpu)
		describe(row, thread);
	notes->row_index = frame->index;
	return notes->row = row;
}

/* A frame shows the last name that the thread had in it. */
static void describe_again(struct top_collector *collector, const struct thread *thread)
{
	struct frame_row *row =
		collector->open ? map_get(&collector->open->rows,
					  make_row_key(ROW_THREAD, thread->machine, thread->serial))
				: NULL;

	if (row)
		describe(row, thread);
}

static struct frame_row *cpu_row(struct top_collector *collector, struct top_frame *frame,
				 const struct cpu *cpu, bool is_accepted)
{
	struct frame_row *row = history_row(collector->history, frame, cpu->machine,
					    make_row_key(ROW_CPU, cpu->machine, cpu->number));

	row->is_refused = !is_accepted && (row->is_refused || row->cpu == NO_ID);
	row->cpu = cpu->number;
	return row;
}

static void add(int64_t *sum, int64_t amount)
{
	*sum = add_saturating(*sum, amount);
}

static void enter_part(struct top_collector *collector, struct top_frame *frame,
		       struct thread *thread, const struct state_interval *state_interval,
		       int64_t ns)
{
	bool runs = state_interval->state == THREAD_RUNNING;
	bool counts = state_interval->is_accepted && !thread->is_idle;

	if (state_interval->cpu) {
		int64_t *sums =
			cpu_row(collector, frame, state_interval->cpu, state_interval->is_accepted)
				->sums;

		add(&sums[ROW_KNOWN], runs ? ns : 0);
		add(&sums[ROW_IDLE], runs && thread->is_idle ? ns : 0);
		add(&sums[runs ? ROW_RUN : ROW_WAIT], counts ? ns : 0);
	}
	if (!counts)
		return;
	int64_t *sums = thread_row(collector, frame, thread)->sums;

	add(&sums[runs ? ROW_RUN : ROW_WAIT], ns);
	add(&sums[runs ? ROW_VCPU_RUN : ROW_STOLEN], state_interval->is_of_vcpu ? ns : 0);
}

/* A @sign of -1 takes it back. */
static void enter(struct top_collector *collector, struct thread *thread,
		  const struct state_interval *state_interval, int64_t begin, int sign)
{
	struct time_range rest = range_intersection(
		(struct time_range){ begin, state_interval->range.end }, collector->range);
	struct top_frame *frame;
	int64_t ns;

	if (state_interval->state != THREAD_UNKNOWN)
		while ((frame = take_part(collector, &rest, &ns)))
			enter_part(collector, frame, thread, state_interval, sign * ns);
}

/* Makes the frames say @state_interval in place of what they say of the thread's current state. */
static void settle(struct top_collector *collector, struct thread *thread,
		   const struct state_interval *state_interval)
{
	struct state_interval *entered = &notes_of(collector, thread)->entered;
	bool goes_on = entered->state == state_interval->state &&
		       entered->cpu == state_interval->cpu &&
		       entered->is_accepted == state_interval->is_accepted &&
		       entered->is_of_vcpu == state_interval->is_of_vcpu &&
		       entered->range.begin == state_interval->range.begin &&
		       entered->range.end <= state_interval->range.end;

	if (!goes_on)
		enter(collector, thread, entered, entered->range.begin, -1);
	enter(collector, thread, state_interval,
	      goes_on ? entered->range.end : state_interval->range.begin, 1);
	*entered = *state_interval;
}

/* @thread may be NULL. */
static bool accepts(const struct top_collector *collector, const struct moment *now,
		    const struct thread *thread, int32_t cpu, marks_t marks)
{
	struct filter *filter = collector->analysis.query->filter;

	if (likely(!filter))
		return true;
	struct subject subject = subject_on_cpu(now->trace, thread, cpu);

	return filter_accepts(filter, marks | now->marks, &subject);
}

static struct state_interval state_interval_of(const struct top_collector *collector,
					       const struct moment *now,
					       const struct thread *thread, const struct cpu *cpu)
{
	if (thread->state != THREAD_RUNNING && thread->state != THREAD_WAITING)
		return (struct state_interval){ 0 };
	return (struct state_interval){ { thread->since, now->time },
					thread->state,
					cpu,
					accepts(collector, now, thread, cpu ? cpu->number : NO_ID,
						thread->marks),
					thread->is_vcpu };
}

static void enter_on_trust(void *context, struct thread *thread)
{
	struct top_collector *collector = context;
	const struct thread_notes *notes = find_notes(collector, thread);

	if (!notes || thread->state == THREAD_DEAD)
		return;
	struct moment now = {
		collector->open->range.end,
		.trace = &collector->analysis.query->timeline->traces.items[notes->trace]
	};

	if (now.trace->machine == thread->machine && trace_is_heard_at(now.trace, now.time)) {
		struct state_interval state_interval =
			state_interval_of(collector, &now, thread, thread->cpu);

		if (state_interval.state &&
		    !model_believes(collector->analysis.model, thread, now.time))
			state_interval = (struct state_interval){ 0 };
		settle(collector, thread, &state_interval);
		/* A VM that sleeps is still there. */
		if (thread->is_vcpu &&
		    accepts(collector, &now, thread, thread->cpu ? thread->cpu->number : NO_ID,
			    thread->marks))
			thread_row(collector, collector->open, thread);
	}
	describe_again(collector, thread);
}

/* CPUs and disks have a row even when nothing is heard of them. */
static void carry_over(struct top_history *history, const struct top_frame *from,
		       struct top_frame *to)
{
	map_for_each(entry, &from->rows) {
		const struct frame_row *old = entry->value;

		if (row_key_kind(old->key) == ROW_THREAD)
			continue;
		struct frame_row *row = history_row(history, to, old->machine, old->key);

		row->device = old->device;
		row->cpu = old->cpu;
		row->is_refused = old->is_refused;
	}
}

static void open_frame(struct top_collector *collector)
{
	struct top_history *history = collector->history;
	int64_t begin =
		saturate(collector->range.begin + (__int128)history->end * collector->interval);
	int64_t end = min(add_saturating(begin, collector->interval), collector->range.end);
	const struct top_frame *last = history_frame(history, history->end - 1);
	struct top_frame *frame = collector->open =
		history_add(history, (struct time_range){ begin, end });

	collector->boundary = frame && end < collector->range.end ? end : TIME_MAX;
	if (frame)
		frame->has_gap = collector->gaps_until > begin;
	if (frame && last)
		carry_over(history, last, frame);
}

static __attribute__((noinline)) void close_frames(struct top_collector *collector, int64_t time)
{
	time = min(time, collector->range.end - 1);
	while (time >= collector->boundary) {
		int64_t leap = subtract_saturating(time, collector->boundary) / collector->interval;

		model_visit_threads(collector->analysis.model, enter_on_trust, collector);
		if (collector->analysis.query->timeline->live && leap > LONGEST_LIVE_LEAP)
			history_skip_to(collector->history, collector->history->end + leap - 1);
		open_frame(collector);
	}
}

void collector_reach(struct top_collector *collector, int64_t time)
{
	if (unlikely(time >= collector->boundary))
		close_frames(collector, time);
}

static void count_holders(struct top_collector *collector, struct thread *vcpu,
			  const struct holders *holders)
{
	vector_for_each(holder, &holders->list) {
		struct top_frame *frame = history_frame(collector->history, holder->period);

		if (frame)
			add(&history_item(collector->history, frame,
					  thread_row(collector, frame, vcpu), ITEM_HOLDER,
					  holder->thread->comm, holder->thread->tid)
				     ->total_ns,
			    holder->ns);
	}
}

static void on_held(struct observer *observer, const struct moment *now, struct thread *waiter,
		    struct thread *holder, int64_t begin)
{
	struct top_collector *collector = collector_of(observer);
	struct time_range rest =
		range_intersection((struct time_range){ begin, now->time }, collector->range);
	struct top_frame *frame;
	int64_t ns;

	collector_reach(collector, now->time);
	while (holder && !holder->is_idle && (frame = take_part(collector, &rest, &ns)))
		holders_add(&notes_of(collector, waiter)->holders,
			    (struct holder){ holder, frame->index, ns });
}

/* The part of an exit for which the vCPU kept its CPU, since it last got one. */
static void count_time_in_exit(struct top_collector *collector, const struct moment *now,
			       struct thread *vcpu)
{
	struct time_range rest = { max(vcpu->since, vcpu->exit.begin), now->time };
	struct top_frame *frame;
	int64_t ns;

	if (vcpu->state != THREAD_RUNNING || is_in_kvm_halt(vcpu) ||
	    !accepts(collector, now, vcpu, vcpu->cpu ? vcpu->cpu->number : NO_ID, vcpu->marks))
		return;
	rest = range_intersection(rest, collector->range);
	while ((frame = take_part(collector, &rest, &ns)))
		add(&thread_row(collector, frame, vcpu)->sums[ROW_IN_EXITS], ns);
}

static void count_end(int64_t *sums, int64_t wait_ns, bool is_switch)
{
	sums[ROW_WORST_WAIT] = max(sums[ROW_WORST_WAIT], wait_ns);
	sums[ROW_SWITCHES] += is_switch;
}

static void count_state_interval(struct top_collector *collector, const struct moment *now,
				 struct thread *thread, const struct state_interval *state_interval)
{
	struct time_range range = state_interval->range;
	struct top_frame *frame = query_clip(collector->analysis.query, &range)
					  ? frame_at(collector, range.end)
					  : NULL;
	bool runs = state_interval->state == THREAD_RUNNING;
	bool is_switch = runs && now->event && range.end == now->time && !event_is_gap(now->event);
	int64_t wait_ns = runs ? 0 : range_length(range);

	if (frame && state_interval->cpu)
		count_end(cpu_row(collector, frame, state_interval->cpu, true)->sums, wait_ns,
			  is_switch);
	if (frame && !thread->is_idle)
		count_end(thread_row(collector, frame, thread)->sums, wait_ns, is_switch);
}

static void on_state(struct observer *observer, const struct moment *now, struct thread *thread,
		     enum thread_state next, const struct cpu *next_cpu)
{
	struct top_collector *collector = collector_of(observer);
	struct thread_notes *notes = notes_of(collector, thread);
	struct state_interval state_interval = state_interval_of(
		collector, now, thread,
		thread->state == THREAD_WAITING ? next_cpu ?: thread->cpu : thread->cpu);

	notes->trace = now->trace->index;
	collector_reach(collector, now->time);
	settle(collector, thread, &state_interval);
	notes->entered = (struct state_interval){ 0 };
	if (state_interval.is_accepted)
		count_state_interval(collector, now, thread, &state_interval);
	if (thread->exit.reason)
		count_time_in_exit(collector, now, thread);
	if (state_interval.is_accepted && holders_are_valid(thread, next_cpu))
		count_holders(collector, thread, &notes->holders);
	holders_clear(&notes->holders);
	if (next == THREAD_RUNNING)
		collector->sights[thread->machine->index] |= SEES_SWITCHES;
	else if (next == THREAD_DEAD)
		describe_again(collector, thread);
}

/* Something that has a name, and has just ended. */
struct operation {
	enum item_kind kind;
	const char *name;
	struct time_range range;
	marks_t marks;
	int64_t bytes;
	bool failed;
};

static void count_in_row(struct top_collector *collector, struct top_frame *frame,
			 struct frame_row *row, const struct operation *operation)
{
	struct row_item *item = history_item(collector->history, frame, row, operation->kind,
					     operation->name, NO_ID);
	int64_t ns = range_length(operation->range);

	item->count++;
	item->errors += operation->failed;
	item->max_ns = max(item->max_ns, ns);
	add(&item->total_ns, ns);
	add(&item->bytes, operation->bytes);
}

/* Clips the operation, and counts it for @thread, which may be NULL. Returns its frame, if any. */
static struct top_frame *count_operation(struct top_collector *collector, const struct moment *now,
					 struct thread *thread, struct operation *operation,
					 unsigned sights)
{
	collector->sights[now->trace->machine->index] |= sights;
	collector_reach(collector, now->time);
	if (!query_clip(collector->analysis.query, &operation->range) ||
	    !accepts(collector, now, thread, now->event->cpu, operation->marks))
		return NULL;
	struct top_frame *frame = frame_at(collector, operation->range.end);

	if (frame && thread && !thread->is_idle)
		count_in_row(collector, frame, thread_row(collector, frame, thread), operation);
	return frame;
}

static void on_syscall(struct observer *observer, const struct moment *now, struct thread *thread)
{
	struct top_collector *collector = collector_of(observer);
	const struct binding *binding =
		event_binding(collector->analysis.query->vocabulary, now->event);
	const struct syscall *call = &thread->syscall;
	int64_t result = syscall_result(binding, now->event);
	struct operation operation = {
		ITEM_CALL,   call->name,     { call->begin, now->time },
		call->marks, max(result, 0), syscall_failed(call->name, result)
	};

	count_operation(collector, now, thread, &operation,
			SEES_CALLS | (binding->operands[OPERAND_RESULT] ? SEES_RESULTS : 0));
}

static void on_vm_exit(struct observer *observer, const struct moment *now, struct thread *thread)
{
	const struct vm_exit *exit = &thread->exit;
	struct operation operation = {
		ITEM_EXIT, exit->reason->name, { exit->begin, now->time }, exit->marks
	};

	count_operation(collector_of(observer), now, thread, &operation, SEES_EXITS);
	count_time_in_exit(collector_of(observer), now, thread);
}

static void count_request(struct top_collector *collector, const struct moment *now,
			  const struct block_request *request)
{
	const struct machine *machine = now->trace->machine;
	struct operation operation = { ITEM_REQUEST,
				       request->direction,
				       { block_request_begin(request), request->completed },
				       request->marks,
				       block_request_bytes(request),
				       request->failed };
	struct top_frame *frame =
		count_operation(collector, now, request->thread, &operation, SEES_REQUESTS);

	if (!frame)
		return;
	struct frame_row *disk =
		history_row(collector->history, frame, machine,
			    make_row_key(ROW_DISK, machine, request->device_number));

	disk->device = request->device;
	count_in_row(collector, frame, disk, &operation);
}

static void count_gap(struct top_collector *collector, const struct event *event)
{
	struct gap gap = event_gap(event);

	if (stream_is_userspace(event->class->source, event->batch->stream))
		return;
	collector_reach(collector, event->time);
	collector->gaps_until = max(collector->gaps_until, gap.end);
	struct top_frame *frame =
		event->time <= collector->range.end && gap.end >= collector->range.begin
			? frame_at(collector, event->time)
			: NULL;

	if (frame) {
		frame->has_gap = true;
		frame->lost += gap.events;
	}
}

static void on_event(struct observer *observer, const struct moment *now,
		     const struct binding *binding, struct thread *thread)
{
	struct top_collector *collector = collector_of(observer);

	if (unlikely(event_is_gap(now->event))) {
		count_gap(collector, now->event);
	} else if (binding->family == FAMILY_BLOCK) {
		block_requests_apply(&collector->requests, collector->analysis.model, now, binding,
				     thread);
		vector_for_each(done, &collector->requests.done)
			count_request(
				collector,
				&(struct moment){ done->completed, 0, now->event, now->trace },
				done);
	}
}

static void forget(struct observer *observer, struct thread *thread)
{
	struct thread_notes *notes = thread->data[observer->index];

	describe_again(collector_of(observer), thread);
	if (notes)
		vector_free(&notes->holders.list);
	free(notes);
	thread->data[observer->index] = NULL;
}

void collector_begin(struct top_collector *collector, struct query *query,
		     struct top_history *history, struct time_range range, int64_t interval)
{
	unsigned families =
		FAMILY_BIT(FAMILY_SYSCALLS) | FAMILY_BIT(FAMILY_EXITS) | FAMILY_BIT(FAMILY_BLOCK);
	struct run *run = run_open(query, &(struct run_request){ .has_observers = true,
								 .families = families,
								 .notes_doubts = true });

	*collector = (struct top_collector){
		.analysis = { .observer = { .event = on_event,
					    .state = on_state,
					    .held = on_held,
					    .syscall = on_syscall,
					    .vm_exit = on_vm_exit,
					    .forget = forget },
			      .query = query,
			      .model = run->model,
			      .run = run },
		.history = history,
		.range = range,
		.interval = interval,
		.gaps_until = TIME_MIN,
		.sights = xcalloc(timeline_trace_room(query->timeline), 1),
	};
	model_observe(collector->analysis.model, &collector->analysis.observer);
	open_frame(collector);
}

void collector_limit(struct top_collector *collector, int64_t time)
{
	collector_reach(collector, time);
	collector->boundary = TIME_MAX;
	if (collector->open)
		collector->range.end = collector->open->range.end =
			min(collector->open->range.end, max(time, collector->open->range.begin));
}

void collector_finish(struct top_collector *collector)
{
	collector_reach(collector, collector->range.end);
	collector->open = NULL;
}

void collector_free(struct top_collector *collector)
{
	run_close(collector->analysis.run);
	block_requests_free(&collector->requests);
	free(collector->sights);
}
