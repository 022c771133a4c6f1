/* Turns a comparison, once its operand is known, into the boundaries of the engine's integers that pass it. */
#ifndef GPUCOUNT_TYPES_BOUNDARIES_H
#define GPUCOUNT_TYPES_BOUNDARIES_H

#include "types/coding.h"
#include "types/integers.h"

/* The catalog has no symbol for it. */
#define DATETIME_BTREE_FAMILY 434

typedef enum TestKind {
	TEST_CONSTANT, /* the operand is true */
	TEST_TRUE,     /* the subject is true */
	TEST_NULL,
	TEST_COMPARE,
	TEST_ANY, /* the operand is an array */
	TEST_ALL,
	/* These are for a subject of several words, and give the greatest number that is less, or not greater. */
	TEST_LESS,
	TEST_NOT_GREATER,
} TestKind;

/* A test of a "subject", which is a column or an aggregate, against an operand that is the same for all rows. */
typedef struct PlannedTest {
	TestKind kind;
	Oid function; /* of the operator */
	Oid subject_type;
	Oid operand_type; /* of an array's elements */
	Oid cast;         /* from the subject's type to the operator's, if they differ; it keeps the order */
	Oid ordering;     /* the B-tree comparison of subject with operand; unset if they are not searched by it */
	Oid collation;
	int coding; /* of the subject */
	int words;
	bool subject_first;
	bool is_lazy; /* its operand may fail, so it is evaluated only if a row gets to the test */
	bool negated; /* it passes when false; still not when NULL */
} PlannedTest;

/* Appends the boundaries, and returns whether a NULL passes. The coding is NULL for a subject of integers. */
bool resolve_test(const PlannedTest *test, const Coding *coding, NullableDatum operand, Integers *boundaries);
/* For TEST_LESS and TEST_NOT_GREATER: writes the number, as greatest_wide_number() does. */
void resolve_wide_test(const PlannedTest *test, Datum operand, int64 *words);

#endif
