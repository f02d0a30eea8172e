#include "index/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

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

static int newest_first(const FTSENT **left, const FTSENT **right)
{
	const struct timespec *a = &(*left)->fts_statp->st_mtim, *b = &(*right)->fts_statp->st_mtim;

	return three_way(b->tv_sec, a->tv_sec) ?: three_way(b->tv_nsec, a->tv_nsec);
}

/* Removes the least recently used files over the limit, including drafts of killed viewers. */
static void evict(const struct cache *cache)
{
	FTS *tree = fts_open((char *[]){ cache->folder, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, newest_first);
	uint64_t total = 0;

	if (!tree)
		return;
	for (const FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_level != 1 || entry->fts_info != FTS_F ||
		    strncmp(entry->fts_name, PREFIX, strlen(PREFIX)) != 0)
			continue;
		total += entry->fts_statp->st_size;
		if (total > cache->limit)
			unlink(entry->fts_path);
	}
	fts_close(tree);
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
