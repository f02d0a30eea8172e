/* The distribution of any field's values: numbers of either sign, fractions and text. */
#pragma once

#include "table/result.h"

#define BARS_STATISTICS 7 /* The count, total, min, mean, p50, p99 and max. */

/* What all the charts of a result share. */
struct bar_scale {
	bool is_real, is_duration;
	long double step; /* 0 for powers of two. */
};

struct bar {
	int64_t index;
	const char *name; /* NULL for a range of numbers. */
	int64_t count;
};

typedef VECTOR(struct bar) bar_list;

/* A zeroed one is empty. A long double holds every 64-bit integer. */
struct bars {
	uint64_t count, numbers;
	long double total, min, max;
	struct histogram above, below; /* Magnitudes of the values >= 0, and of those < 0. */
	struct map by_index, by_name;  /* The bars. */
};

/* Each returns whether it made a new bar. @name is interned. */
bool bars_add_number(struct bars *bars, const struct bar_scale *scale, long double value);
bool bars_add_name(struct bars *bars, const char *name);
/* These intern names in @names. bars_put() adds to one bar, and not to the statistics. */
void bars_put(struct bars *bars, struct bar bar, struct string_map *names);
void bars_merge(struct bars *into, const struct bars *from, struct string_map *names);
void bars_free(struct bars *bars);

/* In the chart's order, for the caller to free. */
bar_list bars_list(const struct bars *bars);
void bars_statistics(const struct bars *bars, const struct bar_scale *scale,
		     struct cell cells[static BARS_STATISTICS]);
struct table *bars_chart(const struct bars *bars, const struct bar_scale *scale,
			 struct result *result);
