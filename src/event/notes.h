/* What the user must be told besides the answer. Sources and timelines each keep a list. */
#pragma once

#include <stdarg.h>

#include "base/vector.h"

enum note_level {
	NOTE_INFO, /* Of a source, shown only by "weft info". */
	NOTE_WARNING,
	NOTE_DAMAGE, /* Part of the input was unusable: the exit status is 3. */
};

struct note {
	enum note_level level;
	const char *message;
};

typedef VECTOR(struct note) note_list;

/* The message goes in @arena. One that is there already is not repeated. */
PRINTF(4, 0)
void notes_add(note_list *notes, struct arena *arena, enum note_level level, const char *format,
	       va_list arguments);
