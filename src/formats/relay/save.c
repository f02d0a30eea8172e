#include "formats/relay/save.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define LONGEST_NAME 200

void add_safe_name(struct buffer *path, const char *name)
{
	size_t length = strlen(name);

	if (length > LONGEST_NAME)
		name += length - LONGEST_NAME;
	if (!*name || *name == '.')
		buffer_add_char(path, '_');
	for (; *name; name++) {
		bool is_plain = isascii(*name) && (isalnum(*name) || strchr("._", *name));

		buffer_add_char(path, (char)(is_plain ? *name : '-'));
	}
}

static struct error *make_folder(const char *folder)
{
	AUTO_FREE char *path = xasprintf("%s/", folder);

	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(path, 0777) && errno != EEXIST)
			return error_errno("%s", path);
		*slash = '/';
	}
	return NULL;
}

/* Thousands of streams may be alive, so none keeps a descriptor. */
struct error *save_append(const char *folder, const char *name, const void *data, size_t size)
{
	const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW;
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	int descriptor = open(path, flags, 0666);

	if (descriptor < 0 && errno == ENOENT) {
		TRY(make_folder(folder));
		descriptor = open(path, flags, 0666);
	}
	if (descriptor < 0)
		return error_errno("%s", path);
	off_t end = lseek(descriptor, 0, SEEK_END);
	struct error *error = write_all(descriptor, data, size) ? NULL : error_errno("%s", path);

	if (error && ftruncate(descriptor, end))
		error = error_prefix(error, "the last packet is cut");
	if (close(descriptor) && !error)
		return error_errno("%s", path);
	return error;
}
