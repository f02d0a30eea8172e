/* Following a guess at the offset through the surveys, from one absence to the next. */
#pragma once

#include "align/guest/silences.h"

struct guest_pairing {
	struct host_absences *host;
	struct guest_halts *guest;
	double max_drift;
	int64_t effort; /* Steps that are left, so that no input makes the search endless. */
};

/* At the host's @time, the host's clock is ahead of the guest's by one of @offsets. */
struct guess {
	int64_t time;
	struct time_range offsets;
};

struct guest_match {
	const struct guest_cpu *cpu;
	struct vcpu_thread *thread;
	struct guess guess;    /* Where it began. */
	struct guess earliest; /* As far back as it led. */
	uint64_t witnesses;    /* Silences that the thread's absences go far to explain. */
	uint64_t violations;   /* Absences with events in them. */
	uint64_t witness_bits; /* The sum of the logarithms of the witnesses' lengths. */
	bool is_refuted;       /* It was given up. */
};

/* How far the offset can move in @duration. */
static inline int64_t drift_in(const struct guest_pairing *pairing, int64_t duration)
{
	return (int64_t)(pairing->max_drift * __builtin_fabs((double)duration)) + (duration != 0);
}

static inline struct time_range span_widened(struct time_range range, int64_t by)
{
	return (struct time_range){ subtract_saturating(range.begin, by),
				    add_saturating(range.end, by) };
}

/* What @guess still says at another time. */
static inline struct time_range guess_at(const struct guest_pairing *pairing, struct guess guess,
					 int64_t time)
{
	return span_widened(guess.offsets,
			    drift_in(pairing, subtract_saturating(time, guess.time)));
}

/* The offsets that put @absence inside @silence. */
static inline struct time_range offsets_fitting(struct time_range absence,
						struct time_range silence)
{
	return (struct time_range){
		silence.end == TIME_MAX ? TIME_MIN : subtract_saturating(absence.end, silence.end),
		silence.begin == TIME_MIN ? TIME_MAX
					  : subtract_saturating(absence.begin, silence.begin),
	};
}

/* The survey may have dropped the silence around a shorter absence. */
static inline bool is_usable(const struct guest_pairing *pairing, struct time_range absence)
{
	int64_t shortest = pairing->guest->shortest;

	return range_length(absence) > add_saturating(shortest, drift_in(pairing, shortest));
}

/* Offsets closer than this put the same absences in the same silences, and so are no rivals. */
static inline int64_t match_blur(const struct guest_match *match)
{
	return match->witnesses ? (1LL << match->witness_bits / match->witnesses) / 2 : 0;
}

/* Fills in the rest of a match, from its CPU, thread and guess. */
void match_follow(struct guest_pairing *pairing, struct guest_match *match);

/* Finds the thread of each guest CPU, given a guess that is right. Returns the best match. */
struct guest_match assign_threads(struct guest_pairing *pairing, struct guess guess);
