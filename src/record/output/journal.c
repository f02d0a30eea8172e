#include "record/output/journal.h"

struct buffer *journal_open_record(struct journal *journal, const char *type)
{
	journal->line.size = 0;
	manifest_open_record(&journal->line, type);
	return &journal->line;
}

struct journal_entry *journal_close_record(struct journal *journal)
{
	json_close_line(&journal->line);
	struct journal_entry *entry = xmalloc(sizeof(*entry) + journal->line.size + 1);

	entry->obsolete_at = TIME_MAX;
	memcpy(entry->line, buffer_text(&journal->line), journal->line.size + 1);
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
	buffer_free(&journal->line);
}
