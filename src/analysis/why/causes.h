/* A path's time, summed by cause and ranked. */
#pragma once

#include "analysis/why/path.h"

struct path_cause {
	struct blame blame;
	link_t longest; /* Of its segments. */
	int64_t total_ns, longest_ns;
	int64_t uncertain_ns;
	int64_t usual_ns; /* On the path that it was compared with. */
	uint64_t count;
};

/* The causes of one kind in one thread: its waits for a CPU, say, whoever held it. */
struct why_verdict {
	const struct path_cause *chief; /* NULL for an empty path. */
	int64_t total_ns, usual_ns;
};

struct ranking {
	struct path *path;
	VECTOR(struct path_cause) causes; /* The largest first. */
	int64_t by_activity[ACTIVITY_COUNT];
	int64_t uncertain_ns, doubtful_ns;
	bool is_compared;
	bool is_slower; /* It is over a tenth longer than the path that it was compared with. */
};

/* The caller frees ranking.causes. */
void ranking_build(struct ranking *ranking, struct path *path);
/* Threads are matched by name, since another of a pool may have served the usual case. */
void ranking_compare(struct ranking *ranking, const struct ranking *usual);
/* What took the most time; or, if the path is slower than usual, what grew the most. */
struct why_verdict ranking_verdict(const struct ranking *ranking);
