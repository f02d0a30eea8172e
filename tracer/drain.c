/*
 * For a process that records by itself: the thread that copies the rings into CTF streams.
 *
 * It polls, so that a writer never has to wake it. It takes no lock.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

enum {
	SHORTEST_SLEEP_NS = 500000,
	LONGEST_SLEEP_NS = 8000000,
	/* The longest that a slow trickle of events stays in a ring. */
	FLUSH_INTERVAL_NS = 100000000,
	WRITE_SIZE = 256 << 10,
	/* The most that one pass takes from a ring, so that the others do not wait long. */
	TURN_SIZE = 2 << 20,
};

struct tracer_stream {
	struct ring_reader reader;
	struct tracer_packet prototype;
};

static struct {
	pthread_t thread;
	bool has_thread;
	sem_t stop;
	struct tracer_stream streams[MAX_RINGS];
	uint32_t stream_count;
	char path[PATH_MAX];
	char packets[WRITE_SIZE + MAX_PACKETS_SIZE];
} drain;

static int open_stream(const char *folder, const struct tracer_stream *stream)
{
	snprintf(drain.path, sizeof(drain.path), "%s/" STREAM_FILE, folder,
		 stream->prototype.stream);
	return open(drain.path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* A thread is often named after its first event. */
static void refresh_name(struct tracer_stream *stream)
{
	int32_t tid = weft_ring_writer(&stream->reader);
	char path[48], name[THREAD_NAME_SIZE] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/comm", tid);
	if (!tid || !*weft_read_line(path, name, sizeof(name)))
		return;
	stream->prototype.tid = tid;
	memcpy(stream->prototype.name, name, sizeof(name));
}

/* Returns the bytes written, or -1. What could not be written stays in the ring. */
static ssize_t drain_stream(const char *folder, struct tracer_stream *stream, size_t most)
{
	struct ring_reader *reader = &stream->reader;
	int descriptor = -1;
	size_t total = 0;

	for (bool has_more = true; has_more && total < most;) {
		struct ring_progress before = reader->progress;
		size_t size = 0;

		while (has_more && size < WRITE_SIZE) {
			size_t start = size;

			has_more = weft_ring_take_packets(reader, &stream->prototype, drain.packets,
							  &size) != RING_EMPTY;
			/* Stop at the writer's chunk, or every few events would become a packet. */
			has_more &= size == start || most == SIZE_MAX || weft_ring_backlog(reader);
		}
		if (!size)
			break;
		descriptor = descriptor < 0 ? open_stream(folder, stream) : descriptor;
		if (descriptor < 0 ||
		    !weft_write_at(descriptor, drain.packets, size, (off_t)before.stream_size)) {
			int cause = errno;

			if (descriptor >= 0 && ftruncate(descriptor, (off_t)before.stream_size))
				cause = errno;
			close(descriptor);
			reader->progress = before;
			errno = cause;
			return -1;
		}
		weft_ring_release(reader);
		total += size;
	}
	if (descriptor >= 0)
		close(descriptor);
	return (ssize_t)total;
}

static bool open_ring(struct tracer_stream *stream, const struct process_header *process,
		      uint32_t number, struct ring_header *ring, uint64_t size)
{
	stream->prototype = (struct tracer_packet){ .stream = number,
						    .pid = process->pid,
						    .namespace = process->namespace };
	return weft_ring_open(&stream->reader, ring, -1, size);
}

static void find_new_rings(const struct process_header *process)
{
	uint32_t count = atomic_load_explicit(&process->ring_count, memory_order_acquire);

	for (uint32_t i = drain.stream_count; i < count && i < MAX_RINGS; i = ++drain.stream_count)
		open_ring(&drain.streams[i], process, i, weft_tracer.rings[i], UINT64_MAX);
}

/* Returns the bytes written. */
static size_t drain_all(const struct process_header *process, bool takes_all, size_t most)
{
	bool has_failed = false;
	size_t total = 0;

	find_new_rings(process);
	for (struct tracer_stream *it = drain.streams; it < drain.streams + drain.stream_count;
	     it++) {
		if (!takes_all && weft_ring_backlog(&it->reader) < SEGMENT_SIZE)
			continue;
		if (takes_all)
			refresh_name(it);
		ssize_t size = drain_stream(weft_tracer.folder, it, most);

		if (size < 0 && !has_failed && !weft_tracer.cannot_drain)
			weft_warn("cannot write ", drain.path, errno);
		has_failed |= size < 0;
		total += size < 0 ? 0 : size;
	}
	if (has_failed || takes_all)
		weft_tracer.cannot_drain = has_failed;
	return total;
}

/*
 * If main() called pthread_exit() and the other threads ended, ours must not keep the process
 * alive.
 */
static bool is_last_thread(void)
{
	char line[512], state = 0;
	const char *rest = strrchr(weft_read_line("/proc/self/stat", line, sizeof(line)), ')');

	if (rest)
		sscanf(rest, ") %c", &state);
	for (int field = 2; rest && field < 20; field++)
		rest = strchr(rest + 1, ' ');
	return state == 'Z' && rest && !strncmp(rest, " 2 ", 3);
}

static bool sleep_unless_stopped(uint64_t length)
{
	uint64_t end = clock_ns(CLOCK_MONOTONIC) + length;
	struct timespec time = { (time_t)(end / 1000000000), (long)(end % 1000000000) };

	return sem_clockwait(&drain.stop, CLOCK_MONOTONIC, &time);
}

static void *run(void *unused)
{
	uint64_t length = SHORTEST_SLEEP_NS,
		 next_flush = clock_ns(CLOCK_MONOTONIC) + FLUSH_INTERVAL_NS;

	while (sleep_unless_stopped(length)) {
		const struct process_header *process = weft_tracer.process;
		bool flushes = clock_ns(CLOCK_MONOTONIC) >= next_flush;
		size_t size = process ? drain_all(process, flushes, TURN_SIZE) : 0;

		if (flushes && is_last_thread())
			break;
		if (flushes)
			next_flush = clock_ns(CLOCK_MONOTONIC) + FLUSH_INTERVAL_NS;
		if (size >= TURN_SIZE / 2)
			length = 0;
		else if (size || !length)
			length = SHORTEST_SLEEP_NS;
		else if (length < LONGEST_SLEEP_NS)
			length *= 2;
	}
	return NULL;
}

/* Under the lock, so the thread starts with all signals blocked. */
void weft_drain_start(enum when_full when_full)
{
	if (when_full == FULL_OVERWRITES)
		return;
	sem_init(&drain.stop, 0, 0);
	int cause = pthread_create(&drain.thread, NULL, run, NULL);

	drain.has_thread = !cause;
	weft_tracer.cannot_drain = cause;
	if (cause)
		weft_warn("events may be lost: cannot start a thread", "", cause);
	else
		pthread_setname_np(drain.thread, TRACER_NAME);
}

void weft_drain_forget(void)
{
	drain.has_thread = false;
	drain.stream_count = 0;
}

/* Ring 0 goes last, since it tells that there are others. */
static void remove_rings(const char *folder, uint32_t count)
{
	while (count--) {
		snprintf(drain.path, sizeof(drain.path), "%s/" RING_FILE, folder, count);
		unlink(drain.path);
	}
}

/* Maps a ring of ours that no living process has locked. The mapping keeps the lock. */
static struct ring_header *map_orphan(const char *folder, uint32_t number, size_t *size)
{
	void *ring = MAP_FAILED;
	struct stat status;

	snprintf(drain.path, sizeof(drain.path), "%s/" RING_FILE, folder, number);
	int descriptor = open(drain.path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (descriptor < 0)
		return NULL;
	if (!flock(descriptor, LOCK_EX | LOCK_NB) && !fstat(descriptor, &status) &&
	    status.st_uid == geteuid() && status.st_nlink == 1 &&
	    status.st_size >= RING_HEADER_SIZE)
		ring = mmap(NULL, *size = status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    descriptor, 0);
	close(descriptor);
	return ring == MAP_FAILED ? NULL : ring;
}

/* First truncates the stream to the ring's saved progress, since it may end in unsaved packets. */
static bool drain_orphan_ring(const char *folder, struct tracer_stream *stream)
{
	off_t size = (off_t)stream->reader.progress.stream_size;
	struct stat status;

	snprintf(drain.path, sizeof(drain.path), "%s/" STREAM_FILE, folder,
		 stream->prototype.stream);
	if (lstat(drain.path, &status) ? size
				       : !S_ISREG(status.st_mode) || status.st_size < size ||
						 truncate(drain.path, size))
		return false;
	return drain_stream(folder, stream, SIZE_MAX) >= 0 && !stream->reader.problem;
}

static void drain_orphan_folder(const char *folder)
{
	size_t process_size, size;
	struct process_header *process = (void *)map_orphan(folder, 0, &process_size);
	uint32_t count = process ? process->ring_count : 0;
	bool is_done = count && count <= MAX_RINGS;
	struct tracer_stream stream;

	for (uint32_t i = 0; is_done && i < count; i++) {
		struct ring_header *ring = i ? map_orphan(folder, i, &size) : &process->ring;

		is_done = ring && open_ring(&stream, process, i, ring, i ? size : process_size) &&
			  drain_orphan_ring(folder, &stream);
		if (ring && i)
			munmap(ring, size);
	}
	if (is_done)
		remove_rings(folder, count);
	if (process)
		munmap(process, process_size);
}

/*
 * Drains the rings of processes that ended by _exit(), exec() or a crash, so any CTF reader sees
 * them.
 */
static void drain_orphan_folders(const char *parent)
{
	DIR *folder = opendir(parent);
	char path[FOLDER_SIZE + NAME_MAX];

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		snprintf(path, sizeof(path), "%s/%s", parent, entry->d_name);
		if (*entry->d_name != '.' && entry->d_type != DT_LNK)
			drain_orphan_folder(path);
	}
	closedir(folder);
}

void weft_drain_finish(const struct process_header *process, const char *parent)
{
	if (drain.has_thread) {
		sem_post(&drain.stop);
		pthread_join(drain.thread, NULL);
	}
	if (process) {
		drain_all(process, true, SIZE_MAX);
		if (!weft_tracer.cannot_drain)
			remove_rings(weft_tracer.folder, drain.stream_count);
	}
	drain_orphan_folders(parent);
}
