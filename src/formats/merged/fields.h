/* Restores recorded fields. The CTF reader gives their offsets, and the manifest their types. */
#pragma once

#include "formats/merged/manifest.h"

/* Only the items and their count are set. */
typedef VECTOR(struct labels) label_tables;

MUST_CHECK struct error *fields_add_label_table(label_tables *tables, struct arena *arena,
						json_object *record);

/*
 * Restores the field that @description describes, or sets NULL if there is no description. @written
 * is the CTF structure with its members. It is NULL if no event has them.
 */
MUST_CHECK struct error *fields_restore(const label_tables *tables, struct arena *arena,
					json_object *description, const struct field *written,
					const struct field **restored);
