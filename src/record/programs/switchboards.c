#include "record/programs/switchboards.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/tracer/request.h"
#include "record/host.h"

#define ANY_BOARD_LINK "/memfd:" TRACER_NAME "-"
#define BOARD_LINK "/memfd:" SWITCHBOARD_NAME " (deleted)"
/* A new program's switchboard is at about 100. */
#define FIRST_DESCRIPTORS 256

/* The one that it creates files as. */
static uid_t user_of(int32_t pid)
{
	AUTO_BUFFER text = { 0 };
	char *line = strstr(host_read(&text, "/proc/%d/status", pid), "\nUid:");

	if (!line++)
		return geteuid();
	return strtoul(strrchr(strsep(&line, "\n"), '\t') ?: "", NULL, 10);
}

/* The seal means that the mapping cannot fault. */
static struct switchboard *map_board(int folder, const char *name)
{
	int descriptor = openat(folder, name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	int seals = descriptor < 0 ? -1 : fcntl(descriptor, F_GET_SEALS);
	void *board = MAP_FAILED;
	struct stat status;

	if (seals > 0 && seals & F_SEAL_SHRINK && !fstat(descriptor, &status) &&
	    status.st_size == sizeof(struct switchboard))
		board = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
			     0);
	if (descriptor >= 0)
		close(descriptor);
	return board == MAP_FAILED ? NULL : board;
}

static struct error *take_board(struct switches *switches, struct held_board *held)
{
	AUTO_FREE char *root = xasprintf("/proc/%d/root", held->pid);
	struct switchboard *board = held->board;
	struct trace_request *request = &switches->request;
	AUTO_FREE char *folder =
		xasprintf("%.*s", (int)sizeof(request->folder), board->request.folder);
	AUTO_FREE char *path = xasprintf("%s%s/", root, folder);
	const struct inbox *inbox;

	held->serial = board->serial;
	/* A child has its parent's request. */
	vector_for_each(own, &switches->members->inboxes)
		if (held->serial % 2 && !strcmp(folder, (*own)->path))
			return NULL;
	if (held->serial % 2 && board->request.is_own)
		return error_new("it records them by itself, in %s", folder);
	if (held->serial % 2 && weft_is_locked(path))
		return error_new("another recorder has them");
	TRY(members_inbox(switches->members, root, user_of(held->pid), &inbox));
	snprintf(request->folder, sizeof(request->folder), "%s", inbox->path);
	board->serial = held->serial += held->serial % 2;
	board->request = *request;
	board->serial = ++held->serial;
	weft_switch_all(board, SWITCH_ASK);
	switches->has_turned_on = true;
	return NULL;
}

static void consider(struct switches *switches, int32_t pid, int folder, const char *name)
{
	char link[64] = "";
	struct stat status;

	if (readlinkat(folder, name, link, sizeof(link) - 1) < 0 ||
	    strncmp(link, ANY_BOARD_LINK, strlen(ANY_BOARD_LINK)) != 0 ||
	    fstatat(folder, name, &status, 0))
		return;
	vector_for_each(held, &switches->held)
		if (held->inode == status.st_ino)
			return;
	struct held_board held = { NULL, pid, status.st_ino };
	struct error *error;

	if (strcmp(link, BOARD_LINK) != 0)
		error = error_new("its libweft-tracer is newer than this Weft");
	else if (!(held.board = map_board(folder, name)))
		error = error_new("its switchboard cannot be opened");
	else
		error = take_board(switches, &held);
	if (error) {
		record_tell(switches->members->options, "warning",
			    "the own events of process %d are left out: %s", pid, error->message);
		error_free(error);
		if (held.board)
			munmap(held.board, sizeof(*held.board));
		held.board = NULL;
	}
	vector_push(&switches->held, held);
}

void switches_turn_on(struct switches *switches, int32_t pid, bool is_repeat)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
	DIR *listing = opendir(path);
	size_t left = is_repeat ? FIRST_DESCRIPTORS : SIZE_MAX;

	if (!listing && !is_repeat && errno == EACCES)
		record_tell(switches->members->options, "warning",
			    "process %d is another user's, so any events of its own stay off", pid);
	if (!listing)
		return;
	for (const struct dirent *entry; left-- && (entry = readdir(listing));)
		consider(switches, pid, dirfd(listing), entry->d_name);
	closedir(listing);
}

static void let_go(struct held_board *held)
{
	if (!held->board)
		return;
	if (atomic_compare_exchange_strong(&held->board->serial, &held->serial, held->serial + 1))
		weft_switch_all(held->board, SWITCH_OFF);
	munmap(held->board, sizeof(*held->board));
}

void switches_sweep(struct switches *switches)
{
	for (size_t i = switches->held.count; i--;) {
		struct held_board *held = &switches->held.items[i];

		if (!kill(held->pid, 0) || errno != ESRCH)
			continue;
		let_go(held);
		*held = switches->held.items[--switches->held.count];
	}
}

void switches_turn_off(struct switches *switches)
{
	vector_for_each(held, &switches->held)
		let_go(held);
	vector_free(&switches->held);
}
