/* The members of a stored line, and the lines that are rows. */
#include <math.h>

#include "analysis/partial/reader.h"

/* Bars that are powers of two cover no more than a double does. */
enum {
	MAX_BAR_EXPONENT = 2048
};

json_object *get_member(struct partial_reader *reader, json_object *object, const char *key,
			json_type type)
{
	json_object *member = key ? json_object_object_get(object, key) : object;

	if (!member && key)
		return NULL;
	return expect(reader, json_object_is_type(member, type), key) ? member : NULL;
}

const char *get_text(struct partial_reader *reader, json_object *object, const char *key)
{
	return json_object_get_string(get_member(reader, object, key, json_type_string));
}

bool get_flag(struct partial_reader *reader, json_object *object, const char *key)
{
	return json_object_get_boolean(get_member(reader, object, key, json_type_boolean));
}

int64_t get_integer(struct partial_reader *reader, json_object *object, const char *key,
		    int64_t absent)
{
	json_object *member = get_member(reader, object, key, json_type_int);

	return member ? json_object_get_int64(member) : absent;
}

int64_t get_count(struct partial_reader *reader, json_object *object, const char *key)
{
	int64_t count = get_integer(reader, object, key, 0);

	return expect(reader, count >= 0, key) ? count : 0;
}

long double get_number(struct partial_reader *reader, json_object *object, const char *key)
{
	char *rest;
	long double value = strtold(get_text(reader, object, key) ?: "0", &rest);

	return expect(reader, !*rest && fabsl(value) < 0x1p2048L, key) ? value : 0;
}

const struct trace_label *get_trace(struct partial_reader *reader, json_object *object,
				    const char *key)
{
	const char *id = get_text(reader, object, key);
	const struct trace_record *record =
		id ? map_get(&reader->partial->used_traces, strtoull(id, NULL, 16)) : NULL;

	expect(reader, !id || record, key);
	return record ? &record->label : NULL;
}

static int64_t count_at(struct partial_reader *reader, json_object *array, size_t index)
{
	return get_count(reader, json_object_array_get_idx(array, index), NULL);
}

/* Rejects a count if the sum of all counts read could overflow. Returns the count, or 0. */
static uint64_t add_to_value_count(struct partial_reader *reader, int64_t count, const char *key)
{
	uint64_t *values = &reader->partial->values;

	if (!expect(reader, (uint64_t)count <= MAX_PARTIAL_VALUES - *values, key))
		return 0;
	*values += count;
	return count;
}

static void get_buckets(struct partial_reader *reader, json_object *object, const char *key,
			struct histogram *histogram)
{
	json_object *buckets = get_member(reader, object, "buckets", json_type_array);
	int64_t low = get_count(reader, object, "min"), high = get_count(reader, object, "max");

	if (!expect(reader, low <= high && length_of(buckets) % 2 == 0, key))
		return;
	histogram_make_buckets(histogram, low, high);
	histogram->total = get_count(reader, object, "total");
	for (size_t i = 0; i < length_of(buckets); i += 2) {
		int64_t bucket = count_at(reader, buckets, i);
		uint64_t count = add_to_value_count(reader, count_at(reader, buckets, i + 1), key);

		if (!expect(reader,
			    bucket >= histogram_bucket(low) && bucket <= histogram_bucket(high),
			    key))
			return;
		histogram->slots[bucket - histogram->first_bucket] += count;
		histogram->count += count;
	}
	expect(reader, histogram->count > HISTOGRAM_EXACT_VALUES, key);
}

static void get_histogram(struct partial_reader *reader, json_object *parent, const char *key,
			  struct histogram *histogram)
{
	json_object *object = get_member(reader, parent, key, json_type_object);
	json_object *values = get_member(reader, object, "values", json_type_array);

	for (size_t i = 0; i < length_of(values); i++)
		histogram_add(histogram, count_at(reader, values, i));
	if (object && !values)
		get_buckets(reader, object, key, histogram);
}

static int32_t get_id(struct partial_reader *reader, json_object *object, const char *key)
{
	int64_t id = get_integer(reader, object, key, NO_ID);

	expect(reader, id == (int32_t)id, key);
	return (int32_t)id;
}

static struct thread_info get_thread(struct partial_reader *reader, json_object *object)
{
	return (struct thread_info){
		.tid = get_id(reader, object, "tid"),
		.pid = get_id(reader, object, "pid"),
		.vm = get_id(reader, object, "vm"),
		.vcpu = get_id(reader, object, "vcpu"),
		.serial = get_count(reader, object, "serial"),
		.is_vcpu = get_flag(reader, object, "is_vcpu"),
		.vm_prefix = get_flag(reader, object, "xen") ? "d" : NULL,
		.comm = get_text(reader, object, "comm"),
		.vm_name = get_text(reader, object, "vm_name"),
		.cgroup = get_text(reader, object, "cgroup"),
	};
}

static struct group_label get_label(struct partial_reader *reader, json_object *line)
{
	return (struct group_label){
		get_trace(reader, line, "trace"),
		get_text(reader, line, "machine"),
		get_count(reader, line, "machine_rank"),
		get_integer(reader, line, "begin_ns", 0),
		get_thread(reader, line),
		get_id(reader, line, "cpu"),
		{ get_text(reader, line, "name"), get_text(reader, line, "second_name") },
	};
}

static void get_measures(struct partial_reader *reader, json_object *line,
			 struct measures *measures)
{
	json_object *sums = get_member(reader, line, "sums", json_type_array);

	get_histogram(reader, line, "durations", &measures->durations);
	measures->worst_at = get_integer(reader, line, "max_at_ns", 0);
	measures->repeated_ns = get_count(reader, line, "repeated_ns");
	get_histogram(reader, line, "first_part", &measures->parts[0]);
	get_histogram(reader, line, "second_part", &measures->parts[1]);
	for (size_t i = 0; i < length_of(sums) && expect(reader, i < AGGREGATOR_SUMS, "sums"); i++)
		measures->sums[i] =
			get_integer(reader, json_object_array_get_idx(sums, i), NULL, 0);
	measures->slow = (struct slowness){
		add_to_value_count(reader, get_count(reader, line, "slow"), "slow"),
		{ get_integer(reader, line, "first_slow_date_ns", TIME_MAX),
		  get_integer(reader, line, "last_slow_date_ns", TIME_MIN) },
	};
}

static void get_bars(struct partial_reader *reader, json_object *chart, struct bars *bars)
{
	struct groups *groups = &reader->partial->groups;
	json_object *list = get_member(reader, chart, "bars", json_type_array);

	bars->total = get_number(reader, chart, "total");
	bars->min = get_number(reader, chart, "min");
	bars->max = get_number(reader, chart, "max");
	get_histogram(reader, chart, "above", &bars->above);
	get_histogram(reader, chart, "below", &bars->below);
	for (size_t i = 0; i < length_of(list); i += 2) {
		json_object *which = json_object_array_get_idx(list, i);
		struct bar bar = { .count = (int64_t)add_to_value_count(
					   reader, count_at(reader, list, i + 1), "bars") };

		if (json_object_is_type(which, json_type_string))
			bar.name = json_object_get_string(which);
		else
			bar.index = get_integer(reader, which, NULL, 0);
		expect(reader,
		       groups->grouping.scale.step ||
			       (bar.index > -MAX_BAR_EXPONENT && bar.index < MAX_BAR_EXPONENT),
		       "bars");
		bars_put(bars, bar, &groups->strings);
		bars->count += bar.count;
		bars->numbers += bar.name ? 0 : bar.count;
	}
	expect(reader, bars->count && bars->numbers == bars->above.count + bars->below.count,
	       "chart");
}

void read_row(struct partial_reader *reader, json_object *line)
{
	struct groups *groups = &reader->partial->groups;
	json_object *preemptors = get_member(reader, line, "thieves", json_type_array);
	struct group member = { get_label(reader, line),
				.worst_trace = get_trace(reader, line, "max_trace") };

	if (!expect(reader, groups->grouping.spec && reader->partial->has_scale, "type"))
		return;
	get_measures(reader, line, &member.measures);
	for (size_t i = 0; i < length_of(preemptors); i++) {
		json_object *preemptor = get_member(
			reader, json_object_array_get_idx(preemptors, i), NULL, json_type_object);

		vector_push(&member.preemptors,
			    (struct preemptor){ get_thread(reader, preemptor),
						get_count(reader, preemptor, "total_ns") });
	}
	if (groups->grouping.spec->takes_fields) {
		member.bars = xcalloc(1, sizeof(*member.bars));
		get_bars(reader, get_member(reader, line, "chart", json_type_object), member.bars);
	}
	if (!reader->bad_member)
		groups_add(groups, &member);
	group_free(&member);
}
