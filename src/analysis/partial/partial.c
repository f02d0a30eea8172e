/* What a partial holds, and taking it from a run. */
#include "analysis/partial/partial.h"

#include <inttypes.h>
#include <xxhash.h>

#include "analysis/analyses.h"

const char *const trace_status_names[TRACE_STATUS_COUNT] = {
	"done", "damaged", "skipped", "failed", "crashed", "timed out",
};

static const char *copy_text(struct partial *partial, const char *text)
{
	return text ? arena_strdup(&partial->arena, text) : NULL;
}

static const struct aggregator_spec *find_spec(const char *analysis)
{
	const struct analysis_type *type = analysis_find(analysis);

	return type ? type->spec : NULL;
}

struct error *partial_begin(struct partial *partial, const struct partial_terms *terms)
{
	const struct aggregator_spec *spec = find_spec(terms->analysis);

	partial->terms = *terms;
	partial->terms.analysis = copy_text(partial, terms->analysis);
	partial->terms.options = copy_text(partial, terms->options);
	partial->terms.field = copy_text(partial, terms->field);
	if (!spec && strcmp(terms->analysis, "report") != 0 && strcmp(terms->analysis, "info") != 0)
		return error_new("this version of Weft has no analysis \"%s\"", terms->analysis);
	if (!spec)
		return partial->by->count ? error_usage("%s takes no --by", terms->analysis) : NULL;
	TRY(keys_parse(&partial->keys, terms->analysis, spec, partial->by));
	partial->groups.grouping = (struct grouping){
		spec,
		partial->keys.by,
		partial->keys.apart | (partial->keeps_traces || terms->has_periods ? BY_TRACE : 0),
		terms->has_periods,
		terms->has_threshold,
		.is_combined = true,
	};
	return NULL;
}

void partial_free(struct partial *partial)
{
	keys_free(&partial->keys);
	groups_free(&partial->groups);
	vector_free(&partial->traces);
	map_free(&partial->used_traces);
	vector_free(&partial->totals);
	lists_free(&partial->lists);
	arena_free(&partial->arena);
}

struct trace_record *partial_add_trace(struct partial *partial, const struct trace_record *record)
{
	bool is_used = record->status <= TRACE_DAMAGED;

	if (is_used && map_get(&partial->used_traces, record->label.id))
		return NULL;
	struct trace_record *copy = arena_copy(&partial->arena, record, sizeof(*record));

	copy->label.name = copy_text(partial, record->label.name);
	copy->machine = copy_text(partial, record->machine);
	copy->message = copy_text(partial, record->message);
	copy->warnings = copy_text(partial, record->warnings);
	if (is_used)
		map_put(&partial->used_traces, record->label.id, copy);
	partial->counts[record->status]++;
	return vector_push(&partial->traces, copy);
}

void partial_add_failure(struct partial *partial, const char *name, const char *machine,
			 enum trace_status status, const char *message)
{
	partial_add_trace(partial, &(struct trace_record){ { name, 0, TIME_MIN, TIME_MIN },
							   status,
							   machine,
							   message,
							   .last = TIME_MIN,
							   .events = -1 });
}

static void add_note(struct trace_record *record, struct buffer *warnings, const struct note *note)
{
	if (note->level == NOTE_DAMAGE && !record->message) {
		record->status = TRACE_DAMAGED;
		record->message = note->message;
	} else if (note->level != NOTE_INFO) {
		buffer_printf(warnings, "%s\n", note->message);
	}
}

struct trace_record *partial_add_query(struct partial *partial, const char *name,
				       const struct query *query, const char *footer)
{
	const struct source_clock *clock = timeline_clock(query->timeline);
	struct time_range range = timeline_range(query->timeline);
	struct trace_record record = { { name, 0, TIME_MIN, TIME_MIN },
				       .machine = query->timeline->traces.items->machine->name,
				       .last = TIME_MIN,
				       .events = -1 };
	AUTO_FREE char *identity = xasprintf("%s\n%s\n%" PRId64 " %" PRId64, name,
					     record.machine ?: "", range.begin, range.end);
	AUTO_BUFFER warnings = { 0 };

	record.label.id = XXH3_64bits(identity, strlen(identity));
	if (!range_is_empty(range)) {
		record.label.first = range.begin;
		record.last = range.end;
		if (clock->has_date)
			record.label.date = add_saturating(range.begin, clock->date_offset);
	}
	vector_for_each(trace, &query->timeline->traces) {
		const struct losses *losses = &query->losses[trace->index];

		record.lost = saturate((__int128)record.lost + losses->events);
		record.gaps =
			saturate((__int128)record.gaps + losses->gaps + losses->damaged_places);
		vector_for_each(note, &trace->source->notes)
			add_note(&record, &warnings, note);
	}
	vector_for_each(note, &query->timeline->notes)
		add_note(&record, &warnings, note);
	buffer_add_text(&warnings, footer);
	if (warnings.size) {
		warnings.size--;
		record.warnings = buffer_text(&warnings);
	}
	return partial_add_trace(partial, &record);
}

void partial_add_groups(struct partial *partial, const struct trace_record *trace,
			const struct groups *groups)
{
	partial->groups.grouping.counts_idle = groups->grouping.counts_idle;
	partial->groups.grouping.scale = groups->grouping.scale;
	partial->has_scale = true;
	vector_for_each(group, &groups->list) {
		struct group member = **group;
		struct time_range *slow = &member.measures.slow.when;

		member.label.trace = member.worst_trace = &trace->label;
		*slow = trace->label.date == TIME_MIN
				? EMPTY_RANGE
				: (struct time_range){ trace_date(&trace->label, slow->begin),
						       trace_date(&trace->label, slow->end) };
		groups_add(&partial->groups, &member);
	}
}

void partial_add_total(struct partial *partial, const char *key, int64_t value)
{
	vector_for_each(total, &partial->totals) {
		if (!strcmp(total->key, key)) {
			total->value = add_saturating(total->value, value);
			return;
		}
	}
	vector_push(&partial->totals, (struct total){ copy_text(partial, key), value });
}

void partial_add_totals(struct partial *partial, const struct result *result)
{
	const struct table *summary = result->summary;

	for (size_t i = 0; i < summary->columns.count; i++)
		if (summary->columns.items[i].type == COLUMN_COUNT)
			partial_add_total(partial, summary->columns.items[i].key,
					  table_row(summary, 0)[i].integer);
}

static int compare_records(const void *left, const void *right)
{
	const struct trace_record *a = *(struct trace_record *const *)left;
	const struct trace_record *b = *(struct trace_record *const *)right;

	return compare_traces(&a->label, &b->label) ?: three_way(a->status, b->status) ?:
	       strcmp(a->machine ?: "", b->machine ?: "") ?: strcmp(a->message ?: "", b->message ?: "");
}

void partial_settle(struct partial *partial)
{
	vector_sort(&partial->traces, compare_records);
	groups_settle(&partial->groups);
	lists_settle(&partial->lists);
}
