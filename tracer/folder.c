/*
 * The session's files. All of this runs under the lock.
 *
 * No descriptor stays open, since a program may close any, and use its number for something else.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

enum {
	FIRST_RINGS = 4,
	LARGE_RING_SIZE = 32 << 20,
	MEDIUM_RING_SIZE = 4 << 20,
	SMALL_RING_SIZE = 1 << 20,
	RETRY_NS = 1000000000,
};

#define CREATE (O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC)

/* Not on the stack, which may be a signal handler's small one. */
static char path[PATH_MAX], other_path[PATH_MAX];

static bool close_after(int descriptor, bool has_succeeded)
{
	int cause = errno;

	if (descriptor >= 0)
		close(descriptor);
	errno = cause;
	return has_succeeded;
}

/* Allocates the blocks now, since a store to a mapping on a full disk raises SIGBUS. */
static struct ring_header *create_ring(uint32_t number, uint32_t size)
{
	size_t total = RING_HEADER_SIZE + size;
	struct ring_header *ring = MAP_FAILED;

	weft_print(&TEXT_OUT(path, -1), "%s/" RING_FILE, weft_tracer.folder, number);
	int descriptor = weft_is_within_file_limit(total) ? open(path, CREATE, 0600) : -1;

	if (descriptor >= 0 && !(errno = posix_fallocate(descriptor, 0, (off_t)total)))
		ring = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	if (ring != MAP_FAILED && !number)
		flock(descriptor, LOCK_EX);
	if (ring == MAP_FAILED && descriptor >= 0)
		unlink(path);
	if (!close_after(descriptor, ring != MAP_FAILED))
		return NULL;
	madvise(ring, total, MADV_DONTFORK);
	memcpy(ring->magic, RING_MAGIC, sizeof(ring->magic));
	ring->version = RING_VERSION;
	ring->size = size;
	ring->created = clock_ns(CLOCK_MONOTONIC);
	return weft_tracer.rings[number] = ring;
}

/*
 * Only the first rings are large, since most further threads and children are idle. A recorder's
 * rings are smaller too: they are in memory, and the thread waits while that is zeroed.
 */
static uint32_t usual_size(uint32_t number)
{
	if (number > FIRST_RINGS)
		return SMALL_RING_SIZE;
	return weft_tracer.drains_itself && !weft_tracer.is_child ? LARGE_RING_SIZE
								  : MEDIUM_RING_SIZE;
}

struct ring_header *weft_folder_add_ring(uint32_t *size)
{
	struct process_header *process = weft_tracer.process;
	uint32_t number = process ? process->ring_count : MAX_RINGS;

	if (number >= MAX_RINGS || clock_ns(CLOCK_MONOTONIC) < weft_tracer.next_attempt)
		return NULL;
	*size = weft_tracer.request.ring_size ?: usual_size(number);
	struct ring_header *ring = create_ring(number, *size);

	/* A container's /dev/shm is small. */
	while (!ring && !weft_tracer.request.ring_size && *size > SMALLEST_RING)
		ring = create_ring(number, *size /= 2);
	if (ring) {
		atomic_store_explicit(&process->ring_count, number + 1, memory_order_release);
		return ring;
	}
	if (!weft_tracer.has_warned)
		weft_warn("events are lost: cannot make a ring in ", weft_tracer.folder, errno);
	weft_tracer.has_warned = true;
	weft_tracer.next_attempt = clock_ns(CLOCK_MONOTONIC) + RETRY_NS;
	return NULL;
}

/* A reader sees the old metadata or the new, wherever we are killed. */
static bool replace_metadata(uint32_t namespace)
{
	weft_print(&TEXT_OUT(path, -1), "%s/.metadata", weft_tracer.folder);
	weft_print(&TEXT_OUT(other_path, -1), "%s/metadata", weft_tracer.folder);
	int descriptor = open(path, CREATE, 0600);

	return close_after(descriptor,
			   descriptor >= 0 && weft_write_metadata(descriptor, namespace)) &&
	       !rename(path, other_path);
}

static bool append_declarations(struct process_header *process)
{
	uint32_t size = weft_tracer.declarations_size, done = process->declarations_size;

	if (done >= size)
		return true;
	if (weft_tracer.drains_itself && !replace_metadata(process->namespace))
		return false;
	weft_print(&TEXT_OUT(path, -1), "%s/" RING_FILE, weft_tracer.folder, 0);
	int descriptor = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);

	if (!close_after(descriptor,
			 descriptor >= 0 &&
				 weft_write_at(descriptor, weft_tracer.declarations + done,
					       size - done, RING_HEADER_SIZE + done)))
		return false;
	atomic_store_explicit(&process->declarations_size, size, memory_order_release);
	return true;
}

static void make_parents(void)
{
	weft_print(&TEXT_OUT(path, -1), "%s/", weft_tracer.request.folder);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0777);
	}
}

/* "shop-4711", or "shop-4711-2" after an exec. Until it is whole, it has a dot in front. */
static void name_folder(struct text_out out, const char *dot, unsigned attempt)
{
	weft_print(&out, "%s/%s", weft_tracer.request.folder, dot);
	char *name = out.at;

	weft_print(&out, "%s", program_invocation_short_name);
	out.at = out.at - name > 32 ? name + 32 : out.at;
	if (out.at > name && *name == '.')
		*name = '_';
	weft_print(&out, attempt > 1 ? "-%u-%u" : "-%u", (unsigned)weft_tracer.pid, attempt);
}

static bool create_folder(void)
{
	struct stat namespace = { 0 };
	unsigned attempt = 0;

	if (weft_tracer.drains_itself)
		make_parents();
	do
		name_folder(TEXT_OUT(weft_tracer.folder, -1), ".", ++attempt);
	while (mkdir(weft_tracer.folder, 0700) && errno == EEXIST);
	struct process_header *process = (struct process_header *)create_ring(0, 0);

	if (!process)
		return false;
	stat("/proc/self/ns/pid", &namespace);
	process->pid = weft_tracer.pid;
	process->namespace = namespace.st_ino;
	process->ring_count = 1;
	if (!append_declarations(process))
		return false;
	for (attempt = 1;; attempt++) {
		name_folder(TEXT_OUT(path, -1), "", attempt);
		if (!rename(weft_tracer.folder, path))
			break;
		if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
			return false;
	}
	name_folder(TEXT_OUT(weft_tracer.folder, -1), "", attempt);
	weft_tracer.process = process;
	return true;
}

bool weft_folder_publish(void)
{
	return weft_tracer.process ? append_declarations(weft_tracer.process) : create_folder();
}
