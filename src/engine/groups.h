/* What an engine's group() is asked, and what it leaves: each group's packed key, and the cells of its states. */
#ifndef GPUCOUNT_ENGINE_GROUPS_H
#define GPUCOUNT_ENGINE_GROUPS_H

#include "engine/key_layout.h"
#include "program/states.h"

/* What will be made of the last key column's values within each group of the other columns. */
typedef enum Summary {
	SUMMARY_NONE,
	SUMMARY_DISTINCT, /* only their number: they may be replaced by any others that are equal when they are */
	SUMMARY_MODE,     /* that, the mode and its count */
} Summary;

/* Values of the last key column whose groups are dropped: once for each group, rather than for each row. */
typedef struct IgnoredValues {
	int64_t value;
	bool has_value;
	bool nulls; /* set whenever has_value is */
} IgnoredValues;

typedef struct GroupRequest {
	KeyLayout layout; /* for SUMMARY_DISTINCT, the engine may lay its fields out again */
	Code code;
	const State *states; /* the first counts the rows; those of one argument are neighbours */
	int state_count;
	int cells;
	int weights; /* the column that says how many rows each row stands for; -1 if none */
	/* Engine memory, or NULL. Gets whether each row is NULL or tied for the mode, by the last state. */
	uint8_t *mode_marks;

	/* These need `cells` to be 1. */
	IgnoredValues ignored;
	Summary summary; /* lets the engine return summaries in place of the groups */
	uint32_t top;    /* if not 0, groups may be left out unless they tie with one of this many largest */
	bool will_be_sorted;
} GroupRequest;

typedef struct Engine Engine;

typedef struct Allocation {
	void *memory;
	size_t bytes;
} Allocation;

#define GROUPS_ALLOCATIONS 2

typedef struct Groups {
	Engine *engine; /* whose memory they are in: that of the call, or its host */
	KeyLayout layout;
	uint64_t *keys;
	size_t key_stride; /* in words, from a key to the next */
	size_t word_stride;
	uint64_t *cells;
	size_t cell_stride;
	uint32_t rows;
	bool sorted;
	/* Their cells are a summary's, and the last key column means nothing. For SUMMARY_DISTINCT only that is set. */
	bool summarized;
	Allocation allocations[GROUPS_ALLOCATIONS];
} Groups;

/* Turns groups into columns: their first `keys` key columns, then an aggregate for each finisher. */
typedef struct Unpacking {
	Groups groups;
	int keys;
	const Finisher *finishers;
	int finisher_count;
	const Vector *targets;
} Unpacking;

HOST_DEVICE KeyRef group_key(const Groups *groups, size_t row)
{
	KeyRef key = {groups->keys + row * groups->key_stride, groups->word_stride};

	return key;
}

HOST_DEVICE void unpack_key(const Groups *groups, const KeyField *field, const Vector *target, size_t row)
{
	vector_set(target, row, field_value(field, group_key(groups, row)),
	           field_is_null(field, group_key(groups, row)));
}

HOST_DEVICE void unpack_aggregate(const Groups *groups, const Finisher *finisher, const Vector *target, size_t row)
{
	bool is_null;
	int64_t value = finish_aggregate(finisher, groups->cells + row * groups->cell_stride, &is_null);

	vector_set(target, row, value, is_null);
}

HOST_DEVICE bool key_is_ignored(const IgnoredValues *ignored, const KeyField *field, KeyRef key)
{
	return field_is_null(field, key) ? ignored->nulls
	                                 : ignored->has_value && field_value(field, key) == ignored->value;
}

/* Whether counters of 32 bits, by keys of one word, can answer. */
static inline bool only_counts_rows(const GroupRequest *request)
{
	return request->cells == 1 && request->weights < 0 && request->layout.words == 1;
}

/* Whether cells for every possible key take no longer to clear and scan than the rows take to read. */
static inline bool keys_are_dense(const GroupRequest *request, uint64_t rows)
{
	return request->layout.words == 1 && request->layout.max_key < (2 * rows + 32768) / request->cells &&
	       request->layout.max_key < INT32_MAX;
}

#endif
