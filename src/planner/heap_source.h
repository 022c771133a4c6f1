/* Whether the heap reader, and so the cache, can supply a query's input, and from which tables. */
#ifndef GPUCOUNT_PLANNER_HEAP_SOURCE_H
#define GPUCOUNT_PLANNER_HEAP_SOURCE_H

#include "lib/stringinfo.h"
#include "nodes/pathnodes.h"

#include "planner/compile.h"

typedef struct HeapSource {
	/* The arrays of a FeedPlan. */
	const StoredType *types; /* these two by column */
	DictionaryKey *dictionaries;
	StringInfoData relations;
	StringInfoData attnums;
	StringInfoData ranges;
	Relids relids; /* of the same tables */
	Path *others;  /* the children that the reader cannot take, or NULL; see other_children.h */
	List *sides;   /* the node's paths for those of a star */
	double blocks;
	double cacheable_blocks; /* vacuumed or not: only changes since the last query are read again */
	double rows;
	bool parallel_safe;
} HeapSource;

/* Compiles the query too, for the heap reader, unless there is an obstacle. */
HeapObstacle find_heap_source(PlannerInfo *root, RelOptInfo *input, const CountQuery *query,
                              CompiledQuery *compiled, HeapSource *source);

bool is_heap(Oid relation_id);
DictionaryKey dictionary_key(Oid table, const Var *column, int input);

/* At run time, by the first column of the key. */
bool node_can_prune(PartitionScheme scheme);

#endif
