#include "engine/engine.h"

const char *strategy_name(Strategy strategy)
{
	static const char *const names[STRATEGY_COUNT] = {
	    [STRATEGY_AUTO] = "auto",
	    [STRATEGY_TOTALS] = "totals",
	    [STRATEGY_DICTIONARY] = "dictionary",
	    [STRATEGY_BINS] = "bins",
	    [STRATEGY_BITMAP] = "bitmap",
	    [STRATEGY_SHORT_GROUPS] = "short groups",
	    [STRATEGY_PARTITIONED_BITMAP] = "partitioned bitmap",
	    [STRATEGY_PARTITIONED_BINS] = "partitioned bins",
	    [STRATEGY_HASH] = "hash",
	    [STRATEGY_PARTITIONED_HASH] = "partitioned hash",
	    [STRATEGY_SORT] = "sort",
	    [STRATEGY_SCAN] = "scan",
	    [STRATEGY_MERGE] = "merge",
	    [STRATEGY_SPILL] = "spill",
	};

	return names[strategy];
}

uint64_t input_rows(const Input *input)
{
	uint64_t rows = 0;

	for (size_t slice = 0; slice < input->slices; slice++)
		rows += input->slice_rows[slice];
	return rows;
}

ValueRange input_range(const Input *input, int column)
{
	ValueRange range = empty_range();

	for (size_t slice = 0; slice < input->slices; slice++)
		merge_range(&range, &input_vector(input, slice, column)->range);
	return range;
}
