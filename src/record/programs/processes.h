/* The processes that put their rings into the recorder's inboxes. Nothing of theirs is trusted. */
#pragma once

#include "formats/tracer/consumer.h"
#include "record/common/options.h"
#include "record/kernel/address_spaces.h"
#include "record/programs/classes.h"
#include "record/programs/inbox.h"

struct process_ring {
	struct traced_process *process;
	struct ring_reader reader;
	size_t mapped_size;

	/* The run that is being merged. */
	struct ring_run run;
	struct buffer events;
	size_t position;
	bool has_gap; /* A gap before the run has yet to be reported. */
	int64_t time; /* Of the gap, or else of the event at @position. */
};

struct traced_process {
	struct inbox *inbox;
	char *name;
	ino_t inode;
	int folder, first_ring;
	struct process_header *header;
	int32_t pid;
	uint32_t namespace; /* 0 if it is ours. */
	int64_t since;
	VECTOR(struct process_ring *) rings;
	/* By the process's event ids. NULL for a corrupt declaration. */
	VECTOR(const struct program_class *) classes;
	uint32_t declarations_read;
	VECTOR(struct code_map) new_code; /* These own their paths. */
	struct address_space *space;
	bool has_ended, was_reported_corrupt;
};

struct traced_processes {
	const struct record_options *options;
	struct program_classes classes;
	VECTOR(struct inbox *) inboxes;
	VECTOR(struct traced_process *) list;
	int arrivals; /* An inotify descriptor, or -1. */
	uint64_t seen;
};

void processes_init(struct traced_processes *processes, const struct record_options *options);
void processes_free(struct traced_processes *processes);
/* The inbox for the programs of @owner that see @root as theirs. */
MUST_CHECK struct error *processes_get_inbox(struct traced_processes *processes, const char *root,
					     uid_t owner, const struct inbox **inbox);

/* Finds the processes that have come and gone. */
void processes_scan(struct traced_processes *processes);
/* Forgets those that have ended and been drained. */
void processes_prune(struct traced_processes *processes, int64_t time);

void process_find_rings(struct traced_processes *processes, struct traced_process *process);
void process_read_declarations(struct traced_processes *processes, struct traced_process *process);
/* Warns only once for each process. */
void process_warn_corrupt(struct traced_processes *processes, struct traced_process *process,
			  const char *problem);
