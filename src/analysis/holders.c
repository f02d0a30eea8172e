#include "analysis/holders.h"

enum {
	RECENT_ENTRIES = 4,
	UNMERGED_ENTRIES = 32
};

static int by_thread(const void *left, const void *right)
{
	const struct holder *a = left, *b = right;

	return three_way(a->period, b->period) ?: three_way(a->thread->serial, b->thread->serial);
}

static int longest_first(const void *left, const void *right)
{
	const struct holder *a = left, *b = right;

	return three_way(b->ns, a->ns) ?: by_thread(a, b);
}

static void merge_entries(struct holders *holders)
{
	struct holder *last = holders->list.items;

	if (!holders->list.count)
		return;
	vector_sort(&holders->list, by_thread);
	for (size_t i = 1; i < holders->list.count; i++) {
		if (by_thread(last, &holders->list.items[i]))
			*++last = holders->list.items[i];
		else
			last->ns = add_saturating(last->ns, holders->list.items[i].ns);
	}
	holders->distinct = holders->list.count = last + 1 - holders->list.items;
}

void holders_add(struct holders *holders, struct holder holder)
{
	size_t count = holders->list.count;

	for (size_t i = count; i-- && count - i <= RECENT_ENTRIES;) {
		struct holder *known = &holders->list.items[i];

		if (known->thread == holder.thread && known->period == holder.period) {
			known->ns = add_saturating(known->ns, holder.ns);
			return;
		}
	}
	holder.thread->is_kept = true;
	vector_push(&holders->list, holder);
	if (count > 2 * holders->distinct + UNMERGED_ENTRIES)
		merge_entries(holders);
}

void holders_take(struct holders *into, struct holders *from)
{
	vector_for_each(holder, &from->list)
		holders_add(into, *holder);
	holders_clear(from);
}

const struct holder *holders_longest(struct holders *holders)
{
	merge_entries(holders);
	vector_sort(&holders->list, longest_first);
	return holders->list.count ? holders->list.items : NULL;
}

char *describe_thread(const struct thread *thread)
{
	const char *comm = thread->comm ?: "thread";

	if (thread->tid == NO_ID)
		return xstrdup(comm);
	if (!thread->is_vcpu || thread->vcpu == NO_ID)
		return xasprintf("%s (%u)", comm, thread->tid);
	if (thread->vm_name)
		return xasprintf("vCPU %d of %s (%u)", thread->vcpu, thread->vm_name, thread->tid);
	if (thread->vm != NO_ID)
		return xasprintf("vCPU %d of VM %d (%u)", thread->vcpu, thread->vm, thread->tid);
	return xasprintf("%s, vCPU %d (%u)", comm, thread->vcpu, thread->tid);
}

const struct table *holders_table(struct holders *holders, struct result *result)
{
	static const struct column columns[] = {
		{ NULL, "Holder" }, { "name" },
		{ "tid" },	    { "pid" },
		{ "vm" },	    { "vm_name" },
		{ "vcpu" },	    { "total_ns", "Time", COLUMN_DURATION },
	};
	struct table *table = result_add_nested(result, columns, ARRAY_SIZE(columns));

	holders_longest(holders);
	vector_for_each(holder, &holders->list) {
		const struct thread *thread = holder->thread;
		AUTO_FREE char *description = describe_thread(thread);

		TABLE_ADD(table, cell_text(description), cell_text(thread->comm),
			  cell_id(thread->tid), cell_id(thread->pid), cell_vm(result, thread),
			  cell_text(thread->vm_name), cell_id(thread->vcpu),
			  cell_integer(holder->ns));
	}
	return table;
}
