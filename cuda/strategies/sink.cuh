/*
 * Where counting kernels deliver (key, count) pairs, each key once. The mode and the distinct count of keys without
 * a group are finished right here, so that a table of a hundred million counts is never written. Otherwise the
 * pairs are appended to work.table in no order, less those that are ignored or that cannot be among the top.
 */
#pragma once

#include "strategies/strategies.cuh"

struct SinkTarget {
	KeyField value;
	IgnoredValues ignored;
	uint64_t *keys; /* NULL: keep only a ValueSummary */
	uint64_t *counts;
	uint32_t top; /* if not 0, only this many of the highest counts matter */
	Control *control;
	Outcome *outcome;
};

/* Allocates work.table, if the request needs one, for this many keys. */
SinkTarget open_sink(GpuWork &work, uint64_t most_keys);
/* Waits for the kernel that fills it. */
Attempt close_sink(GpuWork &work, const SinkTarget &target);

struct MergeSummaries {
	__device__ ValueSummary operator()(const ValueSummary &a, const ValueSummary &b) const
	{
		bool a_leads = a.mode_count > b.mode_count || (a.mode_count == b.mode_count && a.mode_key < b.mode_key);

		return {a_leads ? a.mode_key : b.mode_key, max(a.mode_count, b.mode_count), a.distinct + b.distinct,
		        a.null_rows + b.null_rows};
	}
};

/* Every thread of a block makes the same calls, in the same order. */
class Sink
{
	/* Counts below 128 have a level each; above, eight levels to a doubling. */
	static constexpr int EXACT_LEVELS = 128;
	static constexpr int LEVELS = EXACT_LEVELS + 8 * 25;

	struct Shared {
		uint32_t keys_at_level[LEVELS];
		uint32_t floor;
		ValueSummary summaries[WARP_THREADS];
	};

public:
	__device__ explicit Sink(const SinkTarget &target)
	    : target(target), inspects(target.value.range.has_nulls || target.ignored.nulls)
	{
		if (target.top)
			for (int level = threadIdx.x; level < LEVELS; level += blockDim.x)
				shared().keys_at_level[level] = 0;
		__syncthreads();
	}

	/* Adds counts[i] of key_of(i) for each i below `size`. Counts are aligned and zero-padded to 16 bytes. */
	template <typename KeyOf>
	__device__ void add_all(const uint32_t *counts, uint32_t size, KeyOf key_of)
	{
		if (target.keys)
			return append_all(counts, size, key_of);
		if (inspects) {
			for (uint32_t index = threadIdx.x; index < size; index += blockDim.x)
				if (counts[index])
					summarize(key_of(index), counts[index]);
			return;
		}
		bool challenged = false;

		/* Few counts can be the mode's, so few keys are even looked at. */
		for (uint32_t first = 4 * threadIdx.x; first < size; first += 4 * blockDim.x) {
			uint4 four = *reinterpret_cast<const uint4 *>(counts + first);

			summary.distinct += min(four.x, 1) + min(four.y, 1) + min(four.z, 1) + min(four.w, 1);
			if (max(max(four.x, four.y), max(four.z, four.w)) < max(summary.mode_count, 1))
				continue;
			challenged = true;
			for (uint32_t index = first; index < first + 4; index++)
				if (counts[index] >= max(summary.mode_count, 1))
					challenge_mode(key_of(index), counts[index]);
		}
		if (!__any_sync(WHOLE_WARP, challenged))
			return;
		/* Every lane gets the warp's best, or it would keep meeting its own lesser one. */
		for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2)
			challenge_mode(__shfl_xor_sync(WHOLE_WARP, summary.mode_key, distance),
			               __shfl_xor_sync(WHOLE_WARP, summary.mode_count, distance));
	}

	/* For a strategy that counts distinct values without their counts. */
	__device__ void add_distinct(uint32_t values) { summary.distinct += values; }

	/* Once this block alone has `top` keys at some level or above, no lower count matters. Includes a barrier. */
	__device__ void raise_floor()
	{
		if (!__syncthreads_or(appended && target.top))
			return;
		if (threadIdx.x < WARP_THREADS)
			find_floor();
		__syncthreads();
		floor = shared().floor;
		appended = false;
	}

	__device__ void overflow() const { target.control->overflowed = 1; }

	/* When this block is the only one that has added. */
	__device__ void finish_alone()
	{
		raise_floor();
		reduce_summaries();
		publish();
	}

	__device__ void finish_together()
	{
		raise_floor();
		reduce_summaries();
		if (threadIdx.x == 0)
			target.control->summaries[blockIdx.x] = summary;
		if (!is_last_block(target.control))
			return;
		summary = {};
		for (uint32_t block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
			const volatile ValueSummary &other = target.control->summaries[block];

			summary =
			    MergeSummaries()(summary, {other.mode_key, other.mode_count, other.distinct, other.null_rows});
		}
		reduce_summaries();
		publish();
	}

private:
	__device__ static Shared &shared()
	{
		__shared__ Shared storage;

		return storage;
	}

	__device__ static int level_of(uint32_t count)
	{
		int doublings = 24 - __clz(count);

		return count < EXACT_LEVELS ? count : EXACT_LEVELS + 8 * doublings + ((count >> (doublings + 4)) & 7);
	}

	__device__ static uint32_t least_count_at(int level)
	{
		return level < EXACT_LEVELS ? level : (8u + level % 8) << ((level - EXACT_LEVELS) / 8 + 4);
	}

	__device__ void challenge_mode(uint64_t key, uint32_t count)
	{
		if (count > summary.mode_count || (count == summary.mode_count && key < summary.mode_key)) {
			summary.mode_count = count;
			summary.mode_key = key;
		}
	}

	__device__ bool is_ignored(uint64_t key) const
	{
		return key_is_ignored(&target.ignored, &target.value, {&key, 0});
	}

	__device__ void summarize(uint64_t key, uint32_t count)
	{
		if (is_ignored(key))
			return;
		if (field_is_null(&target.value, {&key, 0}))
			summary.null_rows += count;
		else {
			summary.distinct++;
			challenge_mode(key, count);
		}
	}

	/* A warp claims room for all its keys at once, since the claims of all warps queue up at one counter. */
	template <typename KeyOf>
	__device__ void append_all(const uint32_t *counts, uint32_t size, KeyOf key_of)
	{
		auto is_kept = [&](uint32_t index) {
			return index < size && counts[index] >= floor && !(target.ignored.nulls && is_ignored(key_of(index)));
		};
		uint32_t kept = 0;

		for (uint32_t index = threadIdx.x; index - lane_index() < size; index += blockDim.x)
			kept += __popc(__ballot_sync(WHOLE_WARP, is_kept(index)));
		if (kept == 0)
			return;
		uint32_t first =
		    __shfl_sync(WHOLE_WARP, lane_index() == 0 ? atomicAdd(&target.control->table_rows, kept) : 0, 0);

		appended = true;
		for (uint32_t index = threadIdx.x; index - lane_index() < size; index += blockDim.x) {
			bool keeps = is_kept(index);
			unsigned keepers = __ballot_sync(WHOLE_WARP, keeps);

			if (keeps) {
				target.keys[first + lanes_below(keepers)] = key_of(index);
				target.counts[first + lanes_below(keepers)] = counts[index];
				if (target.top)
					atomicAdd(&shared().keys_at_level[level_of(counts[index])], 1);
			}
			first += __popc(keepers);
		}
	}

	/* One warp: each lane sums a band of levels, from the top down. */
	__device__ void find_floor() const
	{
		constexpr int BAND = divide_up(LEVELS, WARP_THREADS);
		int highest = LEVELS - 1 - lane_index() * BAND;
		uint32_t in_band = 0;
		uint32_t found = 1;

		for (int level = highest; level > max(highest - BAND, 0); level--)
			in_band += shared().keys_at_level[level];
		uint32_t keys = inclusive_warp_sum(in_band) - in_band;

		for (int level = highest; level > max(highest - BAND, 0); level--)
			if ((keys += shared().keys_at_level[level]) >= target.top)
				found = max(found, least_count_at(level));
		found = warp_reduce(found, [](uint32_t a, uint32_t b) { return max(a, b); });
		if (lane_index() == 0)
			shared().floor = max(found, atomicMax(&target.control->count_floor, found));
	}

	/* Leaves the block's ValueSummary in thread 0. */
	__device__ void reduce_summaries()
	{
		summary = warp_reduce(summary, MergeSummaries());
		if (lane_index() == 0)
			shared().summaries[threadIdx.x / WARP_THREADS] = summary;
		__threadfence();
		__syncthreads();
		if (threadIdx.x < WARP_THREADS) {
			summary = threadIdx.x < blockDim.x / WARP_THREADS ? shared().summaries[threadIdx.x] : ValueSummary{};
			summary = warp_reduce(summary, MergeSummaries());
		}
	}

	__device__ void publish() const
	{
		Control *control = target.control;

		if (threadIdx.x == 0)
			*target.outcome = {summary, atomicExch(&control->table_rows, 0), atomicExch(&control->overflowed, 0),
			                   atomicExch(&control->count_floor, 0)};
	}

	const SinkTarget &target;
	const bool inspects;
	ValueSummary summary{};
	uint32_t floor = 1;
	bool appended = false;
};
