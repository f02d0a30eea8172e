#include "analysis/report/findings.h"

#include <inttypes.h>

#include "analysis/analyses.h"
#include "analysis/report/exit_load.h"
#include "base/escape.h"

/* What counts as a finding. docs/report.md lists these. */
#define LONG_WAIT (10 * NS_PER_MS)
#define SLOW_EXIT LONGEST_SHORT_EXIT
#define SLOW_IO (20 * NS_PER_MS)
#define LONG_INTERRUPT (5 * NS_PER_MS)
#define LEAST_EXCESS NS_PER_MS
#define GRAVE_ERROR_WEIGHT (25 * NS_PER_MS)
enum {
	STARVED_PERCENT = 10,
	LEAST_SPANS = 4,
	FAR_ABOVE_MEDIAN = 3,
	MANY_ERRORS = 10,
};

#define DURATION(ns) format_duration((char[UNIT_TEXT_SIZE]){ 0 }, ns)
#define SECONDS(ns) format_seconds((char[UNIT_TEXT_SIZE]){ 0 }, ns)
#define TEXT(findings, ...) cell_printf((findings)->strings, __VA_ARGS__).text

struct findings_row {
	const struct table *table;
	size_t index;
};

#define for_each_row(it, result, key)                                                              \
	for (struct findings_row it = { result_find(result, key) };                                \
	     (it).index < (it).table->row_count; (it).index++)

static struct cell get(struct findings_row row, const char *key)
{
	return table_cell(row.table, row.index, key);
}

static int64_t number(struct findings_row row, const char *key)
{
	struct cell cell = get(row, key);

	return cell.kind == CELL_INTEGER ? cell.integer : 0;
}

static const char *text(struct findings_row row, const char *key)
{
	struct cell cell = get(row, key);

	return cell.kind == CELL_TEXT ? cell.text : "";
}

static struct report_finding *add(struct report_findings *findings, const char *kind,
				  struct findings_row row, int64_t time, int64_t duration)
{
	struct cell histogram = get(row, "histogram");
	struct report_finding finding = {
		.kind = kind,
		.weight = duration,
		.time = time,
		.duration = duration,
		.machine = get(row, "machine"),
		.tid = get(row, "tid"),
		.comm = get(row, "comm"),
		.histogram = histogram.kind ? histogram.table : NULL,
	};

	vector_push(&findings->list, finding);
	return vector_last(&findings->list);
}

static const char *quoted(struct report_findings *findings, const char *word)
{
	AUTO_BUFFER out = { 0 };

	add_shell_word(&out, word);
	return TEXT(findings, "%s", buffer_text(&out));
}

static bool has_machines(const struct report_findings *findings, struct findings_row row)
{
	return findings->timeline->machines.count > 1 && *text(row, "machine");
}

static const char *on_machine(struct report_findings *findings, struct findings_row row)
{
	return has_machines(findings, row) ? TEXT(findings, " on %s", text(row, "machine")) : "";
}

static const char *machine_option(struct report_findings *findings, struct findings_row row)
{
	return has_machines(findings, row)
		       ? TEXT(findings, " --machine %s", quoted(findings, text(row, "machine")))
		       : "";
}

static const char *thread_name(struct report_findings *findings, struct findings_row row)
{
	const char *comm = *text(row, "comm") ? text(row, "comm") : "thread";

	if (!get(row, "tid").kind)
		return comm;
	if (*text(row, "vm_name"))
		return TEXT(findings, "vCPU %" PRId64 " of %s (%" PRId64 ")", number(row, "vcpu"),
			    text(row, "vm_name"), number(row, "tid"));
	return TEXT(findings, "%s (%" PRId64 ")%s", comm, number(row, "tid"),
		    on_machine(findings, row));
}

/* @command, for the row's thread or vCPU in the time of the finding. */
static const char *focused_command(struct report_findings *findings, const char *command,
				   struct findings_row row, const struct report_finding *it)
{
	const char *who = get(row, "tid").kind
				  ? TEXT(findings, "--tid %" PRId64, number(row, "tid"))
				  : TEXT(findings, "--vm %s --vcpu %" PRId64,
					 quoted(findings, text(row, "vm")), number(row, "vcpu"));

	return TEXT(findings, "%s %s%s --begin %s --end %s", command, who,
		    machine_option(findings, row), SECONDS(it->time),
		    SECONDS(add_saturating(it->time, it->duration)));
}

static bool is_same_thread(struct findings_row a, struct findings_row b)
{
	return number(a, "tid") == number(b, "tid") && !strcmp(text(a, "comm"), text(b, "comm")) &&
	       !strcmp(text(a, "machine"), text(b, "machine"));
}

static double percent(int64_t part, int64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Its table is NULL if the wait was too short to be listed. */
static struct findings_row worst_wait(const struct result *result, struct findings_row vcpu)
{
	for_each_row(wait, result, "slow")
		if (number(wait, "time_ns") == number(vcpu, "max_wait_at_ns") &&
		    is_same_thread(wait, vcpu))
			return wait;
	return (struct findings_row){ NULL };
}

static bool has_main_holder(struct findings_row wait)
{
	return wait.table && number(wait, "preempted_by_ns") > number(wait, "duration_ns") / 2;
}

/* What had the CPU during a wait, as a clause. */
static const char *describe_holders(struct report_findings *findings, struct findings_row wait)
{
	if (!wait.table)
		return "";
	int64_t length = number(wait, "duration_ns"), idle = number(wait, "cpu_idle_ns");
	int64_t busy = number(wait, "cpu_busy_ns");

	if (idle > length / 2)
		return TEXT(findings, " (its CPU was idle for %.0f%% of that)",
			    percent(idle, length));
	if (busy + idle < length / 2)
		return " (what had the CPU is not known)";
	if (!*text(wait, "preempted_by"))
		return " (no one thread had the CPU for much of that)";
	return TEXT(findings, " behind %s, which had the CPU for %.0f%% of that,",
		    text(wait, "preempted_by"), percent(number(wait, "preempted_by_ns"), length));
}

static void find_stolen_time(struct report_findings *findings, const struct result *result)
{
	findings->vcpus = result_find(result, "rows");
	for_each_row(row, result, "rows") {
		int64_t worst = number(row, "max_wait_ns"), waiting = number(row, "waiting_ns");
		double share = percent(waiting, add_saturating(waiting, number(row, "running_ns")));

		if (worst <= LONG_WAIT && (waiting <= LONG_WAIT || share < STARVED_PERCENT))
			continue;
		struct report_finding *it =
			add(findings, "stolen", row, number(row, "max_wait_at_ns"), worst);
		struct findings_row wait = worst_wait(result, row);

		if (has_main_holder(wait) && worst >= waiting / 2)
			it->text = TEXT(
				findings, "%s took the CPU from %s for %.0f%% of a wait of %s",
				text(wait, "preempted_by"), thread_name(findings, row),
				percent(number(wait, "preempted_by_ns"), worst), DURATION(worst));
		else
			it->text = TEXT(
				findings,
				"%s waited for a CPU for %.0f%% of the time that it %s one, and once for %s%s",
				thread_name(findings, row), share,
				get(row, "waiting_ns").is_lower_bound ? "was seen to want"
								      : "wanted",
				DURATION(worst), describe_holders(findings, wait));
		it->weight = max(worst, share < STARVED_PERCENT ? 0 : waiting / 2);
		it->command = focused_command(findings, "why", row, it);
	}
}

static bool is_vcpu(const struct report_findings *findings, struct findings_row row)
{
	for (struct findings_row vcpu = { findings->vcpus };
	     vcpu.table && vcpu.index < vcpu.table->row_count; vcpu.index++)
		if (is_same_thread(vcpu, row))
			return true;
	return false;
}

static void find_long_waits(struct report_findings *findings, const struct result *result)
{
	for_each_row(row, result, "rows") {
		int64_t worst = number(row, "max_wait_ns");

		if (worst <= LONG_WAIT || is_vcpu(findings, row))
			continue;
		struct report_finding *it =
			add(findings, "wait", row, number(row, "max_wait_at_ns"), worst);

		it->text = TEXT(findings, "%s waited %s for a CPU", thread_name(findings, row),
				DURATION(worst));
		it->command = focused_command(findings, "why", row, it);
	}
}

static const char *against_median(struct report_findings *findings, struct findings_row row)
{
	return number(row, "count") < LEAST_SPANS
		       ? ""
		       : TEXT(findings, " (the median of %" PRId64 " is %s)", number(row, "count"),
			      DURATION(number(row, "p50_ns")));
}

/* An exit that was long because its thread had no CPU is stolen time, and is found as that. */
static size_t find_worst_exit(struct findings_row reason, const struct result *result,
			      struct findings_row *worst)
{
	int64_t longest = 0;
	size_t count = 0;

	for_each_row(exit, result, "slow") {
		if (strcmp(text(exit, "key"), text(reason, "key")) != 0 ||
		    strcmp(text(exit, "machine"), text(reason, "machine")) != 0 ||
		    number(exit, "duration_ns") - number(exit, "waiting_ns") <= SLOW_EXIT ||
		    number(exit, "waiting_ns") > number(exit, "duration_ns") / 2)
			continue;
		count++;
		if (number(exit, "duration_ns") > longest) {
			longest = number(exit, "duration_ns");
			*worst = exit;
		}
	}
	return count;
}

static const char *of_thread(struct report_findings *findings, struct findings_row row)
{
	if (*text(row, "comm") || get(row, "tid").kind)
		return TEXT(findings, " of %s", thread_name(findings, row));
	return on_machine(findings, row);
}

static void find_hangs(struct report_findings *findings, const struct result *result,
		       const char *what, const char *command)
{
	if (!result_find(result, "unfinished"))
		return;
	for_each_row(row, result, "unfinished") {
		if (number(row, "duration_ns") <= LIKELY_HANG_NS)
			continue;
		struct report_finding *it = add(findings, "hang", row, number(row, "time_ns"),
						number(row, "duration_ns"));

		it->is_unfinished = true;
		it->text = TEXT(
			findings,
			"a %s (%s)%s was unfinished when the trace ended, and took at least "
			"%s; it began",
			what, text(row, "key"), of_thread(findings, row), DURATION(it->duration));
		it->command = TEXT(findings, "%s%s", command, machine_option(findings, row));
	}
}

static void find_slow_exits(struct report_findings *findings, const struct result *result)
{
	find_hangs(findings, result, "VM exit", "exits");
	for_each_row(reason, result, "rows") {
		struct findings_row worst = reason;
		size_t count = number(reason, "max_ns") > SLOW_EXIT
				       ? find_worst_exit(reason, result, &worst)
				       : 0;

		if (!count)
			continue;
		struct report_finding *it = add(findings, "exit", worst, number(worst, "time_ns"),
						number(worst, "duration_ns"));

		it->histogram = get(reason, "histogram").table;
		it->text = TEXT(
			findings, "%zu %s exit%s took over %s%s; the worst kept %s%s for %s", count,
			text(reason, "key"), count > 1 ? "s" : "", DURATION(SLOW_EXIT),
			against_median(findings, reason), thread_name(findings, worst),
			strcmp(text(worst, "state"), "blocked") ? " out of its guest" : " blocked",
			DURATION(it->duration));
		it->command = *text(worst, "state")
				      ? focused_command(findings, "why", worst, it)
				      : TEXT(findings, "exits --threshold %" PRId64 "us",
					     (int64_t)(it->duration / 2 / NS_PER_US));
	}
}

static void find_busy_exits(struct report_findings *findings, const struct result *result)
{
	for_each_row(row, result, "rows") {
		int64_t in_exits = number(row, "exit_ns"), length = number(row, "duration_ns");
		bool is_loop = get(row, "address").kind;

		struct report_finding *it =
			add(findings, "exit", row, number(row, "time_ns"), length);

		it->weight = in_exits;
		it->text =
			TEXT(findings, "%s spent %.0f%% of %s in %" PRId64 " %s, starting",
			     thread_name(findings, row), percent(in_exits, length),
			     DURATION(length), number(row, "count"),
			     is_loop ? TEXT(findings, "%s exits in a row at one instruction (%s)",
					    text(row, "key"), text(row, "address"))
				     : "short exits");
		it->command = focused_command(findings, "exits", row, it);
	}
}

static const char *threshold_command(struct report_findings *findings, const char *analysis,
				     struct findings_row row)
{
	return TEXT(findings, "%s --threshold %" PRId64 "us%s", analysis,
		    (int64_t)(number(row, "max_ns") / 2 / NS_PER_US),
		    machine_option(findings, row));
}

static struct report_finding *add_longest(struct report_findings *findings, const char *kind,
					  struct findings_row row)
{
	return add(findings, kind, row, number(row, "max_at_ns"), number(row, "max_ns"));
}

static void find_slow_io(struct report_findings *findings, const struct result *result)
{
	find_hangs(findings, result, "block request", "io");
	for_each_row(row, result, "rows") {
		if (number(row, "max_ns") <= SLOW_IO && !number(row, "errors"))
			continue;
		struct report_finding *it = add_longest(findings, "io", row);

		it->text = TEXT(findings, "a %s of device %s%s took %s%s", text(row, "direction"),
				text(row, "device"), on_machine(findings, row),
				DURATION(it->duration), against_median(findings, row));
		it->command = threshold_command(findings, "io", row);
		if (number(row, "errors")) {
			it->text = TEXT(findings, "%" PRId64 " block requests failed, and %s",
					number(row, "errors"), it->text);
			it->weight = max(it->weight, GRAVE_ERROR_WEIGHT);
		}
	}
}

static void find_long_interrupts(struct report_findings *findings, const struct result *result)
{
	for_each_row(row, result, "rows") {
		if (number(row, "max_ns") <= LONG_INTERRUPT)
			continue;
		struct report_finding *it = add_longest(findings, "interrupt", row);

		it->text = TEXT(findings, "the %s %s%s ran for %s%s", text(row, "kind"),
				text(row, "key"), on_machine(findings, row), DURATION(it->duration),
				against_median(findings, row));
		it->command = threshold_command(findings, "irqs", row);
		/* It does harm only by delaying something, which is then a finding of its own. */
		it->weight /= 10;
	}
}

static bool is_same_span(struct findings_row a, struct findings_row b)
{
	return !strcmp(text(a, "key"), text(b, "key")) &&
	       !strcmp(text(a, "machine"), text(b, "machine"));
}

static const char *span_value(struct report_findings *findings, struct findings_row row)
{
	return get(row, "value").kind ? TEXT(findings, " %" PRId64, number(row, "value")) : "";
}

/* @span is the oldest of @count unfinished ones with its name. */
static void add_hung_span(struct report_findings *findings, const struct result *result,
			  struct findings_row span, size_t count)
{
	const char *name = TEXT(findings, "%s%s%s", text(span, "key"), span_value(findings, span),
				of_thread(findings, span));
	int64_t age = number(span, "duration_ns");

	if (!number(span, "count")) {
		vector_push(&findings->unjudged,
			    TEXT(findings,
				 "%s was still open after %s, and none finished to compare it with",
				 name, DURATION(age)));
		return;
	}
	struct report_finding *it = add(findings, "hang", span, number(span, "time_ns"), age);

	it->is_unfinished = true;
	it->text =
		TEXT(findings,
		     "%s was unfinished when the trace ended%s, and took at least %s (the median "
		     "of %" PRId64 " is %s); it began",
		     name, count > 1 ? TEXT(findings, ", as were %zu more", count - 1) : "",
		     DURATION(age), number(span, "count"), DURATION(number(span, "p50_ns")));
	it->command =
		get(span, "tid").kind
			? TEXT(findings, "why --span %s --tid %" PRId64 "%s --begin %s",
			       quoted(findings, text(span, "key")), number(span, "tid"),
			       machine_option(findings, span), SECONDS(it->time))
			: TEXT(findings, "spans --span %s", quoted(findings, text(span, "key")));
	for_each_row(row, result, "rows")
		if (is_same_span(row, span))
			it->histogram = get(row, "histogram").table;
}

static void find_hung_spans(struct report_findings *findings, const struct result *result)
{
	struct table *spans = result_find(result, "unfinished");

	if (!spans)
		return;
	findings->has_only_open_spans = !result_find(result, "rows")->row_count;
	table_sort_by(spans, table_find_column(spans, "key"), false);
	table_sort_by(spans, table_find_column(spans, "machine"), false);
	for (struct findings_row oldest = { spans }, next = oldest; oldest.index < spans->row_count;
	     oldest = next) {
		while (next.index < spans->row_count && is_same_span(oldest, next))
			next.index++;
		add_hung_span(findings, result, oldest, next.index - oldest.index);
	}
}

static void find_slow_spans(struct report_findings *findings, const struct result *result)
{
	find_hung_spans(findings, result);
	for_each_row(row, result, "rows") {
		int64_t median = number(row, "p50_ns"), worst = number(row, "max_ns");

		if (number(row, "count") < LEAST_SPANS || worst / FAR_ABOVE_MEDIAN < median ||
		    worst - median <= LEAST_EXCESS)
			continue;
		struct report_finding *it = add_longest(findings, "span", row);

		it->weight = worst - median;
		it->text = TEXT(findings, "the slowest %s%s took %s%s", text(row, "key"),
				on_machine(findings, row), DURATION(worst),
				against_median(findings, row));
		it->command =
			TEXT(findings, "why --span %s --slowest%s",
			     quoted(findings, text(row, "key")), machine_option(findings, row));
	}
}

static bool is_among(const char *word, const char *words)
{
	const char *found = *word ? strstr(words, word) : NULL;

	while (found && (found[-1] != ' ' || found[strlen(word)] != ' '))
		found = strstr(found + 1, word);
	return found;
}

static void find_failing_calls(struct report_findings *findings, const struct result *result)
{
	/* The first are ways of saying "not yet" or "no". The second are seldom meant. */
	static const char routine[] =
		" EAGAIN EINTR restarted ETIMEDOUT ETIME EINPROGRESS ECHILD ENOTTY "
		"ESPIPE ENODATA ";
	static const char grave[] = " EIO ENOSPC ENOMEM EMFILE ENFILE EDQUOT EROFS ENOBUFS ";

	for_each_row(row, result, "rows") {
		const char *error = text(row, "error");
		int64_t count = number(row, "count");

		if (!*error || is_among(error, routine) ||
		    (count < MANY_ERRORS && !is_among(error, grave)))
			continue;
		struct report_finding *it = add_longest(findings, "error", row);

		it->weight = is_among(error, grave) ? GRAVE_ERROR_WEIGHT + count : count;
		it->histogram = NULL;
		it->text = TEXT(findings, "%s failed with %s %" PRId64 " time%s in %s%s%s",
				text(row, "name"), error, count, count > 1 ? "s" : "",
				*text(row, "comm") ? text(row, "comm") : "unnamed threads",
				on_machine(findings, row), count > 1 ? ", once" : "");
		it->command =
			TEXT(findings, "syscalls --by name,error,thread --filter 'ret < 0'%s%s%s",
			     *text(row, "comm") ? " --comm " : "",
			     *text(row, "comm") ? quoted(findings, text(row, "comm")) : "",
			     machine_option(findings, row));
	}
}

const struct report_rule rules[RULE_COUNT] = {
	{ "vCPUs",
	  &vcpus_analysis,
	  NULL,
	  LONG_WAIT,
	  find_stolen_time,
	  { "running_ns", "waiting_ns", "idle_ns" } },
	{ "waits for a CPU", &sched_analysis, NULL, -1, find_long_waits, { "run_ns", "wait_ns" } },
	{ "VM exits", &exits_analysis, NULL, SLOW_EXIT, find_slow_exits, { "total_ns" } },
	{ NULL, &exit_load_analysis, NULL, -1, find_busy_exits },
	{ "block requests", &io_analysis, NULL, -1, find_slow_io, { "total_ns" } },
	{ "interrupts", &irqs_analysis, NULL, -1, find_long_interrupts, { "total_ns" } },
	{ "spans", &spans_analysis, NULL, -1, find_slow_spans, { "total_ns" } },
	{ "system calls",
	  &syscalls_analysis,
	  "name,error,comm",
	  -1,
	  find_failing_calls,
	  { "total_ns" } },
};
