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
	AUTO_FREE char *scratch = xasprintf("%s.partial-XXXXXX", file->output);
	int descriptor = mkostemp(scratch, O_CLOEXEC);

	if (descriptor < 0)
		return error_errno("cannot create %s", file->output);
	mode_t mask = umask(0);

	umask(mask);
	fchmod(descriptor, 0666 & ~mask);
	close(descriptor);
	file->scratch = xstrdup(scratch);
	return NULL;
}

struct error *staged_file_commit(struct staged_file *file)
{
	/* Some file systems cannot refuse to replace in a rename, but a link always does. */
	if (file->force ? rename(file->scratch, file->output)
			: renameat2(AT_FDCWD, file->scratch, AT_FDCWD, file->output,
				    RENAME_NOREPLACE) &&
				  (errno != EINVAL || link(file->scratch, file->output)))
		return error_errno("cannot create %s", file->output);
	return NULL;
}

void staged_file_end(struct staged_file *file)
{
	if (file->scratch)
		unlink(file->scratch);
	free(file->scratch);
	file->scratch = NULL;
}
