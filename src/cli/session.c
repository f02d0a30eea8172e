#include "cli/session.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/suggest.h"
#include "export/render.h"
#include "symbols/symbols.h"

enum {
	MAX_THREADS = 256
};

void complain(const char *kind, const char *message)
{
	AUTO_BUFFER line = { 0 };

	add_printable(&line, message, strlen(message));
	fprintf(stderr, "weft: %s%s%s\n", kind ?: "", kind ? ": " : "", buffer_text(&line));
}

static struct error *open_sources(struct session *session, const char *const *paths, size_t count,
				  source_list *sources)
{
	struct open_options open = session->options->open;
	AUTO_VECTOR(const char *) symbol_paths = { 0 };

	vector_for_each(path, &session->options->symbol_paths) {
		if (access(*path, R_OK))
			return error_errno("--symbols: %s", *path);
		vector_push(&symbol_paths, *path);
	}
	vector_push(&symbol_paths, NULL);
	open.files = &session->files;
	open.pool = session->pool;
	open.symbol_paths = *symbol_paths.items ? symbol_paths.items : NULL;
	for (size_t i = 0; i < count; i++)
		TRY(formats_open(paths[i], &open, sources));
	/* A format that records no symbols may still have a kernel's addresses in its stacks. */
	vector_for_each(source, sources)
		if (open.symbol_paths && !(*source)->symbols)
			(*source)->symbols = symbols_create(open.symbol_paths);
	return NULL;
}

static struct error *open_timeline(struct session *session, const char *const *paths, size_t count)
{
	source_list sources = { 0 };
	struct error *error = open_sources(session, paths, count, &sources);

	if (!error)
		session->query.timeline = timeline_create(&sources, session->pool);
	vector_for_each(source, &sources)
		source_destroy(*source);
	vector_free(&sources);
	return error;
}

struct error *session_open(struct session *session, const char *const *paths, size_t count)
{
	const struct options *options = session->options;
	struct query *query = &session->query;

	if (!count)
		return error_usage("name a trace: a file, a folder, or - for standard input");
	if (options->threads > MAX_THREADS)
		return error_usage("-j takes at most %d threads", MAX_THREADS);
	file_pool_init(&session->files);
	session->pool = pool_create(max(options->threads, 0));
	TRY(open_timeline(session, paths, count));
	if (isatty(STDERR_FILENO))
		query->timeline->progress = &session->progress;
	query->losses = xcalloc(query->timeline->tracks.count, sizeof(*query->losses));
	TRY(vocabulary_create(query->timeline, options->map, &session->vocabulary));
	query->vocabulary = session->vocabulary;
	query->symbol_paths = options->symbol_paths;
	TRY(align_timeline(query->timeline, query->vocabulary, &options->align));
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

static void note_losses(struct timeline *timeline, const struct track *track,
			const struct losses *losses)
{
	AUTO_FREE char *lost = describe_losses(losses);

	if (lost)
		timeline_note(timeline, NOTE_WARNING, "%s: the tracer lost %s", track->source->path,
			      lost);
	if (losses->late_events)
		timeline_note(timeline, NOTE_WARNING,
			      "%s: time steps back: %" PRIu64
			      " events are stamped earlier than one "
			      "before them, and keep their places and times",
			      track->source->path, losses->late_events);
}

static bool report_faults(const struct query *query)
{
	bool is_damaged = false;

	vector_for_each(track, &query->timeline->tracks) {
		vector_for_each(note, &track->source->notes)
			if (note->level != NOTE_INFO)
				is_damaged |= report_note(note);
		note_losses(query->timeline, track, &query->losses[track->index]);
	}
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
	vocabulary_destroy(session->vocabulary);
	timeline_destroy(query->timeline);
	free(query->losses);
	pool_destroy(session->pool);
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
