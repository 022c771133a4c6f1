/* What the engine's integers stand for in one execution, where they are not the values themselves. */
#ifndef GPUCOUNT_TYPES_CODING_H
#define GPUCOUNT_TYPES_CODING_H

#include "dictionary/ranks.h"
#include "types/encodings.h"

/* An input's values as a query looks at them. A dictionary's ids do unless order or spellings matter. */
typedef struct PlannedCoding {
	int input; /* or formula_input() of a formula */
	Oid type;
	Oid collation;
	int is_ranked;  /* the integers are positions, as in ranks.h */
	int has_order;  /* if not, they go by hash */
	int32 modifier; /* of an input that is a table's column; else -1 */
} PlannedCoding;

#define NO_CODING (-1)

/* Stands for a formula where an input would. It is its own inverse. */
static inline int formula_input(int formula)
{
	return ~formula;
}

typedef struct Coding {
	PlannedCoding planned;
	StoredType stored;
	const MappedFile *dictionary;
	const uint32 *sorted; /* if ranked */
	uint32 count;
	bool has_ties; /* some of its integers may stand for equal values */

	/* A decimal is a multiple of 10^-scale, followed by that many bits for the digits that it shows, if they vary.
	 */
	int scale;
	int scale_bits;
	int shown_scale;
	bool has_nan; /* as DECIMAL_NAN */
} Coding;

/* A value that is passed by reference is copied to the current memory context. */
Datum coded_value(const Coding *coding, int64 code);

/* For a coding of a dictionary. */
static inline Bytes coded_bytes(const Coding *coding, uint32 code)
{
	return dictionary_value(coding->dictionary, coding->sorted ? ranked_id(coding->sorted[code]) : code);
}

/* Every integer that stands for a value. */
static inline ValueRange coding_range(const Coding *coding)
{
	if (coding->stored.encoding == ENCODING_DECIMAL)
		return (ValueRange){1 - DECIMAL_NAN, DECIMAL_NAN};
	return coding->stored.encoding == ENCODING_FLOAT ? float_codes(coding->stored.length)
	                                                 : (ValueRange){0, (int64)coding->count - 1};
}

/*
 * Ranks the dictionary's first `count` ids, by merging those that a ranked coding lacks into the ones that it has.
 * The coding then has the new list, which is in the current memory context. A type that only has a hash function is
 * ordered by that, with equal values side by side.
 */
void coding_rank(Coding *coding, uint32 count);

#endif
