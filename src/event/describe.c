#include "event/describe.h"

#include <inttypes.h>

#include "event/names.h"
#include "event/source.h"
#include "symbols/symbols.h"

static bool describe_address(uint64_t address, const struct event *event, struct buffer *out)
{
	struct symbol symbol;

	if (!symbols_find_at(event->class->source->symbols, event->pid, event->time, address,
			     &symbol) ||
	    !symbol.name)
		return false;
	buffer_add_text(out, symbol.name);
	if (symbol.offset)
		buffer_printf(out, "+%#" PRIx64, symbol.offset);
	return true;
}

bool field_describe(const struct field *field, struct view parent, const struct event *event,
		    struct buffer *out)
{
	if (field->display == DISPLAY_XEN_VCPU && field->member_count == 2) {
		struct view view = field_view(field, parent);

		buffer_commit(out, xen_vcpu_name(buffer_reserve(out, XEN_NAME_SIZE),
						 field_integer(&field->members[0], view),
						 field_integer(&field->members[1], view)));
		return true;
	}
	if (!field_is_integer(field))
		return false;
	uint64_t value = field_integer(field, parent);

	if (field->display == DISPLAY_SYMBOL)
		return describe_address(value, event, out);
	if (field->display == DISPLAY_XEN_DOMAIN) {
		buffer_commit(out, xen_domain_name(buffer_reserve(out, XEN_NAME_SIZE), value));
		return true;
	}
	const struct labels *labels = field_labels(field, parent);

	return labels && labels_describe(labels, value, out);
}
