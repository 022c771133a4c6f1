/* The choice of strategy: each says whether it suits the request and the keys, and the first to answer wins. */
#include "strategies/strategies.cuh"

static const struct {
	Strategy strategy;
	Attempt (*count)(GpuWork &work);
} strategies[] = {
    {STRATEGY_DICTIONARY, count_by_dictionary},
    {STRATEGY_BINS, count_by_bins},
    {STRATEGY_BITMAP, count_by_bitmap},
    {STRATEGY_SHORT_GROUPS, count_by_short_groups},
    {STRATEGY_HASH, count_by_hash},
    {STRATEGY_PARTITIONED_BITMAP, count_by_partitioned_bitmap},
    {STRATEGY_PARTITIONED_BINS, count_by_partitioned_bins},
    {STRATEGY_PARTITIONED_HASH, count_by_partitioned_hash},
    {STRATEGY_SORT, count_by_sort},
    {STRATEGY_TOTALS, total_by_key},
    {STRATEGY_HASHED_TOTALS, total_by_hash},
};

void group_from(GpuWork &work, Strategy first)
{
	for (const auto &candidate : strategies) {
		if (candidate.strategy < std::max(first, work.call->first_strategy) &&
		    candidate.strategy != STRATEGY_HASHED_TOTALS)
			continue;
		Attempt attempt = candidate.count(work);

		if (attempt == Attempt::COUNTED) {
			work.call->strategies |= STRATEGY_BIT(candidate.strategy);
			return;
		}
		if (attempt == Attempt::OVERFLOWED)
			work.call->overflowed |= STRATEGY_BIT(candidate.strategy);
		work.table = {};
	}
}
