/* See conditions.h. */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_opfamily.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "planner/conditions.h"
#include "planner/match.h"
#include "types/integer_types.h"

/* Which rows are to be kept. */
typedef struct Sense {
	bool negated;      /* those for which the expression is false, in place of true */
	bool complemented; /* all others than those */
} Sense;

typedef struct Emitter {
	ConditionBuilder *builder;
	int depth;
	int loaded; /* the column whose values the rows have now; -1 if none */
	bool failed;
} Emitter;

bool is_same_for_all_rows(Node *expression)
{
	return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
	       !contain_subplans(expression) && !contain_agg_clause(expression);
}

ConditionBuilder conditions_over(ProgramBuilder *program, bool (*find_subject)(void *, Expr *, Subject *),
                                 void *context)
{
	ConditionBuilder builder = {program, .find_subject = find_subject, is_same_for_all_rows, context};

	initStringInfo(&builder.sources);
	initStringInfo(&builder.tests);
	initStringInfo(&builder.codings);
	return builder;
}

void emit_with_source(ConditionBuilder *builder, Instruction instruction, TableSource source)
{
	const TableSource *sources = (TableSource *)builder->sources.data;
	int count = item_count(&builder->sources, TableSource);

	while ((int)instruction.operand < count && memcmp(&sources[instruction.operand], &source, sizeof(source)) != 0)
		instruction.operand++;
	if ((int)instruction.operand == count)
		append_item(&builder->sources, source);
	builder_emit(builder->program, instruction);
}

int add_coding(ConditionBuilder *builder, PlannedCoding coding)
{
	int count = item_count(&builder->codings, PlannedCoding);

	coding.has_order = has_order(coding.type);
	coding.modifier = -1;
	if (builder->columns && coding.input >= 0) {
		const Node *column = list_nth(*builder->columns, coding.input);

		coding.modifier = exprTypmod(column);
		getBaseTypeAndTypmod(exprType(column), &coding.modifier);
	}
	if (!coding.is_ranked)
		coding.collation = InvalidOid;
	for (int c = 0; c < count; c++) {
		PlannedCoding *other = (PlannedCoding *)builder->codings.data + c;

		/* A formula has one coding, and positions serve wherever ids do. */
		if (coding.input < 0 && coding.input == other->input && coding.is_ranked)
			*other = coding;
		if (coding.input < 0 ? coding.input == other->input : memcmp(other, &coding, sizeof(coding)) == 0)
			return c;
	}
	append_item(&builder->codings, coding);
	return count;
}

void emit_coded(ConditionBuilder *builder, int coding, bool as_classes)
{
	const PlannedCoding *planned = (PlannedCoding *)builder->codings.data + coding;
	Encoding encoding = stored_column_type(planned->type, planned->modifier).encoding;

	if (encoding == ENCODING_FLOAT && as_classes)
		builder_emit(builder->program, (Instruction){OP_JOIN_ZEROS});
	else if (encoding == ENCODING_DICTIONARY && planned->is_ranked && planned->input >= 0)
		builder_emit(builder->program, (Instruction){OP_MAP, .operand = 2 * coding + as_classes});
}

static void open_bracket(Emitter *emitter)
{
	emitter->failed |= ++emitter->depth > MAX_NESTING;
	builder_emit(emitter->builder->program, (Instruction){OP_SAVE});
}

static void complement(Emitter *emitter)
{
	emitter->depth--;
	emitter->loaded = -1;
	builder_emit(emitter->builder->program, (Instruction){OP_COMPLEMENT});
}

/* Without a subject, any value will do. */
static void load(Emitter *emitter, const Subject *subject, int word)
{
	if (!subject || emitter->loaded == subject->column + word)
		return;
	builder_emit(emitter->builder->program, (Instruction){OP_COLUMN, .operand = subject->column + word});
	if (subject->buckets != NO_BUCKETS)
		emit_with_source(emitter->builder, (Instruction){OP_LOOK_UP},
		                 (TableSource){SOURCE_BUCKET_RESULTS, subject->buckets});
	emitter->loaded = subject->column + word;
}

static int add_test(const Emitter *emitter, PlannedTest planned, Expr *operand)
{
	ConditionBuilder *builder = emitter->builder;

	append_item(&builder->tests, planned);
	builder->operands = lappend(builder->operands, operand ? operand : (Expr *)makeBoolConst(true, false));
	return list_length(builder->operands) - 1;
}

static void emit_source_test(const Emitter *emitter, TableSource source, bool complemented)
{
	emit_with_source(emitter->builder, (Instruction){OP_TEST, complemented, complemented}, source);
}

static void emit_test(Emitter *emitter, PlannedTest planned, const Subject *subject, Expr *operand, Sense sense)
{
	planned.negated = sense.negated;
	planned.subject_type = subject ? subject->type : InvalidOid;
	load(emitter, subject, 0);
	if (planned.coding != NO_CODING) {
		emit_coded(emitter->builder, planned.coding, false);
		emitter->loaded = -1;
	}
	emit_source_test(emitter, (TableSource){SOURCE_TEST, add_test(emitter, planned, operand)}, sense.complemented);
}

/* Keeps the numbers that exceed a test's bound, from this word on: by the word itself, or else by those after it.
 */
static void emit_exceeds(Emitter *emitter, const Subject *subject, int test, int word)
{
	load(emitter, subject, word);
	if (word == subject->words - 1) {
		emit_source_test(emitter, (TableSource){SOURCE_WORD_EXCEEDS, test, word}, false);
		return;
	}
	open_bracket(emitter);
	emit_source_test(emitter, (TableSource){SOURCE_WORD_EXCEEDS, test, word}, true);
	open_bracket(emitter);
	emit_source_test(emitter, (TableSource){SOURCE_WORD_REACHES, test, word}, false);
	emit_exceeds(emitter, subject, test, word + 1);
	complement(emitter);
	complement(emitter);
}

/* Where the subject may lie, as against the operand. */
typedef struct Sides {
	bool less;
	bool equal;
	bool greater;
} Sides;

static void emit_side(Emitter *emitter, PlannedTest planned, const Subject *subject, Expr *operand, bool above)
{
	int test = add_test(emitter, planned, operand);

	if (!above)
		open_bracket(emitter);
	emit_exceeds(emitter, subject, test, 0);
	if (!above)
		complement(emitter);
}

/* For a subject of several words. Once NULLs are out of the way, `<>` is the complement of `=`. */
static void emit_wide_comparison(Emitter *emitter, PlannedTest planned, const Subject *subject, Expr *operand,
                                 Sides sides, Sense sense)
{
	bool is_unequal = sides.less == sides.greater && sides.equal == sense.negated;

	if (is_unequal != sense.negated)
		sides = (Sides){!sides.less, !sides.equal, !sides.greater};
	planned.words = subject->words;
	if (sense.complemented)
		open_bracket(emitter);
	load(emitter, subject, 0);
	emit_source_test(emitter, (TableSource){SOURCE_HAS_OPERAND, add_test(emitter, planned, operand)}, false);
	if (is_unequal)
		open_bracket(emitter);
	planned.kind = TEST_LESS;
	if (sides.less != sides.equal)
		emit_side(emitter, planned, subject, operand, sides.equal);
	planned.kind = TEST_NOT_GREATER;
	if (sides.equal != sides.greater)
		emit_side(emitter, planned, subject, operand, sides.greater);
	for (int open = is_unequal + sense.complemented; open > 0; open--)
		complement(emitter);
}

/* The casts that never reverse an order. Only that from numeric can fail, which boundaries.c sees to. */
static bool keeps_order(Oid cast)
{
	static const Oid casts[] = {F_INT4_INT2,    F_INT8_INT2,   F_INT8_INT4,      F_NUMERIC_INT2,  F_NUMERIC_INT4,
	                            F_NUMERIC_INT8, F_FLOAT4_INT2, F_FLOAT4_INT4,    F_FLOAT4_INT8,   F_FLOAT8_INT2,
	                            F_FLOAT8_INT4,  F_FLOAT8_INT8, F_FLOAT8_NUMERIC, F_FLOAT8_FLOAT4, F_TEXT_BPCHAR};

	for (size_t i = 0; i < lengthof(casts); i++)
		if (cast == casts[i])
			return true;
	return false;
}

static bool find_subject(const Emitter *emitter, Expr *expression, Subject *subject)
{
	return emitter->builder->find_subject(emitter->builder->context, expression, subject);
}

static bool find_cast_subject(const Emitter *emitter, Expr *expression, Subject *subject, Oid *cast)
{
	if (find_subject(emitter, expression, subject))
		return true;
	*cast = IsA(expression, FuncExpr) ? ((FuncExpr *)expression)->funcid : InvalidOid;
	return keeps_order(*cast) && find_subject(emitter, linitial(((FuncExpr *)expression)->args), subject);
}

/* False unless the operator, or its negator, is of the default B-tree family of the type that the subject has
 * there. */
static bool match_operator(Oid operator_id, Oid type, PlannedTest *planned, Sides *sides)
{
	Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy = get_op_opfamily_strategy(operator_id, family);
	bool is_lesser = strategy == BTLessStrategyNumber || strategy == BTLessEqualStrategyNumber;
	bool is_greater = strategy == BTGreaterStrategyNumber || strategy == BTGreaterEqualStrategyNumber;
	Oid sides_types[2];

	if (strategy != InvalidStrategy)
		*sides = (Sides){planned->subject_first ? is_lesser : is_greater,
		                 strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber,
		                 planned->subject_first ? is_greater : is_lesser};
	else if (get_op_opfamily_strategy(get_negator(operator_id), family) == BTEqualStrategyNumber)
		*sides = (Sides){true, false, true};
	else
		return false;
	op_input_types(operator_id, &sides_types[!planned->subject_first], &sides_types[planned->subject_first]);
	planned->function = get_opcode(operator_id);
	planned->ordering = get_opfamily_proc(family, sides_types[0], sides_types[1], BTORDER_PROC);
	return OidIsValid(planned->ordering);
}

/* For a type that has only a hash function. */
static bool match_hashed_operator(Oid operator_id, Oid type, PlannedTest *planned, Sides *sides)
{
	bool is_equality = is_own_equality(type, operator_id);

	*sides = (Sides){!is_equality, is_equality, !is_equality};
	planned->function = get_opcode(operator_id);
	planned->ordering = lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc;
	return is_equality || is_own_equality(type, get_negator(operator_id));
}

/* An operand with the subject's own bytes is looked up. Any other is searched for among the subject's ranks. */
static void choose_coding(const Emitter *emitter, const Subject *subject, Oid operator_id, Sides sides,
                          PlannedTest *planned)
{
	Oid types[2];

	op_input_types(operator_id, &types[0], &types[1]);
	if (sides.less == sides.greater && types[0] == types[1] && !OidIsValid(planned->cast) &&
	    !has_spellings(subject->type, planned->collation))
		planned->ordering = InvalidOid;
	planned->coding =
	    add_coding(emitter->builder, (PlannedCoding){subject->column, subject->type, planned->collation,
	                                                 OidIsValid(planned->ordering)});
}

static void emit_comparison(Emitter *emitter, TestKind kind, Oid operator_id, Oid collation, List *arguments,
                            Sense sense)
{
	PlannedTest planned = {kind, .collation = collation, NO_CODING,
	                       .subject_first = !is_same_for_all_rows(linitial(arguments))};
	Expr *compared = planned.subject_first ? linitial(arguments) : llast(arguments);
	Expr *operand = planned.subject_first ? llast(arguments) : linitial(arguments);
	Subject subject;
	Sides sides;

	if (list_length(arguments) != 2 || (kind != TEST_COMPARE && !planned.subject_first) ||
	    !emitter->builder->takes_operand((Node *)operand) ||
	    !find_cast_subject(emitter, compared, &subject, &planned.cast) || !can_equate(subject.type, collation) ||
	    !(has_order(subject.type) ? match_operator : match_hashed_operator)(operator_id, base_type_of(compared),
	                                                                        &planned, &sides) ||
	    (subject.words > 1 && kind != TEST_COMPARE)) {
		emitter->failed = true;
		return;
	}
	planned.operand_type =
	    kind == TEST_COMPARE ? base_type_of(operand) : getBaseType(get_element_type(base_type_of(operand)));
	if (subject.words > 1)
		emit_wide_comparison(emitter, planned, &subject, operand, sides, sense);
	else if (countable_width(subject.type) == 0) {
		choose_coding(emitter, &subject, operator_id, sides, &planned);
		emit_test(emitter, planned, &subject, operand, sense);
	} else {
		if (!OidIsValid(planned.cast))
			planned.ordering = InvalidOid;
		emitter->failed |= !OidIsValid(planned.cast) && countable_width(planned.operand_type) == 0;
		emit_test(emitter, planned, &subject, operand, sense);
	}
}

static void emit(Emitter *emitter, Expr *expression, Sense sense);

/* Tests in a row are an AND. An OR is the complement of the AND of its parts' complements. */
static void emit_list(Emitter *emitter, List *expressions, bool all_must_pass, Sense sense)
{
	ListCell *cell;

	if (all_must_pass == sense.complemented)
		open_bracket(emitter);
	foreach (cell, expressions)
		emit(emitter, lfirst(cell), (Sense){sense.negated, !all_must_pass});
	if (all_must_pass == sense.complemented)
		complement(emitter);
}

/* IS tests are never NULL, so their negation is their complement. */
static void emit_boolean_test(Emitter *emitter, const BooleanTest *test, Sense sense)
{
	BoolTestType type = test->booltesttype;
	bool complemented =
	    sense.negated ^ sense.complemented ^ (type == IS_NOT_TRUE || type == IS_NOT_FALSE || type == IS_UNKNOWN);

	if (type != IS_UNKNOWN && type != IS_NOT_UNKNOWN)
		emit(emitter, test->arg, (Sense){type == IS_FALSE || type == IS_NOT_FALSE, complemented});
	else
		emit_list(emitter, list_make2(test->arg, make_notclause(test->arg)), false, (Sense){false, complemented});
}

static void emit(Emitter *emitter, Expr *expression, Sense sense)
{
	NullTest *null_test = IsA(expression, NullTest) ? (NullTest *)expression : NULL;
	Subject subject;

	check_stack_depth();
	if (emitter->failed)
		return;
	if (emitter->builder->takes_operand((Node *)expression))
		emit_test(emitter, (PlannedTest){TEST_CONSTANT, .coding = NO_CODING}, NULL, expression, sense);
	else if (find_subject(emitter, expression, &subject))
		emit_test(emitter, (PlannedTest){TEST_TRUE, .coding = NO_CODING}, &subject, NULL, sense);
	else if (is_notclause(expression))
		emit(emitter, get_notclausearg(expression), (Sense){!sense.negated, sense.complemented});
	else if (IsA(expression, BoolExpr))
		emit_list(emitter, ((BoolExpr *)expression)->args, is_andclause(expression) != sense.negated, sense);
	else if (IsA(expression, BooleanTest))
		emit_boolean_test(emitter, (BooleanTest *)expression, sense);
	else if (null_test && !null_test->argisrow && find_subject(emitter, null_test->arg, &subject))
		emit_test(emitter, (PlannedTest){TEST_NULL, .coding = NO_CODING}, &subject, NULL,
		          (Sense){sense.negated != (null_test->nulltesttype == IS_NOT_NULL), sense.complemented});
	else if (IsA(expression, OpExpr))
		emit_comparison(emitter, TEST_COMPARE, ((OpExpr *)expression)->opno, ((OpExpr *)expression)->inputcollid,
		                ((OpExpr *)expression)->args, sense);
	else if (IsA(expression, ScalarArrayOpExpr)) {
		ScalarArrayOpExpr *comparison = (ScalarArrayOpExpr *)expression;

		emit_comparison(emitter, comparison->useOr ? TEST_ANY : TEST_ALL, comparison->opno, comparison->inputcollid,
		                comparison->args, sense);
	} else
		emitter->failed = true;
}

void emit_formula_test(ConditionBuilder *builder, int formula)
{
	builder_emit(builder->program, placeholder(PLACEHOLDER_VALUE, formula));
	emit_test(&(Emitter){builder}, (PlannedTest){TEST_TRUE, .coding = NO_CODING}, NULL, NULL, (Sense){0});
}

bool emit_condition(ConditionBuilder *builder, Expr *condition)
{
	Emitter emitter = {builder, .loaded = -1};
	int instructions = builder->program->instructions.len;
	int tests = list_length(builder->operands);
	int sources = builder->sources.len;
	int codings = builder->codings.len;

	emit(&emitter, condition, (Sense){0});
	if (!emitter.failed)
		return true;
	builder->program->instructions.len = instructions;
	builder->sources.len = sources;
	builder->codings.len = codings;
	builder->tests.len = tests * (int)sizeof(PlannedTest);
	builder->operands = list_truncate(builder->operands, tests);
	return false;
}
