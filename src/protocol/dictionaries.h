/* The parts of the protocol that concern dictionaries. Interned and Ranked come with the descriptor of a file to
 * map. */
#ifndef GPUCOUNT_PROTOCOL_DICTIONARIES_H
#define GPUCOUNT_PROTOCOL_DICTIONARIES_H

#include "program/program.h"
#include "protocol/table_scans.h"

/* An input column whose values are ids. Partitions and children share the dictionary of their topmost parent. */
typedef struct DictionaryKey {
	TableId table; /* zeros if the rows come from a child plan */
	uint32_t type; /* its type_version(); in a plan, its OID */
	int16_t attnum;
	uint16_t column;
} DictionaryKey;

/* It is followed by packed values, as in dictionary.h; by none, just to learn the file's size. */
typedef struct InternRequest {
	uint32_t column;
} InternRequest;

typedef struct Interned {
	uint64_t file_bytes;
	uint32_t is_on_disk; /* it is another file than before it moved there */
	uint32_t count;
	uint32_t ids[];
} Interned;

/*
 * It is followed by a pattern's pieces, as in patterns.h. If there is room, the job gets a table that has 0 or 1
 * for each of the first `count` ids.
 */
typedef struct MatchRequest {
	uint32_t column;
	uint32_t count;
} MatchRequest;

/* Which order, as PostgreSQL's OIDs. */
typedef struct OrderKey {
	uint32_t sort_operator;
	uint32_t collation;
} OrderKey;

static inline bool same_order(OrderKey a, OrderKey b)
{
	return a.sort_operator == b.sort_operator && a.collation == b.collation;
}

#define MAX_JOB_RANKINGS (MAX_ID_MAPS / 2)

/*
 * Gives the job a ranking, as the source of that number for its IdMaps: that of the sorted ids that follow, as in
 * ranks.h, or if none follow, the one that is kept.
 */
typedef struct RankRequest {
	uint32_t column;
	uint32_t source;
	OrderKey order;
} RankRequest;

/* The file starts with that many sorted ids. */
typedef struct Ranked {
	uint32_t count;
	uint32_t has_ties;
} Ranked;

#endif
