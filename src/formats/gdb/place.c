/*
 * Whether a program is the traced one, and where it was loaded.
 *
 * The trace has no build id and no map. But it has each tracepoint's address and its place in the
 * source, and loading keeps an address's offset in its page.
 */
#include <ctype.h>

#include "formats/gdb/program.h"

/* Where Linux puts a position-independent program under GDB, which turns randomization off. */
#define X86_64_LOAD_ADDRESS 0x555555554000
#define ARM64_LOAD_ADDRESS 0xaaaaaaaa0000

enum {
	SMALLEST_PAGE = 4096,
	/* A tracepoint on a line with no code goes to the next that has some. */
	MOST_LINES_SKIPPED = 20,
	NO_MATCH = MOST_LINES_SKIPPED + 1,
};

/* Each part may be absent. */
struct spot {
	const char *file, *function;
	long line;
};

/* "ledger.c:18", "deposit", "ledger.c:deposit", "-source ledger.c -line 18". Takes @text apart. */
static struct spot parse_spot(char *text)
{
	struct spot spot = { 0 };

	while (text && *text == '-') {
		const char *option = strsep(&text, " ");

		if (!strcmp(option, "-source"))
			spot.file = strsep(&text, " ");
		else if (!strcmp(option, "-function"))
			spot.function = strsep(&text, " ");
		else if (!strcmp(option, "-line"))
			spot.line = strtol(strsep(&text, " ") ?: "", NULL, 10);
	}
	if (!text || !*text || *text == '*')
		return spot;
	text[strcspn(text, "(")] = '\0';
	char *colon = strrchr(text, ':'), *last = colon ? colon + 1 : text;

	if (isdigit((unsigned char)*last))
		spot.line = strtol(last, NULL, 10);
	else
		spot.function = last;
	if (colon && spot.line) {
		*colon = '\0';
		spot.file = text;
	}
	return spot;
}

static bool is_in_function(Dwarf_Die *unit, uint64_t address, const char *name)
{
	AUTO_FREE Dwarf_Die *scopes = NULL;
	int count = dwarf_getscopes(unit, address, &scopes);

	for (int i = 0; i < count; i++)
		if (!strcmp(dwarf_diename(&scopes[i]) ?: "", name))
			return true;
	return false;
}

/* How many lines the row of the line table is past the spot, or NO_MATCH. */
static long distance(const struct spot *spot, Dwarf_Die *unit, Dwarf_Line *row, uint64_t address)
{
	int line;

	if (spot->function)
		return is_in_function(unit, address, spot->function) ? 0 : NO_MATCH;
	if (dwarf_lineno(row, &line) || line < spot->line)
		return NO_MATCH;
	if (spot->file &&
	    strcmp(basename(spot->file), basename(dwarf_linesrc(row, NULL, NULL) ?: "")) != 0)
		return NO_MATCH;
	return min(line - spot->line, (long)NO_MATCH);
}

struct gdb_match {
	long distance;
	uint64_t bias;
	bool has_rival;
};

static void match_rows(const struct gdb_program *program, Dwarf_Die *unit, const struct spot *spot,
		       uint64_t traced_address, struct gdb_match *best)
{
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(unit, &rows, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr address;

		if (dwarf_lineaddr(row, &address))
			continue;
		struct gdb_match match = { .bias = traced_address - address };

		if (program->is_movable ? match.bias % SMALLEST_PAGE : match.bias)
			continue;
		match.distance = distance(spot, unit, row, address);
		if (match.distance < best->distance)
			*best = match;
		else if (match.distance == best->distance && match.bias != best->bias)
			best->has_rival = true;
	}
}

/* A tracepoint that was set by address can only be looked for where programs usually are. */
static bool place_by_address(struct gdb_program *program, const struct tfile_tracepoint *tracepoint)
{
	Dwarf_Die unit;
	uint64_t usual = program->machine == EM_AARCH64 ? ARM64_LOAD_ADDRESS : X86_64_LOAD_ADDRESS;

	program->bias = program->is_movable ? usual : 0;
	return program_unit(program, tracepoint->address - program->bias, &unit);
}

bool program_place(struct gdb_program *program)
{
	struct gdb_match best = { NO_MATCH };
	bool has_spot = false;
	Dwarf_Die unit;

	vector_for_each(tracepoint, &program->tfile->tracepoints) {
		AUTO_FREE char *text = xstrdup(tracepoint->location ?: "");
		struct spot spot = parse_spot(text);
		struct gdb_match match = { NO_MATCH };

		if (!spot.function && spot.line <= 0)
			continue;
		has_spot = true;
		for (Dwarf_CU *at = NULL;
		     !dwarf_get_units(program->dwarf, at, &at, NULL, NULL, &unit, NULL);)
			match_rows(program, &unit, &spot, tracepoint->address, &match);
		if (!match.has_rival && match.distance < best.distance)
			best = match;
		if (!best.distance)
			break;
	}
	program->bias = best.bias;
	if (has_spot)
		return best.distance != NO_MATCH;
	vector_for_each(tracepoint, &program->tfile->tracepoints)
		if (place_by_address(program, tracepoint))
			return true;
	return false;
}
