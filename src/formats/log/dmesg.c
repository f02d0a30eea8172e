/* The kernel's log, as dmesg prints it with any of -r, -x, -d, -T and --time-format iso. */
#include <stdio.h>
#include <time.h>

#include "base/dates.h"
#include "base/units.h"
#include "formats/log/log.h"

enum {
	STAMP_SIZE = 48,
	NO_PRIORITY = -1,
};

struct dmesg_line {
	char stamp[STAMP_SIZE]; /* Seconds, or an ISO date. */
	int priority;
	char caller_kind; /* 'T' for a thread, 'C' for a CPU, or 0. */
	char caller[12];
	const char *text;
};

/* "<6>" or "kern  :info  : " */
static const char *skip_priority(const char *text, int *priority)
{
	char digits[4], level[8];
	int length = 0;

	*priority = NO_PRIORITY;
	if (sscanf(text, "<%3[0-9]>%n", digits, &length) == 1 && length) {
		*priority = (int)(strtol(digits, NULL, 10) % 8);
		return text + length;
	}
	if (sscanf(text, "%*8[a-z0-9] :%7[a-z] : %n", level, &length) != 1 || !length)
		return text;
	for (uint32_t i = 0; i < priority_labels.count; i++)
		if (!strncmp(level, priority_labels.items[i].name, strlen(level)))
			*priority = (int)priority_labels.items[i].low;
	return *priority == NO_PRIORITY ? text : text + length;
}

/* "[   12.345678]", perhaps with "<    0.000012>" before the bracket closes. */
static const char *scan_seconds(const char *text, char stamp[static STAMP_SIZE])
{
	int length = 0, delta_length = 0;
	int64_t ns;

	if (sscanf(text, "[ %30[0-9.]%n", stamp, &length) != 1 || !strchr(stamp, '.') ||
	    !parse_seconds(stamp, &ns))
		return NULL;
	text += length;
	if (sscanf(text, " < %*30[0-9.]>%n", &delta_length) == 0)
		text += delta_length;
	return *text == ']' ? text + 1 : NULL;
}

/* "[Fri Dec 25 13:00:00 2026]" or "2026-12-25T13:00:00,123456+00:00" */
static const char *scan_date(const char *text, char stamp[static STAMP_SIZE])
{
	struct tm fields = { 0 };
	const char *rest = strptime(text, "[%a %b %d %T %Y]", &fields);
	size_t length = strcspn(text, " ");
	struct civil_time time;

	if (rest)
		return strftime(stamp, STAMP_SIZE, "%FT%T", &fields) ? rest : NULL;
	/* A row of CSV may begin with a date too. */
	if (length >= STAMP_SIZE || !text[length] ||
	    (text[length + 1] && strchr(",;|", text[length + 1])))
		return NULL;
	*(char *)mempcpy(stamp, text, length) = '\0';
	return scan_iso_date(stamp, &time) && time.has_zone ? text + length : NULL;
}

/* A line that syslog saved has the kernel's own stamp after syslog's. */
static const char *scan_stamp(const char *text, char stamp[static STAMP_SIZE])
{
	const char *tag = " kernel: ", *tagged = strstr(text, tag);
	const char *rest = scan_seconds(text, stamp);

	/* After a separator, the tag is only text in a CSV cell. */
	if (!rest && tagged && tagged <= text + strcspn(text, ",;\t|\""))
		rest = scan_seconds(tagged + strlen(tag), stamp);
	return rest ?: scan_date(text, stamp);
}

static bool scan_message(const char *line, struct dmesg_line *message)
{
	const char *text = scan_stamp(skip_priority(line, &message->priority), message->stamp);
	char kind[2];
	int length = 0;

	if (!text)
		return false;
	bool has_caller =
		sscanf(text, " [ %1[TC]%10[0-9]]%n", kind, message->caller, &length) == 2 && length;

	message->caller_kind = (char)(has_caller ? *kind : 0);
	text += length;
	message->text = text + (*text == ' ');
	return true;
}

/* Takes out the colours of dmesg --color=always, and the no-break spaces of a web page. */
static void make_plain(struct line *line)
{
	char *out = strpbrk(line->text, "\33\xc2");

	if (!out)
		return;
	for (const char *in = out; *in;) {
		size_t colour =
			in[0] == '\33' && in[1] == '[' ? 2 + strspn(in + 2, "0123456789;") : 0;

		if (colour && in[colour] == 'm') {
			in += colour + 1;
		} else if (!strncmp(in, "\u00a0", 2)) {
			*out++ = ' ';
			in += 2;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
	line->length = out - line->text;
}

/* dmesg -T names the day and the month in the user's language. Only English is read. */
static bool has_translated_date(const char *line)
{
	int priority, length = 0;

	return sscanf(skip_priority(line, &priority),
		      "[%*s %*s %*2[0-9] %*2[0-9]:%*2[0-9]:%*2[0-9] %*4[0-9]]%n", &length) == 0 &&
	       length;
}

/* A console's log begins with the firmware's lines. */
static bool recognize(const struct input *input)
{
	AUTO_LINES lines = { input->file };
	struct dmesg_line message;
	struct line line;
	uint64_t stamped = 0, other = 0;

	while (lines_next(&lines, &line) && line.offset < INPUT_HEAD_SIZE) {
		make_plain(&line);
		if (scan_message(line.text, &message) || has_translated_date(line.text))
			stamped++;
		else
			other += !is_remark(line.text);
	}
	return stamped >= 10 || (stamped && stamped >= other);
}

static void add_text(struct log *log, const char *name, enum cell_kind kind, const char *text)
{
	log_add_cell(log, log_column(log, name, name, false), kind, text, strlen(text));
}

static void add_message(struct log *log, const struct dmesg_line *message)
{
	add_text(log, "time", CELL_TEXT, message->stamp);
	if (message->priority != NO_PRIORITY)
		add_text(log, "priority", CELL_NUMBER,
			 (char[]){ (char)('0' + message->priority), 0 });
	if (message->caller_kind)
		add_text(log, message->caller_kind == 'T' ? "tid" : "cpu", CELL_NUMBER,
			 message->caller);
	add_text(log, "message", CELL_TEXT, message->text);
	log_end_row(log);
}

static void warn_of_reboot(struct log *log, const char *previous, const char *stamp)
{
	int64_t before, now;

	if (parse_seconds(previous, &before) && parse_seconds(stamp, &now) && now < NS_PER_SECOND &&
	    before > now + NS_PER_SECOND)
		log_complain(
			log, NOTE_WARNING,
			"the time starts again, so the lines of several boots are mixed; keep one boot's");
}

/* Whether the file ends before this line's message. @stamp is the last whole timestamp. */
static bool is_cut_in_stamp(const struct line *line, const struct buffer *stamp)
{
	struct dmesg_line message;

	if (!line->is_unended || !line->length || !stamp->size)
		return false;
	return scan_message(line->text, &message)
		       ? !*message.text
		       : line->length <= stamp->size && *line->text == *stamp->data;
}

static void read_dmesg(struct log *log)
{
	AUTO_LINES lines = { log->input->file };
	struct dmesg_line message, last = { .priority = NO_PRIORITY };
	AUTO_BUFFER stamp = { 0 };
	struct line line;

	log->default_name = "dmesg";
	log_column(log, "time", "time", false);
	log_column(log, "priority", "priority", false)->labels = &priority_labels;
	/* Lines above the first stamp take its time. */
	while (!*last.stamp && log_next_line(log, &lines, &line)) {
		make_plain(&line);
		if (scan_message(line.text, &message))
			memcpy(last.stamp, message.stamp, STAMP_SIZE);
	}
	lines_free(&lines);
	lines = (struct lines){ log->input->file };
	while (log_next_line(log, &lines, &line)) {
		make_plain(&line);
		log_begin_row(log, &line);
		if (line.is_too_long) {
			log_complain(log, NOTE_DAMAGE,
				     "a line is longer than the limit of %d bytes", MAX_LINE_SIZE);
		} else if (is_cut_in_stamp(&line, &stamp)) {
			log_complain(log, NOTE_DAMAGE, "the file ends before this line's message");
		} else if (scan_message(line.text, &message)) {
			stamp.size = 0;
			buffer_add(&stamp, line.text, message.text - line.text);
			warn_of_reboot(log, last.stamp, message.stamp);
			last = message;
			add_message(log, &last);
		} else if (has_translated_date(line.text)) {
			log_complain(
				log, NOTE_DAMAGE,
				"the day and the month are not in English; save the log with plain dmesg, or with LC_ALL=C dmesg -T");
		} else if (*last.stamp && line.text[strspn(line.text, " \t")]) {
			last.text = line.text;
			add_message(log, &last);
		}
	}
	if (!*last.stamp && log->first_complaint && !log->failure)
		log->failure = error_new("%s", log->first_complaint->message);
}

const struct log_syntax dmesg_syntax = { "dmesg", recognize, read_dmesg };
