#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
	SPARSE_UP_TO = 256
};

static struct map_entry *probe(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);

	while (map->entries[i].value && map->entries[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->entries[i];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	map_for_each(entry, &old)
		*probe(map, entry->key) = *entry;
	free(old.entries);
}

void map_put(struct map *map, uint64_t key, void *value)
{
	/* A small map is kept sparse: a second probe is a mispredicted branch, on every event. */
	if (map->count >= map->capacity / (map->capacity < SPARSE_UP_TO ? 8 : 2))
		grow(map);
	struct map_entry *entry = probe(map, key);

	map->count += !entry->value;
	*entry = (struct map_entry){ key, value };
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);

	if (!value)
		return NULL;
	size_t mask = map->capacity - 1;
	size_t hole = probe(map, key) - map->entries;

	/* Moves later entries into the hole where it would otherwise end their probe sequence. */
	for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
		if (((i - map_home(map, map->entries[i].key)) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole] = (struct map_entry){ 0 };
	map->count--;
	return value;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

static struct string_entry *find_in_chain(struct string_entry *entry, const char *text,
					  size_t length)
{
	while (entry && (entry->length != length || memcmp(entry->text, text, length) != 0))
		entry = entry->next;
	return entry;
}

struct string_entry *string_map_find(const struct string_map *map, const char *text, size_t length)
{
	return find_in_chain(map_get(&map->by_hash, XXH3_64bits(text, length)), text, length);
}

struct string_entry *string_map_add(struct string_map *map, const char *text, size_t length)
{
	uint64_t hash = XXH3_64bits(text, length);
	struct string_entry *chain = map_get(&map->by_hash, hash);
	struct string_entry *entry = find_in_chain(chain, text, length);

	if (entry)
		return entry;
	entry = arena_alloc(&map->arena, sizeof(*entry) + length + 1);
	entry->next = chain;
	entry->length = length;
	memcpy(entry->text, text, length);
	map_put(&map->by_hash, hash, entry);
	return entry;
}

void string_map_free(struct string_map *map)
{
	map_free(&map->by_hash);
	arena_free(&map->arena);
}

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
