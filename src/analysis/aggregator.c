/* Counting. The table is made from groups. */
#include "analysis/aggregator.h"

enum {
	MAX_PERIODS = 100000
};

static struct error *plan_periods(struct tally *tally, int64_t interval)
{
	const struct query *query = tally->analysis->query;
	struct time_range range =
		range_intersection(query->window, timeline_range(query->timeline));
	char least[UNIT_TEXT_SIZE];

	tally->origin = query->window.begin == TIME_MIN ? range.begin : query->window.begin;
	tally->interval = interval;
	if (!interval || range_length(range) / interval > MAX_PERIODS)
		return error_usage(
			"--interval may give %d intervals: make it %s or more, or narrow "
			"the window",
			MAX_PERIODS, format_duration(least, range_length(range) / MAX_PERIODS + 1));
	return NULL;
}

static struct table *start_list(struct tally *tally, const char *key)
{
	const struct tally_spec *spec = tally->spec;
	struct result *result = tally->analysis->result;
	const struct column columns[] = {
		{ "time_ns", "Time", COLUMN_TIME },
		{ "duration_ns", "Duration", COLUMN_DURATION },
		{ "machine",
		  tally->analysis->query->timeline->machines.count > 1 ? "Machine" : NULL },
		{ "vm", spec->is_of_vcpus ? "VM" : NULL, COLUMN_ID },
		{ "vm_name", spec->is_of_vcpus ? "Guest" : NULL },
		{ "vcpu", spec->is_of_vcpus ? "vCPU" : NULL, COLUMN_ID },
		{ "cpu", "CPU", COLUMN_ID },
		{ "tid", "TID", COLUMN_ID },
		{ "comm", "Thread" },
		{ "key", spec->names[0].title },
	};
	return result_add_table(result, key, columns, ARRAY_SIZE(columns));
}

static bool lists_slowest(const struct tally *tally)
{
	return tally->analysis->options->slowest && tally->analysis->options->threshold < 0;
}

static void start_slow_list(struct tally *tally)
{
	const struct tally_spec *spec = tally->spec;
	struct result *result = tally->analysis->result;
	char threshold[UNIT_TEXT_SIZE];
	size_t details = 0;

	while (details < ARRAY_SIZE(spec->details) && spec->details[details].key)
		details++;
	tally->slow = start_list(tally, "slow");
	table_add_columns(tally->slow, spec->details, details);
	tally->slow->is_log = true;
	if (tally->threshold == TIME_MAX) {
		tally->slow->is_secondary = true;
		return;
	}
	format_duration(threshold, tally->threshold);
	tally->slow->title = cell_printf(result, "Longer than %s:", threshold).text;
	tally->slow->if_empty =
		cell_printf(result, "No %s were longer than %s.", spec->what, threshold).text;
}

void tally_start_tables(struct tally *tally)
{
	tally->table = result_add_table(tally->analysis->result, "rows", NULL, 0);
	tally->table->is_hidden = tally->table->is_secondary = tally->analysis->options->only_slow;
	tally->unfinished = NULL;
	start_slow_list(tally);
	if (tally->has_given_slow)
		tally->slow->if_empty = NULL;
}

struct error *tally_begin(struct tally *tally, struct analysis *analysis)
{
	const struct analysis_options *options = analysis->options;

	*tally = (struct tally){ analysis, analysis->type->spec };
	TRY(keys_parse(&tally->keys, analysis->type->name, tally->spec, &options->by));
	tally->by = tally->keys.by;
	if (tally->by & BY_TRACE && !options->groups)
		return error_usage(
			"--by trace needs --each: without it, the traces are one timeline");
	tally->grouping = (struct grouping){
		tally->spec,
		tally->by,
		tally->keys.apart | BY_MACHINE,
		.has_periods = options->interval >= 0 && !analysis->query->timeline->live,
		.has_threshold = options->threshold >= 0,
		.has_charts = options->hist,
		.shows_machines =
			tally->by & BY_MACHINE || analysis->query->timeline->machines.count > 1,
	};
	if (tally->by & (BY_VM | BY_VCPU))
		model_follow(analysis->model, FAMILY_BIT(FAMILY_EXITS));
	tally->threshold = options->threshold < 0 ? TIME_MAX : options->threshold;
	if (options->only_slow && options->threshold < 0)
		return error_usage("--only-slow needs --threshold, to say what is slow");
	if (tally->grouping.has_periods)
		TRY(plan_periods(tally, options->interval));
	tally_start_tables(tally);
	if (lists_slowest(tally))
		tally->threshold = 0;
	return NULL;
}

void tally_row_free(struct tally_row *row)
{
	measures_free(&row->measures);
	vector_free(&row->holders.list);
	free(row);
}

static void free_rows(struct map *rows)
{
	map_for_each(entry, rows) {
		for (struct tally_row *row = entry->value, *next; row; row = next) {
			next = row->next;
			tally_row_free(row);
		}
	}
	map_free(rows);
}

void tally_free(struct tally *tally)
{
	free_rows(&tally->rows);
	free_rows(&tally->past_rows);
	groups_free(&tally->retired);
	groups_free(&tally->past);
	vector_free(&tally->slowest);
	keys_free(&tally->keys);
}

static __attribute__((noinline)) struct tally_row *add_row(struct tally *tally, uint64_t hash,
							   const struct tally_row *empty)
{
	struct tally_row *row = memcpy(xmalloc(sizeof(*row)), empty, sizeof(*row));

	if (row->thread)
		row->thread->is_kept = true;
	map_put(&tally->rows, hash, row);
	return row;
}

inline __attribute__((always_inline)) struct tally_row *tally_row(struct tally *tally,
								  const struct moment *now,
								  const struct sample *sample,
								  int64_t period)
{
	static const struct sample anything = { .cpu = NO_ID };

	/* Where only on_slow() matters, one row takes everything. */
	if (unlikely(tally->analysis->options->on_slow))
		sample = &anything;
	const char *name = tally->by & BY_NAME ? sample->names[0] : NULL;
	const char *second = tally->by & BY_SECOND_NAME ? sample->names[1] : NULL;
	struct thread *thread = tally->by & BY_ANY_THREAD ? sample->thread : NULL;
	int32_t cpu = tally->by & BY_CPU ? sample->cpu : NO_ID;
	const struct machine *machine = now->trace->machine;
	uint64_t hash = (uintptr_t)name + 3 * (uintptr_t)second + 7 * (uintptr_t)thread +
			((uint64_t)period * MAX_CPUS + cpu) * 0x9e3779b1ULL + machine->index;
	struct tally_row *first = map_get(&tally->rows, hash), *row;

	for (row = first; row; row = row->next)
		if (likely(row->names[0] == name && row->names[1] == second &&
			   row->thread == thread && row->cpu == cpu && row->period == period &&
			   row->machine == machine))
			return row;
	return add_row(
		tally, hash,
		&(struct tally_row){ { name, second }, thread, machine, period, cpu, first });
}

struct tally_row *tally_count(struct tally *tally, const struct moment *now,
			      const struct sample *sample)
{
	struct tally_row *row =
		tally_row(tally, now, sample, tally_period(tally, sample->range.begin));
	int64_t length = range_length(sample->range);

	if (length > row->measures.durations.max || !row->measures.durations.count)
		row->measures.worst_at = sample->range.begin;
	histogram_add(&row->measures.durations, length);
	return row;
}

struct time_range tally_take_period(const struct tally *tally, struct time_range *range)
{
	struct time_range part = *range;

	if (tally->interval) {
		__int128 end = (__int128)(tally_period(tally, range->begin) + 1) * tally->interval;

		part.end = min(range->end, saturate(tally->origin + end));
	}
	range->begin = part.end;
	return part;
}

void tally_add_unknown(struct tally *tally, const struct moment *now, struct thread *thread,
		       enum thread_state next, const struct cpu *next_cpu, unsigned sum)
{
	const struct cpu *cpu = next_cpu ?: thread->cpu;
	struct sample sample = { model_unknown_time(tally->analysis->model, thread, next, next_cpu),
				 { NULL },
				 thread,
				 cpu ? cpu->number : NO_ID,
				 thread->marks };

	if (!range_is_empty(sample.range) && tally_admit(tally, now, &sample))
		tally_spread(tally, now, &sample, sum);
}

struct tally_row *tally_spread(struct tally *tally, const struct moment *now,
			       const struct sample *sample, unsigned sum)
{
	struct time_range rest = sample->range;
	struct tally_row *row;

	do {
		struct time_range part = tally_take_period(tally, &rest);

		row = tally_row(tally, now, sample, tally_period(tally, part.begin));
		row->measures.sums[sum] =
			add_saturating(row->measures.sums[sum], range_length(part));
	} while (rest.begin < rest.end);
	return row;
}

static void add_to_list(struct tally *tally, struct table *list, const struct moment *now,
			const struct sample *sample, const struct cell *details)
{
	struct identity who = identity_of(sample->thread);
	const char *second = tally->spec->key_is_first_name ? NULL : sample->names[1];
	AUTO_FREE char *key =
		sample->names[0] && second ? xasprintf("%s %s", sample->names[0], second) : NULL;
	struct cell cells[10 + ARRAY_SIZE(tally->spec->details)] = {
		cell_integer(sample->range.begin),
		cell_integer(range_length(sample->range)),
		cell_text(now->trace->machine->name),
		sample->thread ? cell_vm(list->result, sample->thread) : cell_null(),
		cell_text(who.vm_name),
		cell_id(who.vcpu),
		cell_id(sample->cpu),
		cell_id(who.tid),
		cell_text(who.comm),
		cell_text(key ?: sample->names[0] ?: second),
	};

	for (size_t i = 10; details && i < list->columns.count; i++)
		cells[i] = *details++;
	table_add_row(list, cells);
}

static int longest_first(const void *left, const void *right)
{
	return three_way(*(const int64_t *)right, *(const int64_t *)left);
}

/* The threshold rises as slower ones are met, so that few are listed in vain. */
static void raise_threshold(struct tally *tally, int64_t duration)
{
	size_t wanted = tally->analysis->options->slowest;

	vector_push(&tally->slowest, duration);
	if (tally->slowest.count < 2 * wanted)
		return;
	vector_sort(&tally->slowest, longest_first);
	tally->slowest.count = wanted;
	tally->threshold = *vector_last(&tally->slowest);
}

static void keep_slowest(struct tally *tally)
{
	struct table *slow = tally->slow;

	table_sort_by(slow, table_find_column(slow, "duration_ns"), true);
	slow->row_count = min(slow->row_count, tally->analysis->options->slowest);
	slow->title = "The slowest:";
}

void tally_list(struct tally *tally, struct slowness *slowness, const struct moment *now,
		const struct sample *sample, const struct cell *details)
{
	const struct analysis_options *options = tally->analysis->options;
	struct time_range begin = { sample->range.begin, sample->range.begin };

	slowness->when = slowness->count++ ? range_union(slowness->when, begin) : begin;
	if (options->on_slow)
		options->on_slow(options->context, sample);
	else
		add_to_list(tally, tally->slow, now, sample, details);
	if (lists_slowest(tally))
		raise_threshold(tally, range_length(sample->range));
}

void tally_list_unfinished_with(struct tally *tally, const struct moment *end,
				struct sample *sample, const struct cell *details)
{
	const struct analysis_options *options = tally->analysis->options;
	int64_t least = options->threshold < 0 ? LIKELY_HANG_NS : tally->threshold;

	if (!tally_admit(tally, end, sample) || range_length(sample->range) <= least)
		return;
	if (options->on_unfinished) {
		options->on_unfinished(options->context, sample);
		return;
	}
	if (!tally->unfinished) {
		tally->unfinished = start_list(tally, "unfinished");
		tally->unfinished->columns.items[1].title = "At least";
		for (const struct column *it = tally->spec->unfinished_details; it && it->key; it++)
			table_add_columns(tally->unfinished, it, 1);
		tally->unfinished->title = "Not counted, since still going on as the trace ends:";
		tally->unfinished->is_secondary = true;
	}
	add_to_list(tally, tally->unfinished, end, sample, details);
}

struct group_label tally_label(const struct tally *tally, const struct machine *machine,
			       int64_t period)
{
	const struct timeline *timeline = tally->analysis->query->timeline;
	bool has_others = timeline->machines.count > 1 || timeline->live;

	return (struct group_label){
		.machine = machine->name,
		.machine_rank = has_others ? machine->index + 1 : 0,
		.is_xen = machine->is_xen,
		.begin = saturate(tally->origin + (__int128)period * tally->interval),
		.who = NOBODY,
		.cpu = NO_ID,
	};
}

void tally_gather_row(const struct tally *tally, const struct tally_row *row, struct groups *groups)
{
	struct group member = { tally_label(tally, row->machine, row->period),
				.measures = row->measures };

	member.label.who = identity_of(row->thread);
	member.label.cpu = row->cpu;
	memcpy(member.label.names, row->names, sizeof(row->names));
	vector_for_each(holder, &row->holders.list)
		vector_push(&member.thieves,
			    (struct thief){ identity_of(holder->thread), holder->ns });
	groups_add(groups, &member);
	vector_free(&member.thieves);
}

/* Merges copies of the rows into @groups, which has tally.grouping. */
static void tally_gather(const struct tally *tally, struct groups *groups)
{
	if (tally->spec->gather)
		tally->spec->gather(tally, groups);
	map_for_each(entry, &tally->rows)
		for (const struct tally_row *row = entry->value; row; row = row->next)
			tally_gather_row(tally, row, groups);
	map_for_each(entry, &tally->past_rows)
		for (const struct tally_row *row = entry->value; row; row = row->next)
			tally_gather_row(tally, row, groups);
	vector_for_each(group, &tally->retired.list)
		groups_add(groups, *group);
	vector_for_each(group, &tally->past.list)
		groups_add(groups, *group);
}

void tally_finish(struct tally *tally)
{
	struct groups own = { 0 }, *groups = tally->analysis->options->groups ?: &own;

	tally->grouping.shows_machines |= tally->analysis->query->timeline->machines.count > 1;
	groups->grouping = tally->grouping;
	tally_gather(tally, groups);
	if (groups == &own)
		groups_tabulate(groups, tally->table);
	groups_free(&own);
	if (tally->unfinished)
		table_sort_by(tally->unfinished, 0, false);
	/* They were listed as they ended. A list too long for memory stays so. */
	if (!table_has_spilled(tally->slow))
		table_sort_by(tally->slow, 0, false);
	if (lists_slowest(tally))
		keep_slowest(tally);
}

void tallied_release(struct analysis *analysis)
{
	tally_free(tally_of(analysis));
}
