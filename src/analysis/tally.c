/* Counting. The table is made in tally_table.c. */
#include "analysis/tally.h"

#include "base/suggest.h"

enum {
	MAX_PERIODS = 100000,
	LIKELY_HANG_NS = 100 * NS_PER_MS,
};

static const struct tally_key common_keys[] = {
	{ "thread", BY_THREAD },
	{ "tid", BY_THREAD },
	{ "process", BY_PROCESS },
	{ "pid", BY_PROCESS },
	{ "comm", BY_COMM },
	{ "cpu", BY_CPU },
	{ "vm", BY_VM },
	{ "vcpu", BY_VCPU },
	{ "machine", BY_MACHINE },
	{ "cgroup", BY_CGROUP },
	{ NULL },
};

static struct error *add_key(struct tally *tally, const char *word)
{
	const struct tally_key *lists[] = { tally->spec->keys, common_keys };
	struct suggestion suggestion = { word };
	AUTO_BUFFER known = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct tally_key *key = lists[i]; key->word; key++) {
			if (!strcasecmp(key->word, word)) {
				tally->by |= key->by;
				return NULL;
			}
			suggestion_offer(&suggestion, key->word);
			buffer_printf(&known, "%s %s", known.size ? "," : "; it knows", key->word);
		}
	}
	return error_usage("%s cannot be --by \"%s\"%s", tally->analysis->type->name, word,
			   suggestion_hint(&suggestion, buffer_text(&known)));
}

static struct error *add_keys(struct tally *tally, const char *list)
{
	AUTO_FREE char *copy = xstrdup(list);
	char *rest;

	for (char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest))
		TRY(add_key(tally, word));
	return NULL;
}

static struct error *plan_periods(struct tally *tally, int64_t interval)
{
	const struct query *query = tally->analysis->query;
	struct span span = span_intersection(query->window, timeline_span(query->timeline));
	char least[UNIT_TEXT_SIZE];

	tally->origin = query->window.begin == TIME_MIN ? span.begin : query->window.begin;
	tally->interval = interval;
	if (!interval || span_length(span) / interval > MAX_PERIODS)
		return error_usage(
			"--interval may give %d intervals: make it %s or more, or narrow "
			"the window",
			MAX_PERIODS, format_duration(least, span_length(span) / MAX_PERIODS + 1));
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

struct error *tally_begin(struct tally *tally, struct analysis *analysis,
			  const struct tally_spec *spec)
{
	const struct analysis_options *options = analysis->options;

	*tally = (struct tally){ analysis, spec };
	vector_for_each(list, &options->by)
		TRY(add_keys(tally, *list));
	tally->by = tally->by ?: spec->default_by;
	if (tally->by & (BY_VM | BY_VCPU))
		model_follow(analysis->model, FAMILY_BIT(FAMILY_EXITS));
	tally->threshold = options->threshold < 0 ? TIME_MAX : options->threshold;
	if (options->only_slow && options->threshold < 0)
		return error_usage("--only-slow needs --threshold, to say what is slow");
	if (options->interval >= 0)
		TRY(plan_periods(tally, options->interval));
	tally->table = result_add_table(analysis->result, "rows", NULL, 0);
	tally->table->is_hidden = tally->table->is_secondary = options->only_slow;
	start_slow_list(tally);
	return NULL;
}

void tally_free(struct tally *tally)
{
	map_for_each(entry, &tally->rows) {
		for (struct tally_row *row = entry->value, *next; row; row = next) {
			next = row->next;
			histogram_free(&row->durations);
			histogram_free(&row->parts[0]);
			histogram_free(&row->parts[1]);
			vector_free(&row->holders.list);
			free(row);
		}
	}
	map_free(&tally->rows);
	vector_free(&tally->groups);
	string_map_free(&tally->group_keys);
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
	const struct machine *machine = now->track->machine;
	uint64_t hash = (uintptr_t)name + 3 * (uintptr_t)second + 7 * (uintptr_t)thread +
			(period * MAX_CPUS + cpu) * 0x9e3779b1ULL + machine->index;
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
		tally_row(tally, now, sample, tally_period(tally, sample->span.begin));
	int64_t length = span_length(sample->span);

	if (length > row->durations.max || !row->durations.count)
		row->worst_at = sample->span.begin;
	histogram_add(&row->durations, length);
	return row;
}

struct span tally_take_period(const struct tally *tally, struct span *span)
{
	struct span part = *span;

	if (tally->interval) {
		__int128 end = (__int128)(tally_period(tally, span->begin) + 1) * tally->interval;

		part.end = min(span->end, saturate(tally->origin + end));
	}
	span->begin = part.end;
	return part;
}

struct tally_row *tally_spread(struct tally *tally, const struct moment *now,
			       const struct sample *sample, unsigned sum)
{
	struct span rest = sample->span;
	struct tally_row *row;

	do {
		struct span part = tally_take_period(tally, &rest);

		row = tally_row(tally, now, sample, tally_period(tally, part.begin));
		row->sums[sum] = add_saturating(row->sums[sum], span_length(part));
	} while (rest.begin < rest.end);
	return row;
}

static void add_to_list(struct tally *tally, struct table *list, const struct moment *now,
			const struct sample *sample, const struct cell *details)
{
	static const struct thread nobody = { .tid = NO_ID, .vm = NO_ID, .vcpu = NO_ID };
	const struct thread *thread = sample->thread ?: &nobody;
	const char *second = tally->spec->key_is_first_name ? NULL : sample->names[1];
	AUTO_FREE char *key =
		sample->names[0] && second ? xasprintf("%s %s", sample->names[0], second) : NULL;
	struct cell cells[10 + ARRAY_SIZE(tally->spec->details)] = {
		cell_integer(sample->span.begin),
		cell_integer(span_length(sample->span)),
		cell_text(now->track->machine->name),
		cell_vm(tally->analysis->result, thread),
		cell_text(thread->vm_name),
		cell_id(thread->vcpu),
		cell_id(sample->cpu),
		cell_id(thread->tid),
		cell_text(thread->comm),
		cell_text(key ?: sample->names[0] ?: second),
	};

	for (size_t i = 10; details && i < list->columns.count; i++)
		cells[i] = *details++;
	table_add_row(list, cells);
}

void tally_list(struct tally *tally, const struct moment *now, const struct sample *sample,
		const struct cell *details)
{
	const struct analysis_options *options = tally->analysis->options;

	if (options->on_slow)
		options->on_slow(options->context, sample);
	else
		add_to_list(tally, tally->slow, now, sample, details);
}

void tally_list_unfinished(struct tally *tally, const struct moment *end, struct sample *sample)
{
	int64_t least = tally->threshold == TIME_MAX ? LIKELY_HANG_NS : tally->threshold;

	if (!tally_admit(tally, end, sample) || span_length(sample->span) <= least)
		return;
	if (!tally->unfinished) {
		tally->unfinished = start_list(tally, "unfinished");
		tally->unfinished->title = "Not counted, since still going on as the trace ends:";
		tally->unfinished->is_secondary = true;
	}
	add_to_list(tally, tally->unfinished, end, sample, NULL);
}

void tallied_release(struct analysis *analysis)
{
	tally_free(tally_of(analysis));
}
