#include "symbols/symbols.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/file.h"
#include "symbols/table.h"

struct symbols {
	pthread_mutex_t lock;
	atomic_bool ready;
	struct buffer kallsyms;
	char *words;
	struct table kernel;
};

struct symbols *symbols_create(const char *const *search_paths)
{
	struct symbols *symbols = xcalloc(1, sizeof(*symbols));

	pthread_mutex_init(&symbols->lock, NULL);
	return symbols;
}

void symbols_destroy(struct symbols *symbols)
{
	if (!symbols)
		return;
	pthread_mutex_destroy(&symbols->lock);
	buffer_free(&symbols->kallsyms);
	vector_free(&symbols->kernel.entries);
	free(symbols->words);
	free(symbols);
}

void symbols_add_kallsyms(struct symbols *symbols, const char *text, size_t size)
{
	buffer_add(&symbols->kallsyms, text, size);
	buffer_add_char(&symbols->kallsyms, '\n');
}

static void prepare(struct symbols *symbols)
{
	pthread_mutex_lock(&symbols->lock);
	if (!symbols->ready) {
		symbols->words = xstrdup(buffer_text(&symbols->kallsyms));
		table_add_kallsyms(&symbols->kernel, symbols->words);
		table_sort(&symbols->kernel);
		symbols->ready = true;
	}
	pthread_mutex_unlock(&symbols->lock);
}

bool symbols_find_at(struct symbols *symbols, int32_t pid, int64_t time, uint64_t address,
		     struct symbol *symbol)
{
	if (!symbols)
		return false;
	if (unlikely(!symbols->ready))
		prepare(symbols);
	const struct table_entry *entry = table_find(&symbols->kernel, address);

	if (entry)
		*symbol = (struct symbol){ entry->name, address - entry->address, entry->module };
	return entry;
}

bool symbols_find(struct symbols *symbols, int32_t pid, uint64_t address, struct symbol *symbol)
{
	return symbols_find_at(symbols, pid, INT64_MAX, address, symbol);
}

struct error *symbols_save(struct symbols *symbols, const char *path)
{
	return NULL;
}

struct error *symbols_load(struct symbols *symbols, const char *path)
{
	return NULL;
}
