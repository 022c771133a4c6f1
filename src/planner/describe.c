/* See describe.h. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "planner/describe.h"

/* The deparser would look for a plan to explain subqueries and outer values by, and for the joins' aliases. */
static Node *without_plan(Node *node, void *unused)
{
	if (node && (IsA(node, Param) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan)))
		return (Node *)makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum("..."), false, false);
	if (node && IsA(node, PlaceHolderVar))
		return without_plan((Node *)((PlaceHolderVar *)node)->phexpr, unused);
	node = expression_tree_mutator(node, without_plan, unused);
	if (node && IsA(node, Var))
		((Var *)node)->varnosyn = 0;
	return node;
}

static void append_to_list(StringInfo text, const char *item)
{
	appendStringInfo(text, "%s%s", text->len > 0 ? ", " : "", item);
}

char *describe_expressions(PlannerInfo *root, List *expressions)
{
	PlannedStmt statement = {T_PlannedStmt, .rtable = root->parse->rtable};
	List *context = deparse_context_for_plan_tree(
	    &statement, select_rtable_names_for_explain(statement.rtable, root->all_baserels));
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, expressions)
		append_to_list(&text, deparse_expression(without_plan(lfirst(cell), NULL), context,
		                                         bms_num_members(root->all_baserels) > 1, false));
	return expressions ? text.data : NULL;
}

char *describe_relations(PlannerInfo *root, Relids relations)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int index = bms_next_member(relations, -1); index >= 0; index = bms_next_member(relations, index)) {
		const RangeTblEntry *entry = planner_rt_fetch(index, root);

		if (entry->rtekind != RTE_RESULT)
			append_to_list(&text, quote_identifier(entry->rtekind == RTE_RELATION ? get_rel_name(entry->relid)
			                                                                      : entry->eref->aliasname));
	}
	return text.len > 0 ? text.data : NULL;
}
