/* Numbers strings from 1 as they are added, so that a record can hold one in four bytes. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

/* A zeroed table is empty. */
struct string_table {
	string_list texts;
	struct string_map numbers;
};

/* Returns the number of @text, and adds it if it is new. NULL has the number 0. */
uint32_t string_table_add(struct string_table *table, const char *text);
void string_table_free(struct string_table *table);

/* NULL for 0, and for a number that was never given. */
static inline const char *string_table_text(const struct string_table *table, uint32_t number)
{
	return number && number <= table->texts.count ? table->texts.items[number - 1] : NULL;
}
