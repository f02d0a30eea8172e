/* From a tally's fine rows to the user's groups, and their table. */
#include <inttypes.h>

#include "analysis/tally.h"

/* The columns that say which row this is, and the keys that bring each in. */
static const struct key_column {
	unsigned by;
	struct column column;
} key_columns[] = {
	{ BY_VM | BY_VCPU, { "vm", "VM", COLUMN_ID } },
	{ BY_VM | BY_VCPU, { "vm_name", "Guest" } },
	{ BY_VCPU, { "vcpu", "vCPU", COLUMN_ID } },
	{ BY_PROCESS | BY_THREAD, { "pid", "PID", COLUMN_ID } },
	{ BY_VCPU | BY_THREAD | BY_PROCESS | BY_VM, { "tid", "TID", COLUMN_ID } },
	{ BY_PROCESS | BY_COMM | BY_THREAD | BY_VCPU, { "comm", "Thread" } },
	{ BY_CPU, { "cpu", "CPU", COLUMN_ID } },
	{ BY_CGROUP, { "cgroup", "Cgroup" } },
};

static const struct thread *thread_of(const struct tally_row *row)
{
	static const struct thread nobody = {
		.tid = NO_ID, .pid = NO_ID, .vm = NO_ID, .vcpu = NO_ID
	};

	return row->thread ?: &nobody;
}

static PRINTF(2, 3) void add_word(struct buffer *key, const char *format, ...)
{
	va_list arguments;

	if (key->size)
		buffer_add_char(key, ' ');
	va_start(arguments, format);
	buffer_vprintf(key, format, arguments);
	va_end(arguments);
}

static void add_id(struct buffer *key, const char *prefix, int32_t id)
{
	add_word(key, id == NO_ID ? "%s?" : "%s%u", prefix, id);
}

/* Threads whose process or VM is not known cannot be taken to share one. */
static bool stands_alone(const struct tally *tally, const struct thread *thread)
{
	return thread->tid != NO_ID && !(tally->by & (BY_THREAD | BY_VCPU)) &&
	       ((tally->by & BY_PROCESS && thread->pid == NO_ID) ||
		(tally->by & BY_VM && thread->is_vcpu && thread->vm == NO_ID && !thread->vm_name));
}

static void spell_key(const struct tally *tally, const struct tally_row *row, struct buffer *key)
{
	const struct thread *thread = thread_of(row);
	bool is_xen = row->machine->is_xen;

	if (tally->by & BY_MACHINE)
		add_word(key, "%s", row->machine->name ?: "?");
	if (tally->by & BY_VM && thread->vm == NO_ID && thread->vm_name)
		add_word(key, "%s", thread->vm_name);
	else if (tally->by & BY_VM || (tally->by & BY_VCPU && !is_xen && thread->vm != NO_ID))
		add_id(key, is_xen ? "d" : "", thread->vm);
	if (tally->by & BY_VCPU && !is_xen) {
		add_id(key, "vcpu", thread->vcpu);
		if (thread->vm == NO_ID || thread->vcpu == NO_ID)
			add_id(key, "tid", thread->tid);
	}
	if (tally->by & BY_PROCESS)
		add_id(key, "", thread->pid);
	if (tally->by & (BY_COMM | BY_THREAD | (is_xen ? BY_VCPU : 0)))
		add_word(key, "%s", thread->comm ?: "?");
	if (tally->by & BY_THREAD && !is_xen)
		add_id(key, "", thread->tid);
	if (stands_alone(tally, thread))
		add_id(key, "tid", thread->tid);
	if (tally->by & BY_CPU)
		add_id(key, "cpu", row->cpu);
	if (tally->by & BY_CGROUP)
		add_word(key, "%s", thread->cgroup ?: "?");
	if (row->names[0])
		add_word(key, "%s", row->names[0]);
	if (row->names[1] && !(tally->spec->key_is_first_name && row->names[0]))
		add_word(key, "%s", row->names[1]);
}

static void merge_row(struct tally_row *into, struct tally_row *from)
{
	if (from->durations.max > into->durations.max || !into->durations.count)
		into->worst_at = from->worst_at;
	histogram_merge(&into->durations, &from->durations);
	into->repeated_ns = add_saturating(into->repeated_ns, from->repeated_ns);
	for (size_t i = 0; i < ARRAY_SIZE(into->parts); i++)
		histogram_merge(&into->parts[i], &from->parts[i]);
	for (size_t i = 0; i < TALLY_SUMS; i++)
		into->sums[i] = add_saturating(into->sums[i], from->sums[i]);
	holders_take(&into->holders, &from->holders);
	/* A process goes by the name of its first thread. */
	if (from->thread && (!into->thread || from->thread->tid == from->thread->pid))
		into->thread = from->thread;
}

/* Hashes are of addresses, so they must not decide any order. */
static int compare_rows(const void *left, const void *right)
{
	const struct tally_row *a = *(struct tally_row *const *)left;
	const struct tally_row *b = *(struct tally_row *const *)right;

	return three_way(a->period, b->period) ?: three_way(a->machine->index, b->machine->index) ?:
	       three_way(thread_of(a)->serial, thread_of(b)->serial) ?: three_way(a->cpu, b->cpu) ?:
	       strcmp(a->names[0] ?: "", b->names[0] ?: "") ?: strcmp(a->names[1] ?: "", b->names[1] ?: "");
}

static void make_groups(struct tally *tally)
{
	AUTO_VECTOR(struct tally_row *) rows = { 0 };
	AUTO_BUFFER key = { 0 };

	map_for_each(entry, &tally->rows)
		for (struct tally_row *row = entry->value; row; row = row->next)
			vector_push(&rows, row);
	vector_sort(&rows, compare_rows);
	vector_for_each(each, &rows) {
		struct tally_row *row = *each;

		key.size = 0;
		spell_key(tally, row, &key);
		/* After the key's end comes what else tells groups apart. */
		buffer_printf(
			&key, "%c%" PRId64 " %u %u %s", '\0', row->period, row->machine->index,
			tally->by & BY_THREAD ? thread_of(row)->serial : 0, row->names[1] ?: "");
		struct string_entry *group = string_map_add(&tally->group_keys, key.data, key.size);

		if (group->value) {
			merge_row(group->value, row);
		} else {
			row->key = group->text;
			group->value = vector_push(&tally->groups, row);
		}
	}
}

static bool has_name(const struct tally *tally, unsigned index)
{
	return tally->by & (BY_NAME << index) && tally->spec->names[index].title;
}

void tally_start_table(struct tally *tally, const struct column *columns, size_t count)
{
	bool shows_machine =
		tally->analysis->query->timeline->machines.count > 1 || tally->by & BY_MACHINE;
	struct table *table = tally->table;

	make_groups(tally);
	table->if_empty = cell_printf(table->result, "No %s are in that window and filter.",
				      tally->spec->what)
				  .text;
	if (tally->interval)
		vector_push(&table->columns, (struct column){ "begin_ns", "From", COLUMN_TIME });
	vector_push(&table->columns, (struct column){ "key" });
	vector_push(&table->columns,
		    (struct column){ "machine", shows_machine ? "Machine" : NULL });
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (tally->by & key_columns[i].by)
			vector_push(&table->columns, key_columns[i].column);
	for (unsigned i = 0; i < 2; i++)
		if (has_name(tally, i))
			vector_push(&table->columns, tally->spec->names[i]);
	table->naming_columns = table->columns.count;
	table_add_columns(table, columns, count);
	if (tally->analysis->options->hist)
		vector_push(&table->columns, (struct column){ "histogram", "", COLUMN_CHART });
}

static const struct table *make_chart(const struct tally *tally, const struct tally_row *group)
{
	static const struct column columns[] = {
		{ "low_ns", "From", COLUMN_DURATION },
		{ "high_ns", "Below", COLUMN_DURATION },
		{ "count", "Count", COLUMN_COUNT },
		{ NULL, "", COLUMN_BAR },
	};
	struct result *result = tally->analysis->result;
	struct table *chart = result_add_nested(result, columns, ARRAY_SIZE(columns));
	uint64_t counts[64], most = 0, left = group->durations.count;

	chart->title = cell_printf(result, "%s:", group->key).text;
	histogram_powers_of_two(&group->durations, counts);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		most = max(most, counts[i]);
	for (size_t i = 0; left; left -= counts[i++])
		if (counts[i] || chart->row_count)
			TABLE_ADD(chart, cell_integer((1ULL << i) / 2),
				  cell_integer(saturate(1ULL << i)), cell_integer(counts[i]),
				  cell_share(counts[i], most));
	return chart;
}

void tally_add_group(struct tally *tally, const struct tally_row *group, const struct cell *own)
{
	const struct thread *thread = thread_of(group);
	struct result *result = tally->analysis->result;
	const struct cell key_cells[ARRAY_SIZE(key_columns)] = {
		cell_vm(result, thread),
		cell_text(thread->vm_name),
		cell_id(thread->vcpu),
		cell_id(thread->pid),
		cell_id(tally->by & (BY_VCPU | BY_THREAD) || stands_alone(tally, thread)
				? thread->tid
				: NO_ID),
		cell_text(thread->comm),
		cell_id(group->cpu),
		cell_text(thread->cgroup),
	};
	bool has_chart = tally->analysis->options->hist;
	AUTO_VECTOR(struct cell) cells = { 0 };

	if (tally->interval)
		vector_push(&cells,
			    cell_integer(saturate(tally->origin +
						  (__int128)group->period * tally->interval)));
	vector_push(&cells, cell_text(group->key));
	vector_push(&cells, cell_text(group->machine->name));
	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (tally->by & key_columns[i].by)
			vector_push(&cells, key_cells[i]);
	for (unsigned i = 0; i < 2; i++)
		if (has_name(tally, i))
			vector_push(&cells, cell_text(group->names[i]));
	while (cells.count < tally->table->columns.count - has_chart)
		vector_push(&cells, *own++);
	if (has_chart)
		vector_push(&cells, cell_table(make_chart(tally, group)));
	table_add_row(tally->table, cells.items);
}

void tally_sort(struct tally *tally, const char *column)
{
	table_sort_by(tally->table, table_find_column(tally->table, column), true);
	if (tally->interval) {
		table_sort_by(tally->table, 0, false);
		tally->table->shows_all = true;
	}
	if (tally->unfinished)
		table_sort_by(tally->unfinished, 0, false);
	/* They were listed as they ended. A list too long for memory stays so. */
	if (!table_has_spilled(tally->slow))
		table_sort_by(tally->slow, 0, false);
}

struct cell cell_percentile(const struct histogram *histogram, unsigned percent)
{
	return histogram->count ? cell_integer(histogram_percentile(histogram, percent))
				: cell_null();
}

struct cell cell_mean(const struct histogram *histogram)
{
	return histogram->count ? cell_integer(histogram_mean(histogram)) : cell_null();
}

static int64_t group_total(const struct tally_row *group)
{
	return group->durations.total - group->repeated_ns;
}

/* The groups are in the order of their periods. */
static int64_t period_total(const struct tally *tally, size_t first)
{
	struct tally_row *const *groups = tally->groups.items;
	int64_t total = 0;

	for (size_t i = first;
	     i < tally->groups.count && groups[i]->period == groups[first]->period; i++)
		total = add_saturating(total, group_total(groups[i]));
	return total;
}

void tally_finish(struct tally *tally, const struct column *extra, size_t count,
		  void (*fill)(const struct tally_row *group, struct cell *cells))
{
	static const struct column statistics[] = {
		{ "count", "Count", COLUMN_COUNT },	{ "total_ns", "Total", COLUMN_DURATION },
		{ "share", "Share", COLUMN_SHARE },	{ "min_ns", "Min", COLUMN_DURATION },
		{ "mean_ns", "Mean", COLUMN_DURATION }, { "p50_ns", "p50", COLUMN_DURATION },
		{ "p99_ns", "p99", COLUMN_DURATION },	{ "max_ns", "Max", COLUMN_DURATION },
		{ "max_at_ns", NULL, COLUMN_TIME },
	};
	AUTO_VECTOR(struct column) columns = { 0 };
	AUTO_FREE struct cell *cells = xcalloc(ARRAY_SIZE(statistics) + count, sizeof(*cells));
	int64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(statistics) + count; i++)
		vector_push(&columns, i < ARRAY_SIZE(statistics)
					      ? statistics[i]
					      : extra[i - ARRAY_SIZE(statistics)]);
	tally_start_table(tally, columns.items, columns.count);
	for (size_t i = 0; i < tally->groups.count; i++) {
		const struct tally_row *group = tally->groups.items[i];
		const struct histogram *it = &group->durations;

		if (!i || group->period != tally->groups.items[i - 1]->period)
			total = period_total(tally, i);
		const struct cell usual[ARRAY_SIZE(statistics)] = {
			cell_integer(it->count),
			cell_integer(group_total(group)),
			cell_share(group_total(group), total),
			cell_integer(it->min),
			cell_mean(it),
			cell_percentile(it, 50),
			cell_percentile(it, 99),
			cell_integer(it->max),
			cell_integer(group->worst_at),
		};

		memcpy(cells, usual, sizeof(usual));
		if (fill)
			fill(group, cells + ARRAY_SIZE(statistics));
		tally_add_group(tally, group, cells);
	}
	tally_sort(tally, "total_ns");
}
