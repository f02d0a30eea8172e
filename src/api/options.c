#include "api/options.h"

struct error *copy_options(void *copy, size_t size, const void *given, size_t least_size,
			   const char *type)
{
	if (!given)
		return NULL;
	size_t given_size = *(const size_t *)given;

	if (given_size < least_size)
		return error_usage("%s: set its member \"size\" to its size", type);
	for (size_t i = size; i < given_size; i++)
		if (((const char *)given)[i])
			return error_usage("%s: an option is set that libweft %s does not have",
					   type, WEFT_VERSION);
	memcpy(copy, given, min(given_size, size));
	return NULL;
}

string_list borrow_list(const char *const *items)
{
	string_list list = { (const char **)items };

	while (items && items[list.count])
		list.count++;
	return list;
}

/* A cursor's filter outlives the call that made it. */
static string_list keep(struct selected *selected, const char **text)
{
	*text = *text ? arena_strdup(&selected->arena, *text) : NULL;
	return borrow_optional(text);
}

struct error *selected_open(struct selected *selected, struct weft_timeline *timeline,
			    const struct weft_selection *selection)
{
	struct weft_selection *own = &selected->selection;
	struct query *query = &selected->query;

	TRY(COPY_OPTIONS(weft_selection, own, selection, machines));
	selected->filter = (struct filter_options){
		.expressions = keep(selected, &own->filter),
		.events = keep(selected, &own->events),
		.pids = keep(selected, &own->pids),
		.tids = keep(selected, &own->tids),
		.comms = keep(selected, &own->comms),
		.cpus = keep(selected, &own->cpus),
		.vms = keep(selected, &own->vms),
		.vcpus = keep(selected, &own->vcpus),
		.machines = keep(selected, &own->machines),
	};
	query_init(query, &timeline->inputs, timeline->symbol_paths);
	TRY(query_select(query, &(struct window_options){ own->begin, own->end, own->length },
			 &selected->filter));
	if (!own->window)
		return NULL;
	query->window = range_intersection(
		query->window, (struct time_range){ own->window->begin, own->window->end });
	return range_is_empty(query->window) ? error_usage("the window ends before it begins")
					     : NULL;
}

void selected_close(struct selected *selected)
{
	query_free(&selected->query);
	arena_free(&selected->arena);
}
