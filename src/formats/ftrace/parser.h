/* Turns lines into stored events, and keeps the state that later lines depend on. */
#pragma once

#include "formats/ftrace/writer.h"

struct ftrace_parser;

/* Lines before the first that has a time are given @initial_time. */
struct ftrace_parser *parser_create(struct ftrace_writer *writer, int64_t initial_time);
/* @line has no newline, and may be changed. @offset is for messages. */
void parser_add_line(struct ftrace_parser *parser, char *line, uint64_t offset);
void parser_add_damage(struct ftrace_parser *parser, uint64_t offset, const char *cause);
/* The text ends at @offset, within a line. Editors leave such files too, so it is not damage. */
void parser_note_cut_line(struct ftrace_parser *parser, uint64_t offset);
/* Stores the held events that end by @time. TIME_MAX stores all of them. */
void parser_release(struct ftrace_parser *parser, int64_t time);
/* Gives the source its clock, as the lines so far show it. */
void parser_describe(const struct ftrace_parser *parser);
/* Stores what was held back, notes what was odd, and frees the parser. */
void parser_finish(struct ftrace_parser *parser);
