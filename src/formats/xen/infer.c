/* Infers what a xentrace file does not record: the TSC's rate and the CPU's vendor. */
#include <math.h>

#include "base/units.h"
#include "event/names.h"
#include "formats/xen/xen.h"

enum {
	CHUNK_SIZE = 32 << 10,
	/* The rate comes from about this much of the start of the file. */
	RATE_SAMPLE_SIZE = 4 << 20,
	/* Anything much less is lost in the delay between reading the two clocks. */
	SHORTEST_SAMPLE_NS = 10 * NS_PER_MS,
	/* Far more than that delay, and far less than the 4.29 s at which a run time wraps. */
	TOLERANCE_NS = 100 * NS_PER_MS,
	DECISIVE_LEAD = 8,
	SVM_EXIT_PAGE_FAULT = 0x4e,
};

/* Calls @visit for each gap and each event of @id, with or without FLAG_64, until it says stop. */
static void visit_events(const struct xen_source *xen, uint32_t stream, uint32_t id,
			 size_t most_batches, bool (*visit)(const struct event *, void *),
			 void *context)
{
	AUTO_FREE bool *wanted = xcalloc(xen->source.classes.count, sizeof(*wanted));
	struct cursor_request request = { stream, TIME_MIN, wanted };
	struct batch *batch = batch_create(CHUNK_SIZE);

	vector_for_each(class, &xen->source.classes)
		wanted[(*class)->index] = ((*class)->original_id & ~FLAG_64) == id;
	struct cursor *cursor = xen_open_cursor(xen, &request, NULL);

	for (bool more = true, goes_on = true; more && goes_on && most_batches--;) {
		batch_reset(batch);
		more = cursor->read(cursor, batch);
		for (uint32_t i = 0; goes_on && i < batch->count; i++)
			goes_on = visit(&batch->events[i], context);
	}
	cursor->close(cursor);
	batch_destroy(batch);
}

static uint32_t payload_word(const struct event *event, size_t index)
{
	return load32(event->data + PAYLOAD_OFFSET + 4 * index, XEN_SWAPPED);
}

/* The time from one context switch to the next, by both clocks. */
struct xen_run {
	double cycles, ns;
};

struct xen_runs {
	VECTOR(struct xen_run) all;
	int64_t last_switch; /* Or -1. */
};

static bool add_run(const struct event *event, void *context)
{
	struct xen_runs *runs = context;

	if (event_is_gap(event)) {
		runs->last_switch = -1;
		return true;
	}
	uint32_t ns = payload_word(event, 2);

	if (runs->last_switch >= 0 && event->time > runs->last_switch && ns)
		vector_push(&runs->all,
			    (struct xen_run){ (double)(event->time - runs->last_switch), ns });
	runs->last_switch = event->time;
	return true;
}

static int by_rate(const void *left, const void *right)
{
	const struct xen_run *a = left, *b = right;

	return three_way(a->cycles / a->ns, b->cycles / b->ns);
}

/* Returns the median of cycles per nanosecond. Long runs are more precise, so weigh more. */
static double median_rate(struct xen_runs *runs, double total_ns)
{
	double passed_ns = 0;

	vector_sort(&runs->all, by_rate);
	vector_for_each(run, &runs->all) {
		passed_ns += run->ns;
		if (passed_ns >= total_ns / 2)
			return run->cycles / run->ns;
	}
	return 0;
}

/* Errors of consecutive runs cancel, so sum the runs. The median only rejects outliers. */
static uint64_t summed_rate(struct xen_runs *runs)
{
	double total_ns = 0;
	struct xen_run sum = { 0 };

	vector_for_each(run, &runs->all)
		total_ns += run->ns;
	double median = median_rate(runs, total_ns);

	vector_for_each(run, &runs->all) {
		if (fabs(run->cycles / median - run->ns) < TOLERANCE_NS) {
			sum.cycles += run->cycles;
			sum.ns += run->ns;
		}
	}
	if (sum.ns < SHORTEST_SAMPLE_NS || sum.ns < total_ns / 2)
		return 0;
	double rate = sum.cycles / sum.ns;

	/* From Arm's slowest counters to well past the fastest TSC; in kHz, as Xen keeps it. */
	if (fabs(rate / median - 1) > 0.02 || rate < 0.001 || rate > 20)
		return 0;
	return llround(rate * 1e6) * 1000;
}

uint64_t xen_infer_rate(const struct xen_source *xen)
{
	size_t batches = RATE_SAMPLE_SIZE / CHUNK_SIZE;
	size_t stream_count = min(xen->streams.count, batches);
	struct xen_runs runs = { 0 };

	for (uint32_t stream = 0; stream < stream_count; stream++) {
		runs.last_switch = -1;
		visit_events(xen, stream, ID_SWITCH_INFPREV, max(batches / stream_count, 4UL),
			     add_run, &runs);
	}
	uint64_t hz = summed_rate(&runs);

	vector_free(&runs.all);
	return hz;
}

/* Counts exits that only AMD has, less those that only Intel has. */
static bool add_vote(const struct event *event, void *context)
{
	int *amd_lead = context;

	if (event_is_gap(event))
		return true;
	uint32_t reason = payload_word(event, 0);
	bool fits_intel = labels_name(&vmx_exit_labels, reason);
	bool fits_amd = labels_name(&svm_exit_labels, reason);

	/* Intel's low numbers are dense: one without a name is more likely new than AMD's. */
	if (fits_amd && !fits_intel && reason >= SVM_EXIT_PAGE_FAULT)
		++*amd_lead;
	else if (fits_intel && !fits_amd)
		--*amd_lead;
	return abs(*amd_lead) < DECISIVE_LEAD;
}

enum cpu_vendor xen_infer_vendor(const struct xen_source *xen)
{
	enum cpu_vendor vendor = atomic_load(xen->vendor);
	int amd_lead = 0;

	/* Threads that race here come to the same answer. */
	if (vendor != VENDOR_UNDECIDED)
		return vendor;
	for (uint32_t i = 0; i < xen->streams.count && abs(amd_lead) < DECISIVE_LEAD; i++)
		visit_events(xen, i, ID_VMX_EXIT, SIZE_MAX, add_vote, &amd_lead);
	vendor = amd_lead > 0 ? VENDOR_AMD : VENDOR_INTEL;
	atomic_store(xen->vendor, vendor);
	return vendor;
}
