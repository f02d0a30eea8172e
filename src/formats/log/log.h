/*
 * Logs as traces.
 *
 * A syntax (CSV, JSON, dmesg) splits the file into rows of cells. It runs twice. The first pass,
 * the survey, finds each column's type and notation. The second encodes each row as an event.
 */
#pragma once

#include "base/lines.h"
#include "formats/composer.h"
#include "formats/format.h"
#include "formats/log/numbers.h"
#include "formats/store.h"

/* A header, or the first record, is looked for in this many lines. */
#define OPENING_LINES 100

enum cell_kind {
	CELL_UNTYPED, /* CSV's: a number if it reads as one, in any spelling. */
	CELL_STRING,  /* JSON's: a number only if it is a plain integer. */
	CELL_TEXT,
	CELL_NUMBER,
	CELL_BOOL,
};

struct log_cell {
	struct log_column *column;
	enum cell_kind kind;
	size_t start; /* In the row's text. */
};

/* The first cell with some property, to be quoted in a message. */
struct cell_example {
	const char *text; /* NULL if there is none. */
	uint64_t line;
};

#define COUNTS_CYCLES (-1)

struct time_unit {
	const char *name;
	int power; /* Of ten, in nanoseconds; or COUNTS_CYCLES. */
};

/* What the survey finds in a column that might hold the time. */
struct time_survey {
	uint64_t numbers, dates;
	bool has_decimals, has_local_date;
	bool shows_day_first, shows_month_first;
	struct cell_example first, ambiguous_order, no_date;
	const struct time_unit *unit; /* From the column's name, or from a row of units. */
};

struct log_column {
	const char *name;
	uint32_t index;
	bool is_hidden; /* It does not become a field. */
	bool is_quiet;
	const struct labels *labels;

	unsigned time_rank; /* 1 for the likeliest name of a time; 0 if it has no such name. */
	struct time_survey time;
	uint64_t cells, numbers;
	uint64_t quantities; /* "0.25 ms" */
	/* Numbers that make sense only with a decimal point, and only with a decimal comma. */
	uint64_t point_votes, comma_votes;
	bool has_fraction[2]; /* By decimal mark: a point, then a comma. */
	bool has_negative;
	struct cell_example ambiguous_mark; /* "1,234" */

	char decimal_mark;
	bool is_numeric, has_warned;

	/* The last row that had this column, and where the cell starts in it. */
	uint64_t row_number;
	size_t start;
};

struct log_row {
	uint64_t number;
	uint64_t line, offset;
	VECTOR(struct log_cell) cells;
	struct buffer text;
};

enum date_order {
	DATE_ORDER_UNKNOWN,
	DATE_ORDER_DMY,
	DATE_ORDER_MDY,
	DATE_ORDER_YMD,
};

/* How to read the time of a row. */
struct log_timing {
	struct log_column *column;
	struct log_column *preferred_column; /* Used in the rows that have it. May be NULL. */
	struct log_column *date_column;	     /* For times of day. May be NULL. */
	const struct time_unit *unit;	     /* NULL for dates. */
	bool unit_is_assumed;
	int decimals; /* The most digits below the second that a time has had. */
	enum date_order order;
	/* The last minute that was looked up in the time zone, as digits and in Unix time. */
	int64_t minute_key, minute_ns;
};

struct journal_survey {
	const char *boot_id;
	struct buffer host;
	bool has_other_boots, has_monotonic;
	int64_t date_offset;
};

struct log {
	const struct input *input;
	struct store *store;
	struct source *source;
	char separator; /* CSV's. */

	struct string_map columns_by_key;
	struct string_map column_names;
	VECTOR(struct log_column *) columns;
	struct log_row row;

	struct error *(*visit)(struct log *log); /* Called with each row. */
	bool is_surveying;
	struct error *failure; /* Ends the reading. */
	struct error *first_complaint;
	/* The offset and cause of a read error. The second pass stops where the survey did. */
	uint64_t readable_size;
	struct error *read_error;
	bool is_journal;
	struct journal_survey journal;

	struct log_timing timing;
	/* Each may be NULL. */
	struct log_column *name_column, *cpu_column, *pid_column, *tid_column, *comm_column;
	const char *default_name;

	uint64_t event_count;
	int64_t earliest, latest;
	struct composer composer;
	struct arena arena;
};

struct log_syntax {
	const char *format;
	bool (*recognize)(const struct input *input);
	/* Takes its lines from log_next_line(). */
	void (*read)(struct log *log);
};

extern const struct log_syntax csv_syntax, json_syntax, dmesg_syntax;

static inline struct error *log_changed(const struct input *input)
{
	return error_new("%s: the file changed while it was being opened", input->path);
}

/* titles.c */

/* " Wait Time (ms)" becomes "wait_time_ms". */
void add_column_name(struct buffer *out, const char *title, bool keeps_case);
/* NULL if @name is NULL or is not a unit. */
const struct time_unit *unit_named(const char *name);
/* See log_column.time_rank. */
unsigned time_rank(const struct open_options *options, const char *name);

/* columns.c */

/* Returns the column that the syntax calls @key, or NULL. */
struct log_column *log_find_column(const struct log *log, const char *key);
/* Finds or adds a column. Past the limit on columns, fails the log and returns NULL. */
struct log_column *log_column(struct log *log, const char *key, const char *title, bool keeps_case);
struct log_column *log_column_named(const struct log *log, const char *name);

/* False at the end of what can be read, or once the log has failed. */
bool log_next_line(struct log *log, struct lines *lines, struct line *line);
void log_begin_row(struct log *log, const struct line *line);
/* @column may be NULL. */
void log_add_cell(struct log *log, struct log_column *column, enum cell_kind kind, const char *text,
		  size_t length);
void log_end_row(struct log *log);
/* The text of this row's cell, or NULL. @column may be NULL. */
const char *log_cell(const struct log *log, const struct log_column *column);

/* Adds a note about the current row, with its offset and line. */
PRINTF(3, 4) void log_complain(struct log *log, enum note_level level, const char *format, ...);
void log_keep_example(struct log *log, struct cell_example *example, const char *text);

/* survey.c */

/* Whether the cell is a number that can be kept exactly, or as a double. */
bool cell_number(const struct log *log, const struct log_cell *cell, char mark,
		 struct number *number);
MUST_CHECK struct error *log_survey_row(struct log *log);
void log_choose_types(struct log *log);

/* times.c */

MUST_CHECK struct error *times_check_options(const struct open_options *options);
bool is_date(const char *text);
void times_survey_cell(struct log *log, struct log_column *column, const char *text);
/* Fills in log->timing and the source's clock. */
MUST_CHECK struct error *times_choose_column(struct log *log);
void times_use_microseconds(struct log *log, struct log_column *column);
/* Reads the current row's time. Returns false if it has none, and usually reports damage. */
bool times_read_row(struct log *log, int64_t *time);

/* journal.c */

/* Every entry of the journal has this key. */
#define JOURNAL_DATE_KEY "__REALTIME_TIMESTAMP"

/* The column for one of the journal's keys. */
struct log_column *journal_column(struct log *log, const char *key);
void journal_begin(struct log *log);
void journal_survey_row(struct log *log);
void journal_describe(struct log *log);
extern const struct labels priority_labels;

/* encode.c */

MUST_CHECK struct error *log_encode_row(struct log *log);
