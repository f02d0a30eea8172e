/* Puts every source of a timeline on its clock, and says which machine each comes from. */
#pragma once

#include "model/vocabulary.h"

/* As the user typed them. */
struct align_options {
	string_list rates;    /* --hz [SOURCE=]RATE */
	string_list offsets;  /* --offset SOURCE=DURATION */
	string_list orders;   /* --order 'A.f < B.g' */
	string_list machines; /* --machine-of SOURCE=NAME */
};

/* Fills in each trace's rate, map, machine and alignment. Fails if a source cannot be related. */
MUST_CHECK struct error *align_timeline(struct timeline *timeline,
					const struct vocabulary *vocabulary,
					const struct align_options *options);
/*
 * The same for the newest trace of a live timeline, by the methods that need no events: "offset",
 * "clock" and "wall".
 */
MUST_CHECK struct error *align_live_trace(struct timeline *timeline, struct trace *trace,
					  const struct align_options *options);
/* The VALUE of the last SOURCE=VALUE that names @path, or else the last plain VALUE; or NULL. */
const char *find_source_setting(const string_list *settings, const char *path, bool accepts_plain);
