#include "analysis/why/causes.h"

static int by_total(const void *left, const void *right)
{
	const struct path_cause *a = left, *b = right;

	return three_way(b->total_ns, a->total_ns) ?: three_way(b->longest, a->longest);
}

static struct path_cause *find_cause(struct ranking *ranking, struct string_map *places,
				     const struct blame *blame)
{
	struct string_entry *place = string_map_add(places, (const char *)blame, sizeof(*blame));

	if (!place->value) {
		vector_add(&ranking->causes)->blame = *blame;
		place->value = (void *)ranking->causes.count;
	}
	return &ranking->causes.items[(size_t)place->value - 1];
}

static void add_time(int64_t *sum, int64_t length)
{
	*sum = add_saturating(*sum, length);
}

void ranking_build(struct ranking *ranking, struct path *path)
{
	struct string_map places = { 0 };
	link_t link = path->first;

	*ranking = (struct ranking){ path };
	path_for_each(segment, path) {
		struct path_cause *cause = find_cause(ranking, &places, &segment.blame);
		int64_t length = segment_length(&segment);

		cause->count++;
		add_time(&cause->total_ns, length);
		add_time(&ranking->by_activity[segment.blame.activity], length);
		if (segment_is_uncertain(&segment)) {
			add_time(&cause->uncertain_ns, length);
			add_time(&ranking->uncertain_ns, length);
		}
		if (segment.is_doubtful)
			add_time(&ranking->doubtful_ns, length);
		if (length > cause->longest_ns) {
			cause->longest = link;
			cause->longest_ns = length;
		}
		link = segment.next;
	}
	string_map_free(&places);
	vector_sort(&ranking->causes, by_total);
}

/* Looks up a cause by its threads' names. A history interns those, so addresses suffice. */
static struct string_entry *find_by_names(struct string_map *usual_times,
					  const struct why_history *history,
					  const struct blame *blame)
{
	const struct history_thread *thread = history_thread(history, blame->thread);
	const struct history_thread *holder = history_thread(history, blame->holder);
	const uintptr_t key[] = { blame->activity,
				  blame->name,
				  blame->call,
				  (uintptr_t)thread->trace->machine,
				  (uintptr_t)thread->info.comm,
				  holder ? (uintptr_t)holder->info.comm : 0 };

	return string_map_add(usual_times, (const char *)key, sizeof(key));
}

void ranking_compare(struct ranking *ranking, const struct ranking *usual)
{
	const struct why_history *history = ranking->path->history;
	int64_t usual_length = path_length(usual->path);
	struct string_map usual_times = { 0 };

	vector_for_each(cause, &usual->causes) {
		struct string_entry *entry = find_by_names(&usual_times, history, &cause->blame);

		entry->value = entry->value ?: arena_new(&usual_times.arena, int64_t, 1);
		add_time(entry->value, cause->total_ns);
	}
	vector_for_each(cause, &ranking->causes) {
		struct string_entry *entry = find_by_names(&usual_times, history, &cause->blame);

		if (entry->value)
			cause->usual_ns = *(int64_t *)entry->value;
		entry->value = NULL;
	}
	ranking->is_compared = true;
	ranking->is_slower = path_length(ranking->path) - usual_length > usual_length / 10;
	string_map_free(&usual_times);
}

static int64_t time_to_explain(const struct ranking *ranking, int64_t total_ns, int64_t usual_ns)
{
	return ranking->is_slower ? total_ns - usual_ns : total_ns;
}

static int compare_kinds(const struct path_cause *a, const struct path_cause *b)
{
	return three_way(a->blame.thread, b->blame.thread)
		       ?: three_way(a->blame.activity, b->blame.activity);
}

static int by_kind(const void *left, const void *right)
{
	const struct path_cause *a = *(struct path_cause *const *)left;
	const struct path_cause *b = *(struct path_cause *const *)right;

	return compare_kinds(a, b) ?: three_way(a, b);
}

struct why_verdict ranking_verdict(const struct ranking *ranking)
{
	struct why_verdict best = { 0 };
	AUTO_VECTOR(struct path_cause *) causes = { 0 };

	vector_for_each(cause, &ranking->causes)
		vector_push(&causes, cause);
	vector_sort(&causes, by_kind);
	for (size_t i = 0; i < causes.count;) {
		struct why_verdict kind = { causes.items[i] };

		for (; i < causes.count && !compare_kinds(causes.items[i], kind.chief); i++) {
			const struct path_cause *cause = causes.items[i];

			if (time_to_explain(ranking, cause->total_ns, cause->usual_ns) >
			    time_to_explain(ranking, kind.chief->total_ns, kind.chief->usual_ns))
				kind.chief = cause;
			add_time(&kind.total_ns, cause->total_ns);
			add_time(&kind.usual_ns, cause->usual_ns);
		}
		if (!best.chief || time_to_explain(ranking, kind.total_ns, kind.usual_ns) >
					   time_to_explain(ranking, best.total_ns, best.usual_ns))
			best = kind;
	}
	return best;
}
