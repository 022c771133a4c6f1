/*
 * What the planner hands the executor. A plan is two nodes, with a Gather between them if workers may help:
 *
 *   GpuCount            opens the job, runs the feed, and turns the results into rows
 *     GpuCountFeed      sends rows to the job, from heap pages or from its child plan; it returns no tuples
 *
 * The plan's program is a template. Its tables depend on parameters, settings and the rows themselves, so each
 * instruction that has one names its source in `operand`, and bind.h fills it in at run time.
 */
#ifndef GPUCOUNT_EXECUTOR_COUNT_PLAN_H
#define GPUCOUNT_EXECUTOR_COUNT_PLAN_H

#include "nodes/extensible.h"

#include "client/tuple_count.h"
#include "formulas/totals.h"
#include "types/boundaries.h"
#include "types/buckets.h"

typedef enum SourceKind {
	SOURCE_TEST,
	/* For a test of several words: that its operand is not NULL, and that a word is at least, or above, its bound.
	 */
	SOURCE_HAS_OPERAND,
	SOURCE_WORD_REACHES,
	SOURCE_WORD_EXCEEDS,
	SOURCE_BUCKET_EDGES,
	SOURCE_BUCKET_RANKS,
	SOURCE_BUCKET_RESULTS,
} SourceKind;

/* An instruction's `operand` is the number of one of these. Its two flags invert what the source gives. */
typedef struct TableSource {
	SourceKind kind;
	int index; /* of a PlannedTest or PlannedBuckets */
	int word;
} TableSource;

#define NO_FORMULA (-1)

typedef enum FormulaRole {
	ROLE_JOIN_KEY,
	ROLE_JOIN,     /* follows its keys; it is what else a pair of rows must meet */
	ROLE_CONJUNCT, /* These three come first, and a row gets to a later formula only if it passes them. */
	ROLE_FILTER,
	ROLE_VALUE,
} FormulaRole;

/* An expression of a row that takes steps to evaluate; see executor/formulas.h. */
typedef struct PlannedFormula {
	FormulaRole role;
	int filter; /* unless a row passes this earlier one, it is NULL and not evaluated */
} PlannedFormula;

/* Its side is a GpuCount node of its own, whose groups are the side's rows; see planner/star.h. */
typedef struct PlannedJoin {
	JoinType type;
	int keys;
	int first_column; /* the side's keys and other columns follow the job's inputs, as the formulas number them */
	int columns;
	int needs_unique_keys;
} PlannedJoin;

/* What is to be in a column that is added at run time. */
typedef enum Placeholder {
	PLACEHOLDER_VALUE, /* these two of a formula, as its coding has them */
	PLACEHOLDER_CLASS,
	PLACEHOLDER_PRESENCE, /* of an output that is a total: NULL for the rows that it skips */
	PLACEHOLDER_SUM_WORD, /* for an order: a column of such an output's sum, by output * SUM_WORDS + word */
} Placeholder;

/* It becomes an OP_COLUMN at run time. */
static inline Instruction placeholder(Placeholder kind, int index)
{
	return (Instruction){OP_CONSTANT, kind, true, index};
}

static inline bool is_placeholder(const Instruction *instruction)
{
	return instruction->opcode == OP_CONSTANT && instruction->inverted;
}

typedef enum OutputKind {
	OUTPUT_VALUE,
	OUTPUT_COUNT,       /* a value that is 0, not NULL, without rows */
	OUTPUT_SUM,         /* a numeric, from two columns */
	OUTPUT_AVERAGE,     /* from such a sum, and the count after it */
	OUTPUT_TOTAL,       /* from its count, and from columns that are added at run time */
	OUTPUT_LIST,        /* an array of the values that a grouping of its own has for the group */
	OUTPUT_MODES,       /* the same, of those with the highest count */
	OUTPUT_MODE,        /* the first of those */
	OUTPUT_OF_DISTINCT, /* a stock aggregate of such a list */
	OUTPUT_PERCENTILE,  /* from a list with counts, which several can share */
} OutputKind;

typedef struct PlannedPercentile {
	int fraction; /* its place among the plan's */
	Oid cast;     /* for the chosen values, if any */
	bool is_continuous;
	bool descending;
	bool has_array; /* of fractions; the output's type is then that of its elements */
} PlannedPercentile;

#define NO_BUCKETS (-1)

/* How a column of the scan tuple is made from the program's results. */
typedef struct Output {
	OutputKind kind;
	int result; /* among those of a grouping set */
	int column;
	Oid value_type;
	int buckets; /* whose ranks its values are */
	int coding;
	int spelling; /* unless 0, its values are classes, and this column has the position of one of the group's own */
	int without_rows; /* unless 0, the value of a grouping() in the total of no rows */
	Oid aggregate;    /* for OUTPUT_OF_DISTINCT */
	PlannedPercentile percentile;
	PlannedTotal total;
} Output;

/* Why rows come from a child plan. */
typedef enum HeapObstacle {
	NO_OBSTACLE,
	OBSTACLE_NOT_ONE_TABLE,
	OBSTACLE_STORAGE,
	OBSTACLE_ROW_SECURITY,
	OBSTACLE_FILTER,
	OBSTACLE_EXPRESSION,
	OBSTACLE_COST,
	OBSTACLE_RUN_TIME_SCAN,
	OBSTACLE_TOO_MANY_VALUES,
	OBSTACLE_TOO_MANY_KEYS,
	OBSTACLE_LARGE_SIDE,
	OBSTACLE_SIDE_COLUMNS,
	OBSTACLE_UNREPEATABLE,
	OBSTACLE_SHARDS,
} HeapObstacle;

typedef struct CountPlan {
	Program program;
	int keys; /* the scan tuple is the keys, then the aggregates */
	int output_count;
	/* Each grouping set has as many of the program's results. A plain query is one set. */
	int set_count;
	int total_count; /* the last sets, which have no keys and so a row even without input */
	int results_per_set;
	int first_result;   /* those before it are of subqueries, and empty */
	int first_fraction; /* among the custom_exprs */
	int first_formula;
	int formula_count;
	int join_count;
	int stand_in_input; /* for a JOIN_RIGHT; see executor/sides.h */
	int source_count;
	int test_count;
	int bucket_count;
	int coding_count;
	const Output *outputs;
	const TableSource *sources;
	const PlannedTest *tests;
	const PlannedBuckets *buckets;
	const PlannedFormula *formulas;
	const PlannedJoin *joins;
	const PlannedCoding *codings;         /* each has two of the program's maps: of positions, and of classes */
	bool serves_call;                     /* see count_call.h; the program then has only a filter */
	int call_inputs[MAX_COUNTED_COLUMNS]; /* for a computed column, ~ the place of its placeholder */
	bool may_give_up;                     /* binding may, so the node must have an alternative */
} CountPlan;

/* What a job that the heap reader feeds costs; see planner/costs.h. */
typedef struct JobCosts {
	double rows_per_block;
	int workers;
	int probes;
	double cpu_speed_up; /* over the two cores for which `counting` is priced */
	Cost other_children;
	/* The rest are for each block: these two for all, and the last two for those that are read. */
	Cost answering;
	Cost counting; /* on the CPU */
	Cost reading;
	Cost encoding; /* which workers do not speed up */
} JobCosts;

Cost empty_job_cost(void);
Cost empty_backend_job_cost(void);
Cost job_cost(const JobCosts *costs, double blocks, double blocks_to_read, bool on_gpu);

/* How the node chooses between a job and its alternative; see chooser.h. */
typedef struct ChoicePlan {
	bool is_repeatable; /* its input calls no volatile function */
	bool is_weighed;    /* otherwise an alternative runs only if binding gives up */
	bool can_take_over; /* a job returns the alternative's rows in the same order */
	int64 rows_needed;  /* by a LIMIT right above it; -1 for all */
	JobCosts job;
	double blocks; /* as planned, like all that follows */
	double bypassed_blocks;
	Cost alternative_cost;
	Cost cost_per_row_fetched;
	Cost cost_per_row_returned; /* 0 unless the alternative returns rows as it goes */
} ChoicePlan;

static inline int result_of_set(const CountPlan *plan, int set, int result)
{
	return plan->first_result + set * plan->results_per_set + result;
}

typedef struct FeedPlan {
	int columns;
	int table_count;
	const StoredType *types; /* these two by column */
	const DictionaryKey *dictionaries;
	const Oid *relations;
	/* For each table, an item per column. The ranges are what a partition's bounds allow. */
	const AttrNumber *attnums;
	const ValueRange *ranges;
	HeapObstacle obstacle;
	double expected_rows; /* per block, when reading the heap */
} FeedPlan;

/* Plans must be made of nodes, so these become lists of bytea constants. Unpacking copies. */
List *pack_count_plan(const CountPlan *plan);
CountPlan *unpack_count_plan(const List *packed);
List *pack_choice_plan(const ChoicePlan *plan);
ChoicePlan *unpack_choice_plan(const List *packed);
List *pack_feed_plan(const FeedPlan *plan);
FeedPlan *unpack_feed_plan(const List *packed);

/*
 * Places in the custom_private of GpuCount. Its custom_exprs are the tests' operands, the buckets' expressions, the
 * percentiles' fractions, and the formulas. In those, a PARAM_SUBLINK stands for the input column of its number.
 */
enum {
	PRIVATE_PLAN,
	PRIVATE_FUNCTIONS, /* see privileges.h */
	PRIVATE_CHOICE,
	PRIVATE_NARROWED_SCAN,
};

/* Starting workers takes about as long as reading this many blocks alone. */
double blocks_worth_workers(void);

extern const CustomScanMethods count_scan_methods;
extern const CustomScanMethods feed_scan_methods;
extern const CustomScanMethods groups_scan_methods;

#endif
