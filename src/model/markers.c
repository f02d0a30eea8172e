#include "model/markers.h"

#include <fnmatch.h>

#include "timeline/merger.h"

bool list_marker_words(const struct vocabulary *vocabulary, const char *glob, struct arena *arena,
		       string_list *words)
{
	const struct timeline *timeline = vocabulary->timeline;
	AUTO_FREE bool *wanted = xcalloc(timeline->slots.count, sizeof(*wanted));
	AUTO_FREE struct slice *slice = xmalloc(sizeof(*slice));
	struct merge_request request = { ALL_TIME, wanted };
	struct string_map seen = { 0 };
	bool found = false;

	for (size_t slot = 0; slot < timeline->slots.count; slot++)
		wanted[slot] = vocabulary->bindings[slot].kind == KIND_MARKER;
	struct merger *merger = merger_open(timeline, &request);

	for (; !found && merger_next(merger, slice); merger_release(merger, slice)) {
		for (size_t i = 0; i < slice->count && !found; i++) {
			const struct event *event = slice->events[i];
			struct text word;
			int64_t value;

			if (!event_marker(event_binding(vocabulary, event), event, &word, &value) ||
			    string_map_find(&seen, word.data, word.length))
				continue;
			AUTO_FREE char *text = xasprintf("%.*s", (int)word.length, word.data);

			found = glob && !fnmatch(glob, text, 0);
			if (words->count < MAX_MARKER_WORDS) {
				string_map_add(&seen, word.data, word.length);
				vector_push(words, arena_strdup(arena, text));
			}
		}
	}
	merger_close(merger);
	string_map_free(&seen);
	return found;
}
