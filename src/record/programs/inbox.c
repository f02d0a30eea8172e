#include "record/programs/inbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "formats/tracer/layout.h"
#include "record/common/host.h"

#define SHARED_MEMORY "/dev/shm"
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static void close_listing(DIR **listing)
{
	if (*listing)
		closedir(*listing);
}

#define AUTO_LISTING CLEANUP(close_listing) DIR

static DIR *open_listing(int parent, const char *name)
{
	int descriptor = openat(parent, name, FOLDER_FLAGS);

	return descriptor < 0 ? NULL : fdopendir(descriptor);
}

/* NULL at the end. */
static const char *next_name(DIR *listing)
{
	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

/* Removes rings and the folders of rings, and nothing else. */
static void remove_folder(int parent, const char *name, unsigned depth)
{
	AUTO_LISTING *listing = open_listing(parent, name);

	for (const char *inner; (inner = next_name(listing));) {
		if (depth)
			remove_folder(dirfd(listing), inner, depth - 1);
		else if (!strncmp(inner, RING_FILE, strcspn(RING_FILE, "%")))
			unlinkat(dirfd(listing), inner, 0);
	}
	unlinkat(parent, name, AT_REMOVEDIR);
}

/* Removes the inboxes of recorders that were killed. */
static void remove_stale(int parent)
{
	AUTO_LISTING *listing = open_listing(parent, ".");

	for (const char *name; (name = next_name(listing));) {
		AUTO_LISTING *stale = host_name_is_stale(name) ? open_listing(parent, name) : NULL;

		if (stale && !flock(dirfd(stale), LOCK_SH | LOCK_NB))
			remove_folder(parent, name, 1);
	}
}

struct error *inbox_create(const char *root, uid_t owner, struct inbox **created)
{
	AUTO_FREE char *name = host_recorder_name();
	AUTO_FREE char *parent = xasprintf("%s" SHARED_MEMORY, root);
	AUTO_FREE char *path = xasprintf("%s/%s_XXXXXX", parent, name);
	struct stat status = { 0 };

	if (!mkdtemp(path))
		return error_errno("cannot make a folder in %s", parent);
	struct inbox *inbox = xmalloc(sizeof(*inbox));

	*inbox = (struct inbox){ xstrdup(path + strlen(root)),
				 open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
				 open(path, FOLDER_FLAGS), owner };
	if (inbox->descriptor < 0 || flock(inbox->descriptor, LOCK_EX | LOCK_NB) ||
	    fchown(inbox->descriptor, owner, -1) || fstat(inbox->descriptor, &status)) {
		struct error *error = error_errno("%s", path);

		inbox_destroy(inbox);
		return error;
	}
	inbox->device = status.st_dev;
	remove_stale(inbox->parent);
	*created = inbox;
	return NULL;
}

void inbox_destroy(struct inbox *inbox)
{
	remove_folder(inbox->parent, basename(inbox->path), 1);
	close(inbox->descriptor);
	close(inbox->parent);
	map_free(&inbox->processes);
	free(inbox->path);
	free(inbox);
}

int inbox_open_folder(const struct inbox *inbox, const char *name)
{
	return openat(inbox->descriptor, name, FOLDER_FLAGS);
}

int inbox_open_ring(const struct inbox *inbox, int folder, uint32_t number, uint64_t *size)
{
	AUTO_FREE char *name = xasprintf(RING_FILE, number);
	int descriptor = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (descriptor < 0)
		return -1;
	if (fstat(descriptor, &status) || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
	    (status.st_uid != inbox->owner && status.st_uid) || status.st_size < RING_HEADER_SIZE) {
		close(descriptor);
		errno = EINVAL;
		return -1;
	}
	*size = min((uint64_t)status.st_size, (uint64_t)RING_HEADER_SIZE + LARGEST_RING_SIZE);
	return descriptor;
}

void inbox_remove_folder(const struct inbox *inbox, const char *name)
{
	remove_folder(inbox->descriptor, name, 0);
}

void inbox_list(struct inbox *inbox,
		void (*visit)(void *context, struct inbox *inbox, const char *name, ino_t inode),
		void *context)
{
	AUTO_LISTING *listing = open_listing(inbox->descriptor, ".");

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (*entry->d_name != '.')
			visit(context, inbox, entry->d_name, entry->d_ino);
}
