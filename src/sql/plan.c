/* Chooses how to read a table, and passes a statement's conditions on to the scan. */

#include "base/suggest.h"
#include "sql/module.h"

static bool is_lower_bound(unsigned char relation)
{
	return relation == SQLITE_INDEX_CONSTRAINT_GT || relation == SQLITE_INDEX_CONSTRAINT_GE;
}

static bool is_upper_bound(unsigned char relation)
{
	return relation == SQLITE_INDEX_CONSTRAINT_LT || relation == SQLITE_INDEX_CONSTRAINT_LE;
}

static bool take_condition(const struct sql_table *table, sqlite3_index_info *info, int index,
			   struct sql_condition *condition)
{
	const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
	sqlite3_value *value;

	if (!constraint->usable || constraint->iColumn < 0 ||
	    sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY"))
		return false;
	*condition = (struct sql_condition){
		.column = constraint->iColumn,
		.relation = constraint->op,
		.is_constant = sqlite3_vtab_rhs_value(info, index, &value) == SQLITE_OK,
		.is_list = sqlite3_vtab_in(info, index, -1),
	};
	if (condition->is_list)
		return condition->column == table->name_column && sqlite3_vtab_in(info, index, 1);
	if (constraint->op == SQLITE_INDEX_CONSTRAINT_GLOB ||
	    constraint->op == SQLITE_INDEX_CONSTRAINT_LIKE)
		return condition->is_constant;
	return constraint->op == SQLITE_INDEX_CONSTRAINT_EQ ||
	       constraint->op == SQLITE_INDEX_CONSTRAINT_IS || is_lower_bound(constraint->op) ||
	       is_upper_bound(constraint->op);
}

/* Estimates the share of rows that pass the constant conditions, or else the varying ones. */
static double selectivity(const struct sql_plan *plan, bool of_constants)
{
	const struct sql_table *table = plan->table;
	uint64_t lower = 0, upper = 0;
	double share = 1;

	vector_for_each(condition, &plan->conditions) {
		if ((condition->is_constant || condition->is_list) != of_constants)
			continue;
		if (is_lower_bound(condition->relation))
			lower |= 1ULL << condition->column;
		else if (is_upper_bound(condition->relation))
			upper |= 1ULL << condition->column;
		else
			share *= table->columns[condition->column].selectivity;
	}
	if (lower & upper)
		return share * (of_constants ? 1e-2 : 1e-6);
	if (table->begin_column != NO_COLUMN && upper >> table->begin_column & 1 &&
	    lower >> table->end_column & 1)
		return share * 1e-3;
	return lower | upper ? share / 2 : share;
}

struct sql_plan *plan_create(const struct sql_table *table, sqlite3_index_info *info)
{
	struct sql_plan *plan = xcalloc(1, sizeof(*plan));
	struct sql_condition condition;

	*plan = (struct sql_plan){ table, .columns = info->colUsed };
	for (int i = 0; i < info->nConstraint; i++) {
		if (!take_condition(table, info, i, &condition))
			continue;
		vector_push(&plan->conditions, condition);
		info->aConstraintUsage[i].argvIndex = (int)plan->conditions.count;
	}
	double constant = selectivity(plan, true), varying = selectivity(plan, false);

	/* Constants save at most a quarter, or SQLite would split an OR into several scans. */
	info->estimatedCost = 1 + table->typical_rows * varying * (0.75 + constant / 4);
	info->estimatedRows = 1 + (sqlite3_int64)(table->typical_rows * varying * constant);
	return plan;
}

void plan_destroy(struct sql_plan *plan)
{
	sqlite3_finalize(plan->lookup);
	vector_free(&plan->conditions);
	free(plan->lists);
	free(plan);
}

static void narrow_time(struct time_range *time, unsigned char relation, sqlite3_value *value)
{
	int64_t bound = sqlite3_value_int64(value);
	/* A real bound was truncated to an integer, so widen the range by one. */
	int64_t slack = sqlite3_value_type(value) == SQLITE_FLOAT;
	bool is_equality = relation == SQLITE_INDEX_CONSTRAINT_EQ;

	if (!slack && sqlite3_value_type(value) != SQLITE_INTEGER)
		return;
	if (is_equality || is_lower_bound(relation))
		time->begin = max(time->begin, subtract_saturating(bound, slack));
	if (is_equality || is_upper_bound(relation))
		time->end = min(time->end, add_saturating(bound, slack));
}

/* Returns true if it cannot tell. */
static bool may_match(const char *name, unsigned char relation, sqlite3_value *value)
{
	if (sqlite3_value_type(value) != SQLITE_TEXT)
		return true;
	const char *text = (const char *)sqlite3_value_text(value);

	switch (relation) {
	case SQLITE_INDEX_CONSTRAINT_EQ:
	case SQLITE_INDEX_CONSTRAINT_IS:
		return !strcmp(text, name);
	case SQLITE_INDEX_CONSTRAINT_GLOB:
		return !sqlite3_strglob(text, name);
	case SQLITE_INDEX_CONSTRAINT_LIKE:
		return !sqlite3_strlike(text, name, 0);
	default:
		return true;
	}
}

static bool may_satisfy(const char *name, const struct sql_condition *condition,
			sqlite3_value *value)
{
	sqlite3_value *item;

	if (!condition->is_list)
		return may_match(name, condition->relation, value);
	for (sqlite3_vtab_in_first(value, &item); item; sqlite3_vtab_in_next(value, &item))
		if (may_match(name, condition->relation, item))
			return true;
	return false;
}

/* perf's "sched:sched_switch" is ftrace's "sched_switch", and SQL compares exactly. */
static void warn_of_unknown_name(struct timeline *timeline, sqlite3_value *value)
{
	const char *typed = (const char *)sqlite3_value_text(value);
	struct suggestion suggestion = { typed };
	const char *prefixed = NULL;

	vector_for_each(slot, &timeline->slots) {
		const char *name = slot->class->name, *colon = strchr(name, ':');

		if (!strcmp(name, typed))
			return;
		if (colon && !strcmp(colon + 1, typed))
			prefixed = name;
		suggestion_offer(&suggestion, name);
	}
	suggestion.best = prefixed ?: suggestion.best;
	timeline_note(timeline, NOTE_WARNING, "no trace has an event named \"%s\"%s", typed,
		      suggestion_hint(&suggestion, ""));
}

struct sql_scan *plan_open_scan(const struct sql_plan *plan, const struct sql_context *context,
				sqlite3_value **values)
{
	struct timeline *timeline = context->query->timeline;
	AUTO_FREE bool *slots = xcalloc(timeline->slots.count, sizeof(*slots));
	struct scan_request request = { plan->table, ALL_TIME, slots, plan->columns };

	memset(slots, true, timeline->slots.count);
	vector_for_each(condition, &plan->conditions) {
		sqlite3_value *value = *values++;

		if (condition->column == plan->table->time_column)
			narrow_time(&request.time, condition->relation, value);
		if (condition->column != plan->table->name_column)
			continue;
		if (condition->is_constant && !condition->is_list &&
		    condition->relation == SQLITE_INDEX_CONSTRAINT_EQ &&
		    sqlite3_value_type(value) == SQLITE_TEXT)
			warn_of_unknown_name(timeline, value);
		for (size_t slot = 0; slot < timeline->slots.count; slot++)
			slots[slot] =
				slots[slot] && may_satisfy(timeline->slots.items[slot].class->name,
							   condition, value);
	}
	return plan->table->open(context, &request);
}
