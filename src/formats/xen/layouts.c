#include "formats/xen/layouts.h"

#include "formats/xen/record.h"

/* clang-format off */
#define SVM_EXITS(id)										\
	{ (id), "hvm:vmexit", { { SVM_REASON, "exit_reason" }, { HEX32, "rip" } } },		\
	{ (id) | FLAG_64, "hvm:vmexit", { { SVM_REASON, "exit_reason" }, { HEX64, "rip" } } },	\
	{ (id) | FLAG_NESTED, "hvm:vmexit",							\
	  { { SVM_REASON, "exit_reason" }, { HEX32, "rip" }, { HEADER_NESTED, "nested" } } },	\
	{ (id) | FLAG_NESTED | FLAG_64, "hvm:vmexit",						\
	  { { SVM_REASON, "exit_reason" }, { HEX64, "rip" }, { HEADER_NESTED, "nested" } } }

/* A string instruction has no data. */
#define IO_ACCESSES(id, name, place)								\
	{ (id), name, { { HEX32, place } } },							\
	{ (id), name, { { HEX32, place }, { HEX32, "data" } } },				\
	{ (id) | FLAG_64, name, { { HEX64, place } } },						\
	{ (id) | FLAG_64, name, { { HEX64, place }, { HEX64, "data" } } }

/*
 * Xen 4.18 widened a domain and an order from two halves and uninitialized padding to two words,
 * which left the record's size as it was. Only their values tell the layouts apart.
 */
#define IF_WIDE(offset) { (offset), 0xffffffe0ffff0000, 0 }

/* The bits above the operation say which arguments follow. Xen records a few, of six calls. */
#define ARGUMENT(index) (1 << (20 + 2 * (index)))
#define PV_CALL(id, name, first_word, ...)							\
	{ (id), name, { { PV_HYPERCALL, "op" }, { PV_ARGUMENT_BITS }, __VA_ARGS__ },		\
	  { 0, UINT32_MAX, (first_word) } }
#define PV_HYPERCALLS(id, name)									\
	{ (id), name, { { PV_HYPERCALL, "op" }, { PV_ARGUMENT_BITS } } },			\
	PV_CALL(id, name, 1 | ARGUMENT(1), { U32, "count" }),					\
	PV_CALL(id, name, 13 | ARGUMENT(1), { U32, "count" }),					\
	PV_CALL(id, name, 20 | ARGUMENT(0) | ARGUMENT(2), { GRANT_OP, "cmd" }, { U32, "count" }), \
	PV_CALL(id, name, 24 | ARGUMENT(0) | ARGUMENT(1), { VCPU_OP, "cmd" }, { U32, "vcpu_id" }), \
	PV_CALL(id, name, 26 | ARGUMENT(1), { U32, "count" }),					\
	PV_CALL(id, name, 29 | ARGUMENT(0), { SCHED_OP, "cmd" }),				\
	{ (id), name,										\
	  { { PV_HYPERCALL, "op" }, { PV_ARGUMENT_BITS, "present" },				\
	    { OTHER_WORDS, "arguments" } } }

/* Bits 8 and 9 of the id are the guest's paging levels, less two. They decide the widths. */
#define SHADOW(id, name, MEMBERS)								\
	{ (id), name, { MEMBERS(HEX32, HEX32) } },						\
	{ (id) | 0x100, name, { MEMBERS(HEX64, HEX32) } },					\
	{ (id) | 0x200, name, { MEMBERS(HEX64, HEX64) } }
#define SHADOW_ADDRESS(entry, address) { address, "address" }
#define SHADOW_ENTRY(entry, address)								\
	{ entry, "gl1e" }, { address, "address" }, { SHADOW_FLAGS, "flags" }
#define SHADOW_FRAME(entry, address)								\
	{ entry, "gfn" }, { address, "address" }, { SHADOW_FLAGS, "flags" }
#define SHADOW_WRITE(entry, address)								\
	{ entry, "gl1e" }, { entry, "value" }, { address, "address" },				\
	{ EMULATION_FLAGS, "flags" }, { EMULATION_COUNT, "emulation_count" }
#define SHADOW_GFN(id, name) { (id), name, { { HEX64, "gfn" } } }

const struct xen_layout xen_layouts[] = {
	/* The trace buffers. */
	{ ID_LOST_RECORDS, "xen:lost_records",
	  { { U32, "count" }, { LOST_VCPU, "vcpu" }, { U64, "first_tsc" } } },
	{ ID_WRAP, "xen:wrap_buffer" },
	{ ID_CPU_CHANGE, "xen:cpu_change", { { U32, "pcpu" }, { U32, "bytes" } } },

	/* The core of the scheduler. */
	{ ID_RUNSTATE_CHANGE, "sched:runstate_change",
	  { { UNIT, "vcpu" }, { HEADER_OLD_STATE, "old_state" },
	    { HEADER_NEW_STATE, "new_state" } } },
	{ 0x21002, "sched:continue_running", { { UNIT, "vcpu" } } },
	{ 0x28001, "sched:domain_add", { { DOMAIN32, "domain" } } },
	{ 0x28002, "sched:domain_remove", { { DOMAIN32, "domain" } } },
	{ 0x28003, "sched:sleep", { { VCPU, "vcpu" } } },
	{ 0x28004, "sched:wake", { { VCPU, "vcpu" } } },
	{ 0x28005, "sched:yield", { { VCPU, "vcpu" } } },
	{ 0x28006, "sched:block", { { VCPU, "vcpu" } } },
	{ 0x28007, "sched:shutdown", { { VCPU, "vcpu" }, { SHUTDOWN_REASON, "reason" } } },
	{ 0x28008, "sched:ctl" },
	{ 0x28009, "sched:adjust_domain", { { DOMAIN32, "domain" } } },
	{ 0x2800a, "sched:switch", { { VCPU, "prev" }, { VCPU, "next" } } },
	{ 0x2800b, "sched:s_timer_fn" },
	{ 0x2800c, "sched:t_timer_fn" },
	{ 0x2800d, "sched:dom_timer_fn" },
	{ ID_SWITCH_INFPREV, "sched:switch_infprev", { { VCPU, "vcpu" }, { U32, "runtime_ns" } } },
	{ 0x2800f, "sched:switch_infnext",
	  { { VCPU, "vcpu" }, { U32, "waited_ns" }, { S32, "slice_ns" } } },
	{ 0x28010, "sched:shutdown_code", { { VCPU, "vcpu" }, { SHUTDOWN_REASON, "reason" } } },
	{ 0x28011, "sched:switch_infcont",
	  { { VCPU, "vcpu" }, { U32, "runtime_ns" }, { S32, "slice_ns" } } },

	/* The credit scheduler. */
	{ 0x22001, "credit:sched_tasklet" },
	{ 0x22002, "credit:account_start", { { VCPU, "vcpu" }, { U32, "active_vcpus" } } },
	{ 0x22003, "credit:account_stop", { { VCPU, "vcpu" }, { U32, "active_vcpus" } } },
	{ 0x22004, "credit:stolen_vcpu", { { U32, "from_pcpu" }, { VCPU, "vcpu" } } },
	{ 0x22005, "credit:picked_cpu", { { VCPU, "vcpu" }, { U32, "pcpu" } } },
	{ 0x22006, "credit:tickle", { { U32, "pcpu" } } },
	{ 0x22007, "credit:boost_start", { { VCPU, "vcpu" } } },
	{ 0x22008, "credit:boost_end", { { VCPU, "vcpu" } } },
	{ 0x22009, "credit:schedule", { { U16, "pcpu" }, { U8, "tasklet" }, { U8, "idle" } } },
	{ 0x2200a, "credit:ratelimit", { { UNIT, "vcpu" }, { U32, "runtime_ns" } } },
	{ 0x2200b, "credit:steal_check", { { U32, "pcpu" }, { U32, "checked" } } },

	/* credit2. */
	{ 0x22201, "credit2:tick" },
	{ 0x22202, "credit2:runq_pos", { { UNIT, "vcpu" }, { U32, "position" } } },
	{ 0x22203, "credit2:credit_burn",
	  { { UNIT, "vcpu" }, { S32, "credit" }, { S32, "budget" }, { S32, "delta_ns" } } },
	{ 0x22204, "credit2:credit_add" },
	{ 0x22205, "credit2:tickle_check",
	  { { UNIT, "vcpu" }, { S32, "credit" }, { S32, "score" } } },
	{ 0x22206, "credit2:tickle", { { U16, "pcpu" }, { U16 } } },
	{ 0x22207, "credit2:credit_reset",
	  { { UNIT, "vcpu" }, { S32, "credit_start" }, { S32, "credit_end" } } },
	{ 0x22207, "credit2:credit_reset",
	  { { UNIT, "vcpu" }, { S32, "credit_start" }, { S32, "credit_end" },
	    { U32, "multiplier" } } },
	{ 0x22208, "credit2:sched_tasklet" },
	{ 0x22209, "credit2:update_load" },
	{ 0x2220a, "credit2:runq_assign", { { UNIT, "vcpu" }, { U16, "runq" }, { U16 } } },
	{ 0x2220b, "credit2:update_vcpu_load",
	  { { U64, "avgload" }, { UNIT, "vcpu" }, { U32, "shift" } } },
	{ 0x2220c, "credit2:update_runq_load",
	  { { U64, "avgload" }, { U64, "balance_avgload" }, { U16, "load" }, { U8, "runq" },
	    { U8, "shift" }, { U32 } } },
	{ 0x2220d, "credit2:tickle_new", { { UNIT, "vcpu" }, { U32, "pcpu" }, { S32, "credit" } } },
	{ 0x2220e, "credit2:runq_max_weight", { { U16, "runq" }, { U16, "max_weight" } } },
	{ 0x2220f, "credit2:migrate",
	  { { UNIT, "vcpu" }, { U16, "from_runq" }, { U16, "to_runq" } } },
	{ 0x22210, "credit2:load_check",
	  { { U16, "local_runq" }, { U16, "other_runq" }, { U32, "load_delta" } } },
	{ 0x22211, "credit2:load_balance",
	  { { U64, "local_avgload" }, { U64, "other_avgload" }, { U16, "local_runq" },
	    { U16, "other_runq" }, { U32 } } },
	{ 0x22213, "credit2:picked_cpu",
	  { { U64, "balance_avgload" }, { UNIT, "vcpu" }, { U16, "runq" }, { U16, "pcpu" } } },
	{ 0x22214, "credit2:runq_candidate",
	  { { UNIT, "vcpu" }, { S32, "tickled_pcpu" }, { S32, "credit" } } },
	{ 0x22215, "credit2:schedule",
	  { { U16, "pcpu" }, { U16, "runq" }, { U8, "tasklet" }, { U8, "idle" }, { U8, "smt_idle" },
	    { U8, "tickled" } } },
	{ 0x22216, "credit2:ratelimit", { { UNIT, "vcpu" }, { U32, "runtime_ns" } } },
	{ 0x22217, "credit2:runq_cand_check", { { UNIT, "vcpu" } } },

	/* RTDS. */
	{ 0x22801, "rtds:tickle", { { U16, "pcpu" }, { U16 } } },
	{ 0x22802, "rtds:runq_pick",
	  { { UNIT, "vcpu" }, { U64, "deadline_ns" }, { S64, "budget_ns" } } },
	{ 0x22803, "rtds:budget_burn",
	  { { UNIT, "vcpu" }, { S64, "budget_ns" }, { S32, "delta_ns" }, { U32, "priority_level" },
	    { U8, "has_extratime" } } },
	{ 0x22804, "rtds:budget_replenish",
	  { { UNIT, "vcpu" }, { U32, "priority_level" }, { U64, "deadline_ns" },
	    { S64, "budget_ns" } } },
	{ 0x22805, "rtds:sched_tasklet" },
	{ 0x22806, "rtds:schedule",
	  { { U16, "pcpu" }, { U8, "tasklet" }, { LOW_NIBBLE, "tickled" },
	    { HIGH_NIBBLE, "idle" } } },

	/* The null scheduler. A pCPU with no vCPU has all bits set in its place. */
	{ 0x22a01, "null:picked_cpu", { { UNIT, "vcpu" }, { U32, "pcpu" } } },
	{ 0x22a02, "null:vcpu_assign", { { UNIT, "vcpu" }, { U32, "pcpu" } } },
	{ 0x22a03, "null:vcpu_deassign", { { UNIT, "vcpu" }, { U32, "pcpu" } } },
	{ 0x22a04, "null:migrate", { { UNIT, "vcpu" }, { U16, "from_pcpu" }, { U16, "to_pcpu" } } },
	{ 0x22a05, "null:schedule",
	  { { U16, "tasklet" }, { U16, "pcpu" }, { U32 } }, { 4, UINT32_MAX, UINT32_MAX } },
	{ 0x22a05, "null:schedule", { { U16, "tasklet" }, { U16, "pcpu" }, { UNIT, "vcpu" } } },
	{ 0x22a06, "null:sched_tasklet" },

	/* Domains. */
	{ 0x41001, "dom0:domain_add", { { DOMAIN32, "domain" } } },
	{ 0x41002, "dom0:domain_remove", { { DOMAIN32, "domain" } } },

	/* HVM entries and exits. Only AMD's say whether they are nested. */
	{ 0x81001, "hvm:vmentry" },
	{ 0x81001 | FLAG_NESTED, "hvm:vmentry", { { HEADER_NESTED, "nested" } } },
	{ ID_VMX_EXIT, "hvm:vmexit", { { VMX_REASON, "exit_reason" }, { HEX32, "rip" } } },
	{ ID_VMX_EXIT | FLAG_64, "hvm:vmexit",
	  { { VMX_REASON, "exit_reason" }, { HEX64, "rip" } } },
	SVM_EXITS(ID_VMX_EXIT),
	SVM_EXITS(ID_SVM_EXIT),

	/* What Xen did about an exit. */
	{ 0x82001, "hvm:pf_xen", { { HEX32, "error_code" }, { HEX32, "address" } } },
	{ 0x82101, "hvm:pf_xen", { { HEX32, "error_code" }, { HEX64, "address" } } },
	{ 0x82002, "hvm:pf_inject", { { HEX32, "error_code" }, { HEX32, "address" } } },
	{ 0x82102, "hvm:pf_inject", { { HEX32, "error_code" }, { HEX64, "address" } } },
	{ 0x82003, "hvm:inj_exc", { { U32, "vector" }, { HEX32, "error_code" } } },
	{ 0x82004, "hvm:inj_virq", { { U32, "vector" }, { U32, "fake" } } },
	{ 0x82005, "hvm:reinj_virq", { { U32, "vector" } } },
	{ 0x82006, "hvm:io_read", { { HEX32, "port" }, { U32, "size" } } },
	{ 0x82007, "hvm:io_write", { { HEX32, "port" }, { U32, "size" } } },
	{ 0x82008, "hvm:cr_read", { { U32, "cr" }, { HEX32, "value" } } },
	{ 0x82108, "hvm:cr_read", { { U32, "cr" }, { HEX64, "value" } } },
	{ 0x82009, "hvm:cr_write", { { U32, "cr" }, { HEX32, "value" } } },
	{ 0x82109, "hvm:cr_write", { { U32, "cr" }, { HEX64, "value" } } },
	{ 0x8200a, "hvm:dr_read" },
	{ 0x8200b, "hvm:dr_write" },
	{ 0x8200c, "hvm:msr_read", { { HEX32, "msr" }, { HEX64, "value" } } },
	{ 0x8200d, "hvm:msr_write", { { HEX32, "msr" }, { HEX64, "value" } } },
	{ 0x8200e, "hvm:cpuid",
	  { { HEX32, "leaf" }, { HEX32, "subleaf" }, { HEX32, "eax" }, { HEX32, "ebx" },
	    { HEX32, "ecx" }, { HEX32, "edx" } } },
	{ 0x8200f, "hvm:intr" },
	{ 0x8200f, "hvm:intr", { { U32, "vector" } } },
	{ 0x82010, "hvm:nmi" },
	{ 0x82011, "hvm:smi" },
	{ 0x82012, "hvm:vmmcall", { { HYPERCALL, "op" } } },
	{ 0x82012, "hvm:vmmcall", { { HYPERCALL, "op" }, { OTHER_WORDS, "arguments" } } },
	{ 0x82013, "hvm:hlt", { { U32, "runnable" } } },
	{ 0x82014, "hvm:invlpg", { { U32, "invlpga" }, { HEX32, "address" } } },
	{ 0x82114, "hvm:invlpg", { { U32, "invlpga" }, { HEX64, "address" } } },
	{ 0x82015, "hvm:mce" },
	{ 0x82018, "hvm:clts" },
	{ 0x82019, "hvm:lmsw", { { HEX32, "value" } } },
	{ 0x82119, "hvm:lmsw", { { HEX64, "value" } } },
	{ 0x8201a, "hvm:rdtsc", { { U64, "value" } } },
	{ 0x82020, "hvm:intr_window",
	  { { U32, "vector" }, { INTERRUPT_SOURCE, "interrupt_source" },
	    { S32, "pending_vector" } } },
	{ 0x82021, "hvm:npf",
	  { { HEX64, "gpa" }, { HEX64, "mfn" }, { HEX32, "qualification" },
	    { P2M_TYPE, "p2m_type" } } },
	{ 0x82022, "hvm:realmode_emulate" },
	{ 0x82023, "hvm:trap", { { U32, "vector" } } },
	{ 0x82024, "hvm:trap_debug", { { HEX32, "qualification" } } },
	{ 0x82025, "hvm:vlapic" },
	{ 0x82126, "hvm:xcr_read", { { U32, "xcr" }, { HEX64, "value" } } },
	{ 0x82127, "hvm:xcr_write", { { U32, "xcr" }, { HEX64, "value" } } },
	IO_ACCESSES(0x82016, "hvm:ioport_read", "port"),
	IO_ACCESSES(0x82216, "hvm:ioport_write", "port"),
	IO_ACCESSES(0x82017, "hvm:iomem_read", "gpa"),
	IO_ACCESSES(0x82217, "hvm:iomem_write", "gpa"),

	/* Emulated devices. */
	{ 0x84001, "hvm:hpet_start_timer",
	  { { U32, "timer" }, { U32, "irq" }, { U64, "delta_ns" }, { U64, "period_ns" } } },
	{ 0x84002, "hvm:pit_start_timer", { { U32, "delta_ns" }, { U32, "period_ns" } } },
	{ 0x84003, "hvm:rtc_start_timer", { { U32, "delta_ns" }, { U32, "period_ns" } } },
	{ 0x84004, "hvm:lapic_start_timer",
	  { { U64, "delta_ns" }, { U64, "period_ns" }, { U32, "vector" } } },
	{ 0x84005, "hvm:hpet_stop_timer", { { U32, "timer" } } },
	{ 0x84006, "hvm:pit_stop_timer" },
	{ 0x84007, "hvm:rtc_stop_timer" },
	{ 0x84008, "hvm:lapic_stop_timer" },
	{ 0x84009, "hvm:pit_timer_cb" },
	{ 0x8400a, "hvm:lapic_timer_cb" },
	{ 0x8400b, "hvm:pic_int_output",
	  { { U32, "int_output" }, { U32, "is_master" }, { S32, "irq" } } },
	{ 0x8400c, "hvm:pic_kick", { { S32, "irq" } } },
	{ 0x8400d, "hvm:pic_intack", { { U32, "is_master" }, { S32, "irq" } } },
	{ 0x8400e, "hvm:pic_posedge", { { U32, "irq" } } },
	{ 0x8400f, "hvm:pic_negedge", { { U32, "irq" } } },
	{ 0x84010, "hvm:pic_pend_irq_call", { { U32, "accept" }, { U32, "int_output" } } },
	{ 0x84011, "hvm:lapic_pic_intr", { { U32, "is_target" }, { U32, "accept" } } },

	/* Memory. */
	{ 0x10f001, "mem:page_grant_map", { { DOMAIN32, "domain" } } },
	{ 0x10f002, "mem:page_grant_unmap", { { DOMAIN32, "domain" } } },
	{ 0x10f003, "mem:page_grant_transfer", { { DOMAIN32, "domain" } } },
	{ 0x10f004, "mem:set_p2m_entry",
	  { { HEX64, "gfn" }, { HEX64, "mfn" }, { P2M_TYPE, "p2m_type" }, { DOMAIN16, "domain" },
	    { U16, "order" } } },
	{ 0x10f005, "mem:decrease_reservation",
	  { { HEX64, "gfn" }, { DOMAIN32, "domain" }, { U32, "order" } }, IF_WIDE(8) },
	{ 0x10f005, "mem:decrease_reservation",
	  { { HEX64, "gfn" }, { DOMAIN16, "domain" }, { U16, "order" }, { U32 } } },
	{ 0x10f010, "mem:pod_populate",
	  { { HEX64, "gfn" }, { HEX64, "mfn" }, { DOMAIN32, "domain" },
	    { U32, "order" } }, IF_WIDE(16) },
	{ 0x10f010, "mem:pod_populate",
	  { { HEX64, "gfn" }, { HEX64, "mfn" }, { DOMAIN16, "domain" }, { U16, "order" },
	    { U32 } } },
	{ 0x10f011, "mem:pod_zero_reclaim",
	  { { HEX64, "gfn" }, { HEX64, "mfn" }, { DOMAIN32, "domain" },
	    { U32, "order" } }, IF_WIDE(16) },
	{ 0x10f011, "mem:pod_zero_reclaim",
	  { { HEX64, "gfn" }, { HEX64, "mfn" }, { DOMAIN16, "domain" }, { U16, "order" },
	    { U32 } } },
	{ 0x10f012, "mem:pod_superpage_splinter",
	  { { HEX64, "gfn" }, { DOMAIN32, "domain" }, { U32, "order" } }, IF_WIDE(8) },
	{ 0x10f012, "mem:pod_superpage_splinter",
	  { { HEX64, "gfn" }, { DOMAIN16, "domain" }, { U16 }, { U32 } } },

	/* PV guests. */
	PV_HYPERCALLS(0x20100d, "pv:hypercall"),
	PV_HYPERCALLS(0x20200e, "pv:hypercall_subcall"),
	{ 0x201001, "pv:hypercall", { { HEX32, "rip" }, { HYPERCALL, "op" } } },
	{ 0x201101, "pv:hypercall", { { HEX64, "rip" }, { HYPERCALL, "op" } } },
	{ 0x201003, "pv:trap",
	  { { HEX32, "rip" }, { TRAP_NUMBER, "vector" }, { TRAP_HAS_CODE, "has_error_code" },
	    { HEX16, "error_code" } } },
	{ 0x201103, "pv:trap",
	  { { HEX64, "rip" }, { TRAP_NUMBER, "vector" }, { TRAP_HAS_CODE, "has_error_code" },
	    { HEX16, "error_code" } } },
	{ 0x201004, "pv:page_fault",
	  { { HEX32, "rip" }, { HEX32, "address" }, { HEX32, "error_code" } } },
	{ 0x201104, "pv:page_fault",
	  { { HEX64, "rip" }, { HEX64, "address" }, { HEX32, "error_code" } } },
	{ 0x201005, "pv:forced_invalid_op", { { HEX32, "rip" } } },
	{ 0x201105, "pv:forced_invalid_op", { { HEX64, "rip" } } },
	{ 0x201006, "pv:emulate_privop", { { HEX32, "rip" } } },
	{ 0x201106, "pv:emulate_privop", { { HEX64, "rip" } } },
	{ 0x201007, "pv:emulate_4gb", { { HEX32, "rip" } } },
	{ 0x201107, "pv:emulate_4gb", { { HEX64, "rip" } } },
	{ 0x201008, "pv:math_state_restore" },
	{ 0x201009, "pv:paging_fixup", { { HEX32, "rip" }, { HEX32, "address" } } },
	{ 0x201109, "pv:paging_fixup", { { HEX64, "rip" }, { HEX64, "address" } } },
	{ 0x20100a, "pv:gdt_ldt_mapping_fault", { { HEX32, "rip" }, { HEX32, "offset" } } },
	{ 0x20110a, "pv:gdt_ldt_mapping_fault", { { HEX64, "rip" }, { HEX64, "offset" } } },
	{ 0x20110b, "pv:ptwr_emulation",
	  { { HEX64, "pte" }, { HEX64, "address" }, { HEX64, "rip" } } },
	{ 0x20100c, "pv:ptwr_emulation",
	  { { HEX64, "pte" }, { HEX32, "address" }, { HEX32, "rip" } } },

	/* Shadow page tables. */
	SHADOW(0x40f001, "shadow:not_shadow", SHADOW_ENTRY),
	SHADOW(0x40f002, "shadow:fast_propagate", SHADOW_ADDRESS),
	SHADOW(0x40f003, "shadow:fast_mmio", SHADOW_ADDRESS),
	SHADOW(0x40f004, "shadow:false_fast_path", SHADOW_ADDRESS),
	SHADOW(0x40f005, "shadow:mmio", SHADOW_ADDRESS),
	SHADOW(0x40f006, "shadow:fixup", SHADOW_ENTRY),
	SHADOW(0x40f007, "shadow:domain_dying", SHADOW_ADDRESS),
	SHADOW(0x40f008, "shadow:emulate", SHADOW_WRITE),
	SHADOW(0x40f009, "shadow:unshadow_user", SHADOW_FRAME),
	SHADOW(0x40f00a, "shadow:unshadow_evtinj", SHADOW_FRAME),
	SHADOW(0x40f00b, "shadow:unshadow_unhandled", SHADOW_FRAME),
	SHADOW_GFN(0x40f00c, "shadow:wrmap_brute_force"),
	SHADOW_GFN(0x40f00d, "shadow:prealloc_unpin"),
	SHADOW_GFN(0x40f00e, "shadow:resync_full"),
	SHADOW_GFN(0x40f00f, "shadow:resync_only"),

	/* Power management and interrupts. */
	{ 0x801001, "pm:freq_change", { { U32, "old_mhz" }, { U32, "new_mhz" } } },
	{ 0x801002, "pm:idle_entry",
	  { { U32, "c_state" }, { U32, "tick" }, { U32, "expected_us" },
	    { U32, "predicted_us" } } },
	{ 0x801003, "pm:idle_exit",
	  { { U32, "c_state" }, { U32, "tick" }, { U32, "vector0" }, { U32, "vector1" },
	    { U32, "vector2" }, { U32, "vector3" } } },
	{ 0x802001, "irq:move_cleanup_delay",
	  { { S32, "irq" }, { U32, "vector" }, { U32, "pcpu" } } },
	{ 0x802002, "irq:move_cleanup", { { S32, "irq" }, { U32, "vector" }, { U32, "pcpu" } } },
	{ 0x802003, "irq:bind_vector",
	  { { U16, "irq" }, { U16, "vector" }, { CPU_MASK, "pcpus" } } },
	{ 0x802004, "irq:clear_vector",
	  { { U16, "irq" }, { U16, "vector" }, { CPU_MASK, "pcpus" } } },
	{ 0x802005, "irq:move_finish", { { S32, "irq" }, { U32, "vector" }, { U32, "pcpu" } } },
	{ 0x802006, "irq:assign_vector",
	  { { U16, "irq" }, { U16, "vector" }, { CPU_MASK, "pcpus" } } },
	{ 0x802007, "irq:unmapped_vector", { { U32, "vector" } } },
	{ 0x802008, "irq:handled", { { S32, "irq" }, { U32, "begin_tsc" }, { U32, "end_tsc" } } },
};
/* clang-format on */

const size_t xen_layout_count = ARRAY_SIZE(xen_layouts);

const struct xen_layout xen_unknown_layout = {
	.name = "xen:unknown",
	.members = { { HEADER_ID, "id" }, { OTHER_WORDS, "words" } },
};
