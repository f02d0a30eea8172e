#include "formats/tracer/globs.h"

#include <string.h>

#define SEPARATORS ", "

/* A name in two pieces, so that its ending can be changed with no copy. */
struct name {
	const char *stem;
	size_t stem_length;
	const char *ending;
};

static char character_at(struct name name, size_t at)
{
	return *(at < name.stem_length ? name.stem + at : name.ending + (at - name.stem_length));
}

/* Not fnmatch(), which may allocate. */
static bool fits_from(const char *glob, struct name name, size_t at)
{
	const char *end = glob + strcspn(glob, SEPARATORS), *star = NULL;
	size_t resume = 0;

	for (char character; (character = character_at(name, at));) {
		if (*glob == '*') {
			star = ++glob;
			resume = at;
		} else if (glob < end && (*glob == '?' || *glob == character)) {
			glob++;
			at++;
		} else if (star) {
			glob = star;
			at = ++resume;
		} else {
			return false;
		}
	}
	return glob + strspn(glob, "*") == end;
}

static bool fits(const char *glob, struct name name)
{
	const char *colon = memchr(name.stem, ':', name.stem_length);

	return fits_from(glob, name, 0) || (colon && fits_from(glob, name, colon + 1 - name.stem));
}

/* Whether @event has the ending @old, and would fit with @new in its place. */
static bool fits_as(const char *glob, const char *event, const char *old, const char *new)
{
	const char *ending = strrchr(event, '_');

	return ending && !strcmp(ending, old) &&
	       fits(glob, (struct name){ event, ending - event, new });
}

bool weft_glob_fits(const char *glob, const char *event)
{
	return fits(glob, (struct name){ event, strlen(event), "" }) ||
	       fits_as(glob, event, "_begin", "") || fits_as(glob, event, "_end", "");
}

bool weft_globs_choose(const char *globs, const char *event)
{
	const char *glob = globs + strspn(globs, SEPARATORS);
	bool is_chosen = !*glob || *glob == '!';

	while (*glob) {
		/* A scope emits its end only after its begin, so choosing the end chooses both. */
		if (*glob != '!')
			is_chosen |= weft_glob_fits(glob, event) ||
				     fits_as(glob, event, "_begin", "_end");
		else if (weft_glob_fits(glob + 1, event))
			is_chosen = false;
		glob += strcspn(glob, SEPARATORS);
		glob += strspn(glob, SEPARATORS);
	}
	return is_chosen;
}
