/* Turns a column's title into a name, and recognizes the names of times and of their units. */
#include <ctype.h>

#include "formats/log/log.h"

#define MAX_NAME_LENGTH 200

static const struct time_unit units[] = {
	{ "s", 9 },
	{ "sec", 9 },
	{ "secs", 9 },
	{ "seconds", 9 },
	{ "ms", 6 },
	{ "msec", 6 },
	{ "milliseconds", 6 },
	{ "us", 3 },
	{ "\u00b5s", 3 },
	{ "\u03bcs", 3 },
	{ "usec", 3 },
	{ "microseconds", 3 },
	{ "ns", 0 },
	{ "nsec", 0 },
	{ "nanoseconds", 0 },
	{ "cycles", COUNTS_CYCLES },
	{ "ticks", COUNTS_CYCLES },
	{ "tsc", COUNTS_CYCLES },
};

static const char *const time_names[] = { "time",   "timestamp",  "ts",	      "tsc",
					  "cycles", "time_stamp", "datetime", "date_time" };

void add_column_name(struct buffer *out, const char *title, bool keeps_case)
{
	size_t start = out->size;
	bool needs_underscore = false;

	for (; *title && out->size - start < MAX_NAME_LENGTH; title++) {
		unsigned char character = *title;
		bool is_hard_space = !strncmp(title, "\u00a0", 2);

		title += is_hard_space;
		if (is_hard_space || (isascii(character) && !isalnum(character))) {
			needs_underscore = out->size > start;
			continue;
		}
		if (needs_underscore)
			buffer_add_char(out, '_');
		needs_underscore = false;
		buffer_add_char(out, (char)(keeps_case ? character : tolower(character)));
	}
}

const struct time_unit *unit_named(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(units); i++)
		if (!strcasecmp(name, units[i].name))
			return &units[i];
	return NULL;
}

unsigned time_rank(const struct open_options *options, const char *name)
{
	if (options->time_column) {
		AUTO_BUFFER wanted = { 0 };

		add_column_name(&wanted, options->time_column, false);
		return !strcasecmp(name, buffer_text(&wanted));
	}
	for (size_t i = 0; i < ARRAY_SIZE(time_names); i++) {
		size_t length = strlen(time_names[i]);

		if (strncasecmp(name, time_names[i], length) != 0)
			continue;
		if (!name[length])
			return 1 + i;
		if (name[length] == '_' && unit_named(name + length + 1))
			return 1 + i + ARRAY_SIZE(time_names);
	}
	return 0;
}
