#include "formats/stream/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/merged/manifest.h"

bool stream_has_signature(const uint8_t *head, size_t size)
{
	size_t length = strlen(STREAM_SIGNATURE_PREFIX);

	return size > length && !memcmp(head, STREAM_SIGNATURE_PREFIX, length);
}

struct error *stream_check_version(const char *path, const uint8_t *head, size_t size)
{
	if (size < STREAM_SIGNATURE_SIZE ||
	    memcmp(head, STREAM_SIGNATURE, STREAM_SIGNATURE_SIZE) != 0)
		return error_at(path, 0, "this Weft does not read that version of the stream");
	return NULL;
}

struct error *stream_folder_open(struct stream_folder *folder, const char *path)
{
	*folder = (struct stream_folder){ path, path ? open(path, O_DIRECTORY | O_CLOEXEC) : -1 };
	if (path && (mkdirat(folder->descriptor, MERGED_FOLDER, 0700) ||
		     mkdirat(folder->descriptor, MERGED_SIDE_STREAMS, 0700)))
		return error_errno("%s", path);
	return NULL;
}

bool stream_folder_add_file(struct stream_folder *folder, const char *text, size_t size)
{
	const char *name = arena_strndup(&folder->arena, text, size);

	if (!size || name[0] == '/' || strstr(name, "..") ||
	    strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_./") != size ||
	    (folder->path && mknodat(folder->descriptor, name, S_IFREG | 0600, 0)))
		return false;
	vector_push(&folder->names, name);
	return true;
}

struct error *stream_folder_append(struct stream_folder *folder, uint32_t file, const void *data,
				   size_t size)
{
	if (!folder->path)
		return NULL;
	int output = openat(folder->descriptor, folder->names.items[file],
			    O_WRONLY | O_APPEND | O_CLOEXEC);

	if (output < 0)
		return error_errno("%s", folder->path);
	struct error *error =
		write_all(output, data, size) ? NULL : error_errno("%s", folder->path);

	close(output);
	return error;
}

struct error *stream_folder_end(struct stream_folder *folder, int64_t until, bool is_unfinished)
{
	AUTO_BUFFER line = { 0 };

	progress_add_line(&line, until, is_unfinished);
	for (uint32_t file = 0; file < folder->names.count; file++)
		if (!strcmp(folder->names.items[file], MERGED_JOURNAL))
			return stream_folder_append(folder, file, line.data, line.size);
	return NULL;
}

void stream_folder_remove(struct stream_folder *folder)
{
	vector_for_each(name, &folder->names)
		unlinkat(folder->descriptor, *name, 0);
	unlinkat(folder->descriptor, MERGED_SIDE_STREAMS, AT_REMOVEDIR);
	unlinkat(folder->descriptor, MERGED_FOLDER, AT_REMOVEDIR);
	rmdir(folder->path);
}

void stream_folder_close(struct stream_folder *folder)
{
	if (folder->descriptor >= 0)
		close(folder->descriptor);
	vector_free(&folder->names);
	arena_free(&folder->arena);
}
