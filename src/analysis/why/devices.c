#include "analysis/why/devices.h"

#include "model/packets.h"

/* The size of a hash table. A segment whose slot is reused before it arrives is not followed. */
enum {
	MAX_IN_FLIGHT = 1 << 16
};

struct in_flight {
	uint64_t key;
	struct packet_origin origin;
};

struct cpu_devices {
	int64_t completed;
	uint32_t disk;
	enum {
		NO_ARRIVAL,
		ARRIVED,
		DELIVERED, /* It has woken a thread, and may wake more. */
	} progress;
	struct packet_origin arrival;
};

void devices_init(struct devices *devices, const struct timeline *timeline, bool *wanted)
{
	devices->directions = arena_new(&devices->arena, uint8_t, timeline->slots.count);
	for (size_t slot = 0; slot < timeline->slots.count; slot++) {
		devices->directions[slot] = packet_direction(timeline->slots.items[slot].class);
		if (devices->directions[slot] == NOT_A_PACKET)
			continue;
		wanted[slot] = true;
		devices->sent = devices->sent ?: xcalloc(MAX_IN_FLIGHT, sizeof(*devices->sent));
	}
}

static struct cpu_devices *find_cpu(struct devices *devices, const struct moment *now)
{
	int32_t number = (uint32_t)now->event->cpu < MAX_CPUS ? now->event->cpu : NO_ID;
	uint64_t key = (uint64_t)now->trace->machine->index << 32 | (uint32_t)number;
	struct cpu_devices *cpu = map_get(&devices->cpus, key);

	if (!cpu) {
		cpu = arena_new(&devices->arena, struct cpu_devices, 1);
		cpu->completed = TIME_MIN;
		map_put(&devices->cpus, key, cpu);
	}
	return cpu;
}

static void note_departure(struct devices *devices, const struct moment *now,
			   const struct thread *thread)
{
	bool is_own = thread && !thread->is_idle && !(thread->cpu && thread->cpu->depth);
	uint64_t key;

	if (packet_segment_key(now->event, &key))
		devices->sent[key % MAX_IN_FLIGHT] = (struct in_flight){
			key, { now->time, now->trace, is_own ? thread->serial : 0 }
		};
}

/* Packets may arrive in a batch. If their senders differ, a wake-up cannot be tied to one. */
static void note_arrival(struct devices *devices, const struct moment *now)
{
	struct cpu_devices *cpu = find_cpu(devices, now);
	struct packet_origin origin = { 0 };
	uint64_t key;

	if (packet_segment_key(now->event, &key) && devices->sent[key % MAX_IN_FLIGHT].key == key)
		origin = devices->sent[key % MAX_IN_FLIGHT].origin;
	if (cpu->progress == ARRIVED && cpu->arrival.trace != origin.trace)
		origin.trace = NULL;
	if (cpu->progress == ARRIVED && cpu->arrival.serial && !origin.serial && origin.trace)
		return; /* A bare acknowledgement, after the data. */
	if (cpu->progress == ARRIVED && cpu->arrival.serial && cpu->arrival.serial != origin.serial)
		origin.trace = NULL;
	cpu->arrival = origin;
	cpu->progress = ARRIVED;
}

void devices_feed(struct devices *devices, const struct moment *now, const struct binding *binding,
		  const struct thread *thread)
{
	if (binding->kind == KIND_BLOCK_COMPLETE) {
		struct cpu_devices *cpu = find_cpu(devices, now);

		cpu->completed = now->time;
		cpu->disk = operand_or(binding, now->event, OPERAND_DEVICE, 0);
	}
	if (likely(!devices->sent))
		return;
	if (binding->kind == KIND_SOFTIRQ_ENTRY || event_is_gap(now->event))
		find_cpu(devices, now)->progress = NO_ARRIVAL;
	else if (devices->directions[now->event->class->slot] == PACKET_SENT)
		note_departure(devices, now, thread);
	else if (devices->directions[now->event->class->slot] == PACKET_RECEIVED)
		note_arrival(devices, now);
}

bool devices_find_disk(struct devices *devices, const struct moment *now, int64_t since,
		       uint32_t *device)
{
	const struct cpu_devices *cpu = find_cpu(devices, now);

	*device = cpu->disk;
	return cpu->completed > since;
}

struct packet_origin devices_find_origin(struct devices *devices, const struct moment *now)
{
	struct cpu_devices *cpu = find_cpu(devices, now);

	if (cpu->progress == NO_ARRIVAL)
		return (struct packet_origin){ 0 };
	cpu->progress = DELIVERED;
	return cpu->arrival;
}

void devices_free(struct devices *devices)
{
	free(devices->sent);
	map_free(&devices->cpus);
	arena_free(&devices->arena);
}
