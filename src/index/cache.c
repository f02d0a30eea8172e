#include "index/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/buffer.h"

#define PREFIX "view-"

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text ?: "", text ? strlen(text) + 1 : 0, seed);
}

static uint64_t hash_status(const struct stat *it)
{
	uint64_t identity[] = { it->st_ino,	     it->st_size,	 it->st_mtim.tv_sec,
				it->st_mtim.tv_nsec, it->st_ctim.tv_sec, it->st_ctim.tv_nsec };

	return XXH3_64bits(identity, sizeof(identity));
}

/* Adds a hash of each file under @path to @key, in any order. False for a pipe or the like. */
static bool add_identity(char *path, uint64_t *key)
{
	FTS *tree = fts_open((char *[]){ path, NULL }, FTS_LOGICAL, NULL);
	bool is_known = tree;

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_F)
			*key += hash_text(entry->fts_path, hash_status(entry->fts_statp));
		else if (entry->fts_level == FTS_ROOTLEVEL)
			is_known &= entry->fts_info == FTS_D || entry->fts_info == FTS_DP;
	}
	if (tree)
		fts_close(tree);
	return is_known;
}

static char *find_folder(void)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (cache && *cache == '/')
		return xasprintf("%s/weft", cache);
	return home && *home ? xasprintf("%s/.cache/weft", home) : NULL;
}

void cache_init(struct cache *cache, const string_list *files, const char *options, uint64_t limit)
{
	uint64_t name = hash_text(options, 0);
	struct stat program = { 0 };

	/* Another build may read the same files differently. */
	stat("/proc/self/exe", &program);
	*cache = (struct cache){ .key = hash_text(WEFT_VERSION, hash_status(&program)),
				 .limit = limit };
	cache->key = hash_text(getenv("TZ"), hash_text(getenv("XEN_CPUHZ"), cache->key + name));
	vector_for_each(file, files) {
		AUTO_FREE char *path = strcmp(*file, "-") ? realpath(*file, NULL) : NULL;

		if (!path || !add_identity(path, &cache->key))
			return;
		name = hash_text(path, name);
	}
	cache->folder = find_folder();
	if (cache->folder)
		cache->path = xasprintf("%s/" PREFIX "%016" PRIx64, cache->folder, name);
}

void cache_free(struct cache *cache)
{
	cache_end_draft(cache, false);
	free(cache->folder);
	free(cache->path);
}

int cache_open(const struct cache *cache, uint64_t *size)
{
	int descriptor = cache->path ? open(cache->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	struct stat status;

	*size = descriptor < 0 || fstat(descriptor, &status) ? 0 : status.st_size;
	/* Its time says when it was last used. */
	if (descriptor >= 0)
		futimens(descriptor, NULL);
	return descriptor;
}

struct error *cache_begin_draft(struct cache *cache, int *descriptor)
{
	AUTO_FREE char *parent = xstrdup(cache->folder);
	AUTO_FREE char *draft = xasprintf("%s.XXXXXX", cache->path);

	*strrchr(parent, '/') = '\0';
	mkdir(parent, 0700);
	if (mkdir(cache->folder, 0700) && errno != EEXIST)
		return error_errno("%s", cache->folder);
	*descriptor = mkostemp(draft, O_CLOEXEC);
	if (*descriptor < 0)
		return error_errno("%s", cache->folder);
	cache->draft = xstrdup(draft);
	return NULL;
}

struct cache_entry {
	const char *path;
	struct stat status;
};

static int newest_first(const void *left, const void *right)
{
	const struct timespec *a = &((const struct cache_entry *)left)->status.st_mtim;
	const struct timespec *b = &((const struct cache_entry *)right)->status.st_mtim;

	return three_way(b->tv_sec, a->tv_sec) ?: three_way(b->tv_nsec, a->tv_nsec);
}

static void add_glob_literal(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("*?[\\", *text))
			buffer_add_char(out, '\\');
		buffer_add_char(out, *text);
	}
}

/* Removes the least recently used files over the limit, including drafts of killed viewers. */
static void evict(const struct cache *cache)
{
	AUTO_VECTOR(struct cache_entry) entries = { 0 };
	AUTO_BUFFER pattern = { 0 };
	uint64_t total = 0;
	glob_t found = { 0 };

	add_glob_literal(&pattern, cache->folder);
	buffer_add_text(&pattern, "/" PREFIX "*");
	glob(buffer_text(&pattern), GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct cache_entry entry = { found.gl_pathv[i] };

		if (!lstat(entry.path, &entry.status) && S_ISREG(entry.status.st_mode))
			vector_push(&entries, entry);
	}
	vector_sort(&entries, newest_first);
	vector_for_each(entry, &entries) {
		total += entry->status.st_size;
		if (total > cache->limit)
			unlink(entry->path);
	}
	globfree(&found);
}

void cache_end_draft(struct cache *cache, bool keeps)
{
	if (!cache->draft)
		return;
	if (!keeps || rename(cache->draft, cache->path))
		unlink(cache->draft);
	free(cache->draft);
	cache->draft = NULL;
	evict(cache);
}
