#include "record/output/journal.h"

json_object *journal_record(const char *type)
{
	json_object *record = json_object_new_object();

	json_object_object_add(record, "record", json_object_new_string(type));
	return record;
}

struct journal_entry *journal_add(struct journal *journal, json_object *record)
{
	size_t length;
	const char *text =
		json_object_to_json_string_length(record, JSON_C_TO_STRING_NOSLASHESCAPE, &length);
	struct journal_entry *entry = xmalloc(sizeof(*entry) + length + sizeof("\n"));

	entry->obsolete_at = TIME_MAX;
	memcpy(mempcpy(entry->line, text, length), "\n", sizeof("\n"));
	json_object_put(record);
	vector_push(&journal->entries, entry);
	buffer_add_text(&journal->unsent, entry->line);
	return entry;
}

void journal_prune(struct journal *journal, int64_t time)
{
	size_t kept = 0;

	vector_for_each(entry, &journal->entries) {
		if ((*entry)->obsolete_at < time)
			free(*entry);
		else
			journal->entries.items[kept++] = *entry;
	}
	journal->entries.count = kept;
}

void journal_write(const struct journal *journal, struct buffer *out)
{
	vector_for_each(entry, &journal->entries)
		buffer_add_text(out, (*entry)->line);
}

void journal_free(struct journal *journal)
{
	vector_for_each(entry, &journal->entries)
		free(*entry);
	vector_free(&journal->entries);
	buffer_free(&journal->unsent);
}
