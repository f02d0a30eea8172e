/* weft info, which also lists the sessions of a relay. */
#include "cli/command.h"
#include "formats/relay/protocol.h"

static const struct column columns[] = {
	{ "machine", "machine", COLUMN_TEXT },	       { "session", "session", COLUMN_TEXT },
	{ "timer_ns", "live timer", COLUMN_DURATION }, { "streams", "streams", COLUMN_COUNT },
	{ "viewers", "viewers", COLUMN_COUNT },	       { "url", "address", COLUMN_TEXT },
};

/* Whether all the arguments name relays, and none a session. */
static bool names_only_relays(const string_list *paths)
{
	vector_for_each(path, paths) {
		CLEANUP(relay_url_free) struct relay_url url;
		struct error *error = relay_url_parse(*path, &url);

		error_free(error);
		if (!url.is_bare)
			return false;
	}
	return paths->count;
}

/* The relay lists the kernel's and userspace's shares of a session apart. */
static void add_rows(struct table *table, const struct relay_url *url, const relay_listing *listing)
{
	int64_t streams = 0, viewers = 0;

	vector_for_each(listed, listing) {
		streams += listed->streams;
		viewers = max(viewers, (int64_t)listed->viewers);
		if (listed < vector_last(listing) && !relay_compare_names(listed, listed + 1))
			continue;
		if (listed->period)
			TABLE_ADD(table, cell_text(listed->machine), cell_text(listed->name),
				  cell_integer(listed->period), cell_integer(streams),
				  cell_integer(viewers),
				  cell_printf(table->result, "%s/host/%s/%s", url->relay,
					      listed->machine, listed->name));
		streams = viewers = 0;
	}
}

static struct error *list_relay(const char *path, struct table *table)
{
	struct relay_peer peer = { 0 };
	struct relay_connection connection = { &peer, -1 };
	AUTO_FREE relay_listing listing = { 0 };
	struct error *error = relay_url_parse(path, &peer.url) ?: relay_open(&connection) ?: relay_list(&connection, &listing);

	if (!error)
		add_rows(table, &peer.url, &listing);
	relay_disconnect(&connection);
	relay_url_free(&peer.url);
	return error;
}

static struct error *list_relays(struct session *session)
{
	AUTO_RESULT *result = result_create();
	struct table *table = result_add_table(result, "sessions", columns, ARRAY_SIZE(columns));

	table->if_empty = "There are no live sessions.";
	table->shows_all = true;
	vector_for_each(path, &session->options->traces)
		TRY(list_relay(*path, table));
	return session_show(session, result);
}

static struct error *run_info(struct session *session, const struct command *command)
{
	if (names_only_relays(&session->options->traces))
		return list_relays(session);
	return run_analysis_command(session, command);
}

const struct command info_command = { .analysis = &info_analysis, .run = run_info };
