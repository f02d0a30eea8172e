#include "cli/session.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/suggest.h"
#include "export/render.h"

void complain(const char *kind, const char *message)
{
	AUTO_BUFFER line = { 0 };

	add_printable(&line, message, strlen(message));
	fprintf(stderr, "weft: %s%s%s\n", kind ?: "", kind ? ": " : "", buffer_text(&line));
}

struct error *session_open(struct session *session, const char *const *paths, size_t count)
{
	const struct options *options = session->options;
	struct query *query = &session->query;
	struct inputs_request request = {
		.paths = paths,
		.count = count,
		.threads = max(options->threads, 0),
		.symbol_paths = options->symbol_paths,
		.open = options->open,
		.map = options->map,
		.align = options->align,
		.progress = isatty(STDERR_FILENO) ? &session->progress : NULL,
	};
	struct error *error = inputs_open(&session->inputs, &request);

	query->timeline = session->inputs.timeline;
	query->vocabulary = session->inputs.vocabulary;
	query->symbol_paths = options->symbol_paths;
	if (query->timeline)
		query->losses = xcalloc(query->timeline->tracks.count, sizeof(*query->losses));
	TRY(error);
	TRY(window_resolve(query->timeline, &options->window, &query->window));
	return filter_create(query->timeline, query->vocabulary, &options->filter, &query->filter);
}

static bool report_note(const struct note *note)
{
	complain(note->level == NOTE_DAMAGE    ? "damaged"
		 : note->level == NOTE_WARNING ? "warning"
					       : "note",
		 note->message);
	return note->level == NOTE_DAMAGE;
}

static bool report_faults(const struct query *query)
{
	bool is_damaged = false;

	vector_for_each(track, &query->timeline->tracks)
		vector_for_each(note, &track->source->notes)
			if (note->level != NOTE_INFO)
				is_damaged |= report_note(note);
	note_losses(query);
	vector_for_each(note, &query->timeline->notes)
		is_damaged |= report_note(note);
	return is_damaged;
}

bool session_close(struct session *session)
{
	struct query *query = &session->query;

	progress_clear(&session->progress);
	bool is_damaged = (query->timeline && report_faults(query)) || session->was_damaged;

	filter_destroy(query->filter);
	free(query->losses);
	inputs_close(&session->inputs);
	*session = (struct session){ session->options };
	return is_damaged;
}

enum output_form session_form(const struct session *session)
{
	return session->options->json ? FORM_JSON : session->options->csv ? FORM_CSV : FORM_TEXT;
}

static struct error *sort_tables(struct result *result, const char *typed)
{
	const char *name = typed + (*typed == '+' || *typed == '-');
	struct suggestion suggestion = { name };
	AUTO_BUFFER known = { 0 };
	bool is_found = false;

	vector_for_each(each, &result->tables) {
		struct table *table = *each;
		int column = table_find_column(table, name);

		if (column >= 0) {
			enum column_type type = table->columns.items[column].type;
			bool is_amount =
				type != COLUMN_TEXT && type != COLUMN_ID && type != COLUMN_TIME;

			table_sort_by(table, column, name == typed ? is_amount : *typed == '-');
			is_found = true;
		}
		vector_for_each(other, &table->columns) {
			if (!other->key || table->is_hidden)
				continue;
			suggestion_offer(&suggestion, other->key);
			buffer_printf(&known, "%s %s", known.size ? "," : "; there are",
				      other->key);
		}
	}
	return is_found ? NULL
			: error_usage("--sort: there is no column \"%s\"%s", name,
				      suggestion_hint(&suggestion, buffer_text(&known)));
}

void session_add_losses(const struct session *session, struct result *result)
{
	const struct query *query = &session->query;
	uint64_t lost = 0, gaps = 0;

	for (size_t i = 0; i < query->timeline->tracks.count; i++) {
		lost += query->losses[i].events;
		gaps += query->losses[i].gaps + query->losses[i].damaged_places;
	}
	result_set(result, "lost", COLUMN_COUNT, cell_integer(saturate(lost)));
	result_set(result, "gaps", COLUMN_COUNT, cell_integer(saturate(gaps)));
}

struct error *session_show(struct session *session, struct result *result)
{
	const struct options *options = session->options;
	const struct query *query = &session->query;
	struct render_options render = { session_form(session), options->limit != NOT_GIVEN,
					 options->limit };

	progress_clear(&session->progress);
	TRY(filter_check_machines(query->filter));
	if (query->timeline)
		session_add_losses(session, result);
	if (options->sort)
		TRY(sort_tables(result, options->sort));
	return render_result(result, &render, stdout);
}
