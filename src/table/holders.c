#include "table/holders.h"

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

const struct holder *holders_main(struct holders *holders, int64_t wait_ns)
{
	merge_entries(holders);
	vector_sort(&holders->list, longest_first);
	return holders->list.count && holders->list.items->ns >= wait_ns / 10 ? holders->list.items
									      : NULL;
}

int64_t holders_total(const struct holders *holders)
{
	int64_t total = 0;

	vector_for_each(holder, &holders->list)
		total = add_saturating(total, holder->ns);
	return total;
}
