/* Every difference between the PostgreSQL versions that gpucount supports. Include it after postgres.h. */
#ifndef GPUCOUNT_COMPAT_H
#define GPUCOUNT_COMPAT_H

#if PG_VERSION_NUM < 150001
#error "gpucount needs PostgreSQL 15.1 or later"
#elif PG_VERSION_NUM >= 190000
#error                                                                                                             \
    "gpucount supports PostgreSQL 15 to 18: its cache has not been checked against a newer visibility map and WAL"
#endif

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "commands/explain.h"
#include "nodes/plannodes.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
/* Above grouping sets, a key's columns are marked as ones that the grouping can make NULL. */
#define without_grouping_nulls(root, key)                                                                          \
	((root)->group_rtindex                                                                                         \
	     ? (Expr *)remove_nulling_relids((Node *)(key), bms_make_singleton((root)->group_rtindex), NULL)           \
	     : (key))
#define explained_tables(es) ((es)->rtable_size)
#define add_disabled_nodes(path, child) ((path)->disabled_nodes += (child)->disabled_nodes)
#define has_disabled_nodes(path) ((path)->disabled_nodes > 0)
#define collates_as_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#define executor_run_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count

/* A parsed query reads its keys through an entry of its range table. False if others follow, and it must stay. */
static inline bool remove_group_entry(Query *query)
{
	if (!query->hasGroupRTE)
		return true;
	if (llast_node(RangeTblEntry, query->rtable)->rtekind != RTE_GROUP)
		return false;
	query->targetList = (List *)flatten_group_exprs(NULL, query, (Node *)query->targetList);
	query->havingQual = flatten_group_exprs(NULL, query, query->havingQual);
	query->rtable = list_delete_last(query->rtable);
	query->hasGroupRTE = false;
	return true;
}
#else
#define remove_group_entry(query) true
#define without_grouping_nulls(root, key) (key)
#define explained_tables(es) list_length((es)->rtable)
/* A disabled node shows in its cost. */
#define add_disabled_nodes(path, child) ((void)0)
#define has_disabled_nodes(path) false
#define collates_as_c lc_collate_is_c
#define executor_run_to_end(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool execute_once
#define EXECUTOR_RUN_ARGUMENTS query, direction, count, execute_once
#endif

/* The flag came with a minor release. */
#ifndef GUC_ALLOW_IN_PARALLEL
#define GUC_ALLOW_IN_PARALLEL 0
#endif

#if PG_VERSION_NUM >= 170000
#include "storage/read_stream.h"
#define HAVE_READ_STREAMS 1
#define named_wait_event(name) WaitEventExtensionNew(name)
#define is_prune_or_freeze(op)                                                                                     \
	((op) == XLOG_HEAP2_PRUNE_ON_ACCESS || (op) == XLOG_HEAP2_PRUNE_VACUUM_SCAN ||                                 \
	 (op) == XLOG_HEAP2_PRUNE_VACUUM_CLEANUP)
#define old_snapshots_expire() false
#define check_snapshot_age(snapshot, relation, page) ((void)0)
#else
#define HAVE_READ_STREAMS 0
#define named_wait_event(name) PG_WAIT_EXTENSION
#define is_prune_or_freeze(op)                                                                                     \
	((op) == XLOG_HEAP2_PRUNE || (op) == XLOG_HEAP2_VACUUM || (op) == XLOG_HEAP2_FREEZE_PAGE)
#define old_snapshots_expire() OldSnapshotThresholdActive()
#define check_snapshot_age(snapshot, relation, page) TestForOldSnapshot(snapshot, relation, page)
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define function_aclcheck(function, role) object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE)
#define owns_relation(relation, role) object_ownercheck(RelationRelationId, relation, role)
#define relation_tablespace(relation) ((relation)->rd_locator.spcOid)
#define relation_file(relation) ((relation)->rd_locator.relNumber)
#define logged_database(record) ((record)->rlocator.dbOid)
#define logged_file(record) ((record)->rlocator.relNumber)
#define relation_new_file_subid(relation) ((relation)->rd_firstRelfilelocatorSubid)
#define relation_tuples_returned(relation) ((relation)->pgstat_info->counts.tuples_returned)
#define decode_zone_abbreviation(name, kind, offset, zone)                                                         \
	DecodeTimezoneAbbrev(0, name, kind, offset, zone, &(DateTimeErrorExtra){0})
#define relids_of_join_tree(tree) get_relids_in_jointree(tree, true, false)
#define forget_outer_joins(column) ((column)->varnullingrels = NULL)
#define sorts_its_input(call) (((call)->aggorder || (call)->aggdistinct) && !(call)->aggpresorted)
#define take_range_table(query, parser)                                                                            \
	((query)->rtable = (parser)->p_rtable, (query)->rteperminfos = (parser)->p_rteperminfos)
#define move_range_table(to, from)                                                                                 \
	((to)->rtable = (from)->rtable, (to)->rteperminfos = (from)->rteperminfos,                                     \
	 (from)->rtable = (from)->rteperminfos = NIL)
#else
#define function_aclcheck(function, role) pg_proc_aclcheck(function, role, ACL_EXECUTE)
#define owns_relation(relation, role) pg_class_ownercheck(relation, role)
#define relation_tablespace(relation) ((relation)->rd_node.spcNode)
#define relation_file(relation) ((relation)->rd_node.relNode)
#define logged_database(record) ((record)->rnode.dbNode)
#define logged_file(record) ((record)->rnode.relNode)
#define relation_new_file_subid(relation) ((relation)->rd_firstRelfilenodeSubid)
#define relation_tuples_returned(relation) ((relation)->pgstat_info->t_counts.t_tuples_returned)
#define decode_zone_abbreviation(name, kind, offset, zone) (*(kind) = DecodeTimezoneAbbrev(0, name, offset, zone))
#define relids_of_join_tree(tree) get_relids_in_jointree(tree, false)
#define forget_outer_joins(column) ((void)0)
#define sorts_its_input(call) ((call)->aggorder || (call)->aggdistinct)
#define take_range_table(query, parser) ((query)->rtable = (parser)->p_rtable)
#define move_range_table(to, from) ((to)->rtable = (from)->rtable, (from)->rtable = NIL)
#endif

#endif
