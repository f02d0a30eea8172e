#include "base/string_table.h"

#include <string.h>

uint32_t string_table_add(struct string_table *table, const char *text)
{
	if (!text)
		return 0;
	struct string_entry *entry = string_map_add(&table->numbers, text, strlen(text));

	if (!entry->value) {
		vector_push(&table->texts, (const char *)entry->text);
		entry->value = arena_copy(&table->numbers.arena, &(uint32_t){ table->texts.count },
					  sizeof(uint32_t));
	}
	return *(uint32_t *)entry->value;
}

void string_table_free(struct string_table *table)
{
	vector_free(&table->texts);
	string_map_free(&table->numbers);
}
