#include "cli/messages.h"

#include <stdio.h>

#include "base/escape.h"

void complain(const char *kind, const char *message)
{
	AUTO_BUFFER line = { 0 };

	add_printable(&line, message, strlen(message));
	fprintf(stderr, "weft: %s%s%s\n", kind ?: "", kind ? ": " : "", buffer_text(&line));
}

bool report_note(const struct note *note)
{
	complain(note->level == NOTE_DAMAGE    ? "damaged"
		 : note->level == NOTE_WARNING ? "warning"
					       : "note",
		 note->message);
	return note->level == NOTE_DAMAGE;
}
