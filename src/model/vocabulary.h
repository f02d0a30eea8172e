/*
 * The vocabulary: what an event means, whichever tracer named it.
 *
 * Each event class is looked up once. It gets a term, and the fields that hold the term's operands.
 * The model and the analyses are written against those, and so know no format.
 */
#pragma once

#include "timeline/timeline.h"

/* Events that belong together. A machine's come from one source at a time. */
enum family {
	FAMILY_SCHEDULER,
	FAMILY_SYSCALLS,
	FAMILY_INTERRUPTS,
	FAMILY_BLOCK,
	FAMILY_EXITS,
	FAMILY_FUNCTIONS,
	FAMILY_COUNT,
	FAMILY_NONE = FAMILY_COUNT,
};

#define FAMILY_BIT(family) (1U << (family))
#define ALL_FAMILIES (FAMILY_BIT(FAMILY_COUNT) - 1)

/* Beside each term, its operands. Those in brackets may be missing. */
enum term {
	TERM_NONE,
	TERM_SWITCH,	     /* tid, next_tid, [comm, next_comm, state] */
	TERM_SWITCH_OUT,     /* tid, [comm, state] */
	TERM_SWITCH_IN,	     /* tid, [comm] */
	TERM_OWN_SWITCH,     /* direction (1 for out), state (1 if preempted) */
	TERM_WAKING,	     /* tid, [comm, cpu]; always in the waker's context */
	TERM_WAKEUP,	     /* tid, [comm, cpu] */
	TERM_MIGRATE,	     /* tid, cpu */
	TERM_FORK,	     /* tid, [comm, pid, inner_tid, namespace] */
	TERM_NEW_TASK,	     /* tid, number (the flags of clone) */
	TERM_EXEC,	     /* [text, tid (that the thread had before)] */
	TERM_RENAME,	     /* comm, [tid, text (the old name)] */
	TERM_THREAD_DUMP,    /* tid, [pid, comm, state, inner_tid, namespace] */
	TERM_RUNSTATE,	     /* vcpu, state, next_state */
	TERM_VCPU_RUNNING,   /* vcpu */
	TERM_CREDIT,	     /* vcpu, number */
	TERM_CREDIT_RESET,   /* [vcpu] */
	TERM_SYSCALL_ENTRY,  /* [number] */
	TERM_SYSCALL_EXIT,   /* [number, result] */
	TERM_IRQ_ENTRY,	     /* [number, text] */
	TERM_IRQ_EXIT,	     /* [number] */
	TERM_SOFTIRQ_RAISE,  /* number */
	TERM_SOFTIRQ_ENTRY,  /* number */
	TERM_SOFTIRQ_EXIT,   /* number */
	TERM_TIMER_ENTRY,    /* A timer's function is called. */
	TERM_TIMER_EXIT,     /* It returns. */
	TERM_BLOCK_INSERT,   /* device, sector, size (in sectors), [direction] */
	TERM_BLOCK_ISSUE,    /* The same. */
	TERM_BLOCK_REQUEUE,  /* The same. */
	TERM_BLOCK_COMPLETE, /* The same, and [result]. */
	TERM_VM_EXIT,	     /* number or text, [isa, vcpu, result (arm64's kind), instruction] */
	TERM_VM_ENTRY,	     /* [vcpu] */
	TERM_PORT,	     /* number, [direction] */
	TERM_MMIO,	     /* number, [direction] */
	TERM_HYPERCALL,	     /* number */
	TERM_FUNCTION_ENTRY, /* number (its address) */
	TERM_FUNCTION_EXIT,  /* [number] */
	TERM_MARKER,	     /* text */
	TERM_STACK,	     /* The stack of the event before it: see CONTEXT_STACK. */
	TERM_COUNT,
};

enum operand {
	OPERAND_TID,
	OPERAND_PID,
	OPERAND_COMM,
	OPERAND_STATE,
	OPERAND_NEXT_TID,
	OPERAND_NEXT_COMM,
	OPERAND_NEXT_STATE,
	OPERAND_INNER_TID, /* In the thread's own PID namespace. An array lists every level. */
	OPERAND_NAMESPACE,
	OPERAND_CPU,
	OPERAND_VCPU, /* A number; under Xen, a structure of the domain and the vCPU. */
	OPERAND_NUMBER,
	OPERAND_RESULT,
	OPERAND_TEXT,
	OPERAND_ISA,
	OPERAND_DIRECTION,
	OPERAND_DEVICE,
	OPERAND_SECTOR,
	OPERAND_SIZE,
	OPERAND_INSTRUCTION,
	OPERAND_COUNT,
};

/* What an event may say of the thread in which it happened. */
enum context {
	CONTEXT_TID,
	CONTEXT_PID,
	CONTEXT_INNER_TID,
	CONTEXT_INNER_PID,
	CONTEXT_NAMESPACE,
	CONTEXT_COMM,
	CONTEXT_FLAGS,	    /* The kernel's common_flags. */
	CONTEXT_STACK,	    /* An array of callers, innermost first: addresses or names. */
	CONTEXT_USER_STACK, /* The rest of it, where that is apart. */
	CONTEXT_COUNT,
};

/* A field, and the scope that it is a member of. */
struct scoped_field {
	const struct field *scope, *field;
	bool is_in_packet; /* The scope is the packet's context. */
};

enum meaning_flag {
	MEANS_BARE_METAL = 1 << 0, /* Not from Linux or Xen. */
	MEANS_WRITE = 1 << 1,	   /* Of an access that has no direction operand. */
	MEANS_32_BIT = 1 << 2,	   /* A system call. */
	MEANS_USERSPACE = 1 << 3,
	MEANS_CONTEXT = 1 << 4, /* Some of @contexts is set. */
	MEANS_EXITING = 1 << 5, /* Its thread is about to die. */
	/* A dialect knows its name, but it lacks the fields. See meaning.intended_term. */
	MEANS_UNREADABLE = 1 << 6,
	MEANS_UPCOMING = 1 << 7, /* The vCPU is about to run, and does not yet. */
};

struct meaning {
	uint8_t term;	/* enum term */
	uint8_t family; /* enum family */
	uint8_t flags;	/* enum meaning_flag */
	/* The term, and so the family, that an unreadable event would have had. It has neither. */
	uint8_t intended_term;
	bool shifts_states; /* See task_state(). */
	/* The bits of a switch's state that mean asleep, and those of them that mean dead. */
	uint16_t sleep_bits, dead_bits;
	const struct field *payload;
	const struct field *operands[OPERAND_COUNT];
	/* One of those, if it is a copy of the recorded field with the kernel's names for its
	 * values. */
	const struct field *named_operand;
	struct scoped_field contexts[CONTEXT_COUNT];
	const char
		*subject;  /* The system call or interrupt that the class is named for, or NULL. */
	const char *alias; /* The name that it has in the kernel, if that differs; or NULL. */
};

struct vocabulary {
	const struct timeline *timeline;
	struct follower follower;
	struct meaning *meanings; /* By slot. */
	struct user_map *map;
	struct arena arena;
};

/* @map_path is a user's file of further names (see docs/model.md), or NULL. */
MUST_CHECK struct error *vocabulary_create(const struct timeline *timeline, const char *map_path,
					   struct vocabulary **vocabulary);
void vocabulary_destroy(struct vocabulary *vocabulary);

/* Whether the source declares such events. It may have recorded none. */
bool trace_declares(const struct vocabulary *vocabulary, const struct trace *trace, enum term term);

/* The family in which an unreadable event leaves a hole. */
enum family intended_family(const struct meaning *meaning);

/* Whether @glob fits the class's name, with or without its system, or its alias. */
bool class_is_named(const struct vocabulary *vocabulary, const struct event_class *class,
		    const char *glob);

/* Splits a marker that reads "word N". */
bool marker_parse(struct text text, struct text *word, int64_t *value);

static inline const struct meaning *event_meaning(const struct vocabulary *vocabulary,
						  const struct event *event)
{
	return &vocabulary->meanings[event->class->slot];
}

static inline struct view meaning_payload(const struct meaning *meaning, const struct event *event)
{
	return field_view(meaning->payload, event_view(event));
}

/* An integer operand, or @otherwise if the class lacks it. */
static inline int64_t operand_or(const struct meaning *meaning, const struct event *event,
				 enum operand operand, int64_t otherwise)
{
	const struct field *field = meaning->operands[operand];

	return field ? (int64_t)field_integer(field, meaning_payload(meaning, event)) : otherwise;
}

/* A thread that was either preempted or went into an idle sleep. */
#define TASK_STATE_UNCLEAR (1ULL << 32)

/*
 * A switch's state, for meaning.sleep_bits and dead_bits, without two faults of the kernel's. Late
 * 4.14 to 4.19.7 record each state one bit too high (@is_shifted), so that an idle sleep looks like
 * a preemption. Early 4.14 records a state's index, which is 5 or 6 for the dead.
 */
static inline uint64_t task_state(uint64_t recorded, bool is_shifted)
{
	if (unlikely(is_shifted))
		return recorded & 0xff ? recorded >> 1 : TASK_STATE_UNCLEAR;
	return unlikely(recorded == 5 || recorded == 6) ? 1U << (recorded - 1) : recorded;
}

/* Empty if the class lacks it. */
static inline struct text operand_text(const struct meaning *meaning, const struct event *event,
				       enum operand operand)
{
	const struct field *field = meaning->operands[operand];

	return field ? field_text(field, meaning_payload(meaning, event)) : (struct text){ "", 0 };
}

static inline struct view scoped_parent(struct scoped_field field, const struct event *event)
{
	return field_view(field.scope,
			  field.is_in_packet ? event->batch->context : event_view(event));
}

static inline int64_t context_or(const struct meaning *meaning, const struct event *event,
				 enum context context, int64_t otherwise)
{
	struct scoped_field found = meaning->contexts[context];

	return found.field ? (int64_t)field_integer(found.field, scoped_parent(found, event))
			   : otherwise;
}
