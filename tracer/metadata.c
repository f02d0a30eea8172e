/* The CTF 1.8 metadata of a process that records by itself. */
#include <errno.h>
#include <sys/utsname.h>

#include "internal.h"

#define NS_PER_SECOND 1000000000LL
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define BYTE_ORDER_NAME "be"
#else
#define BYTE_ORDER_NAME "le"
#endif

static const char preamble[] =
	"/* CTF 1.8 */\n\n"
	"typealias integer { size = 16; align = 8; } := u16;\n"
	"typealias integer { size = 32; align = 8; } := u32;\n"
	"typealias integer { size = 64; align = 8; } := u64;\n"
	"typealias integer { size = 32; align = 8; signed = true; } := i32;\n"
	"typealias integer { size = 64; align = 8; signed = true; } := i64;\n\n"
	"trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = " BYTE_ORDER_NAME ";\n"
	"\tpacket.header := struct { u32 magic; u32 stream_instance_id; };\n};\n\n";

/* See struct tracer_packet. The last four have the names of LTTng's contexts. */
static const char stream[] =
	"typealias integer { size = 32; align = 8; map = clock.monotonic.value; } := time32;\n"
	"typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time64;\n\n"
	"stream {\n\tpacket.context := struct {\n"
	"\t\ttime64 timestamp_begin;\n\t\ttime64 timestamp_end;\n"
	"\t\tu32 content_size;\n\t\tu32 packet_size;\n"
	"\t\tu64 packet_seq_num;\n\t\tu64 events_discarded;\n"
	"\t\ti32 vpid;\n\t\ti32 vtid;\n\t\tu32 pid_ns;\n"
	"\t\tinteger { size = 8; align = 8; encoding = UTF8; } procname[16];\n\t};\n"
	"\tevent.header := struct { u16 id; time32 timestamp; };\n};\n\n";

static void put_escaped(struct text_out *out, const char *text)
{
	for (; *text; text++)
		weft_print(out, *text == '"' || *text == '\\' ? "\\%s" : "%s",
			   (char[]){ (unsigned char)*text < ' ' ? '?' : *text, 0 });
}

static void put_setting(struct text_out *out, const char *key, const char *value)
{
	weft_print(out, "\t%s = \"", key);
	put_escaped(out, value);
	weft_print(out, "\";\n");
}

static void put_signed(struct text_out *out, int64_t value)
{
	weft_print(out, value < 0 ? "-%llu" : "%llu",
		   value < 0 ? -(unsigned long long)value : (unsigned long long)value);
}

/* code_N = "SINCE START SIZE OFFSET BUILD_ID PATH", in hexadecimal. */
static void put_code(struct text_out *out)
{
	struct declaration_reader all = all_declarations(), body;
	struct loaded_code code;
	const char *path;

	for (unsigned count = 0; next_declaration(&all, DECLARES_CODE, &body);) {
		if (!weft_declared_code(&body, &code, &path))
			continue;
		const unsigned long long numbers[] = { code.since, code.start, code.size,
						       code.offset };

		weft_print(out, "\tcode_%u = \"%llx %llx %llx %llx ", count++, numbers[0],
			   numbers[1], numbers[2], numbers[3]);
		for (size_t i = 0; i < 20; i++)
			weft_print(out, "%llx%llx", code.build_id[i] / 16ULL,
				   code.build_id[i] % 16ULL);
		weft_print(out, " ");
		put_escaped(out, path);
		weft_print(out, "\";\n");
	}
}

static void put_environment(struct text_out *out, const char *boot_id, uint32_t namespace)
{
	static struct utsname names;

	uname(&names);
	weft_print(out, "env {\n\tdomain = \"ust\";\n\ttracer_name = \"" TRACER_NAME "\";\n");
	put_setting(out, "hostname", names.nodename);
	put_setting(out, "kernel_release", names.release);
	put_setting(out, "machine", names.machine);
	put_setting(out, "boot_id", boot_id);
	put_setting(out, "procname", program_invocation_short_name);
	weft_print(out, "\tvpid = %u;\n\tpid_ns = %u;\n", (unsigned)weft_tracer.pid, namespace);
	put_code(out);
	weft_print(out, "};\n\n");
}

/* The coarse clocks tick together, so every process finds the same offset, to the nanosecond. */
static uint64_t date_offset(void)
{
	uint64_t before, date;

	do {
		before = clock_ns(CLOCK_MONOTONIC_COARSE);
		date = clock_ns(CLOCK_REALTIME_COARSE);
	} while (before != clock_ns(CLOCK_MONOTONIC_COARSE));
	return date > before ? date - before : 0;
}

static void put_clock(struct text_out *out, const char *boot_id)
{
	static unsigned long long offset;

	offset = offset ?: date_offset();
	weft_print(out, "clock {\n\tname = \"monotonic\";\n");
	if (*boot_id)
		put_setting(out, "uuid", boot_id);
	weft_print(out, "\tfreq = 1000000000;\n\toffset_s = %llu;\n\toffset = %llu;\n",
		   offset / NS_PER_SECOND, offset % NS_PER_SECOND);
	weft_print(out, "\tabsolute = true;\n};\n\n");
}

static void put_enumeration(struct text_out *out, struct declaration_reader labels)
{
	weft_print(out, "enum : i64 {");
	for (struct weft_tracer_label label; weft_declared_label(&labels, &label);) {
		weft_print(out, " \"");
		put_escaped(out, label.name);
		weft_print(out, "\" = ");
		put_signed(out, label.value);
		weft_print(out, ",");
	}
	weft_print(out, " }");
}

/* Compilers take more in a name than TSDL does. Those bytes are spelt as _c3. */
static void put_name(struct text_out *out, const char *before, const char *name, const char *after)
{
	weft_print(out, "%s", before);
	for (; *name; name++)
		if (strchr(LETTERS "0123456789_", *name))
			weft_print(out, "%s", (char[]){ *name, 0 });
		else
			weft_print(out, "_%llx", (unsigned long long)(unsigned char)*name);
	weft_print(out, "%s", after);
}

static void put_type(struct text_out *out, const struct declared_field *field)
{
	enum weft_tracer_type type = field->type;

	if (type == WEFT_TRACER_BYTES)
		weft_print(out, "integer { size = 8; align = 8; base = 16; }");
	else if (type == WEFT_TRACER_STRING)
		weft_print(out, "string");
	else if (type == WEFT_TRACER_ENUM)
		put_enumeration(out, field->labels);
	else if (type == WEFT_TRACER_FLOAT)
		weft_print(out, "floating_point { exp_dig = 8; mant_dig = 24; align = 8; }");
	else if (type == WEFT_TRACER_DOUBLE)
		weft_print(out, "floating_point { exp_dig = 11; mant_dig = 53; align = 8; }");
	else
		weft_print(out, "integer { size = %u; align = 8; %s%s}", 8 * weft_type_size(type),
			   type_is_signed(type) ? "signed = true; " : "",
			   type == WEFT_TRACER_HEX || type == WEFT_TRACER_CODE ? "base = 16; "
									       : "");
}

/*
 * Readers take off the underscore that keeps a name from being a keyword. babeltrace2 would take
 * "_data_length" for a second length of the bytes "data", so such a name goes without.
 */
static const char *prefix_of(const char *name)
{
	bool is_plain = strchr(LETTERS, *name) && !strcmp(strrchr(name, '_') ?: "", "_length");

	return is_plain ? " " : " _";
}

static void put_field(struct text_out *out, const struct declared_field *field)
{
	if (field->type == WEFT_TRACER_BYTES)
		put_name(out, "\t\tu16 __", field->name, "_length;\n");
	weft_print(out, "\t\t");
	put_type(out, field);
	put_name(out, prefix_of(field->name), field->name, "");
	if (field->type == WEFT_TRACER_BYTES)
		put_name(out, "[__", field->name, "_length]");
	weft_print(out, ";\n");
}

static void put_events(struct text_out *out)
{
	struct declaration_reader all = all_declarations(), body;

	for (unsigned id = 0; next_declaration(&all, DECLARES_EVENT, &body);) {
		weft_print(out, "event {\n");
		put_setting(out, "name", weft_declared_name(&body));
		weft_print(out, "\tid = %u;\n\tfields := struct {\n", id++);
		for (struct declared_field field; weft_declared_field(&body, &field);)
			put_field(out, &field);
		weft_print(out, "\t};\n};\n\n");
	}
}

/* Under the lock, which the static memory needs. */
bool weft_write_metadata(int descriptor, uint32_t namespace)
{
	static char buffer[8192];
	struct text_out out = TEXT_OUT(buffer, descriptor);
	char boot_id[40];

	weft_read_line("/proc/sys/kernel/random/boot_id", boot_id, sizeof(boot_id));
	weft_print(&out, "%s", preamble);
	put_environment(&out, boot_id, namespace);
	put_clock(&out, boot_id);
	weft_print(&out, "%s", stream);
	put_events(&out);
	return weft_flush(&out);
}
