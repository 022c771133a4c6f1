/*
 * See argument_type.h.
 *
 * PostgreSQL prefers an overload for text to a polymorphic one for any string type that casts to text implicitly,
 * as citext does. Counting such values as text would silently use the wrong equality. The cast changes no bytes, so
 * we look beneath it and use the type's own operators.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "nodes/execnodes.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "api/argument_type.h"
#include "api/multiset.h"
#include "types/integer_types.h"

/* The declaration comes first: Citus calls an aggregate's functions without an expression. */
ArgumentType *look_up_argument_type(FmgrInfo *function)
{
	ArgumentType argument;
	Oid *declared;
	int count;

	get_func_signature(function->fn_oid, &declared, &count);
	if (count < 2)
		elog(ERROR, "gpucount aggregate function %u is declared without a value", function->fn_oid);
	argument.type = IsPolymorphicType(declared[1]) ? get_fn_expr_argtype(function, 1) : declared[1];
	if (!OidIsValid(argument.type))
		ereport(ERROR, errcode(ERRCODE_INDETERMINATE_DATATYPE),
		        errmsg("could not determine the type of the values to count"),
		        errhint("Cast them to a type that has aggregates of its own, such as text."));
	/* The overloads that are declared with gpucount_combine. */
	argument.integer_width = is_integer_type(declared[1]) || declared[1] == DATEOID ||
	                                 declared[1] == TIMESTAMPOID || declared[1] == TIMESTAMPTZOID
	                             ? countable_width(declared[1])
	                             : 0;
	argument.operators = NULL;
	if (argument.integer_width == 0 && !multiset_operators(argument.type))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
		        errmsg("could not identify an equality operator for type %s", format_type_be(argument.type)),
		        errdetail("Counting needs a default B-tree or hash operator class."),
		        errhint("Cast the values to a type that has one, such as text."));
	pfree(declared);
	function->fn_extra =
	    memcpy(MemoryContextAlloc(function->fn_mcxt, sizeof(argument)), &argument, sizeof(argument));
	return function->fn_extra;
}

static void refuse_to_guess(Oid type)
{
	ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_FUNCTION),
	        errmsg("cannot tell whether to count values as %s or as text", format_type_be(type)),
	        errhint("A superuser can give the type aggregates of its own: CALL gpucount_declare_aggregates(%s).",
	                quote_literal_cstr(format_type_be(type))));
}

static bool has_overload_for(Oid function, Oid type)
{
	return SearchSysCacheExists3(PROCNAMEARGSNSP, CStringGetDatum(get_func_name(function)),
	                             PointerGetDatum(buildoidvector((Oid[]){INTERNALOID, type}, 2)),
	                             ObjectIdGetDatum(get_func_namespace(function)));
}

/* The type whose operators count an argument of the transition function for text. */
static Oid type_beneath_cast(const Expr *argument, Oid function)
{
	const RelabelType *cast = (const RelabelType *)argument;
	const TypeCacheEntry *beneath;

	if (!IsA(argument, RelabelType) || cast->relabelformat != COERCE_IMPLICIT_CAST)
		return TEXTOID;
	beneath = multiset_operators(exprType((Node *)cast->arg));
	if (!beneath || beneath->type_id < FirstNormalObjectId ||
	    beneath->eq_opr == multiset_operators(TEXTOID)->eq_opr)
		return TEXTOID;
	if (cast->resultcollid == exprCollation((Node *)cast->arg))
		return beneath->type_id;
	/*
	 * The planner folds a COLLATE clause and any cast under it, written or not, into one implicit cast. It must
	 * have been written if the type has an overload of its own.
	 */
	if (!has_overload_for(function, beneath->type_id))
		refuse_to_guess(beneath->type_id);
	return TEXTOID;
}

static bool has_transition_function(Oid aggregate, Oid function)
{
	return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtransfn, ObjectIdGetDatum(aggregate)) == function;
}

/*
 * The arguments of all calls that this one may stand for. The planner gives f(c) and f(c::text) one state, and a
 * window does not say which of its functions is running.
 */
static List *possible_arguments(FunctionCallInfo fcinfo)
{
	const Aggref *running = AggGetAggref(fcinfo);
	List *arguments = NIL;
	ListCell *cell;

	if (running) {
		foreach (cell, castNode(AggState, fcinfo->context)->aggs)
			if (lfirst_node(Aggref, cell)->aggtransno == running->aggtransno)
				arguments = lappend(arguments, linitial_node(TargetEntry, lfirst_node(Aggref, cell)->args)->expr);
	} else if (IsA(fcinfo->context, WindowAggState)) {
		foreach (cell, castNode(WindowAggState, fcinfo->context)->funcs) {
			const WindowFunc *call = lfirst_node(WindowFuncExprState, cell)->wfunc;

			if (call->inputcollid == PG_GET_COLLATION() &&
			    has_transition_function(call->winfnoid, fcinfo->flinfo->fn_oid))
				arguments = lappend(arguments, linitial(call->args));
		}
	}
	return arguments;
}

TypeCacheEntry *argument_operators(FunctionCallInfo fcinfo)
{
	ArgumentType *argument = argument_type(fcinfo);
	Oid counted = argument->type;
	ListCell *cell;

	if (argument->operators)
		return argument->operators;
	if (argument->type == TEXTOID && fcinfo->flinfo->fn_expr)
		foreach (cell, possible_arguments(fcinfo)) {
			Oid type = type_beneath_cast(lfirst(cell), fcinfo->flinfo->fn_oid);

			if (foreach_current_index(cell) > 0 && type != counted)
				refuse_to_guess(type == TEXTOID ? counted : type);
			counted = type;
		}
	argument->operators = multiset_operators(counted);
	return argument->operators;
}
