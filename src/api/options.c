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
static string_list copy_as_list(struct api_query *api_query, const char **text)
{
	*text = *text ? arena_strdup(&api_query->arena, *text) : NULL;
	return borrow_optional(text);
}

struct error *api_query_open(struct api_query *api_query, struct weft_timeline *timeline,
			     const struct weft_selection *selection)
{
	struct weft_selection *own = &api_query->selection;
	struct query *query = &api_query->query;

	TRY(COPY_OPTIONS(weft_selection, own, selection, machines));
	api_query->filter = (struct filter_options){
		.expressions = copy_as_list(api_query, &own->filter),
		.events = copy_as_list(api_query, &own->events),
		.pids = copy_as_list(api_query, &own->pids),
		.tids = copy_as_list(api_query, &own->tids),
		.comms = copy_as_list(api_query, &own->comms),
		.cpus = copy_as_list(api_query, &own->cpus),
		.vms = copy_as_list(api_query, &own->vms),
		.vcpus = copy_as_list(api_query, &own->vcpus),
		.machines = copy_as_list(api_query, &own->machines),
	};
	query_init(query, &timeline->inputs, timeline->symbol_paths);
	TRY(query_select(query, &(struct window_options){ own->begin, own->end, own->length },
			 &api_query->filter));
	if (!own->window)
		return NULL;
	query->window = range_intersection(
		query->window, (struct time_range){ own->window->begin, own->window->end });
	return range_is_empty(query->window) ? error_usage("the window ends before it begins")
					     : NULL;
}

void api_query_close(struct api_query *api_query)
{
	query_free(&api_query->query);
	arena_free(&api_query->arena);
}
