/*
 * Inside libweft-tracer. The files that it shares with its collectors are described in
 * src/formats/tracer/layout.h.
 *
 * A session is the time for which a process traces under one request. The first event that needs a
 * folder or a ring creates it, and that may be in a signal handler. So those paths use only system
 * calls and static memory, under a lock that is held with signals blocked.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/types.h>
#include <time.h>
#include <weft/tracer.h>

/* A process may hold several copies of the static library, and each must keep to itself. */
#pragma GCC visibility push(hidden)

#include "clock.h"
#include "formats/tracer/consumer.h"
#include "formats/tracer/declarations.h"
#include "formats/tracer/request.h"

/* Leaves room in a path for the name of a file. */
#define FOLDER_SIZE (sizeof(((struct trace_request *)0)->folder) + 64)

/* The writer's side of a ring. It is private, so that a collector can corrupt only events. */
struct tracer_writer {
	_Alignas(128) char *at, *limit; /* The room in the chunk. */
	struct chunk *chunk;
	uint64_t begin;
	uint32_t generation;
	bool has_tsc;
	struct thread_clock clock;

	struct ring_header *ring;
	uint32_t size;
	enum when_full when_full;
	uint64_t head, dropped;
	uint64_t next_check; /* When to check again that the collector is alive. */
	int32_t tid;
	char name[THREAD_NAME_SIZE];
	atomic_bool is_claimed;
};

struct tracer {
	/* Changes with the session, which makes every writer stale. Never 0. */
	_Atomic uint32_t generation;
	/* Both are NULL if the tracer could not start. A child finds the writers zeroed. */
	struct switchboard *board;
	struct tracer_writer *writers;
	_Atomic uint32_t writer_count;
	int board_descriptor;
	ino_t board_inode;
	pid_t pid;
	pthread_key_t thread_exit;
	bool is_child, drains_itself;
	atomic_bool cannot_drain;

	pthread_mutex_t lock;
	char *declarations;
	uint32_t declarations_size;

	/* The session. */
	uint32_t serial;
	struct trace_request request;
	struct process_header *_Atomic process; /* NULL until there is a folder. */
	char folder[FOLDER_SIZE];
	struct ring_header *rings[MAX_RINGS];
	uint64_t next_attempt; /* When to try again to make a ring, after a failure. */
	bool has_warned, has_chosen;
};

extern struct tracer weft_tracer;

/* The calling thread's state, saved so that the program notices nothing of our system calls. */
struct caller_state {
	sigset_t mask;
	int cancel_state, error_number;
};

static inline struct declaration_reader all_declarations(void)
{
	return (struct declaration_reader){
		weft_tracer.declarations, weft_tracer.declarations + weft_tracer.declarations_size
	};
}

/* Skips to the next declaration of the kind @wanted. */
static inline bool next_declaration(struct declaration_reader *all, enum declaration_kind wanted,
				    struct declaration_reader *body)
{
	for (enum declaration_kind kind; weft_declared_next(all, &kind, body);)
		if (kind == wanted)
			return true;
	return false;
}

/* process.c, under the lock. Starts the tracer once, and returns whether it works. */
bool weft_start(void);

/* lock.c. Signals and cancellation are off while the lock is held. */
void weft_lock(struct caller_state *saved);
void weft_unlock(const struct caller_state *saved);

/* session.c, under the lock. Follows the request, and sets the switches. */
void weft_session_update(void);
void weft_session_stop(void);

/* folder.c, under the lock. These return false or NULL with errno set. */
bool weft_folder_publish(void);
struct ring_header *weft_folder_add_ring(uint32_t *size);

/* metadata.c. Writes the TSDL, for all that is declared. */
bool weft_write_metadata(int descriptor, uint32_t namespace);

/* writer.c */
void weft_writers_release(void *unused);
void weft_writers_forget(void);

/* drain.c, for a process that records by itself. */
void weft_drain_start(enum when_full when_full);
/* In a child. */
void weft_drain_forget(void);
/* Drains what is left, also of other processes in @parent that have gone. @process may be NULL. */
void weft_drain_finish(const struct process_header *process, const char *parent);

/* text.c: what snprintf() and stdio would do, if a signal handler could call them. */
struct text_out {
	char *start, *at, *end;
	int descriptor; /* Gets the text whenever it is full; or -1. */
	bool has_failed;
};

#define TEXT_OUT(array, descriptor)                                                                \
	((struct text_out){ array, array, (array) + sizeof(array) - 1, descriptor })

/* Knows %s, %u, %llu and %llx. The text stays terminated. */
__attribute__((format(printf, 2, 3))) void weft_print(struct text_out *out, const char *format,
						      ...);
bool weft_flush(struct text_out *out);
/* "weft-tracer: WHAT PATH: cause", on standard error. @cause is an errno, or 0. */
void weft_warn(const char *what, const char *path, int cause);
/* Writing past RLIMIT_FSIZE would kill the program with SIGXFSZ. */
bool weft_is_within_file_limit(uint64_t size);
bool weft_write_at(int descriptor, const void *data, size_t size, off_t offset);
/* The first line of a small file; "" if it cannot be read. */
char *weft_read_line(const char *path, char *line, size_t size);

#pragma GCC visibility pop
