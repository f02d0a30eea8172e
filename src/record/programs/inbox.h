/*
 * An inbox: a private folder in shared memory, in which one user's programs put their rings.
 *
 * That user may do anything to it. So all is opened relative to it, no link is followed, and only
 * that user's own files are used.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/map.h"

struct inbox {
	char *path;		/* As the programs see it. */
	int parent, descriptor; /* We hold flock() on the second. */
	uid_t owner;
	dev_t device;
	struct map processes; /* For the caller: by the inode of their folder. */
};

/* In the /dev/shm below @root, which is "" or /proc/PID/root. */
MUST_CHECK struct error *inbox_create(const char *root, uid_t owner, struct inbox **inbox);
/* Removes it, with all that is in it. */
void inbox_destroy(struct inbox *inbox);

/* These return -1 or NULL with errno set. */
int inbox_open_folder(const struct inbox *inbox, const char *name);
int inbox_open_ring(const struct inbox *inbox, int folder, uint32_t number, uint64_t *size);
void inbox_remove_folder(const struct inbox *inbox, const char *name);
/* Calls @visit with the name of each process's folder. */
void inbox_list(struct inbox *inbox,
		void (*visit)(void *context, struct inbox *inbox, const char *name, ino_t inode),
		void *context);
