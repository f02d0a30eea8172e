#include "base/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

enum {
	LONGEST_WORD = 96
};

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t rows[3][LONGEST_WORD + 1];

	for (size_t i = 0; i <= a_length; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3],
		       *above_that = rows[(i + 1) % 3];

		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			size_t differs = tolower((unsigned char)a[i - 1]) !=
					 tolower((unsigned char)b[j - 1]);
			size_t gap = min(above[j], row[j - 1]) + 1;

			row[j] = min(gap, above[j - 1] + differs);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = min(row[j], above_that[j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t typed_length = strlen(suggestion->typed), length = strlen(candidate);

	if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
		return;
	size_t distance = edit_distance(suggestion->typed, typed_length, candidate, length);
	bool is_near = distance <= max(typed_length / 3, (size_t)1) ||
		       (typed_length >= 3 && strcasestr(candidate, suggestion->typed));

	if (is_near && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

const char *suggestion_hint(struct suggestion *suggestion, const char *otherwise)
{
	if (!suggestion->best)
		return otherwise;
	snprintf(suggestion->hint, sizeof(suggestion->hint), "; did you mean \"%s\"?",
		 suggestion->best);
	return suggestion->hint;
}
