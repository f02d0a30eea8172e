/* The first pass over a log, which finds each column's type and decimal mark. */
#include "formats/log/log.h"

bool cell_number(const struct log *log, const struct log_cell *cell, char mark,
		 struct number *number)
{
	const char *text = log->row.text.data + cell->start;
	__int128 value;

	if (cell->kind == CELL_TEXT || !scan_number(text, mark, number) || number->is_padded)
		return false;
	if (cell->kind == CELL_STRING && (number->is_decimal || number->is_grouped || *text == '+'))
		return false;
	if (number->is_decimal)
		return __builtin_isfinite(number->exponent > 200 ? number_as_double(number) : 0.0);
	return number_scaled(number, 0, &value);
}

static void survey_cell(struct log *log, const struct log_cell *cell)
{
	const char *text = log->row.text.data + cell->start;
	struct log_column *column = cell->column;
	struct number by_point, by_comma;
	bool fits_point = cell_number(log, cell, '.', &by_point);
	bool has_mark = cell->kind == CELL_UNTYPED && strpbrk(text, ".,");
	bool fits_comma = has_mark && cell_number(log, cell, ',', &by_comma);

	column->cells++;
	column->numbers += fits_point || fits_comma;
	column->quantities +=
		cell->kind == CELL_UNTYPED && !fits_point && !fits_comma && is_quantity(text);
	column->point_votes += has_mark && fits_point && !fits_comma;
	column->comma_votes += fits_comma && !fits_point;
	column->has_fraction[0] |= fits_point && !number_is_whole(&by_point);
	column->has_fraction[1] |= has_mark ? fits_comma && !number_is_whole(&by_comma)
					    : fits_point && !number_is_whole(&by_point);
	column->has_negative |=
		(fits_point && by_point.digits < 0) || (fits_comma && by_comma.digits < 0);
	if (fits_point && fits_comma && strchr(text, ','))
		log_keep_example(log, &column->ambiguous_mark, text);
	if (column->time_rank)
		times_survey_cell(log, column, text);
}

struct error *log_survey_row(struct log *log)
{
	vector_for_each(cell, &log->row.cells)
		survey_cell(log, cell);
	if (log->is_journal)
		journal_survey_row(log);
	return NULL;
}

/* The decimal mark that most numbers show, or 0. */
static char vote_on_mark(uint64_t points, uint64_t commas)
{
	if (commas > points)
		return ',';
	return points ? '.' : 0;
}

void log_choose_types(struct log *log)
{
	uint64_t points = 0, commas = 0;
	/* In a file separated by commas, "0,1" is a list, unless the times use decimal commas. */
	bool allows_comma = log->separator != ',';

	vector_for_each(each, &log->columns) {
		points += (*each)->point_votes;
		commas += (*each)->comma_votes;
		allows_comma |= (*each)->time_rank && (*each)->comma_votes;
	}
	vector_for_each(each, &log->columns) {
		struct log_column *column = *each;
		char mark =
			(char)(vote_on_mark(column->point_votes, allows_comma * column->comma_votes)
				       ?: vote_on_mark(points, allows_comma * commas));

		/* Spreadsheets use semicolons when their numbers have decimal commas. */
		if (!mark && log->separator == ';' && column->ambiguous_mark.text)
			mark = ',';
		if (mark)
			column->ambiguous_mark.text = NULL;
		if (mark != ',')
			column->numbers -= column->comma_votes;
		column->decimal_mark = (char)(mark ?: '.');
		column->is_numeric = column->numbers && column->numbers * 2 >= column->cells &&
				     !column->ambiguous_mark.text;
	}
}
