#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/merged/manifest.h"
#include "record/output/sink.h"

struct folder_sink {
	struct sink sink;
	char *path;	  /* For messages. */
	int *descriptors; /* By file. */
	size_t open_count;
	/* By file: its size after the last complete write. The guard process shares this memory. */
	volatile off_t *sizes;
	size_t file_count;
	pid_t guard;
	int guard_pipe; /* The guard waits for this to be closed. */
};

/* babeltrace2 refuses a whole trace if one packet is cut short. */
static bool truncate_partial_write(const struct folder_sink *folder, size_t file)
{
	return !ftruncate(folder->descriptors[file], folder->sizes[file]);
}

static struct error *append(struct sink *sink, uint32_t file, const void *data, size_t size)
{
	struct folder_sink *folder = container_of(sink, struct folder_sink, sink);

	if (write_all(folder->descriptors[file], data, size)) {
		folder->sizes[file] += (off_t)size;
		return NULL;
	}
	struct error *error = error_errno("cannot write to %s", folder->path);

	truncate_partial_write(folder, file);
	return error;
}

static struct error *close_folder(struct sink *sink)
{
	struct folder_sink *folder = container_of(sink, struct folder_sink, sink);
	struct error *error = NULL;

	if (folder->guard > 0) {
		close(folder->guard_pipe);
		waitpid(folder->guard, NULL, 0);
	}
	for (size_t file = 0; file < folder->open_count; file++)
		if (close(folder->descriptors[file]) && !error)
			error = error_errno("cannot write to %s", folder->path);
	free(folder->descriptors);
	munmap((void *)folder->sizes, folder->file_count * sizeof(off_t));
	free(folder->path);
	free(folder);
	return error;
}

static struct error *start_guard(struct folder_sink *folder)
{
	int ends[2];
	char nothing;

	if (pipe2(ends, O_CLOEXEC) || (folder->guard = fork()) < 0)
		return error_errno("cannot start a process");
	close(ends[!folder->guard]);
	folder->guard_pipe = ends[1];
	if (folder->guard)
		return NULL;
	setsid();
	while (read(ends[0], &nothing, 1) < 0 && errno == EINTR)
		;
	for (size_t file = 0; file < folder->file_count; file++)
		if (lseek(folder->descriptors[file], 0, SEEK_END) > folder->sizes[file])
			truncate_partial_write(folder, file);
	_exit(0);
}

static struct error *create_files(struct folder_sink *folder, const char *parent,
				  const struct trace_files *files)
{
	AUTO_FREE char *side = xasprintf("%s/" MERGED_FOLDER, parent);
	AUTO_FREE char *streams = xasprintf("%s/" MERGED_SIDE_STREAMS, parent);

	/*
	 * A kernel trace shows addresses and other users' activity, so it is private, like
	 * perf.data.
	 */
	if (chmod(parent, 0700) || mkdir(side, 0777) || mkdir(streams, 0777))
		return error_errno("cannot create %s", folder->path);
	vector_for_each(name, &files->names) {
		AUTO_FREE char *path = xasprintf("%s/%s", parent, *name);
		int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

		if (descriptor < 0)
			return error_errno("cannot create %s/%s", folder->path, *name);
		folder->descriptors[folder->open_count++] = descriptor;
	}
	for (uint32_t file = 0; file < FIRST_STREAM_FILE; file++)
		TRY(append(&folder->sink, file, files->preambles[file].data,
			   files->preambles[file].size));
	return NULL;
}

struct error *folder_sink_open(const char *parent, const char *shown_as,
			       const struct trace_files *files, bool is_guarded, struct sink **sink)
{
	off_t *sizes = mmap(NULL, files->names.count * sizeof(off_t), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (sizes == MAP_FAILED)
		return error_errno("cannot map memory");
	struct folder_sink *folder = xmalloc(sizeof(*folder));

	*folder = (struct folder_sink){ { append, NULL, close_folder },
					xstrdup(shown_as),
					xcalloc(files->names.count, sizeof(int)),
					.sizes = sizes,
					.file_count = files->names.count };
	struct error *error = create_files(folder, parent, files);

	if (!error && is_guarded)
		error = start_guard(folder);
	if (error)
		error_free(close_folder(&folder->sink));
	else
		*sink = &folder->sink;
	return error;
}
