/* The tracer's life in a process: its start, forks and its end. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

/* Programs count on the low numbers, as shells do up to 9. */
#define LOWEST_DESCRIPTOR 100
#define WRITERS_SIZE (MAX_RINGS * sizeof(struct tracer_writer))

static void *map_private(void *address, size_t size)
{
	void *memory = mmap(address, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0),
			    -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* Maps a new switchboard at @address. Without a memfd, only "weft record -p" fails. */
static void make_switchboard(void *address)
{
	int descriptor = memfd_create(SWITCHBOARD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	size_t size = sizeof(struct switchboard);
	struct stat status;

	weft_tracer.board_descriptor = -1;
	if (descriptor < 0 || !weft_is_within_file_limit(size) ||
	    ftruncate(descriptor, (off_t)size) || fstat(descriptor, &status) ||
	    fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
	    mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0) ==
		    MAP_FAILED) {
		map_private(address, size);
	} else {
		weft_tracer.board_descriptor =
			fcntl(descriptor, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
		weft_tracer.board_inode = status.st_ino;
	}
	if (descriptor >= 0)
		close(descriptor);
}

/* The program may have closed our descriptor, and reused its number. */
static void close_switchboard(void)
{
	int descriptor = weft_tracer.board_descriptor;
	struct stat status;

	if (descriptor >= 0 && !fstat(descriptor, &status) &&
	    status.st_ino == weft_tracer.board_inode && fcntl(descriptor, F_GET_SEALS) > 0)
		close(descriptor);
}

static void submit(const struct trace_request *request)
{
	weft_tracer.board->request = *request;
	weft_tracer.board->serial = 1;
	weft_switch_all(weft_tracer.board, SWITCH_ASK);
	if (weft_tracer.drains_itself)
		weft_drain_start(request->when_full);
}

/*
 * Nothing is locked before a fork: libc then takes its own locks, whose holder may be in a signal
 * handler that waits for ours. The child needs only the declarations, which are always whole.
 */
static void start_child(void)
{
	static struct trace_request request;
	bool is_on = weft_tracer.board->serial % 2;
	struct caller_state saved;

	weft_tracer.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	weft_lock(&saved);
	if (is_on)
		request = weft_tracer.board->request;
	close_switchboard();
	make_switchboard(weft_tracer.board);
	memset(weft_tracer.writers, 0, weft_tracer.writer_count * sizeof(struct tracer_writer));
	weft_writers_forget();
	weft_tracer.writer_count = weft_tracer.serial = 0;
	weft_tracer.process = NULL;
	weft_tracer.pid = getpid();
	weft_tracer.is_child = true;
	weft_drain_forget();
	if (is_on)
		submit(&request);
	weft_unlock(&saved);
}

/* The program may change its working directory. */
static const char *set_folder(struct trace_request *request, const char *folder)
{
	char here[sizeof(request->folder)] = "";

	if (*folder != '/' && !getcwd(here, sizeof(here)))
		return "the working directory has no usable name";
	return snprintf(request->folder, sizeof(request->folder), "%s%s%s", here, *here ? "/" : "",
			folder) < (int)sizeof(request->folder)
		       ? NULL
		       : "the folder's name is too long";
}

/* secure_getenv() gives a setuid program nothing. */
static void read_environment(void)
{
	const char *collector = secure_getenv(COLLECTOR_VARIABLE) ?: "";
	/* A shell or a daemon keeps the variable when the recorder has long gone. */
	bool has_collector = *collector && weft_is_locked(collector);
	const char *folder = has_collector ? collector : secure_getenv("WEFT_TRACE") ?: "";
	struct trace_request request;

	if (!*folder)
		return;
	const char *problem =
		weft_request_read(&request, FULL_DROPS) ?: set_folder(&request, folder);

	if (problem) {
		weft_warn("tracing is off: ", problem, 0);
		return;
	}
	request.is_own = weft_tracer.drains_itself = !has_collector;
	submit(&request);
}

bool weft_start(void)
{
	if (weft_tracer.pid)
		return weft_tracer.board;
	weft_tracer.pid = getpid();
	weft_tracer.declarations = map_private(NULL, MAX_DECLARATIONS_SIZE);
	weft_tracer.writers = map_private(NULL, WRITERS_SIZE);
	if (!weft_tracer.declarations || !weft_tracer.writers ||
	    pthread_key_create(&weft_tracer.thread_exit, weft_writers_release) ||
	    !(weft_tracer.board = map_private(NULL, sizeof(struct switchboard))))
		return false;
	/* For a child of a bare clone(), which must not write to its parent's rings. */
	madvise(weft_tracer.writers, WRITERS_SIZE, MADV_WIPEONFORK);
	make_switchboard(weft_tracer.board);
	pthread_atfork(NULL, NULL, start_child);
	read_environment();
	return true;
}

/* After the program's own destructors. Other threads may still be running. */
__attribute__((destructor(101))) static void finish(void)
{
	struct caller_state saved;

	if (!weft_tracer.board || weft_tracer.pid != getpid())
		return;
	weft_lock(&saved);
	if (weft_tracer.drains_itself) {
		if (weft_tracer.process && !weft_tracer.has_chosen && !weft_tracer.is_child)
			weft_warn("no event was chosen by WEFT_EVENTS=", weft_tracer.request.globs,
				  0);
		weft_tracer.board->serial = 2;
		weft_session_update();
		weft_drain_finish(weft_tracer.process, weft_tracer.request.folder);
	}
	/* A plugin that has the static library is about to be unmapped. */
	pthread_key_delete(weft_tracer.thread_exit);
	close_switchboard();
	weft_unlock(&saved);
}
