#include "export/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "export/ctf/trace.h"

enum {
	/* LTTng's deepest is SESSION/archives/CHUNK/ust/uid/0/64-bit. */
	MAX_DEPTH = 12,
	WALK_DESCRIPTORS = 16,
};

/* Reads up to @size bytes from the start of a file. Returns how many, or -1. */
static ssize_t read_start(const char *path, void *start, size_t size)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0)
		return -1;
	ssize_t count = read(descriptor, start, size);

	close(descriptor);
	return count;
}

static bool has_signature(const char *path, const char *signature)
{
	size_t size = strlen(signature);
	AUTO_FREE char *start = xmalloc(size);

	return read_start(path, start, size) == (ssize_t)size && !memcmp(start, signature, size);
}

static bool is_stream_file(const char *path)
{
	uint32_t magic = 0;

	return !read_start(path, &magic, sizeof(magic)) || magic == PACKET_MAGIC ||
	       magic == __builtin_bswap32(PACKET_MAGIC);
}

static bool is_part_of_trace(const char *path, const struct stat *status)
{
	const char *name = basename(path);

	if (S_ISDIR(status->st_mode))
		return !strcmp(name, MERGED_FOLDER) || !strcmp(name, "index");
	return S_ISREG(status->st_mode) && (!strcmp(name, "metadata") || is_stream_file(path));
}

/* Returns the path of a file in @folder that is not part of a CTF trace, or NULL. Free it. */
static char *find_foreign_file(const char *folder, unsigned depth)
{
	AUTO_FREE char *metadata = xasprintf("%s/metadata", folder);
	bool is_trace = !access(metadata, F_OK);
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE string_list paths = { 0 };
	char *foreign = NULL;
	struct stat status;

	if (depth >= MAX_DEPTH || !list_folder(folder, &arena, &paths))
		return xstrdup(folder);
	vector_for_each(path, &paths) {
		if (foreign || lstat(*path, &status) ||
		    (is_trace && is_part_of_trace(*path, &status)))
			continue;
		foreign = S_ISDIR(status.st_mode) ? find_foreign_file(*path, depth + 1)
						  : xstrdup(*path);
	}
	return foreign;
}

static bool is_empty(const char *folder)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	AUTO_FREE string_list paths = { 0 };

	return list_folder(folder, &arena, &paths) && !paths.count;
}

/* Both paths come from realpath(). */
static bool contains(const char *outer, const char *inner)
{
	size_t length = strlen(outer);

	return !strncmp(outer, inner, length) && (!inner[length] || inner[length] == '/');
}

static struct error *check_not_input(const char *output, const string_list *inputs)
{
	AUTO_FREE char *real_output = realpath(output, NULL);

	vector_for_each(input, inputs) {
		AUTO_FREE char *real_input = realpath(*input, NULL);

		if (real_output && real_input &&
		    (contains(real_output, real_input) || contains(real_input, real_output)))
			return error_new(
				"%s: writing it would destroy the input %s; choose another name",
				output, *input);
	}
	return NULL;
}

static struct error *check_replaceable(struct staging *staging, bool force,
				       const string_list *inputs)
{
	const char *output = staging->output;
	struct stat status;

	if (lstat(output, &status))
		return errno == ENOENT ? NULL : error_errno("%s", output);
	if (S_ISDIR(status.st_mode) && is_empty(output))
		return NULL;
	TRY(check_not_input(output, inputs));
	if (!S_ISDIR(status.st_mode))
		return error_new("%s: it exists, and is not a CTF trace; choose another name",
				 output);
	AUTO_FREE char *foreign = find_foreign_file(output, 0);

	if (foreign)
		return error_new(
			"%s: it exists, and %s is no part of a CTF trace; choose another name",
			output, foreign);
	if (!force)
		return error_new("%s: a trace is there already; --force replaces it", output);
	staging->replaces = true;
	return NULL;
}

struct error *staging_check(struct staging *staging, const char *output, bool force,
			    const string_list *inputs)
{
	*staging = (struct staging){ xstrdup(output) };
	for (size_t length = strlen(output); length > 1 && output[length - 1] == '/';)
		staging->output[--length] = '\0';
	if (!*output || !strcmp(basename(staging->output), ".") ||
	    !strcmp(basename(staging->output), ".."))
		return error_usage("\"%s\" cannot be the output; name a new folder", output);
	return check_replaceable(staging, force, inputs);
}

struct error *staging_check_file(struct staging *staging, const char *output, bool force,
				 const char *signature, const char *kind)
{
	struct stat status;

	*staging = (struct staging){ xstrdup(output), .is_file = true, .replaces = force };
	if (lstat(output, &status))
		return errno == ENOENT ? NULL : error_errno("%s", output);
	if (!S_ISREG(status.st_mode) || (status.st_size && !has_signature(output, signature)))
		return error_new("%s exists, and is not %s; choose another name", output, kind);
	return force ? NULL : error_new("%s exists; --force replaces it", output);
}

struct error *staging_begin(struct staging *staging)
{
	AUTO_FREE char *scratch = xasprintf("%s.partial-XXXXXX", staging->output);

	if (!mkdtemp(scratch))
		return error_errno("cannot create %s", staging->output);
	staging->scratch = xstrdup(scratch);
	/* The output goes inside the scratch folder, because mkdtemp() ignores the umask. */
	staging->path = xasprintf("%s/new", scratch);
	if (!staging->is_file)
		return mkdir(staging->path, 0777) ? error_errno("cannot create %s", staging->path)
						  : NULL;
	int descriptor = open(staging->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (descriptor < 0)
		return error_errno("cannot create %s", staging->output);
	close(descriptor);
	return NULL;
}

static struct error *commit_file(const struct staging *staging)
{
	int failed = renameat2(AT_FDCWD, staging->path, AT_FDCWD, staging->output,
			       staging->replaces ? 0 : RENAME_NOREPLACE);

	/* Some file systems lack RENAME_NOREPLACE. A link never replaces a file either. */
	if (failed && errno == EINVAL && !staging->replaces)
		failed = link(staging->path, staging->output);
	return failed ? error_errno("cannot create %s", staging->output) : NULL;
}

/* rename() refuses to replace a folder that has files, even one that appeared after the check. */
static struct error *commit_folder(struct staging *staging)
{
	AUTO_FREE char *old = xasprintf("%s/old", staging->scratch);

	if (staging->replaces && rename(staging->output, old))
		return error_errno("cannot replace %s", staging->output);
	if (!rename(staging->path, staging->output))
		return NULL;
	struct error *error = error_errno("cannot create %s", staging->output);

	if (staging->replaces && rename(old, staging->output)) {
		free(staging->scratch);
		staging->scratch = NULL;
		return error_prefix(error, "the old trace is now %s", old);
	}
	return error;
}

struct error *staging_commit(struct staging *staging)
{
	return staging->is_file ? commit_file(staging) : commit_folder(staging);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

void remove_tree(const char *path)
{
	nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void staging_end(struct staging *staging)
{
	if (staging->scratch)
		remove_tree(staging->scratch);
	free(staging->output);
	free(staging->scratch);
	free(staging->path);
	*staging = (struct staging){ 0 };
}
