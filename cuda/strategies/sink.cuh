/*
 * Where counting kernels deliver (key, count) pairs, each key once. The mode and the distinct count of keys without
 * a group are finished right here, so that a table of a hundred million counts is never written. Otherwise the
 * pairs are appended to run.table in no order, less those that the filter rejects or that cannot be among the top.
 */
#pragma once

#include "strategies/strategies.cuh"

struct SinkTarget {
	KeyField value;
	ValueFilter filter;
	uint64_t *keys; /* NULL: keep only a Leader */
	uint64_t *counts;
	uint32_t top; /* if not 0, only this many of the highest counts matter */
	Control *control;
	Outcome *outcome;
};

/* Allocates run.table, if the request needs one, for this many keys. */
SinkTarget open_sink(Run &run, uint64_t most_keys);
/* Waits for the kernel that fills it. */
Attempt close_sink(Run &run, const SinkTarget &target);
bool sink_output_needs_sorting(const CountRequest &request);

struct MergeLeaders {
	__device__ Leader operator()(const Leader &a, const Leader &b) const
	{
		bool a_leads = a.mode_count > b.mode_count || (a.mode_count == b.mode_count && a.mode_key < b.mode_key);

		return {a_leads ? a.mode_key : b.mode_key, max(a.mode_count, b.mode_count), a.distinct + b.distinct,
		        a.rows + b.rows, a.null_rows + b.null_rows};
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
		Leader leaders[WARP_THREADS];
	};

public:
	__device__ explicit Sink(const SinkTarget &target)
	    : target(target), inspects(target.value.has_nulls || target.filter.active)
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
		if (target.keys || inspects) {
			for (uint32_t index = threadIdx.x; index - lane_index() < size; index += blockDim.x) {
				uint32_t count = index < size ? counts[index] : 0;

				if (__any_sync(WHOLE_WARP, count >= floor))
					add(count ? key_of(index) : 0, count);
			}
			return;
		}
		bool challenged = false;

		/* Few counts can be the mode's, so few keys are even looked at. */
		for (uint32_t first = 4 * threadIdx.x; first < size; first += 4 * blockDim.x) {
			uint4 four = *reinterpret_cast<const uint4 *>(counts + first);

			leader.rows += four.x + four.y + four.z + four.w;
			leader.distinct += min(four.x, 1) + min(four.y, 1) + min(four.z, 1) + min(four.w, 1);
			if (max(max(four.x, four.y), max(four.z, four.w)) < max(leader.mode_count, 1))
				continue;
			challenged = true;
			for (uint32_t index = first; index < first + 4; index++)
				if (counts[index] >= max(leader.mode_count, 1))
					challenge_mode(key_of(index), counts[index]);
		}
		if (!__any_sync(WHOLE_WARP, challenged))
			return;
		/* The warp shares its best, or each lane would keep meeting its own lesser one. */
		for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2)
			challenge_mode(__shfl_xor_sync(WHOLE_WARP, leader.mode_key, distance),
			               __shfl_xor_sync(WHOLE_WARP, leader.mode_count, distance));
	}

	/* For a strategy that counts distinct values without their counts. */
	__device__ void add_distinct(uint32_t values) { leader.distinct += values; }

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
		reduce_leaders();
		publish();
	}

	__device__ void finish_together()
	{
		raise_floor();
		reduce_leaders();
		if (threadIdx.x == 0)
			target.control->leaders[blockIdx.x] = leader;
		if (!is_last_block(target.control))
			return;
		leader = {};
		for (uint32_t block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
			const volatile Leader &other = target.control->leaders[block];

			leader = MergeLeaders()(
			    leader, {other.mode_key, other.mode_count, other.distinct, other.rows, other.null_rows});
		}
		reduce_leaders();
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
		if (count > leader.mode_count || (count == leader.mode_count && key < leader.mode_key)) {
			leader.mode_count = count;
			leader.mode_key = key;
		}
	}

	/* From whole warps. A count of 0 adds nothing. */
	__device__ void add(uint64_t key, uint32_t count)
	{
		bool is_null = field_is_null(&target.value, {&key, 0});

		if (target.filter.active &&
		    (is_null || !filter_keeps(&target.filter, field_value(&target.value, {&key, 0}))))
			count = 0;
		if (target.keys)
			append(key, count);
		else if (is_null)
			leader.null_rows += count;
		else {
			leader.rows += count;
			leader.distinct += count != 0;
			challenge_mode(key, count);
		}
	}

	__device__ void append(uint64_t key, uint32_t count)
	{
		unsigned keepers = __ballot_sync(WHOLE_WARP, count >= floor);
		uint32_t row = 0;

		if (!keepers)
			return;
		if (lane_index() == 0)
			row = atomicAdd(&target.control->table_rows, __popc(keepers));
		row = __shfl_sync(WHOLE_WARP, row, 0) + lanes_below(keepers);
		if (count < floor)
			return;
		target.keys[row] = key;
		target.counts[row] = count;
		appended = true;
		if (target.top)
			atomicAdd(&shared().keys_at_level[level_of(count)], 1);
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
		for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2)
			found = max(found, __shfl_xor_sync(WHOLE_WARP, found, distance));
		if (lane_index() == 0)
			shared().floor = max(found, atomicMax(&target.control->count_floor, found));
	}

	__device__ void reduce_in_warp()
	{
		for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2)
			leader = MergeLeaders()(leader, shuffle_across(leader, distance));
	}

	/* Leaves the block's Leader in thread 0. */
	__device__ void reduce_leaders()
	{
		reduce_in_warp();
		if (lane_index() == 0)
			shared().leaders[threadIdx.x / WARP_THREADS] = leader;
		__threadfence();
		__syncthreads();
		if (threadIdx.x < WARP_THREADS) {
			leader = threadIdx.x < blockDim.x / WARP_THREADS ? shared().leaders[threadIdx.x] : Leader{};
			reduce_in_warp();
		}
	}

	__device__ void publish() const
	{
		Control *control = target.control;

		if (threadIdx.x == 0)
			*target.outcome = {leader, atomicExch(&control->table_rows, 0), atomicExch(&control->overflowed, 0),
			                   atomicExch(&control->count_floor, 0)};
	}

	const SinkTarget &target;
	const bool inspects;
	Leader leader{};
	uint32_t floor = 1;
	bool appended = false;
};
