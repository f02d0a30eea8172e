/*
 * The journal: records of threads and of their maps, for formats/merged to read after the manifest.
 *
 * A line is kept for as long as an event that is still in memory may need it, so that a snapshot
 * can name a thread that began days ago.
 */
#pragma once

#include "formats/merged/manifest.h"

struct journal_entry {
	int64_t obsolete_at; /* Its owner sets this, and then forgets the entry. */
	char line[];
};

/* A zeroed journal is empty. */
struct journal {
	VECTOR(struct journal_entry *) entries;
	struct buffer unsent;
	struct buffer line; /* The record that is being written. */
};

/* Begins a record. The caller adds JSON members to the buffer, and then closes it. */
struct buffer *journal_open_record(struct journal *journal, const char *type);
struct journal_entry *journal_close_record(struct journal *journal);
/* Drops what was obsolete before @time. */
void journal_prune(struct journal *journal, int64_t time);
/* Adds all the lines that are left. */
void journal_write(const struct journal *journal, struct buffer *out);
void journal_free(struct journal *journal);
