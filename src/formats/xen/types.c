/* The types of which Xen's payloads are made. */
#include "event/names.h"
#include "formats/xen/layouts.h"
#include "formats/xen/record.h"

/* clang-format off */
static const struct label hypercalls[] = {
	LABEL(0, "set_trap_table"), LABEL(1, "mmu_update"), LABEL(2, "set_gdt"),
	LABEL(3, "stack_switch"), LABEL(4, "set_callbacks"), LABEL(5, "fpu_taskswitch"),
	LABEL(6, "sched_op_compat"), LABEL(7, "platform_op"), LABEL(8, "set_debugreg"),
	LABEL(9, "get_debugreg"), LABEL(10, "update_descriptor"), LABEL(12, "memory_op"),
	LABEL(13, "multicall"), LABEL(14, "update_va_mapping"), LABEL(15, "set_timer_op"),
	LABEL(16, "event_channel_op_compat"), LABEL(17, "xen_version"), LABEL(18, "console_io"),
	LABEL(19, "physdev_op_compat"), LABEL(20, "grant_table_op"), LABEL(21, "vm_assist"),
	LABEL(22, "update_va_mapping_otherdomain"), LABEL(23, "iret"), LABEL(24, "vcpu_op"),
	LABEL(25, "set_segment_base"), LABEL(26, "mmuext_op"), LABEL(27, "xsm_op"),
	LABEL(28, "nmi_op"), LABEL(29, "sched_op"), LABEL(30, "callback_op"),
	LABEL(31, "xenoprof_op"), LABEL(32, "event_channel_op"), LABEL(33, "physdev_op"),
	LABEL(34, "hvm_op"), LABEL(35, "sysctl"), LABEL(36, "domctl"), LABEL(37, "kexec_op"),
	LABEL(38, "tmem_op"), LABEL(39, "argo_op"), LABEL(40, "xenpmu_op"), LABEL(41, "dm_op"),
	LABEL(42, "hypfs_op"), LABEL(48, "mca"), LABEL(49, "paging_domctl_cont"),
};

static const struct label sched_ops[] = {
	LABEL(0, "yield"), LABEL(1, "block"), LABEL(2, "shutdown"), LABEL(3, "poll"),
	LABEL(4, "remote_shutdown"), LABEL(5, "shutdown_code"), LABEL(6, "watchdog"),
	LABEL(7, "pin_override"),
};

static const struct label vcpu_ops[] = {
	LABEL(0, "initialise"), LABEL(1, "up"), LABEL(2, "down"), LABEL(3, "is_up"),
	LABEL(4, "get_runstate_info"), LABEL(5, "register_runstate_memory_area"),
	LABEL(6, "set_periodic_timer"), LABEL(7, "stop_periodic_timer"),
	LABEL(8, "set_singleshot_timer"), LABEL(9, "stop_singleshot_timer"),
	LABEL(10, "register_vcpu_info"), LABEL(11, "send_nmi"), LABEL(12, "get_physid"),
	LABEL(13, "register_vcpu_time_memory_area"), LABEL(14, "register_runstate_phys_area"),
	LABEL(15, "register_vcpu_time_phys_area"),
};

static const struct label grant_ops[] = {
	LABEL(0, "map_grant_ref"), LABEL(1, "unmap_grant_ref"), LABEL(2, "setup_table"),
	LABEL(3, "dump_table"), LABEL(4, "transfer"), LABEL(5, "copy"), LABEL(6, "query_size"),
	LABEL(7, "unmap_and_replace"), LABEL(8, "set_version"), LABEL(9, "get_status_frames"),
	LABEL(10, "get_version"), LABEL(11, "swap_grant_ref"), LABEL(12, "cache_flush"),
};

static const struct label run_states[] = {
	LABEL(0, "running"), LABEL(1, "runnable"), LABEL(2, "blocked"), LABEL(3, "offline"),
};

static const struct label shutdown_reasons[] = {
	LABEL(0, "poweroff"), LABEL(1, "reboot"), LABEL(2, "suspend"), LABEL(3, "crash"),
	LABEL(4, "watchdog"), LABEL(5, "soft_reset"),
};

static const struct label p2m_types[] = {
	LABEL(0, "ram_rw"), LABEL(1, "invalid"), LABEL(2, "ram_logdirty"), LABEL(3, "ram_ro"),
	LABEL(4, "mmio_dm"), LABEL(5, "mmio_direct"), LABEL(6, "populate_on_demand"),
	LABEL(7, "grant_map_rw"), LABEL(8, "grant_map_ro"), LABEL(9, "ram_paging_out"),
	LABEL(10, "ram_paged"), LABEL(11, "ram_paging_in"), LABEL(12, "ram_shared"),
	LABEL(13, "ram_broken"), LABEL(14, "map_foreign"), LABEL(15, "ioreq_server"),
};

static const struct label interrupt_sources[] = {
	LABEL(0, "none"), LABEL(1, "pic"), LABEL(2, "lapic"), LABEL(3, "nmi"), LABEL(4, "mce"),
	LABEL(5, "vector"),
};

static const struct label shadow_steps[] = {
	LABEL(1 << 0, "set_ad"), LABEL(1 << 1, "set_a"), LABEL(1 << 2, "shadow_l1_get_ref"),
	LABEL(1 << 3, "shadow_l1_put_ref"), LABEL(1 << 4, "l2_propagate"),
	LABEL(1 << 5, "set_changed"), LABEL(1 << 6, "set_flush"), LABEL(1 << 7, "set_error"),
	LABEL(1 << 8, "demote"), LABEL(1 << 9, "promote"), LABEL(1 << 10, "wrmap"),
	LABEL(1 << 11, "wrmap_guess_found"), LABEL(1 << 12, "wrmap_brute_force"),
	LABEL(1 << 13, "early_unshadow"), LABEL(1 << 14, "emulation_2nd_pt_written"),
	LABEL(1 << 15, "emulation_last_failed"), LABEL(1 << 16, "emulate_full_pt"),
	LABEL(1 << 17, "prealloc_unhook"), LABEL(1 << 18, "unsync"),
	LABEL(1 << 19, "oos_fixup_add"), LABEL(1 << 20, "oos_fixup_evict"),
};
/* clang-format on */

static const struct labels shadow_flags = { .kind = LABELS_FLAGS,
					    .items = shadow_steps,
					    .count = ARRAY_SIZE(shadow_steps) };

#define BITS(kind_, size_, shift_, bits_)                                                          \
	.kind = (kind_), .size = (size_), .shift = (shift_), .bits = (bits_), .swapped = XEN_SWAPPED
#define UNSIGNED(size) BITS(FIELD_UNSIGNED, size, 0, 8 * (size))
#define HEX .display = DISPLAY_HEX
#define NAMED_BY(array) .labels = (&(const struct labels){ SORTED_LABELS(array) })

#define VCPU_NAME(size_, domain_offset, vcpu_offset)                                               \
	.kind = FIELD_STRUCT, .display = DISPLAY_XEN_VCPU, .size = (size_), .member_count = 2,     \
	.members = (const struct field[])                                                          \
	{                                                                                          \
		{ "domain", domain_offset, UNSIGNED((size_) / 2), .display = DISPLAY_XEN_DOMAIN }, \
			{ "vcpu", vcpu_offset, UNSIGNED((size_) / 2) },                            \
	}

static const struct field raw_word = { UNSIGNED(4), HEX };
#define WORDS .kind = FIELD_ARRAY, .members = &raw_word, .member_count = 1

const struct xen_type_info xen_types[XEN_TYPE_COUNT] = {
	[U8] = { { UNSIGNED(1) }, 1 },
	[U16] = { { UNSIGNED(2) }, 2 },
	[U32] = { { UNSIGNED(4) }, 4 },
	[U64] = { { UNSIGNED(8) }, 8 },
	[S32] = { { BITS(FIELD_SIGNED, 4, 0, 32) }, 4 },
	[S64] = { { BITS(FIELD_SIGNED, 8, 0, 64) }, 8 },
	[HEX16] = { { UNSIGNED(2), HEX }, 2 },
	[HEX32] = { { UNSIGNED(4), HEX }, 4 },
	[HEX64] = { { UNSIGNED(8), HEX }, 8 },
	[DOMAIN16] = { { UNSIGNED(2), .display = DISPLAY_XEN_DOMAIN }, 2 },
	[DOMAIN32] = { { UNSIGNED(4), .display = DISPLAY_XEN_DOMAIN }, 4 },
	[VCPU] = { { VCPU_NAME(8, 0, 4) }, 8 },
	[UNIT] = { { VCPU_NAME(4, 2, 0) }, 4 },
	[LOST_VCPU] = { { VCPU_NAME(4, 0, 2) }, 4 },
	[CPU_MASK] = { { WORDS, .size = 24 }, 24 },
	[VMX_REASON] = { { UNSIGNED(4), .labels = &vmx_exit_labels }, 4 },
	[SVM_REASON] = { { UNSIGNED(4), .labels = &svm_exit_labels }, 4 },
	[HYPERCALL] = { { UNSIGNED(4), NAMED_BY(hypercalls) }, 4 },
	[SCHED_OP] = { { UNSIGNED(4), NAMED_BY(sched_ops) }, 4 },
	[VCPU_OP] = { { UNSIGNED(4), NAMED_BY(vcpu_ops) }, 4 },
	[GRANT_OP] = { { UNSIGNED(4), NAMED_BY(grant_ops) }, 4 },
	[SHUTDOWN_REASON] = { { UNSIGNED(4), NAMED_BY(shutdown_reasons) }, 4 },
	[P2M_TYPE] = { { UNSIGNED(4), NAMED_BY(p2m_types) }, 4 },
	[INTERRUPT_SOURCE] = { { UNSIGNED(4), NAMED_BY(interrupt_sources) }, 4 },
	[SHADOW_FLAGS] = { { UNSIGNED(4), HEX, .labels = &shadow_flags }, 4 },
	[LOW_NIBBLE] = { { BITS(FIELD_UNSIGNED, 1, 0, 4) }, 0 },
	[HIGH_NIBBLE] = { { BITS(FIELD_UNSIGNED, 1, 4, 4) }, 1 },
	[TRAP_NUMBER] = { { BITS(FIELD_UNSIGNED, 2, 0, 15) }, 0 },
	[TRAP_HAS_CODE] = { { BITS(FIELD_UNSIGNED, 2, 15, 1) }, 2 },
	[PV_HYPERCALL] = { { BITS(FIELD_UNSIGNED, 4, 0, 20), NAMED_BY(hypercalls) }, 0 },
	[PV_ARGUMENT_BITS] = { { BITS(FIELD_UNSIGNED, 4, 20, 12), HEX }, 4 },
	[EMULATION_FLAGS] = { { BITS(FIELD_UNSIGNED, 4, 0, 29), HEX, .labels = &shadow_flags }, 0 },
	[EMULATION_COUNT] = { { BITS(FIELD_UNSIGNED, 4, 29, 3) }, 4 },
	[HEADER_ID] = { { BITS(FIELD_UNSIGNED, 4, 0, HEADER_ID_BITS), HEX }, .in_header = true },
	[HEADER_OLD_STATE] = { { BITS(FIELD_UNSIGNED, 4, 8, 2), NAMED_BY(run_states) },
			       .in_header = true },
	[HEADER_NEW_STATE] = { { BITS(FIELD_UNSIGNED, 4, 4, 2), NAMED_BY(run_states) },
			       .in_header = true },
	[HEADER_NESTED] = { { BITS(FIELD_UNSIGNED, 4, 10, 1) }, .in_header = true },
	[OTHER_WORDS] = { { WORDS, .place = PLACE_TAIL }, 0 },
};
