/* Only a pattern whose one wildcard is % is a matter of bytes. Trying it can neither fail nor show a value. */
#include "postgres.h"

#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "client/interner.h"
#include "formulas/like.h"
#include "types/expressions.h"

static void end_piece(StringInfo pieces, StringInfo piece)
{
	uint32 length = piece->len;

	append_item(pieces, length);
	appendBinaryStringInfo(pieces, piece->data, piece->len);
	appendStringInfoSpaces(pieces, (int)(packed_bytes(length) - sizeof(length) - length));
	resetStringInfo(piece);
}

/* False if it has a _, or no %, or ends in an escape, for which PostgreSQL has an error. */
static bool split_pattern(const char *pattern, StringInfo pieces)
{
	StringInfoData piece;

	initStringInfo(pieces);
	initStringInfo(&piece);
	for (; *pattern; pattern++)
		if (*pattern == '%')
			end_piece(pieces, &piece);
		else if (*pattern == '_' || (*pattern == '\\' && !*++pattern))
			return false;
		else
			appendStringInfoChar(&piece, *pattern);
	if (pieces->len == 0)
		return false;
	end_piece(pieces, &piece);
	return true;
}

/* In these encodings, no character's bytes occur within others. */
static bool compares_bytes(Oid collation)
{
	return (GetDatabaseEncoding() == PG_UTF8 || pg_database_encoding_max_length() == 1) && OidIsValid(collation) &&
	       get_collation_isdeterministic(collation);
}

static const HeldTables *try_pattern(Lowering *lowering, int column, Expr *pattern)
{
	NullableDatum given;
	StringInfoData pieces;
	MemoryContext caller;
	const HeldTables *matches;

	while (IsA(pattern, RelabelType))
		pattern = ((RelabelType *)pattern)->arg;
	if (!is_plain_constant(pattern))
		return NULL;
	given.value = ExecEvalExpr(ExecInitExpr(pattern, NULL), lowering->context, &given.isnull);
	if (given.isnull || !split_pattern(TextDatumGetCString(given.value), &pieces))
		return NULL;
	caller = MemoryContextSwitchTo(lowering->lasting);
	matches = client_match(lowering->client, column, lowering->inputs[column].count, &pieces);
	MemoryContextSwitchTo(caller);
	return matches;
}

bool lower_like(Lowering *lowering, const Term *look_up, const HeldTables **matches, Lowered *result)
{
	static const HeldTables refused;
	StepBuilder *steps = lowering->steps;
	List *arguments;
	Oid function = called_function(look_up->expression, &arguments);
	bool negates = function == F_TEXTNLIKE || function == F_BPCHARNLIKE;
	const Term *source = list_length(look_up->arguments) == 1 ? linitial(look_up->arguments) : NULL;
	int column =
	    source && source->operation == TERM_COLUMN ? ((Var *)source->expression)->varattno - 1 : steps->columns;

	if (!(negates || function == F_TEXTLIKE || function == F_BPCHARLIKE) || column >= steps->columns ||
	    !lowering->client->link || !plain_column(linitial(arguments)) ||
	    !compares_bytes(exprInputCollation((Node *)look_up->expression)))
		return false;
	if (!*matches && !(*matches = try_pattern(lowering, column, lsecond(arguments))))
		*matches = &refused;
	if (*matches == &refused)
		return false;
	*result = (Lowered){FORM_INTEGER, BOOLOID, step_gather(steps, *matches, 0, step_load(steps, column))};
	if (negates)
		result->step = step_by(steps, STEP_EQUAL, result->step, false);
	return true;
}
