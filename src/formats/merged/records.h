/* Builds the sources from the manifest's records. */
#pragma once

#include "formats/format.h"
#include "formats/merged/fields.h"
#include "formats/merged/merged.h"

struct manifest_loader {
	const char *folder;
	const struct open_options *options;
	source_list *sources;
	size_t first_source;
	struct merged_trace *trace;
	struct map ctf_classes;	     /* By id. */
	struct string_map ctf_files; /* To a stream's index, until a record claims it. */
	struct map stream_classes;   /* By id, to struct pending_stream_class. */
	label_tables labels;
	const struct buffer *symbols; /* The symbol file's contents, or NULL to read it. */
	bool has_journal;	      /* The journal may declare more classes. */
	bool met_programs;	      /* For stream_ends_in_gap(). */
	bool ended;
};

/* A stream class whose packet context is restored when its first event class is loaded. */
struct pending_stream_class {
	struct stream_class class;
	json_object *packet_context;
};

void loader_init(struct manifest_loader *loader, const char *folder,
		 const struct open_options *options, source_list *sources);
/* Registers the classes that trace.ctf has gained since the last call. */
void loader_add_ctf_classes(struct manifest_loader *loader);
void loader_free(struct manifest_loader *loader);

/* Checks the version in the manifest's first record, which may be NULL. */
MUST_CHECK struct error *merged_check_version(json_object *record);
/* A record of a type that is not known is passed over. */
MUST_CHECK struct error *loader_add_record(struct manifest_loader *loader, json_object *record);
