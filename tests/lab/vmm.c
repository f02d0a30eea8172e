/*
 * A minimal KVM monitor whose bare-metal guest makes a known number of exits.
 *
 *   vmm NAME SPEC...         one SPEC for each vCPU, whose thread is NAME-vcpuN
 *   SPEC = cpuid,out,in,mmio_write,mmio_read,rdmsr,wrmsr,vmmcall,hlt,hlt_ms,slow,slow_ms
 *
 * The first nine are counts.  Each HLT lasts hlt_ms; `slow` of the port writes,
 * evenly spread, last slow_ms.  A write to PORT_DONE ends the vCPU.
 * Writes NAME.truth.txt and, from the guest's own log, NAME-vcpuN.csv.
 */
#include "lab.h"
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum {
	CPUID,
	OUT,
	IN,
	MMIO_WRITE,
	MMIO_READ,
	RDMSR,
	WRMSR,
	VMMCALL,
	HLT,
	KINDS
};
static const char *const kind_name[KINDS] = { "cpuid",	    "out",	 "in",
					      "mmio_write", "mmio_read", "rdmsr",
					      "wrmsr",	    "vmmcall",	 "hlt" };

enum {
	PORT_OUT = 0x500,
	PORT_IN = 0x504,
	PORT_DONE = 0x508
};
enum {
	MSR_APIC_BASE = 0x1b,
	MSR_MTRR_DEF_TYPE = 0x2ff
};

/* Guest memory: page tables, code, then one area for each vCPU.  MMIO lies above it. */
enum {
	PML4 = 0x1000,
	PDPT = 0x2000,
	PD = 0x3000,
	CODE = 0x8000,
	AREA = 0x100000,
	MAX_VCPUS = 4,
	RAM = AREA * (MAX_VCPUS + 2),
	MMIO = 0x10000000,
	MAX_LOG = 60000
};

struct area {
	uint32_t id, count[KINDS], logged;
	struct {
		uint64_t tsc;
		uint32_t event, value;
	} log[MAX_LOG];
};

/* An event is 2 * kind before the exiting instruction and 2 * kind + 1 after it. */
#define LOG(a, e, v)                                                                               \
	do {                                                                                       \
		uint32_t n_ = (a)->logged++;                                                       \
		(a)->log[n_].tsc = __builtin_ia32_rdtsc();                                         \
		(a)->log[n_].event = (e);                                                          \
		(a)->log[n_].value = (v);                                                          \
	} while (0)

/* The guest.  It is copied into guest memory, so it may refer to nothing outside itself. */
__attribute__((section("guest"), used, target("general-regs-only"),
	       optimize("no-jump-tables", "no-stack-protector"))) static void
guest_main(volatile struct area *a)
{
	uint32_t rounds = 0;

	for (int k = 0; k < KINDS; k++)
		if (a->count[k] > rounds)
			rounds = a->count[k];

	/* Spread every kind evenly over the rounds. */
	for (uint32_t r = 0; r < rounds; r++) {
		for (int k = 0; k < KINDS; k++) {
			uint32_t n = r * a->count[k] / rounds, ax = 0;

			if ((r + 1) * a->count[k] / rounds == n)
				continue;
			LOG(a, 2 * k, n);
			if (k == CPUID)
				asm volatile("cpuid" : "+a"(ax) : : "rbx", "rcx", "rdx");
			else if (k == OUT)
				asm volatile("outl %0, %w1" : : "a"(n), "d"(PORT_OUT));
			else if (k == IN)
				asm volatile("inl %w1, %0" : "=a"(ax) : "d"(PORT_IN));
			else if (k == MMIO_WRITE)
				*(volatile uint32_t *)MMIO = n;
			else if (k == MMIO_READ)
				(void)*(volatile uint32_t *)(MMIO + 8);
			else if (k == RDMSR)
				asm volatile("rdmsr" : "=a"(ax) : "c"(MSR_APIC_BASE) : "rdx");
			else if (k == WRMSR)
				asm volatile("wrmsr"
					     :
					     : "a"(0x806), "d"(0), "c"(MSR_MTRR_DEF_TYPE));
			else if (k == VMMCALL) {
				ax = SYNC_HYPERCALL;
				asm volatile("vmmcall"
					     : "+a"(ax)
					     : "b"(n), "c"(a->id), "d"(0), "S"(0));
			} else
				asm volatile("hlt");
			LOG(a, 2 * k + 1, n);
		}
	}
	for (;;)
		asm volatile("outl %0, %w1" : : "a"(0), "d"(PORT_DONE));
}
extern const char __start_guest[], __stop_guest[];

struct vcpu {
	int fd;
	char name[16];
	struct kvm_run *run;
	struct area *area;
	unsigned hlt_ms, slow, slow_ms;
	pthread_t thread;
};

static FILE *truth;

#define KVM(fd, request, arg) checked(ioctl(fd, request, arg), #request)
static int checked(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void delay(struct vcpu *v, const char *what, unsigned index, unsigned ms)
{
	long long begin = now_ns();

	sleep_ms(ms);
	fprintf(truth, "%s thread=%s index=%u begin_ns=%lld end_ns=%lld\n", what, v->name, index,
		begin, now_ns());
}

static void *run_vcpu(void *arg)
{
	struct vcpu *v = arg;
	struct kvm_run *run = v->run;
	unsigned outs = 0, hlts = 0, slowed = 0;

	pthread_setname_np(pthread_self(), v->name);
	fprintf(truth, "thread name=%s pid=%d tid=%d\n", v->name, getpid(), gettid());
	for (;;) {
		KVM(v->fd, KVM_RUN, 0);
		if (run->exit_reason == KVM_EXIT_HLT) {
			delay(v, "long_hlt", hlts++, v->hlt_ms);
		} else if (run->exit_reason == KVM_EXIT_IO) {
			if (run->io.port == PORT_DONE)
				return NULL;
			if (run->io.port != PORT_OUT)
				continue;
			if (slowed < v->slow &&
			    outs == (slowed + 1) * v->area->count[OUT] / (v->slow + 1)) {
				delay(v, "slow_out", outs, v->slow_ms);
				slowed++;
			}
			outs++;
		} else if (run->exit_reason != KVM_EXIT_MMIO) {
			errx(1, "%s: unexpected exit %u", v->name, run->exit_reason);
		}
	}
}

/* Start the vCPU in 64-bit mode at guest_main, with its area as argument and stack. */
static void enter_long_mode(int fd, uint64_t area)
{
	struct kvm_segment seg = {
		.limit = ~0u, .selector = 8, .type = 11, .present = 1, .s = 1, .l = 1, .g = 1
	};
	struct kvm_regs regs = { .rip = CODE, .rdi = area, .rsp = area + AREA - 8, .rflags = 2 };
	struct kvm_sregs s;

	KVM(fd, KVM_GET_SREGS, &s);
	s.cs = seg;
	seg.selector = 16, seg.type = 3, seg.l = 0;
	s.ds = s.es = s.ss = seg;
	s.cr3 = PML4;
	s.cr4 = 0x20;	    /* PAE */
	s.cr0 = 0x80000033; /* paging, protection */
	s.efer = 0x500;	    /* long mode */
	KVM(fd, KVM_SET_SREGS, &s);
	KVM(fd, KVM_SET_REGS, &regs);
}

static FILE *create(const char *name, const char *suffix)
{
	char path[64];
	FILE *f;

	snprintf(path, sizeof path, "%s%s", name, suffix);
	if (!(f = fopen(path, "w")))
		err(1, "%s", path);
	return f;
}

static void report(struct vcpu *v)
{
	struct area *a = v->area;
	uint64_t offset;
	struct kvm_device_attr attr = { .group = KVM_VCPU_TSC_CTRL,
					.attr = KVM_VCPU_TSC_OFFSET,
					.addr = (uintptr_t)&offset };
	FILE *csv = create(v->name, ".csv");

	KVM(v->fd, KVM_GET_DEVICE_ATTR, &attr);
	fprintf(truth, "vcpu thread=%s id=%u tsc_khz=%d tsc_offset=%lld", v->name, a->id,
		KVM(v->fd, KVM_GET_TSC_KHZ, 0), (long long)offset);
	for (int k = 0; k < KINDS; k++)
		fprintf(truth, " %s=%u", kind_name[k], a->count[k]);
	fprintf(truth, " hlt_ms=%u slow=%u slow_ms=%u\n", v->hlt_ms, v->slow, v->slow_ms);

	fprintf(csv, "tsc,event,value\n");
	for (uint32_t i = 0; i < a->logged; i++)
		fprintf(csv, "%llu,%s_%s,%u\n", (unsigned long long)a->log[i].tsc,
			kind_name[a->log[i].event / 2], a->log[i].event % 2 ? "end" : "begin",
			a->log[i].value);
	fclose(csv);
}

int main(int argc, char **argv)
{
	struct vcpu vcpus[MAX_VCPUS];
	int n = argc - 2;

	if (n < 1 || n > MAX_VCPUS)
		errx(2, "usage: vmm NAME SPEC...");
	truth = create(argv[1], ".truth.txt");

	int kvm = checked(open("/dev/kvm", O_RDWR), "/dev/kvm");
	int vm = KVM(kvm, KVM_CREATE_VM, 0);
	char *ram = mmap(NULL, RAM, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	struct kvm_userspace_memory_region region = { .memory_size = RAM,
						      .userspace_addr = (uintptr_t)ram };

	KVM(vm, KVM_SET_USER_MEMORY_REGION, &region);
	*(uint64_t *)(ram + PML4) = PDPT | 3;
	*(uint64_t *)(ram + PDPT) = PD | 3;
	for (uint64_t i = 0; i < 512; i++)
		((uint64_t *)(ram + PD))[i] = i << 21 | 0x83;
	memcpy(ram + CODE, __start_guest, __stop_guest - __start_guest);

	for (int i = 0; i < n; i++) {
		struct vcpu *v = &vcpus[i];
		uint32_t *c, total = 0;

		snprintf(v->name, sizeof v->name, "%.9s-vcpu%c", argv[1], '0' + i);
		v->area = (struct area *)(ram + AREA * (i + 1));
		v->area->id = i;
		c = v->area->count;
		if (sscanf(argv[i + 2], "%u,%u,%u,%u,%u,%u,%u,%u,%u,%u,%u,%u", c, c + 1, c + 2,
			   c + 3, c + 4, c + 5, c + 6, c + 7, c + 8, &v->hlt_ms, &v->slow,
			   &v->slow_ms) != 12)
			errx(2, "bad SPEC: %s", argv[i + 2]);
		for (int k = 0; k < KINDS; k++)
			total += c[k];
		if (total > MAX_LOG / 2)
			errx(2, "too many exits for the guest's log");
		v->fd = KVM(vm, KVM_CREATE_VCPU, i);
		v->run = mmap(NULL, KVM(kvm, KVM_GET_VCPU_MMAP_SIZE, 0), PROT_READ | PROT_WRITE,
			      MAP_SHARED, v->fd, 0);
		enter_long_mode(v->fd, AREA * (i + 1));
	}

	print_clocks(truth);
	for (int i = 0; i < n; i++)
		pthread_create(&vcpus[i].thread, NULL, run_vcpu, &vcpus[i]);
	for (int i = 0; i < n; i++)
		pthread_join(vcpus[i].thread, NULL);
	print_clocks(truth);
	for (int i = 0; i < n; i++)
		report(&vcpus[i]);
	return fclose(truth) != 0;
}
