#include "align/fit.h"
#include "simulated_kvm.h"

#define SECOND NS_PER_SECOND
#define MS NS_PER_MS

struct run {
	struct pool *pool;
	struct timeline *timeline;
	struct vocabulary *vocabulary;
	struct error *error;
};

static struct run start(const struct scenario *scenario)
{
	source_list sources = simulate(scenario);
	struct run run = { pool_create(1) };

	run.timeline = timeline_create(&sources, run.pool);
	assert_null(vocabulary_create(run.timeline, NULL, &run.vocabulary));
	run.error = align_timeline(run.timeline, run.vocabulary, &(struct align_options){ 0 });
	return run;
}

static void finish(struct run *run)
{
	error_free(run->error);
	vocabulary_destroy(run->vocabulary);
	timeline_destroy(run->timeline);
	pool_destroy(run->pool);
}

static void check_guest(const struct scenario *scenario, struct trace *trace, int64_t usual_error)
{
	unsigned guest = trace->index - 1;
	struct time_range range = trace_range(trace);
	int64_t total = 0;

	assert_string_equal(trace->alignment.method, "guest");
	assert_int_equal(trace->alignment.violated, 0);
	for (int64_t step = 0; step < 4096; step++) {
		int64_t time = range.begin + (range.end - range.begin) / 4095 * step;
		int64_t error =
			llabs(trace_to_timeline(trace, guest_time(scenario, guest, time)) - time);

		assert_in_range(error, 0, trace->alignment.error_ns);
		total += error;
	}
	assert_in_range(total / 4096, 0, usual_error);
	assert_non_null(trace->machine->host);
	assert_int_equal(trace->machine->hosting.cpu_count, scenario->vcpus);
	for (unsigned cpu = 0; cpu < scenario->vcpus; cpu++)
		assert_int_equal(trace->machine->hosting.vcpu_tids[cpu], vcpu_tid(guest, cpu));
}

static void expect_aligned(struct scenario scenario, int64_t usual_error)
{
	struct run run = start(&scenario);

	assert_null(run.error);
	assert_int_equal(run.timeline->machines.count, 1 + scenario.guests);
	for (unsigned guest = 0; guest < scenario.guests; guest++)
		check_guest(&scenario, &run.timeline->traces.items[1 + guest], usual_error);
	finish(&run);
}

static void steady_drift_is_found(void **state)
{
	for (uint64_t seed = 1; seed <= 12; seed++)
		expect_aligned((struct scenario){ seed, 2, 2, 2 * SECOND, 5 * MS,
						  ((double)seed - 6) / 6 * 100e-6 },
			       1000);
}

static void changing_drift_is_followed_for_an_hour_through_losses(void **state)
{
	expect_aligned(
		(struct scenario){ 3, 3, 8, 3600 * SECOND, SECOND, 100e-6, 1500 * SECOND, 4 },
		2000);
}

static void a_bend_too_slight_to_see_is_within_the_bound(void **state)
{
	for (uint64_t seed = 1; seed <= 8; seed++)
		expect_aligned((struct scenario){ seed, 1, 1, 20 * SECOND, 20 * MS,
						  (double)seed * 0.08e-6, 30 * SECOND },
			       2000);
}

static void recordings_may_overlap_in_part(void **state)
{
	struct scenario base = { 5, 1, 2, 20 * SECOND, 4 * MS, 50e-6 };
	const struct time_range parts[][2] = { { { 0, 100 }, { 40, 42 } },
					       { { 70, 72 }, { 0, 100 } },
					       { { 0, 55 }, { 45, 100 } },
					       { { 45, 100 }, { 0, 55 } } };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		base.host_part = parts[i][0];
		base.guest_part = parts[i][1];
		expect_aligned(base, 50000);
	}
}

static void a_ring_buffer_may_have_wrapped(void **state)
{
	expect_aligned((struct scenario){ 4, 1, 2, 4 * SECOND, 2 * MS, 20e-6, .has_wrapped = true },
		       2000);
}

static void more_pauses_than_the_survey_keeps(void **state)
{
	expect_aligned((struct scenario){ 9, 1, 4, 12 * SECOND, 200000, 100e-6, 20 * SECOND },
		       1000);
}

static void another_run_is_never_a_guest(void **state)
{
	for (uint64_t seed = 1; seed <= 60; seed++) {
		struct run run = start(&(struct scenario){
			seed, 1, 1 + seed % 3, (int64_t)seed * 20 * MS, seed % 2 ? 4 * MS : MS / 4,
			0, .is_periodic = seed % 4 == 1, .is_other_run = true });

		assert_non_null(run.error);
		assert_non_null(strstr(run.error->message, "does not fit as a guest"));
		finish(&run);
	}
}

static void a_guest_with_the_hosts_name_and_uptime_is_not_the_host(void **state)
{
	struct run run =
		start(&(struct scenario){ 1, 1, 1, 20 * SECOND, MS, .is_other_run = true });

	assert_non_null(run.error);
	finish(&run);
}

static void thin_evidence_is_declined(void **state)
{
	struct run run = start(&(struct scenario){ 1, 1, 1, 40 * MS, 5 * MS });

	assert_non_null(run.error);
	assert_non_null(strstr(run.error->message, "overlap too little"));
	finish(&run);
}

static void curves_compose_and_invert(void **state)
{
	struct curve first = { 0 }, second = { 0 };
	struct clock_map map = { 0 };
	uint64_t seed = 1;

	for (int64_t i = 0; i < 20; i++) {
		curve_add(&first, i * SECOND, (i + 5) * SECOND + exponential(&seed, 100000));
		curve_add(&second, i * 700 * MS, 1800000000 * SECOND + i * 710 * MS + i * i);
	}
	struct curve both = curve_compose(&first, &second), back = curve_inverse(&both);

	curve_to_map(&both, &map);
	for (int64_t time = -3 * SECOND; time < 30 * SECOND; time += 7 * MS + 1) {
		int64_t mapped = clock_map_apply(&map, time);

		assert_in_range(llabs(mapped - curve_apply(&second, curve_apply(&first, time))), 0,
				8);
		assert_in_range(llabs(curve_apply(&back, mapped) - time), 0, 2);
	}
	clock_map_free(&map);
	curve_free(&first);
	curve_free(&second);
	curve_free(&both);
	curve_free(&back);
}

/* Messages both ways, of which every so many was matched with the wrong one. */
static void a_fit_drops_only_what_contradicts(void **state)
{
	for (uint64_t trial = 1; trial <= 40; trial++) {
		struct scenario clock = { .drift = 100e-6 * (double)(trial % 5) / 4,
					  .drift_period = trial % 2 ? 0 : 200 * SECOND };
		struct time_range range = { 0, 100 * SECOND };
		struct bounds bounds = { 0 };
		uint64_t seed = trial, wrong = 0;
		struct fit fit;

		for (int64_t time = 0; time < range.end; time += exponential(&seed, 100 * MS)) {
			bool is_wrong = uniform(&seed) < 0.02;
			int64_t delay = is_wrong ? -SECOND : 20000 + exponential(&seed, 100000);
			bool is_sent = uniform(&seed) < 0.5;

			wrong += is_wrong;
			bounds_add(is_sent ? &bounds.upper : &bounds.lower, time,
				   guest_time(&clock, 0, is_sent ? time + delay : time - delay));
		}
		assert_true(fit_bounds(&bounds, 0, range, MAX_DRIFT, &fit));
		assert_int_equal(fit.violated, wrong);
		assert_in_range(fit.error_ns, 1, MS);
		for (int64_t time = 0; time <= range.end; time += 50 * MS)
			assert_in_range(
				llabs(curve_apply(&fit.curve, time) - guest_time(&clock, 0, time)),
				0, fit.error_ns);
		curve_free(&fit.curve);
		bounds_free(&bounds);
	}
}

static void a_live_source_is_no_surer_than_its_peer(void **state)
{
	static const char *const machines[] = { "near", "far", "far" };
	struct run run = { pool_create(1) };
	source_list sources = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		struct source *source = source_create(sizeof(*source), "ctf", machines[i]);

		source->machine = machines[i];
		source->clock.kind = CLOCK_KIND_MONOTONIC;
		source->clock.has_date = true;
		vector_push(&sources, source);
	}
	run.timeline = timeline_create(&sources, run.pool);
	vector_for_each(trace, &run.timeline->traces)
		assert_null(align_live_trace(run.timeline, trace, &(struct align_options){ 0 }));
	assert_string_equal(vector_last(&run.timeline->traces)->alignment.method, "clock");
	assert_int_equal(vector_last(&run.timeline->traces)->alignment.error_ns, UNKNOWN_ERROR);
	finish(&run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steady_drift_is_found),
		cmocka_unit_test(changing_drift_is_followed_for_an_hour_through_losses),
		cmocka_unit_test(a_bend_too_slight_to_see_is_within_the_bound),
		cmocka_unit_test(recordings_may_overlap_in_part),
		cmocka_unit_test(a_ring_buffer_may_have_wrapped),
		cmocka_unit_test(more_pauses_than_the_survey_keeps),
		cmocka_unit_test(another_run_is_never_a_guest),
		cmocka_unit_test(a_guest_with_the_hosts_name_and_uptime_is_not_the_host),
		cmocka_unit_test(thin_evidence_is_declined),
		cmocka_unit_test(a_live_source_is_no_surer_than_its_peer),
		cmocka_unit_test(curves_compose_and_invert),
		cmocka_unit_test(a_fit_drops_only_what_contradicts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
