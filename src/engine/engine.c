/* What both engines and their callers share. */
#include "engine/engine.h"

#include <string.h>

const char *strategy_name(Strategy strategy)
{
	static const char *const names[STRATEGY_COUNT] = {
	    [STRATEGY_AUTO] = "auto",
	    [STRATEGY_TOTALS] = "totals",
	    [STRATEGY_HASHED_TOTALS] = "hashed totals",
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

EngineStatus groups_on_host(Engine *engine, EngineCall *call, KeyLayout layout, uint32_t rows, int cells,
                            Groups *groups)
{
	size_t bytes = ((size_t)rows * (layout.words + cells) + 1) * sizeof(uint64_t);
	Engine *host = engine->host;
	void *memory;
	EngineStatus status = host->ops->allocate(host, call, bytes, &memory);

	if (status == ENGINE_OK)
		*groups = (Groups){host,
		                   layout,
		                   .keys = memset(memory, 0, bytes),
		                   .key_stride = 1,
		                   .word_stride = rows,
		                   .cells = (uint64_t *)memory + (size_t)rows * layout.words,
		                   .cell_stride = cells,
		                   .rows = rows,
		                   .allocations = {{memory, bytes}}};
	return status;
}
