/* The choice of strategy: each says whether it suits the request and the keys, and the first to answer wins. */
#include "strategies/strategies.cuh"

static const struct {
	Strategy strategy;
	Attempt (*count)(Run &run);
} strategies[] = {
    {STRATEGY_TOTALS, count_by_totals},
    {STRATEGY_DICTIONARY, count_by_dictionary},
    {STRATEGY_BINS, count_by_bins},
    {STRATEGY_BITMAP, count_by_bitmap},
    {STRATEGY_SHORT_GROUPS, count_by_short_groups},
    {STRATEGY_HASH, count_by_hash},
    {STRATEGY_PARTITIONED_BITMAP, count_by_partitioned_bitmap},
    {STRATEGY_PARTITIONED_BINS, count_by_partitioned_bins},
    {STRATEGY_PARTITIONED_HASH, count_by_partitioned_hash},
    {STRATEGY_SORT, count_by_sort},
};

void count_from(Run &run, Strategy first)
{
	for (const auto &candidate : strategies) {
		if (candidate.strategy < std::max(first, run.call->first_strategy) && candidate.strategy != STRATEGY_SORT)
			continue;
		Attempt attempt = candidate.count(run);

		if (attempt == Attempt::COUNTED) {
			run.call->strategies |= STRATEGY_BIT(candidate.strategy);
			return;
		}
		if (attempt == Attempt::OVERFLOWED)
			run.call->overflowed |= STRATEGY_BIT(candidate.strategy);
		run.table = {};
	}
}
