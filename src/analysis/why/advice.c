/* What a path cannot tell, and what to record so that it can. */
#include "analysis/why/words.h"

#define RECORD_SCHEDULER "-e sched:sched_switch -e sched:sched_waking"

/* Advice is given only on time that exceeds this fraction of the window. */
enum {
	NOTABLE_PART = 20
};

static bool is_notable(const struct ranking *ranking, int64_t ns)
{
	return ns > path_length(ranking->path) / NOTABLE_PART;
}

/* If @activity took a notable time, the machine of its largest cause; else NULL. */
static const struct machine *notable_on(const struct ranking *ranking, enum activity activity)
{
	if (is_notable(ranking, ranking->by_activity[activity]))
		vector_for_each(cause, &ranking->causes)
			if (cause->blame.activity == activity)
				return history_thread(ranking->path->history, cause->blame.thread)
					->trace->machine;
	return NULL;
}

static void advise_on_unrecorded(struct buffer *out, const struct why_history *history,
				 const struct machine *machine, struct time_range window)
{
	struct time_range recorded = history_machine(history, machine)->recorded;
	char begin[UNIT_TEXT_SIZE], end[UNIT_TEXT_SIZE];

	if (!range_is_empty(recorded) &&
	    (window.begin < recorded.begin || window.end > recorded.end))
		buffer_printf(out, "The scheduler's events of %s cover only %s to %s.\n",
			      machine->name ?: "that machine",
			      format_seconds(begin, recorded.begin),
			      format_seconds(end, recorded.end));
	else if (!machine_has_tids(machine))
		buffer_add_text(out,
				"For the unknown time, record Xen's scheduler from earlier on: "
				"xentrace -e 0x2f000\n");
	else
		buffer_add_text(out, "For the unknown time, record every CPU from earlier on:\n"
				     "  perf record -a " RECORD_SCHEDULER "\n");
}

static void advise_on_blocked(struct buffer *out, const struct machine *machine)
{
	if (!machine_has_tids(machine))
		buffer_add_text(out, "Xen does not record who wakes a vCPU. The domain's own trace "
				     "says what it waited for.\n");
	else
		buffer_add_text(out,
				"A blocked thread's wake-up is not in the trace. Record every CPU "
				"(perf record -a), and for longer.\n");
}

static void advise_on_wakeups(struct buffer *out, const struct why_history *history,
			      const struct machine *machine)
{
	if (history_has_seen(history, machine, KIND_WAKING) ||
	    history_has_seen(history, machine, KIND_WAKEUP) ||
	    history_first_trace(history, machine)->source->coverage == COVERAGE_TASKS)
		buffer_add_text(out, "Some wake-ups were not recorded, as when a timer or another "
				     "process ends a sleep. Record all of the machine:\n"
				     "  weft record -a --preset why\n");
	else
		buffer_add_text(out,
				"To see what a sleeping thread waited for, record wake-ups too:\n"
				"  perf record -a " RECORD_SCHEDULER "\n");
}

static void advise_on_interrupts(struct buffer *out, const struct why_history *history,
				 const struct machine *machine)
{
	if (!history_has_seen(history, machine, KIND_WAKING))
		buffer_add_text(out, "Record sched_waking: sched_wakeup alone hides a waker on "
				     "another CPU behind an interrupt.\n");
	if (!history_has_seen(history, machine, KIND_TIMER_ENTRY) ||
	    !history_has_seen(history, machine, KIND_IRQ_ENTRY) ||
	    !history_has_seen(history, machine, KIND_SOFTIRQ_ENTRY))
		buffer_add_text(out, "To tell a timer from a disk or the network, also record:\n"
				     "  -e 'irq:*' -e 'timer:hrtimer_expire_*' -e "
				     "block:block_rq_complete\n");
}

static void advise_on_doubts(struct buffer *out, const struct ranking *ranking)
{
	const struct path *path = ranking->path;
	char error[UNIT_TEXT_SIZE];

	if (is_notable(ranking, ranking->doubtful_ns) && path->history->guesses_exits)
		buffer_add_text(out,
				"? A sleep that ended just after a child's exit is put down to "
				"that child. The wake-up itself was not recorded.\n");
	else if (is_notable(ranking, ranking->doubtful_ns))
		buffer_add_text(out,
				"? Interrupts were not recorded, so a waker may be just the thread "
				"that one of them hit:\n"
				"  lttng enable-event -k 'irq_*,timer_hrtimer_expire_*'\n");
	if (path->error_ns == INT64_MAX)
		buffer_add_text(
			out,
			"? The clocks are related only by their dates, with an unknown error; see weft sync.\n");
	else if (path->error_ns &&
		 is_notable(ranking, ranking->uncertain_ns - ranking->doubtful_ns))
		buffer_printf(out, "? Steps below the clocks' error of %s are uncertain.\n",
			      format_duration(error, path->error_ns));
}

void say_advice(struct buffer *out, const struct ranking *ranking)
{
	const struct path *path = ranking->path;
	const struct why_history *history = path->history;
	const struct machine *machine;

	if (notable_on(ranking, ACTIVITY_WAITING_BESIDE_IDLE) ||
	    notable_on(ranking, ACTIVITY_STOLEN_BESIDE_IDLE))
		buffer_add_text(out, "A runnable thread beside an idle CPU suggests throttling (a "
				     "cgroup's cpu.max, a cap) or a slow wake-up.\n");
	if (ranking->by_activity[ACTIVITY_LOST])
		buffer_add_text(out,
				"Events were lost. Record with larger buffers: perf record -m, "
				"trace-cmd -b, lttng --subbuf-size.\n");
	if ((machine = notable_on(ranking, ACTIVITY_UNRECORDED)))
		advise_on_unrecorded(out, history, machine, path->window);
	if ((machine = notable_on(ranking, ACTIVITY_HOST_UNRECORDED)) && machine->host)
		advise_on_unrecorded(out, history, machine->host, path->window);
	if ((machine = notable_on(ranking, ACTIVITY_OFF_CPU)))
		advise_on_wakeups(out, history, machine);
	else if ((machine = notable_on(ranking, ACTIVITY_BLOCKED)))
		advise_on_blocked(out, machine);
	if (notable_on(ranking, ACTIVITY_PREEMPTED))
		buffer_add_text(out,
				"Only the thread that took the CPU is recorded, and others may "
				"have followed it. weft record -a shows them all.\n");
	if ((machine = notable_on(ranking, ACTIVITY_INTERRUPT)))
		advise_on_interrupts(out, history, machine);
	if ((machine = notable_on(ranking, ACTIVITY_RUNNING)) && machine->host &&
	    machine_has_tids(machine->host) &&
	    !history_has_seen(history, machine->host, KIND_VM_EXIT))
		buffer_add_text(out, "Running includes the hypervisor's time. To part them, record "
				     "kvm_entry and kvm_exit on the host.\n");
	advise_on_doubts(out, ranking);
}
