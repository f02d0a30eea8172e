/*
 * When snapshots are taken.
 *
 * A forked process writes each one from its copy of the flight memory, while recording goes on.
 */
#pragma once

#include <signal.h>

#include "record/common/options.h"
#include "record/flight/control.h"
#include "record/flight/snapshot_dir.h"

/* Triggers that come before a snapshot is taken share it, and the longest gives the reason. */
struct snapshot {
	struct trigger trigger; /* Owns its reason, which is NULL if there is no snapshot. */
	char label[LABEL_SIZE];
	bool is_demanded; /* Asked for directly, so the minimum interval does not apply. */
	int64_t due;
	uint64_t position; /* Of the flight memory's head, at the trigger. */
	VECTOR(int) clients;
	char *path;
	pid_t writer;
};

struct snapshots {
	const struct record_options *options;
	struct flight_buffer *flight;
	struct packer *packer;
	const struct journal *journal;
	const sigset_t *mask; /* For the program of --exec. */
	/* The rest starts as zero. */
	char *folder;
	struct control_socket control;
	struct snapshot pending, writing;
	int64_t quiet_until, next_scheduled;
	int64_t worst; /* The longest trigger that was saved. */
	pid_t last_writer;
	VECTOR(pid_t) hooks;
	uint64_t saved, failed, passed_over;
};

/* Call snapshots_free() even if this fails. */
MUST_CHECK struct error *snapshots_open(struct snapshots *snapshots);
void snapshots_free(struct snapshots *snapshots);

/* A watch_callback. */
void snapshots_offer(void *snapshots, const char *label, const struct trigger *trigger, int32_t pid,
		     bool is_repeat);
/* Asks for a snapshot of this instant. */
void snapshots_demand(struct snapshots *snapshots, const char *label, const char *reason,
		      int32_t tid);
/* For when the control socket is readable. */
void snapshots_serve(struct snapshots *snapshots);
/* Called between rounds. The buffer holds all events up to @time, which is TIME_MAX at the end. */
void snapshots_advance(struct snapshots *snapshots, int64_t time);
bool snapshots_are_done(const struct snapshots *snapshots);
