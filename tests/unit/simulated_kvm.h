/* A KVM host and its guests, simulated at the speeds of real hardware, as sources in memory. */
#pragma once

#include <math.h>

#include "align/align.h"
#include "unit.h"

enum {
	MAX_GUESTS = 3,
	MAX_VCPUS = 8,
	RECORDS_PER_SEEK = 4096,
};

struct scenario {
	uint64_t seed;
	unsigned guests, vcpus;
	int64_t duration;
	int64_t halt;	      /* The mean length of one. */
	double drift;	      /* The most that a guest's clock has. */
	int64_t drift_period; /* Over which the drift swings both ways; 0 if it is steady. */
	unsigned losses;      /* In the host's recording, and again in each guest's. */
	struct time_range host_part, guest_part; /* What each records, in percent; all if zero. */
	bool has_wrapped;  /* vCPUs move between two CPUs, one of which is recorded from half time.
			    */
	bool is_periodic;  /* Nothing happens but a timer's tick. */
	bool is_other_run; /* The guests' recordings are not of this host's run. */
};

enum class_index {
	CLASS_ENTRY,
	CLASS_EXIT,
	CLASS_WORK,
	CLASS_LOSS,
};

struct record {
	int64_t time;
	struct gap gap; /* It serves as every other payload too. */
	enum class_index class;
	int32_t tid;
};

struct memory_source {
	struct source source;
	const struct event_class *classes[CLASS_LOSS + 1];
	VECTOR(struct record) cpus[MAX_GUESTS * MAX_VCPUS];
	struct time_range recorded;
	VECTOR(struct time_range) lost;
};

struct memory_cursor {
	struct cursor cursor;
	const struct memory_source *source;
	uint32_t cpu;
	size_t next;
};

static bool read_memory(struct cursor *base, struct batch *batch)
{
	struct memory_cursor *cursor = container_of(base, struct memory_cursor, cursor);
	const struct memory_source *source = cursor->source;
	size_t count = source->cpus[cursor->cpu].count;

	for (; cursor->next < count && !batch_is_full(batch); cursor->next++) {
		const struct record *record = &source->cpus[cursor->cpu].items[cursor->next];

		if (record->class == CLASS_LOSS)
			batch_add_loss(batch, &source->source, cursor->cpu, record->time,
				       record->gap);
		else
			batch_add(batch, source->classes[record->class], record->time, cursor->cpu,
				  &record->gap, sizeof(record->gap))
				->tid = record->tid;
	}
	return cursor->next < count;
}

static void close_memory(struct cursor *cursor)
{
	free(cursor);
}

static struct cursor *open_memory(const struct source *base, const struct cursor_request *request)
{
	const struct memory_source *source = container_of(base, struct memory_source, source);
	const typeof(source->cpus[0]) *records = &source->cpus[request->stream];
	size_t below = vector_count_below(records, time, request->begin);
	size_t next = below ? (below - 1) / RECORDS_PER_SEEK * RECORDS_PER_SEEK : 0;
	struct memory_cursor *cursor = xmalloc(sizeof(*cursor));

	*cursor = (struct memory_cursor){ { read_memory, close_memory,
					    next ? records->items[next].time : TIME_MIN },
					  source,
					  request->stream,
					  next };
	return &cursor->cursor;
}

static void release_memory(struct source *base)
{
	struct memory_source *source = container_of(base, struct memory_source, source);

	for (size_t cpu = 0; cpu < ARRAY_SIZE(source->cpus); cpu++)
		vector_free(&source->cpus[cpu]);
	vector_free(&source->lost);
}

static double uniform(uint64_t *seed)
{
	uint64_t bits = *seed += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (double)((bits ^ bits >> 31) >> 11) / 0x1p53;
}

static int64_t exponential(uint64_t *seed, int64_t mean)
{
	return (int64_t)(-log1p(-uniform(seed)) * (double)mean);
}

/* Every machine has the same host name, as clones of one image do. */
static struct memory_source *create_memory(const struct scenario *scenario, const char *path,
					   uint32_t cpus, struct time_range part, uint64_t *seed)
{
	static const struct field reason = { INTEGER_FIELD("exit_reason", FIELD_UNSIGNED, 0, 4) };
	static const struct field payload = { .kind = FIELD_STRUCT,
					      .size = sizeof(struct gap),
					      .member_count = 1,
					      .members = &reason };
	static const char *const names[] = { "kvm_entry", "kvm_exit", "work" };
	struct memory_source *memory = source_create(sizeof(*memory), "simulated", path);
	struct source *source = &memory->source;

	source->open_cursor = open_memory;
	source->release = release_memory;
	source->stream_count = cpus;
	source->machine = "debian";
	source->clock.kind = CLOCK_KIND_MONOTONIC;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct event_class *class = source_add_class(source, names[i], ROLE_EVENT, i);

		class->scopes[SCOPE_PAYLOAD] = &payload;
		memory->classes[i] = class;
	}
	memory->recorded = (struct time_range){ scenario->duration / 100 * part.begin,
						scenario->duration / 100 * (part.end ?: 100) };
	for (unsigned i = 0; i < scenario->losses; i++) {
		int64_t begin = (int64_t)(uniform(seed) * (double)scenario->duration);

		vector_push(&memory->lost,
			    (struct time_range){ begin, begin + scenario->duration / 500 });
	}
	return memory;
}

/* What the guest's clock reads at the host's @time. */
static int64_t guest_time(const struct scenario *scenario, unsigned guest, int64_t time)
{
	double drift = scenario->drift * (guest == 1 ? -1 : guest == 2 ? 0.3 : 1);
	double period = (double)scenario->drift_period / (2 * M_PI);
	double gained = period ? period * sin((double)time / period + guest) : (double)time;

	return time + (int64_t)(guest + 1) * 7654321987 + llround(drift * gained);
}

/* The host's threads are not in the order of the guests' CPUs. */
static int32_t vcpu_tid(unsigned guest, unsigned vcpu)
{
	return (int32_t)(1000 + (vcpu * 5 + 3) % MAX_VCPUS * MAX_GUESTS + guest);
}

struct recorder {
	const struct scenario *scenario;
	struct memory_source *source; /* NULL for none. */
	unsigned cpu;
	int guest; /* -1 for the host. */
	int32_t tid;
};

static void record(const struct recorder *recorder, enum class_index class, int64_t time)
{
	struct memory_source *source = recorder->source;

	if (!source || time < source->recorded.begin || time > source->recorded.end)
		return;
	typeof(source->cpus[0]) *records = &source->cpus[recorder->cpu];
	int64_t own =
		recorder->guest < 0 ? time : guest_time(recorder->scenario, recorder->guest, time);
	bool follows_loss = records->count && vector_last(records)->class == CLASS_LOSS;

	if (follows_loss)
		vector_last(records)->gap.end = own;
	vector_for_each(lost, &source->lost) {
		if (time < lost->begin || time > lost->end)
			continue;
		if (records->count && !follows_loss)
			vector_push(
				records,
				(struct record){ vector_last(records)->time, { own }, CLASS_LOSS });
		return;
	}
	vector_push(records, (struct record){ own, { 0 }, class, recorder->tid });
}

/* Bursts of work, broken by exits of a microsecond, with halts between them. */
static void run_vcpu(const struct recorder *home, const struct recorder *guest, uint64_t seed)
{
	const struct scenario *scenario = home->scenario;
	struct recorder away = *home;

	away.cpu += scenario->guests * scenario->vcpus;

	for (int64_t now = exponential(&seed, scenario->halt); now < scenario->duration;) {
		const struct recorder *host =
			scenario->has_wrapped && uniform(&seed) < 0.5 ? &away : home;
		int64_t woken = now;

		away.source = now > scenario->duration / 2 ? home->source : NULL;

		record(host, CLASS_ENTRY, now);
		record(guest, CLASS_WORK, now += 1000 + exponential(&seed, 2000));
		while (!scenario->is_periodic && uniform(&seed) < 0.85) {
			now += 200 + exponential(&seed, 30000);
			if (uniform(&seed) < 0.3) {
				record(host, CLASS_EXIT, now);
				record(host, CLASS_ENTRY, now += 1000);
			} else {
				record(guest, CLASS_WORK, now);
			}
		}
		record(guest, CLASS_WORK, now += 500 + exponential(&seed, 5000));
		record(host, CLASS_EXIT, now += 1000 + exponential(&seed, 2000));
		now = scenario->is_periodic ? woken + scenario->halt
					    : now + 2000 + exponential(&seed, scenario->halt);
	}
}

/* The host comes first. */
static source_list simulate(const struct scenario *scenario)
{
	static const char *const paths[MAX_GUESTS] = { "web.dat", "db.dat", "cache.dat" };
	uint64_t seed = scenario->seed << 32;
	struct memory_source *host = create_memory(
		scenario, "host.dat", (scenario->guests * scenario->vcpus) << scenario->has_wrapped,
		scenario->host_part, &seed);
	source_list sources = { 0 };

	vector_push(&sources, &host->source);
	for (unsigned g = 0; g < scenario->guests && g < ARRAY_SIZE(paths); g++) {
		struct memory_source *guest = create_memory(scenario, paths[g], scenario->vcpus,
							    scenario->guest_part, &seed);

		vector_push(&sources, &guest->source);
		for (unsigned v = 0; v < scenario->vcpus; v++) {
			struct recorder outside = { scenario, host, g * scenario->vcpus + v, -1,
						    vcpu_tid(g, v) };
			struct recorder inside = { scenario, guest, v, (int)g, 1000 };
			struct recorder nobody = { scenario };

			run_vcpu(&outside, scenario->is_other_run ? &nobody : &inside,
				 (uint64_t)(uniform(&seed) * 0x1p63));
			if (scenario->is_other_run)
				run_vcpu(&nobody, &inside, (uint64_t)(uniform(&seed) * 0x1p63));
		}
	}
	return sources;
}
