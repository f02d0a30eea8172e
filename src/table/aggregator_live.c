/*
 * The aggregator on a live timeline, where memory must stay bounded.
 *
 * As an interval ends, its rows are merged into aggregator.past_rows for the final result. A row
 * points to its thread while that lives, since its name may change. Once the thread has ended, the
 * row becomes a group: in aggregator.retired for this interval, or in aggregator.past.
 */
#include "table/aggregator.h"

/* Beyond this many groups, threads that end are added up by name. */
enum {
	MAX_RETIRED_GROUPS = 10000
};

static bool is_dead(const struct thread *thread)
{
	return thread && thread->state == THREAD_DEAD;
}

static void retire_row(struct aggregator *aggregator, struct groups *groups,
		       const struct aggregator_row *row)
{
	struct thread_info who = thread_info_of(row->thread);
	struct aggregator_row copy = *row;
	struct thread name_only;

	if (groups->list.count >= MAX_RETIRED_GROUPS && is_dead(row->thread) &&
	    aggregator->by & BY_ANY_ID) {
		name_only = (struct thread){ .tid = NO_ID,
					     .pid = NO_ID,
					     .vm = NO_ID,
					     .vcpu = NO_ID,
					     .comm = who.comm,
					     .cgroup = who.cgroup,
					     .machine = row->machine };
		copy.thread = &name_only;
		timeline_note(
			aggregator->query->timeline, NOTE_INFO,
			"%d threads have ended, so those that end from now on share a row for each name",
			MAX_RETIRED_GROUPS);
	}
	groups->grouping = aggregator->grouping;
	aggregator_gather_row(aggregator, &copy, groups);
}

static void retire_dead_holders(struct aggregator *aggregator, struct groups *groups,
				struct aggregator_row *row)
{
	struct aggregator_row dead_holders = {
		{ row->names[0], row->names[1] }, row->thread, row->machine, 0, row->cpu
	};
	size_t kept = 0;

	vector_for_each(holder, &row->holders.list) {
		if (is_dead(holder->thread))
			vector_push(&dead_holders.holders.list, *holder);
		else
			row->holders.list.items[kept++] = *holder;
	}
	row->holders.list.count = kept;
	row->holders.distinct = min(row->holders.distinct, kept);
	if (dead_holders.holders.list.count)
		retire_row(aggregator, groups, &dead_holders);
	vector_free(&dead_holders.holders.list);
}

static void retire_rows(struct aggregator *aggregator, struct map *rows, struct groups *groups)
{
	AUTO_VECTOR(uint64_t) emptied = { 0 };

	map_for_each(entry, rows) {
		struct aggregator_row *living = NULL;

		for (struct aggregator_row *row = entry->value, *next; row; row = next) {
			next = row->next;
			if (is_dead(row->thread)) {
				retire_row(aggregator, groups, row);
				aggregator_row_free(row);
			} else {
				retire_dead_holders(aggregator, groups, row);
				row->next = living;
				living = row;
			}
		}
		if (living)
			entry->value = living;
		else
			vector_push(&emptied, entry->key);
	}
	vector_for_each(key, &emptied)
		map_remove(rows, *key);
}

void aggregator_retire(struct aggregator *aggregator)
{
	retire_rows(aggregator, &aggregator->rows, &aggregator->retired);
	retire_rows(aggregator, &aggregator->past_rows, &aggregator->past);
}

static bool have_same_keys(const struct aggregator_row *a, const struct aggregator_row *b)
{
	return a->names[0] == b->names[0] && a->names[1] == b->names[1] && a->thread == b->thread &&
	       a->cpu == b->cpu && a->machine == b->machine;
}

static void move_row_to_past(struct aggregator *aggregator, uint64_t hash,
			     struct aggregator_row *row)
{
	struct aggregator_row *first = map_get(&aggregator->past_rows, hash), *past = first;

	while (past && !have_same_keys(past, row))
		past = past->next;
	if (!past) {
		row->next = first;
		map_put(&aggregator->past_rows, hash, row);
		return;
	}
	measures_merge(&past->measures, &row->measures);
	holders_take(&past->holders, &row->holders);
	aggregator_row_free(row);
}

static void move_group_to_past(struct aggregator *aggregator, const struct group *group)
{
	struct group member = *group;

	if (aggregator->past.list.count >= MAX_RETIRED_GROUPS && !member.label.who.is_vcpu) {
		member.label.who = NO_THREAD;
		member.label.who.vm_prefix = group->label.who.vm_prefix;
		member.label.who.comm = group->label.who.comm;
		member.label.who.cgroup = group->label.who.cgroup;
	}
	groups_add(&aggregator->past, &member);
}

static void end_interval(struct aggregator *aggregator, struct table *table)
{
	struct groups *recent = &aggregator->retired;

	aggregator->past.grouping = recent->grouping = aggregator->grouping;
	if (aggregator->spec->gather) {
		aggregator->spec->gather(aggregator, recent);
		aggregator->spec->clear(aggregator);
	}
	vector_for_each(group, &recent->list)
		move_group_to_past(aggregator, *group);
	map_for_each(entry, &aggregator->rows) {
		for (struct aggregator_row *row = entry->value, *next; row; row = next) {
			next = row->next;
			aggregator_gather_row(aggregator, row, recent);
			move_row_to_past(aggregator, entry->key, row);
		}
	}
	map_free(&aggregator->rows);
	groups_tabulate(recent, table);
	groups_free(recent);
	*recent = (struct groups){ 0 };
}

struct result *aggregator_take_result(struct aggregator *aggregator, bool takes_slow,
				      bool ends_interval)
{
	struct result *result = takes_slow ? aggregator->result : result_create();
	struct table *table =
		takes_slow ? aggregator->table : result_add_table(result, "rows", NULL, 0);

	aggregator->grouping.shows_machines |= aggregator->query->timeline->machines.count > 1;
	aggregator->has_given_slow |= takes_slow && aggregator->slow->row_count;
	if (ends_interval)
		end_interval(aggregator, table);
	if (takes_slow) {
		aggregator->result = result_create();
		aggregator_start_tables(aggregator);
	}
	return result;
}
