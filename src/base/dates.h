/*
 * Dates and times of day, as ISO 8601 writes them.
 *
 * A zone is "UTC", an offset such as "+02:00", or a name such as "Europe/Paris"; NULL is local
 * time. The C library knows named zones only through $TZ, so a conversion in one changes the
 * environment for a moment: no other thread may be using it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "2026-03-01T12:30:01.5+01:00", "2026-03-01 12:30", "2026-03-01". The text's own zone wins. */
bool parse_date(const char *text, const char *zone_or_null, int64_t *unix_ns);
/* "12:30:01.5", "12:30Z": on the day that puts it nearest to @near_unix_ns. */
bool parse_time_of_day(const char *text, int64_t near_unix_ns, int64_t *unix_ns);

bool zone_is_known(const char *zone);

/* The second in which a time falls. Before 1970, a plain division would give the next. */
int64_t second_of(int64_t unix_ns);

/* The steps of parse_date(), for readers of other date formats. */
struct civil_time {
	int year, month, day; /* As written: January is 1. */
	int hour, minute, second, nanosecond;
	bool has_zone;
	int seconds_east;
};

/* Parses all of @text as a time of day, with optional AM, PM and zone. Leaves the date alone. */
bool scan_time_of_day(const char *text, struct civil_time *time);
/* Parses all of @text as a date, with an optional time of day. */
bool scan_iso_date(const char *text, struct civil_time *time);
/* False if there is no such day, or if nanoseconds cannot hold it. */
bool civil_to_unix(const struct civil_time *time, const char *zone_or_null, int64_t *unix_ns);
