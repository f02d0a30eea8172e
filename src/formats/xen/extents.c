#include "formats/xen/extents.h"

enum {
	/* Copying this much of other CPUs' windows costs less than another system call. */
	MAX_MERGE_DISTANCE = 2048,
	MORE_FOLLOWS = 0x80,
};

static void put_number(struct buffer *out, uint64_t value)
{
	for (; value >= MORE_FOLLOWS; value >>= 7)
		buffer_add_char(out, (char)(value | MORE_FOLLOWS));
	buffer_add_char(out, (char)value);
}

static uint64_t take_number(const struct buffer *in, size_t *position)
{
	uint64_t value = 0;

	for (unsigned shift = 0;; shift += 7) {
		uint8_t byte = in->data[(*position)++];

		value |= (uint64_t)(byte & ~MORE_FOLLOWS) << shift;
		if (!(byte & MORE_FOLLOWS))
			return value;
	}
}

void extents_add(struct extent_list *list, struct xen_extent window)
{
	struct xen_extent *last = &list->last;

	if (last->end && window.offset - last->end <= MAX_MERGE_DISTANCE) {
		last->end = window.end;
		return;
	}
	if (last->end) {
		put_number(&list->encoded, last->offset - list->last_iterator.previous_end);
		put_number(&list->encoded, last->end - last->offset);
		list->last_iterator = (struct extent_iterator){ list->encoded.size, last->end };
	}
	*last = window;
}

bool extents_next(const struct extent_list *list, struct extent_iterator *iterator,
		  struct xen_extent *extent)
{
	if (iterator->previous_end == list->last.end)
		return false;
	if (iterator->position == list->encoded.size) {
		*extent = list->last;
	} else {
		extent->offset =
			iterator->previous_end + take_number(&list->encoded, &iterator->position);
		extent->end = extent->offset + take_number(&list->encoded, &iterator->position);
	}
	iterator->previous_end = extent->end;
	return true;
}
