#include "align/guest/search.h"

enum {
	PROBE_SIZE = 96,
	/* A probe is chosen from this many absences on either side of its longest. */
	PROBE_REACH = 512,
	/* The shorter recording is cut into this many parts, and each part gives a probe. */
	PARTS = 6,
	MAX_PIECES = 128 * 1024,
	/* A rival may put events in this many of the probe's absences. */
	RIVAL_MISSES = 3,
	CPUS_TO_TRY = 4,
	KEPT_MATCHES = 64,
	SEARCH_EFFORT = 150 * 1000 * 1000,
};

/* Absences around the host's @time, longest first, each cut down by what drift could move it. */
struct guest_probe {
	int64_t time;
	size_t count;
	struct time_range absences[2 * PROBE_REACH + 1];
};

/* Offsets, and how many of a probe's absences they put an event in. */
struct guest_piece {
	struct time_range offsets;
	unsigned misses;
};

typedef VECTOR(struct guest_piece) piece_list;

struct guest_search {
	struct guest_pairing *pairing;
	const struct guest_cpu *cpu;
	struct guest_probe probe;
	piece_list pieces, spare;
	VECTOR(struct guest_match) matches; /* The best of those that were not refuted. */
	struct guest_match best;
	size_t best_anchor;
};

static int compare_lengths(const void *a, const void *b)
{
	const struct time_range *one = a, *other = b;

	return three_way(range_length(*other), range_length(*one))
		       ?: three_way(one->begin, other->begin);
}

static void make_probe(struct guest_search *search, const span_list *absences, size_t anchor,
		       int64_t reach)
{
	const struct guest_pairing *pairing = search->pairing;
	struct guest_probe *probe = &search->probe;
	size_t end = min(anchor + PROBE_REACH + 1, absences->count);

	probe->time = absences->items[anchor].end;
	probe->count = 0;
	struct time_range near = span_widened(absences->items[anchor], reach);

	for (size_t i = anchor - min(anchor, (size_t)PROBE_REACH); i < end; i++) {
		struct time_range absence = absences->items[i];

		if (!is_usable(pairing, absence) ||
		    range_is_empty(range_intersection(absence, near)))
			continue;
		absence.begin = add_saturating(
			absence.begin,
			drift_in(pairing, subtract_saturating(absence.begin, probe->time)));
		absence.end = subtract_saturating(
			absence.end,
			drift_in(pairing, subtract_saturating(absence.end, probe->time)));
		if (absence.begin < absence.end)
			probe->absences[probe->count++] = absence;
	}
	qsort(probe->absences, probe->count, sizeof(*probe->absences), compare_lengths);
	search->pairing->effort -= (int64_t)probe->count * 8;
	probe->count = min(probe->count, (size_t)PROBE_SIZE);
}

static void keep_piece(piece_list *pieces, struct time_range offsets, unsigned misses,
		       unsigned allowed)
{
	if (!range_is_empty(offsets) && misses <= allowed)
		vector_push(pieces, (struct guest_piece){ offsets, misses });
}

/* Splits a piece by whether its offsets put the absence in a silence. Later silences lie lower. */
static void split_piece(struct guest_search *search, struct guest_piece piece,
			struct time_range absence, unsigned allowed)
{
	const span_list *silences = &search->cpu->silences;
	struct time_range rest = piece.offsets;
	size_t i = vector_count_below(silences, end, subtract_saturating(absence.end, rest.end));

	search->pairing->effort -= 4;
	for (; i < silences->count && !range_is_empty(rest); i++) {
		struct time_range fitting = offsets_fitting(absence, silences->items[i]);

		search->pairing->effort--;
		if (fitting.end < rest.begin)
			break;
		fitting = range_intersection(fitting, rest);
		if (range_is_empty(fitting))
			continue;
		keep_piece(&search->spare,
			   (struct time_range){ add_saturating(fitting.end, 1), rest.end },
			   piece.misses + 1, allowed);
		keep_piece(&search->spare, fitting, piece.misses, allowed);
		rest.end = subtract_saturating(fitting.begin, 1);
	}
	keep_piece(&search->spare, rest, piece.misses + 1, allowed);
}

/* Leaves the offsets that miss at most @allowed times. Returns false if they are too many. */
static bool sift(struct guest_search *search, struct time_range offsets, unsigned allowed)
{
	search->pieces.count = 0;
	keep_piece(&search->pieces, offsets, 0, 0);
	for (size_t i = 0; i < search->probe.count && search->pieces.count; i++) {
		piece_list old = search->pieces;

		search->spare.count = 0;
		vector_for_each(piece, &old) {
			split_piece(search, *piece, search->probe.absences[i], allowed);
			if (search->spare.count > MAX_PIECES || search->pairing->effort <= 0)
				return false;
		}
		search->pieces = search->spare;
		search->spare = old;
	}
	return true;
}

static int64_t distance(const struct guest_pairing *pairing, struct guess a, struct guess b)
{
	struct time_range both = range_intersection(guess_at(pairing, a, b.time), b.offsets);

	return range_is_empty(both) ? subtract_saturating(both.begin, both.end) : 0;
}

static bool are_one_offset(const struct guest_pairing *pairing, const struct guest_match *best,
			   const struct guest_match *other)
{
	return distance(pairing, best->guess, other->guess) <= match_blur(best);
}

static bool is_better(const struct guest_match *a, const struct guest_match *b)
{
	return a->witnesses * (b->violations + 8) > b->witnesses * (a->violations + 8);
}

static void keep_match(struct guest_search *search, const struct guest_match *match, size_t anchor)
{
	struct guest_match *worst = search->matches.items;

	if (is_better(match, &search->best)) {
		search->best = *match;
		search->best_anchor = anchor;
	}
	if (search->matches.count < KEPT_MATCHES) {
		vector_push(&search->matches, *match);
		return;
	}
	vector_for_each(other, &search->matches)
		if (other->witnesses < worst->witnesses)
			worst = other;
	if (match->witnesses > worst->witnesses)
		*worst = *match;
}

static bool repeats_best(const struct guest_search *search, const struct guest_match *match)
{
	const struct guest_match *best = &search->best;

	return best->thread == match->thread && best->witnesses >= ENOUGH_WITNESSES &&
	       are_one_offset(search->pairing, best, match);
}

static void follow_pieces(struct guest_search *search, struct vcpu_thread *thread, size_t anchor)
{
	vector_for_each(piece, &search->pieces) {
		struct guest_match match = { search->cpu,
					     thread,
					     { search->probe.time, piece->offsets } };

		if (repeats_best(search, &match))
			continue;
		match_follow(search->pairing, &match);
		if (!match.is_refuted && match.witnesses)
			keep_match(search, &match, anchor);
	}
}

static int64_t part_length(const struct guest_search *search, const struct vcpu_thread *thread)
{
	return min(range_length(search->cpu->range), range_length(thread->known)) / PARTS + 1;
}

/* Tries the offsets that put the anchor among the CPU's events, in halves if they are too many. */
static void try_offsets(struct guest_search *search, struct vcpu_thread *thread, size_t anchor,
			struct time_range offsets, unsigned allowed)
{
	int64_t middle = offsets.begin + range_length(offsets) / 2;

	if (sift(search, offsets, allowed)) {
		follow_pieces(search, thread, anchor);
	} else if (search->pairing->effort > 0) {
		try_offsets(search, thread, anchor, (struct time_range){ offsets.begin, middle },
			    allowed);
		try_offsets(search, thread, anchor, (struct time_range){ middle + 1, offsets.end },
			    allowed);
	}
}

static void try_anchor(struct guest_search *search, struct vcpu_thread *thread, size_t anchor,
		       unsigned allowed)
{
	struct time_range events = search->cpu->range;

	make_probe(search, &thread->absences, anchor, 2 * part_length(search, thread));
	try_offsets(search, thread, anchor,
		    (struct time_range){ subtract_saturating(search->probe.time, events.end),
					 subtract_saturating(search->probe.time, events.begin) },
		    allowed);
}

static void try_thread(struct guest_search *search, struct vcpu_thread *thread)
{
	const struct time_range *absences = thread->absences.items;
	size_t count = thread->absences.count;

	for (size_t first = 0, i = 0; first < count && search->pairing->effort > 0; first = i) {
		int64_t end = add_saturating(absences[first].end, part_length(search, thread));
		size_t longest = first;

		for (; i < count && absences[i].end <= end; i++)
			if (range_length(absences[i]) > range_length(absences[longest]))
				longest = i;
		if (is_usable(search->pairing, absences[longest]))
			try_anchor(search, thread, longest, 0);
	}
}

static struct guest_finding judge(const struct guest_search *search)
{
	const struct guest_match *best = &search->best;

	if (search->pairing->effort <= 0)
		return (struct guest_finding){ VERDICT_RIVAL, *best };
	if (!best->witnesses || (best->violations && !is_convincing(best)))
		return (struct guest_finding){ VERDICT_NO_FIT, *best };
	if (!is_convincing(best))
		return (struct guest_finding){ VERDICT_THIN, *best };
	vector_for_each(rival, &search->matches)
		if (rival->witnesses >= best->witnesses / 2 &&
		    !are_one_offset(search->pairing, best, rival))
			return (struct guest_finding){ VERDICT_RIVAL, *best,
						       distance(search->pairing, best->guess,
								rival->guess) };
	return (struct guest_finding){ VERDICT_FOUND, *best };
}

static struct guest_finding search_cpu(struct guest_pairing *pairing, const struct guest_cpu *cpu)
{
	AUTO_FREE struct guest_search *search = xcalloc(1, sizeof(*search));

	search->pairing = pairing;
	search->cpu = cpu;
	pairing->effort = SEARCH_EFFORT;
	vector_for_each(thread, &pairing->host->threads)
		try_thread(search, *thread);
	/* Among many offsets that nearly fit, one may fit by luck. */
	if (judge(search).verdict == VERDICT_FOUND)
		try_anchor(search, search->best.thread, search->best_anchor, RIVAL_MISSES);
	struct guest_finding finding = judge(search);

	vector_free(&search->pieces);
	vector_free(&search->spare);
	vector_free(&search->matches);
	return finding;
}

static int compare_silence_counts(const void *a, const void *b)
{
	const struct guest_cpu *one = *(const void *const *)a, *other = *(const void *const *)b;

	return three_way(other->silences.count, one->silences.count) ?: three_way(one, other);
}

struct guest_finding search_offset(struct guest_pairing *pairing)
{
	AUTO_VECTOR(const struct guest_cpu *) cpus = { 0 };
	struct guest_finding best = { VERDICT_NO_FIT };

	vector_for_each(cpu, &pairing->guest->cpus)
		if (cpu->events)
			vector_push(&cpus, cpu);
	vector_sort(&cpus, compare_silence_counts);
	for (size_t i = 0; i < min(cpus.count, (size_t)CPUS_TO_TRY); i++) {
		struct guest_finding finding = search_cpu(pairing, cpus.items[i]);

		if (finding.verdict > best.verdict)
			best = finding;
		if (best.verdict == VERDICT_FOUND)
			break;
	}
	return best;
}
