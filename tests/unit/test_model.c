/* What the model tells its observers, for a few events whose answer is known. */
#include "text_trace.h"

/* Writes down each interval of one thread, such as "R0-10" for a run from 0 to 10 ms. */
struct transcript {
	struct observer observer;
	int32_t tid;
	struct buffer text;
};

static void add_interval(struct observer *observer, const struct thread *thread, char letter,
			 int64_t begin, int64_t end)
{
	struct transcript *transcript = container_of(observer, struct transcript, observer);

	if (thread->tid == transcript->tid && begin < end)
		buffer_printf(&transcript->text, "%s%c%d-%d", transcript->text.size ? " " : "",
			      letter, (int)(begin / NS_PER_MS), (int)(end / NS_PER_MS));
}

static void on_state(struct observer *observer, const struct moment *now, struct thread *thread,
		     enum thread_state next, const struct cpu *next_cpu)
{
	static const char letters[] = { [THREAD_UNKNOWN] = '?',
					[THREAD_RUNNING] = 'R',
					[THREAD_WAITING] = 'W',
					[THREAD_BLOCKED] = 'B' };

	assert_true(!thread->data[observer->index] || thread->data[observer->index] == observer);
	thread->data[observer->index] = observer;
	add_interval(observer, thread, letters[thread->state], thread->since, now->time);
}

static void on_syscall(struct observer *observer, const struct moment *now, struct thread *thread)
{
	add_interval(observer, thread, 'S', thread->syscall.begin, now->time);
}

/* There are many observers, since each must have its own data in every thread. */
static void assert_intervals(struct text_trace *trace, int32_t tid, const char *expected)
{
	struct transcript transcripts[40];
	struct run *run =
		run_open(&trace->query,
			 &(struct run_request){ .has_observers = true, .families = ALL_FAMILIES });

	for (size_t i = 0; i < ARRAY_SIZE(transcripts); i++) {
		transcripts[i] =
			(struct transcript){ { .state = on_state, .syscall = on_syscall }, tid };
		model_observe(run->model, &transcripts[i].observer);
	}
	assert_true(run_to_end(run));
	run_close(run);
	for (size_t i = 0; i < ARRAY_SIZE(transcripts); i++) {
		assert_string_equal(buffer_text(&transcripts[i].text), expected);
		buffer_free(&transcripts[i].text);
	}
}

static void a_thread_goes_through_every_state(void **state)
{
	struct text_trace trace = { 0 };

	add_switch(&trace, 0, 0, 0, 'R', 1);
	add_line(&trace, 5, 0, 1, "sys_read(fd: 3)");
	add_switch(&trace, 10, 0, 1, 'S', 2);
	add_wakeup(&trace, 20, 0, 2, 1, 0);
	add_switch(&trace, 30, 0, 2, 'R', 1);
	add_line(&trace, 35, 0, 1, "sys_read -> 0x1");
	add_switch(&trace, 40, 0, 1, 'S', 2);
	add_switch(&trace, 50, 0, 2, 'S', 0);
	open_trace(&trace);
	assert_intervals(&trace, 1, "R0-10 B10-20 W20-30 S5-35 R30-40 B40-50");
	assert_intervals(&trace, 2, "R10-30 W30-40 R40-50");
	close_trace(&trace);
}

static void a_sleep_without_a_wakeup_is_unknown(void **state)
{
	struct text_trace trace = { 0 };

	add_switch(&trace, 0, 0, 0, 'R', 1);
	add_switch(&trace, 10, 0, 1, 'S', 0);
	add_switch(&trace, 30, 0, 0, 'R', 1);
	add_switch(&trace, 40, 0, 1, 'S', 0);
	open_trace(&trace);
	assert_intervals(&trace, 1, "R0-10 ?10-30 R30-40");
	close_trace(&trace);
}

/* The wait of thread 2 ends inside the gap, before the event that shows that there is one. */
static void a_gap_spoils_waits_but_not_runs_on_other_cpus(void **state)
{
	struct text_trace trace = { 0 };

	add_switch(&trace, 0, 0, 0, 'R', 1);
	add_switch(&trace, 0, 1, 0, 'R', 3);
	add_wakeup(&trace, 10, 0, 1, 2, 0);
	add_line(&trace, 20, 1, 3, "tick: n=1");
	add_switch(&trace, 30, 0, 1, 'S', 2);
	add_line(&trace, 40, 0, 2, "tick: n=2");
	add_line(&trace, 50, 0, 2, "tick: n=3");
	add_switch(&trace, 60, 1, 4, 'S', 0);
	add_switch(&trace, 500, 0, 2, 'S', 0);
	open_trace(&trace);
	assert_intervals(&trace, 2, "?10-30 R30-500");
	assert_intervals(&trace, 3, "R0-20 ?20-500");
	close_trace(&trace);
}

static void a_wait_for_a_cpu_that_has_no_events_is_unknown(void **state)
{
	struct text_trace trace = { 0 };

	add_switch(&trace, 0, 0, 0, 'R', 1);
	add_wakeup(&trace, 10, 0, 1, 2, 1);
	add_switch(&trace, 400, 0, 1, 'S', 2);
	add_switch(&trace, 500, 0, 2, 'S', 0);
	open_trace(&trace);
	assert_intervals(&trace, 2, "?10-400 R400-500");
	close_trace(&trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_goes_through_every_state),
		cmocka_unit_test(a_sleep_without_a_wakeup_is_unknown),
		cmocka_unit_test(a_gap_spoils_waits_but_not_runs_on_other_cpus),
		cmocka_unit_test(a_wait_for_a_cpu_that_has_no_events_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
