/* The processes that put their rings into the recorder's inboxes. Nothing of theirs is trusted. */
#pragma once

#include "formats/tracer/consumer.h"
#include "record/kernel/address_spaces.h"
#include "record/programs/classes.h"
#include "record/programs/inbox.h"
#include "record/record.h"

struct member_ring {
	struct member *member;
	struct ring_reader reader;
	size_t mapped_size;

	/* The run that is being merged. */
	struct ring_run run;
	struct buffer events;
	size_t position;
	bool has_gap; /* Before it, which is still to be told. */
	int64_t time; /* Of the gap, or else of the event at @position. */
};

struct member {
	struct inbox *inbox;
	char *name;
	ino_t inode;
	int folder, first_ring;
	struct process_header *header;
	int32_t pid;
	uint32_t namespace; /* 0 if it is ours. */
	int64_t since;
	VECTOR(struct member_ring *) rings;
	VECTOR(const struct own_class *) classes; /* By its own ids. NULL for a spoiled one. */
	uint32_t declarations_read;
	VECTOR(struct code_map) new_code; /* These own their paths. */
	struct space *space;
	bool has_ended, was_named_as_spoiled;
};

struct members {
	const struct record_options *options;
	struct own_classes classes;
	VECTOR(struct inbox *) inboxes;
	VECTOR(struct member *) list;
	int arrivals; /* An inotify descriptor, or -1. */
	uint64_t seen;
};

void members_init(struct members *members, const struct record_options *options);
void members_free(struct members *members);
/* The inbox for the programs of @owner that see @root as theirs. */
MUST_CHECK struct error *members_inbox(struct members *members, const char *root, uid_t owner,
				       const struct inbox **inbox);

/* Finds the processes that have come and gone. */
void members_survey(struct members *members);
/* Forgets those that have ended and been drained. */
void members_sweep(struct members *members, int64_t time);

void member_find_rings(struct members *members, struct member *member);
void member_read_declarations(struct members *members, struct member *member);
/* Warns, once for each. */
void member_is_spoiled(struct members *members, struct member *member, const char *problem);
