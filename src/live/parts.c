#include "live/parts.h"

#include <inttypes.h>
#include <unistd.h>

static void add_part(struct live_inputs *live, const char *path, const char *name)
{
	if (access(path, F_OK))
		return;
	vector_push(&live->parts, path);
	vector_push(&live->names, name);
}

static void add_parts(struct live_inputs *live, const struct feed_link *link)
{
	add_part(live, link->feed->save_path, link->feed->path);
	vector_for_each(part, &link->parts)
		add_part(live, part->path, part->name);
}

static bool applies_to_any(const char *setting, const string_list *paths)
{
	vector_for_each(path, paths)
		if (find_source_setting(&(string_list){ &setting, 1 }, *path, false))
			return true;
	return !strchr(setting, '=');
}

/* A setting for a source that kept nothing must not stop the others from being read back. */
static void drop_settings_without_part(struct live_inputs *live, struct live *merge,
				       const char *option, string_list *settings)
{
	string_list kept = { .items = arena_new(&live->arena, const char *, settings->count) };
	AUTO_FREE string_list seen = { 0 };

	vector_for_each(source, &live->queue->sources)
		vector_push(&seen, (*source)->source->path);
	vector_for_each(setting, settings) {
		if (applies_to_any(*setting, &live->names))
			kept.items[kept.count++] = *setting;
		else if (seen.count && !applies_to_any(*setting, &seen))
			live_note(merge, NOTE_WARNING, "%s %s: no such source came", option,
				  *setting);
	}
	*settings = kept;
}

/* The last --offset that names the part, or NULL. */
static const char *find_offset(const struct live_inputs *live, size_t part)
{
	return find_source_setting(&live->request.align.offsets, live->names.items[part], false);
}

static int64_t offset_of(const struct live_inputs *live, size_t part)
{
	int64_t offset;

	return parse_duration(find_offset(live, part), &offset) ? offset : 0;
}

static void put_first(string_list *list, size_t index)
{
	const char *item = list->items[index];

	memmove(list->items + 1, list->items, index * sizeof(item));
	list->items[0] = item;
}

/*
 * --offset may name any live source, but not the first of several recordings. So a part without an
 * offset goes first; if all have one, the offsets are made relative to the first.
 */
static void put_reference_first(struct live_inputs *live)
{
	string_list offsets = { .items = arena_new(&live->arena, const char *, live->parts.count) };

	for (size_t part = 0; part < live->parts.count; part++) {
		if (find_offset(live, part))
			continue;
		put_first(&live->parts, part);
		put_first(&live->names, part);
		return;
	}
	for (size_t part = 1; part < live->parts.count; part++)
		if (strcmp(live->names.items[part], live->names.items[0]) != 0)
			offsets.items[offsets.count++] = arena_printf(
				&live->arena, "%s=%" PRId64 "ns", live->names.items[part],
				subtract_saturating(offset_of(live, part), offset_of(live, 0)));
	live->request.align.offsets = offsets;
}

void parts_list(struct live_inputs *live, struct live *merge)
{
	vector_for_each(link, &live->queue->links)
		if ((*link)->feed->save_path && link_has_source(*link))
			add_parts(live, *link);
	drop_settings_without_part(live, merge, "--hz", &live->request.align.rates);
	drop_settings_without_part(live, merge, "--offset", &live->request.align.offsets);
	drop_settings_without_part(live, merge, "--machine-of", &live->request.align.machines);
	put_reference_first(live);
}
