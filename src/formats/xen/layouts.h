/* What each of Xen's records holds. The hypervisor's source is the only specification. */
#pragma once

#include "event/field.h"

/* An event's bytes are the record's header word and then its payload. */
#define PAYLOAD_OFFSET 4

enum xen_type {
	END,
	U8,
	U16,
	U32,
	U64,
	S32,
	S64,
	HEX16,
	HEX32,
	HEX64,
	DOMAIN16,
	DOMAIN32,
	VCPU,	   /* Two words: the domain, the vCPU. */
	UNIT,	   /* Two halves: the vCPU, the domain. */
	LOST_VCPU, /* Two halves: the domain, the vCPU. */
	CPU_MASK,
	VMX_REASON,
	SVM_REASON,
	HYPERCALL,
	SCHED_OP,
	VCPU_OP,
	GRANT_OP,
	SHUTDOWN_REASON,
	P2M_TYPE,
	INTERRUPT_SOURCE,
	SHADOW_FLAGS,
	/* Low bits, which leave their bytes to the next member; then the high bits. */
	LOW_NIBBLE,
	HIGH_NIBBLE,
	TRAP_NUMBER,
	TRAP_HAS_CODE,
	PV_HYPERCALL,
	PV_ARGUMENT_BITS,
	EMULATION_FLAGS,
	EMULATION_COUNT,
	/* These take no room in the payload. */
	HEADER_ID,
	HEADER_OLD_STATE,
	HEADER_NEW_STATE,
	HEADER_NESTED,
	OTHER_WORDS, /* However many follow. */
	XEN_TYPE_COUNT,
};

struct xen_type_info {
	struct field field;
	uint8_t width;
	bool in_header;
};

extern const struct xen_type_info xen_types[XEN_TYPE_COUNT];

#define MAX_MEMBERS 7

/* Holds if the 64 bits at @offset in the payload, under @mask, are @value. */
struct xen_condition {
	uint32_t offset;
	uint64_t mask, value;
};

/* A record has the first layout whose id, size and condition fit. */
struct xen_layout {
	uint32_t id;
	const char *name;
	struct xen_member {
		enum xen_type type;
		const char *name; /* NULL for padding. */
	} members[MAX_MEMBERS];
	struct xen_condition when;
};

extern const struct xen_layout xen_layouts[];
extern const size_t xen_layout_count;
/* For records that fit none of them. */
extern const struct xen_layout xen_unknown_layout;
