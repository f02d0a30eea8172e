#include "export/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool begins_with(const char *path, const char *signature)
{
	size_t size = strlen(signature);
	AUTO_FREE char *start = xmalloc(size);
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0)
		return false;
	bool fits =
		read(descriptor, start, size) == (ssize_t)size && !memcmp(start, signature, size);

	close(descriptor);
	return fits;
}

struct error *staged_file_check(const struct staged_file *file, const char *signature,
				const char *kind)
{
	struct stat status;

	if (lstat(file->output, &status))
		return errno == ENOENT ? NULL : error_errno("%s", file->output);
	if (!S_ISREG(status.st_mode) || (status.st_size && !begins_with(file->output, signature)))
		return error_new("%s exists, and is not %s; choose another name", file->output,
				 kind);
	return file->force ? NULL : error_new("%s exists; --force replaces it", file->output);
}

struct error *staged_file_begin(struct staged_file *file)
{
	AUTO_FREE char *folder = xasprintf("%s.partial-XXXXXX", file->output);

	if (!mkdtemp(folder))
		return error_errno("cannot create %s", file->output);
	file->folder = xstrdup(folder);
	file->scratch = xasprintf("%s/new", folder);
	int descriptor = open(file->scratch, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (descriptor < 0)
		return error_errno("cannot create %s", file->output);
	close(descriptor);
	return NULL;
}

/* Some file systems cannot refuse to replace in a rename, but a link always does. */
static int place_unless_taken(const char *from, const char *to)
{
	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
		return 0;
	return errno == EINVAL ? link(from, to) : -1;
}

struct error *staged_file_commit(struct staged_file *file)
{
	int failed = file->force ? rename(file->scratch, file->output)
				 : place_unless_taken(file->scratch, file->output);

	return failed ? error_errno("cannot create %s", file->output) : NULL;
}

void staged_file_end(struct staged_file *file)
{
	if (file->folder) {
		unlink(file->scratch);
		rmdir(file->folder);
	}
	free(file->scratch);
	free(file->folder);
	file->scratch = file->folder = NULL;
}
