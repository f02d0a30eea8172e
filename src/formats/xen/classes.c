/* From layouts to event classes, and the table that finds a record's class by its header. */
#include "formats/xen/xen.h"

enum {
	RUN_STATE_COUNT = 4,
	MAX_WORDS = 7,
};

/* Returns the payload's fixed size in @words. */
static const struct event_class *add_class(struct source *source, const struct xen_layout *layout,
					   uint32_t *words)
{
	bool is_framing = layout->id >= ID_LOST_RECORDS && layout->id <= ID_CPU_CHANGE;
	struct event_class *class = source_add_class(
		source, layout->name, is_framing ? ROLE_INTERNAL : ROLE_EVENT, layout->id);
	struct field *fields = arena_new(&source->arena, struct field, MAX_MEMBERS);
	uint32_t size = 0, count = 0;

	for (size_t i = 0; i < MAX_MEMBERS && layout->members[i].type != END; i++) {
		const struct xen_type_info *type = &xen_types[layout->members[i].type];

		fields[count] = type->field;
		fields[count].name = layout->members[i].name;
		fields[count].offset = type->in_header ? 0 : PAYLOAD_OFFSET + size;
		count += layout->members[i].name != NULL;
		size += type->width;
	}
	class->scopes[SCOPE_PAYLOAD] = scope_create(&source->arena, 0, fields, count);
	*words = (size + 3) / 4;
	return class;
}

static bool has_any_length(const struct xen_layout *layout)
{
	for (size_t i = 0; i < MAX_MEMBERS; i++)
		if (layout->members[i].type == OTHER_WORDS)
			return true;
	return layout->id == ID_WRAP;
}

static enum xen_handling handling_of(const struct xen_layout *layout)
{
	if (layout->id == ID_LOST_RECORDS)
		return HANDLE_LOST_RECORDS;
	if (layout->members[0].type == VMX_REASON)
		return HANDLE_EITHER_VENDOR;
	return layout->when.mask ? HANDLE_CONDITIONAL : HANDLE_PLAIN;
}

static void add_candidate(struct xen_source *xen, uint32_t header, const struct xen_layout *layout,
			  const struct event_class *class)
{
	struct xen_candidate *candidate = &xen->candidates[candidate_slot(xen, header)];

	if (candidate->header) {
		while (candidate->next)
			candidate = candidate->next;
		candidate = candidate->next =
			arena_new(&xen->source.arena, struct xen_candidate, 1);
	}
	*candidate = (struct xen_candidate){
		.header = header,
		.class_index = class->index,
		.handling = handling_of(layout),
		.class = class,
		.layout = layout,
	};
}

static void add_layout(struct xen_source *xen, const struct xen_layout *layout)
{
	uint32_t words;
	const struct event_class *class = add_class(&xen->source, layout, &words);
	uint32_t most_words = has_any_length(layout) ? MAX_WORDS : words;

	if (layout->id == ID_CPU_CHANGE) {
		xen->window_class = class;
	} else if (layout->id == ID_RUNSTATE_CHANGE) {
		for (uint32_t from = 0; from < RUN_STATE_COUNT; from++)
			for (uint32_t to = 0; to < RUN_STATE_COUNT; to++)
				add_candidate(xen,
					      MAKE_HEADER(layout->id | from << 8 | to << 4, words),
					      layout, class);
	} else {
		for (; words <= most_words; words++)
			add_candidate(xen, MAKE_HEADER(layout->id, words), layout, class);
	}
}

void xen_add_classes(struct xen_source *xen)
{
	uint32_t words;

	for (size_t i = 0; i < xen_layout_count; i++)
		add_layout(xen, &xen_layouts[i]);
	xen->unknown_class = add_class(&xen->source, &xen_unknown_layout, &words);
}
