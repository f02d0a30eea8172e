/* The special handling of the output of journalctl -o json. */
#include "base/units.h"
#include "formats/log/log.h"

#define MONOTONIC_KEY "__MONOTONIC_TIMESTAMP"
/* When the kernel printed it, which can be long before the journal read it. */
#define KERNEL_TIME_KEY "_SOURCE_MONOTONIC_TIMESTAMP"

static const struct label priorities[] = {
	LABEL(0, "emerg"),   LABEL(1, "alert"),	 LABEL(2, "crit"), LABEL(3, "err"),
	LABEL(4, "warning"), LABEL(5, "notice"), LABEL(6, "info"), LABEL(7, "debug"),
};

const struct labels priority_labels = { SORTED_LABELS(priorities) };

struct log_column *journal_column(struct log *log, const char *key)
{
	struct log_column *column = log_find_column(log, key);

	if (!column && (column = log_column(log, key, key, false))) {
		column->is_quiet = true;
		/* Keys that begin with "__" only locate the entry in the journal. */
		column->is_hidden = !strncmp(key, "__", 2);
	}
	return column;
}

void journal_begin(struct log *log)
{
	log->is_journal = true;
	log->source->format = log->default_name = "journal";
	log_column(log, "SYSLOG_IDENTIFIER", "identifier", false);
	log_column(log, "PRIORITY", "priority", false)->labels = &priority_labels;
	log_column(log, "MESSAGE", "message", false);
	log->pid_column = journal_column(log, "_PID");
	log->tid_column = journal_column(log, "TID");
	log->comm_column = journal_column(log, "_COMM");
}

static const char *value_of(const struct log *log, const char *key)
{
	return log_cell(log, log_find_column(log, key));
}

static bool microseconds_of(const struct log *log, const char *key, __int128 *value)
{
	const char *text = value_of(log, key);

	return text && parse_integer(text, value);
}

void journal_survey_row(struct log *log)
{
	const char *boot_id = value_of(log, "_BOOT_ID"), *host = value_of(log, "_HOSTNAME");
	struct journal_survey *survey = &log->journal;
	__int128 date, monotonic;

	if (boot_id && !survey->boot_id)
		survey->boot_id = arena_strdup(&log->arena, boot_id);
	survey->has_other_boots |= boot_id && strcmp(boot_id, survey->boot_id) != 0;
	/* The host's name and the date are set during the boot, so use the last entry's. */
	if (host) {
		survey->host.size = 0;
		buffer_add_text(&survey->host, host);
	}
	if (microseconds_of(log, JOURNAL_DATE_KEY, &date) &&
	    microseconds_of(log, MONOTONIC_KEY, &monotonic)) {
		survey->date_offset = saturate((date - monotonic) * NS_PER_US);
		survey->has_monotonic = true;
	}
}

/* Formats a boot id as the kernel does, so that it matches the other tracers'. */
static const char *with_dashes(struct arena *arena, const char *id)
{
	if (strlen(id) != 32)
		return arena_strdup(arena, id);
	return arena_printf(arena, "%.8s-%.4s-%.4s-%.4s-%s", id, id + 8, id + 12, id + 16, id + 20);
}

void journal_describe(struct log *log)
{
	struct journal_survey *survey = &log->journal;
	struct source *source = log->source;

	source->tracer = "systemd-journald";
	if (survey->host.size)
		source->machine = arena_strdup(&source->arena, buffer_text(&survey->host));
	if (survey->has_other_boots)
		source_note(
			source, NOTE_WARNING,
			"%s: the journal covers several boots, so only its dates are used; journalctl -b gives one boot, with exact times",
			source->path);
	if (survey->has_other_boots || !survey->has_monotonic) {
		source->clock =
			(struct source_clock){ .kind = CLOCK_KIND_REALTIME, .has_date = true };
		times_use_microseconds(log, log_find_column(log, JOURNAL_DATE_KEY));
		return;
	}
	source->clock = (struct source_clock){ .kind = CLOCK_KIND_MONOTONIC,
					       .has_date = true,
					       .date_offset = survey->date_offset };
	source->boot_id = survey->boot_id ? with_dashes(&source->arena, survey->boot_id) : NULL;
	times_use_microseconds(log, log_find_column(log, MONOTONIC_KEY));
	log->timing.preferred_column = log_find_column(log, KERNEL_TIME_KEY);
}
