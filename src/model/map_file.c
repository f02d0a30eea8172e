/* A user's map: one "EVENT TERM operand=field..." a line. */
#include <ctype.h>
#include <inttypes.h>

#include "base/lines.h"
#include "base/spool.h"
#include "base/suggest.h"
#include "model/binding_rules.h"

/* People also write "event -> term", "event = term", "event: term" and commas. */
static const char separators[] = " \t,;";

static char *next_word(char **rest)
{
	char *word;

	do
		word = strtok_r(NULL, separators, rest);
	while (word && (!strcmp(word, "=") || !strcmp(word, "->") || !strcmp(word, ":")));
	return word;
}

static struct error *find_kind(const char *name, enum event_kind *kind)
{
	struct suggestion suggestion = { name };

	for (*kind = 0; *kind < KIND_COUNT; ++*kind) {
		const char *known = kind_definitions[*kind].name;

		if (known && !strcasecmp(known, name))
			return NULL;
		if (known)
			suggestion_offer(&suggestion, known);
	}
	return error_new("\"%s\" is not in the vocabulary%s", name,
			 suggestion_hint(&suggestion, "; try sched_switch, sched_wakeup or "
						      "irq_handler_entry"));
}

static struct error *refuse_operand(const char *name)
{
	struct suggestion suggestion = { name };

	for (size_t i = 0; i < OPERAND_COUNT; i++)
		suggestion_offer(&suggestion, operand_names[i]);
	return error_new("\"%s\" is not an operand%s", name,
			 suggestion_hint(&suggestion, "; write OPERAND=FIELD, as in tid=task"));
}

static struct error *parse_operands(char **rest, enum event_kind kind, struct buffer *operands)
{
	uint32_t missing = kind_definitions[kind].required;

	for (char *name; (name = next_word(rest));) {
		char *field = name;

		strsep(&field, "=");
		for (char *at = name; *at; at++)
			*at = (char)tolower((unsigned char)*at);
		enum operand operand = operand_by_name(name);

		if (operand == OPERAND_COUNT)
			return refuse_operand(name);
		field = field && *field ? field : next_word(rest);
		if (!field)
			return error_new("the operand %s names no field", name);
		buffer_printf(operands, "%s=%s ", name, field + (*field == '='));
		missing &= ~(1U << operand);
	}
	if (missing)
		return error_new("%s needs %s=FIELD", kind_definitions[kind].name,
				 operand_names[__builtin_ctz(missing)]);
	return NULL;
}

static struct error *parse_line(char *line, struct arena *arena, rule_list *rules)
{
	struct binding_rule rule = { .flags = BINDING_BARE_METAL };
	AUTO_BUFFER operands = { 0 };
	char *rest;

	*strchrnul(line, '#') = '\0';
	char *event = strtok_r(line, separators, &rest);

	if (!event)
		return NULL;
	char *kind = next_word(&rest);

	if (!kind)
		return error_new("write EVENT TERM OPERAND=FIELD..., as in: task_wake sched_wakeup "
				 "tid=task");
	TRY(find_kind(kind, &rule.kind));
	TRY(parse_operands(&rest, rule.kind, &operands));
	size_t length = strlen(event);

	rule.pattern = arena_strndup(arena, event, length - (event[length - 1] == ':'));
	rule.operands = arena_strdup(arena, buffer_text(&operands));
	vector_push(rules, rule);
	return NULL;
}

static struct error *parse_lines(const struct file *file, struct arena *arena, rule_list *rules)
{
	AUTO_LINES lines = { file };
	struct line line;

	while (lines_next(&lines, &line)) {
		if (line.number == 1 &&
		    (!strncmp(line.text, "\xff\xfe", 2) || !strncmp(line.text, "\xfe\xff", 2)))
			return error_new(
				"%s: this is UTF-16 text; convert it with iconv -f UTF-16 -t UTF-8",
				file->path);
		TRY(error_prefix(parse_line(line.text, arena, rules), "%s: line %" PRIu64,
				 file->path, line.number));
	}
	return lines_error(&lines);
}

struct error *rules_load(const char *path, struct arena *arena, rule_list *rules)
{
	struct file_pool files;
	struct error *damage = NULL;
	AUTO_FILE *file = NULL;

	file_pool_init(&files);
	TRY(spool_open(&files, path, &file, &damage));
	return damage ?: parse_lines(file, arena, rules);
}
