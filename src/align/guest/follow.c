#include "align/guest/follow.h"

enum {
	/* A match is given up after this many violations, and one more for so many witnesses. */
	FREE_VIOLATIONS = 4,
	WITNESSES_PER_VIOLATION = 32,
	/* A witness is a silence of which absences fill at least one part in this many. */
	WITNESS_FILL = 4,
	/* With fewer witnesses, a CPU goes to a thread only if their numbers agree. */
	WITNESSES_FOR_THREAD = 4,
};

typedef VECTOR(struct guest_match) match_list;

struct guest_walk {
	struct guest_pairing *pairing;
	struct guest_match *match;
	struct guess guess;
	const struct time_range *silence; /* That held the last absence. */
	int64_t unfilled;		  /* What it takes to make that one a witness. */
};

static void count_witness(struct guest_walk *walk, const struct time_range *silence,
			  struct time_range absence)
{
	if (silence != walk->silence) {
		walk->silence = silence;
		walk->unfilled = range_length(*silence) / WITNESS_FILL + 1;
	}
	if (walk->unfilled <= 0 || silence->begin == TIME_MIN || silence->end == TIME_MAX)
		return;
	walk->unfilled -= range_length(absence);
	if (walk->unfilled > 0)
		return;
	walk->match->witnesses++;
	walk->match->witness_bits += 63 - __builtin_clzll(range_length(*silence));
}

/* Narrows the guess to the hull of the offsets that put the absence in some silence. */
static void take_absence(struct guest_walk *walk, struct time_range absence)
{
	struct guest_pairing *pairing = walk->pairing;
	const span_list *silences = &walk->match->cpu->silences;
	int64_t length = range_length(absence), time = absence.begin + length / 2;
	struct time_range offsets = guess_at(pairing, walk->guess, time), hull = EMPTY_RANGE;
	struct time_range core = span_widened(absence, -drift_in(pairing, length / 2));
	size_t first =
		vector_count_below(silences, end, subtract_saturating(core.end, offsets.end));
	const struct time_range *holder = NULL;
	unsigned holders = 0;

	for (size_t i = first; i < silences->count && pairing->effort-- > 0; i++) {
		struct time_range fitting = offsets_fitting(core, silences->items[i]);

		if (fitting.end < offsets.begin)
			break;
		fitting = range_intersection(fitting, offsets);
		if (range_is_empty(fitting))
			continue;
		hull = range_union(hull, fitting);
		holder = &silences->items[i];
		holders++;
	}
	if (!holders) {
		walk->match->violations++;
		return;
	}
	walk->guess = (struct guess){ time, hull };
	if (holders == 1 && range_length(hull) <= range_length(*holder))
		count_witness(walk, holder, absence);
}

/* Whether the walk has left the CPU's events behind. */
static bool is_past_guest(const struct guest_walk *walk, int direction)
{
	struct time_range events = walk->match->cpu->range;
	struct guess guess = walk->guess;

	return direction > 0 ? subtract_saturating(guess.time, guess.offsets.end) > events.end
			     : subtract_saturating(guess.time, guess.offsets.begin) < events.begin;
}

static void step(struct guest_walk *walk, size_t *index, int direction)
{
	const span_list *absences = &walk->match->thread->absences;

	walk->pairing->effort--;
	if (is_usable(walk->pairing, absences->items[*index]))
		take_absence(walk, absences->items[*index]);
	*index = is_past_guest(walk, direction) ? SIZE_MAX : *index + direction;
}

/* Both ways in turn, so that a wrong guess meets its nearest refutation. */
void match_follow(struct guest_pairing *pairing, struct guest_match *match)
{
	const span_list *absences = &match->thread->absences;
	size_t later = vector_count_below(absences, end, match->guess.time), earlier = later - 1;
	struct guest_walk forward = { pairing, match, match->guess }, backward = forward;

	while ((later < absences->count || earlier < absences->count) && !match->is_refuted) {
		if (later < absences->count)
			step(&forward, &later, 1);
		if (earlier < absences->count)
			step(&backward, &earlier, -1);
		match->is_refuted =
			pairing->effort <= 0 ||
			match->violations >
				FREE_VIOLATIONS + match->witnesses / WITNESSES_PER_VIOLATION;
	}
	match->earliest = backward.guess;
}

/*
 * The CPU that a thread's name or id stands for, or NO_ID. Ids rise with the CPUs' numbers, but a
 * hole among them may also be a vCPU that never ran. So a rank counts only below the first hole, or
 * if there is an id for every CPU.
 */
static int32_t expected_cpu(const struct guest_halts *guest, const struct vcpu_thread *thread)
{
	size_t cpus = max(guest->cpus.count, (size_t)guest->node->source->cpu_count);

	if (thread->named_cpu != NO_ID || thread->kvm_id == NO_ID)
		return thread->named_cpu;
	return (int32_t)thread->rank == thread->kvm_id || thread->ids == cpus
		       ? (int32_t)thread->rank
		       : NO_ID;
}

static bool numbers_agree(const struct guest_halts *guest, const struct guest_match *match)
{
	return expected_cpu(guest, match->thread) == match->cpu - guest->cpus.items;
}

static int64_t merit(const struct guest_halts *guest, const struct guest_match *match)
{
	return 2 * (int64_t)match->witnesses -
	       2 * (int64_t)match->violations * WITNESSES_PER_VIOLATION / 4 +
	       numbers_agree(guest, match);
}

static bool is_taken(const struct guest_halts *guest, const struct vcpu_thread *thread)
{
	vector_for_each(cpu, &guest->cpus)
		if (cpu->thread == thread)
			return true;
	return false;
}

static bool may_assign(const struct guest_halts *guest, const struct guest_match *match,
		       const struct guest_match *best)
{
	int32_t vm = best->thread ? best->thread->pid : NO_ID;

	if (match->cpu->thread || is_taken(guest, match->thread) ||
	    (vm != NO_ID && match->thread->pid != NO_ID && match->thread->pid != vm))
		return false;
	if (match->witnesses >= WITNESSES_FOR_THREAD)
		return merit(guest, match) > 0;
	return !match->violations && numbers_agree(guest, match) &&
	       ((vm != NO_ID && match->thread->pid == vm) || match->witnesses);
}

/* Whether the evidence is as good for another thread on that CPU, or another CPU on that thread. */
static bool is_tied(const struct guest_halts *guest, const match_list *matches,
		    const struct guest_match *match, const struct guest_match *best)
{
	vector_for_each(rival, matches)
		if ((rival->cpu == match->cpu) != (rival->thread == match->thread) &&
		    merit(guest, rival) >= merit(guest, match) && may_assign(guest, rival, best))
			return true;
	return false;
}

static int compare_merits(const void *a, const void *b, void *guest)
{
	const struct guest_match *one = a, *other = b;

	return three_way(merit(guest, other), merit(guest, one))
		       ?: three_way(one->cpu, other->cpu)
		       ?: three_way(one->thread->tid, other->thread->tid);
}

struct guest_match assign_threads(struct guest_pairing *pairing, struct guess guess)
{
	struct guest_halts *guest = pairing->guest;
	AUTO_FREE match_list matches = { 0 };
	struct guest_match best = { 0 };

	vector_for_each(cpu, &guest->cpus) {
		cpu->thread = NULL;
		if (!cpu->events)
			continue;
		vector_for_each(thread, &pairing->host->threads) {
			struct guest_match match = { cpu, *thread, guess };

			match_follow(pairing, &match);
			if (!match.is_refuted && (match.witnesses || numbers_agree(guest, &match)))
				vector_push(&matches, match);
		}
	}
	if (matches.count)
		qsort_r(matches.items, matches.count, sizeof(*matches.items), compare_merits,
			guest);
	vector_for_each(match, &matches) {
		if (!may_assign(guest, match, &best) || is_tied(guest, &matches, match, &best))
			continue;
		guest->cpus.items[match->cpu - guest->cpus.items].thread = match->thread;
		if (!best.thread)
			best = *match;
	}
	return best;
}
