/* The partition pass that partition.cuh describes, and the sample that finds its hot keys. */
#include <cuda/std/utility>

#include "strategies/partition.cuh"

/* Partitions start on multiples of this many items, for wide loads. */
constexpr uint32_t ITEM_ALIGNMENT = 64;
constexpr uint32_t NOT_STAGED = UINT32_MAX;
constexpr int WRITES_IN_FLIGHT = 4;

/*
 * Many blocks draw the sample, since one would wait long for so many scattered reads, and the last counts it. Of
 * two hot keys that want one slot, the more frequent gets it.
 */
template <typename Key>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    hot_keys_kernel(const __grid_constant__ KeySource source, uint32_t samples, uint32_t slots, HotKeys<Key> *hot,
                    Control *control)
{
	constexpr int PER_THREAD = SAMPLE_ROWS / BLOCK_THREADS;
	uint32_t *claims = dynamic_shared<uint32_t>();
	HashTable<Key> table(claims + HOT_KEYS, slots);
	uint32_t stride = source.input.rows / samples;
	uint32_t real = 0;
	Key keys[PER_THREAD];
	bool any = false;

	/* At a random place in each stride, so that no period in the data can hide a key. */
	for (uint32_t sample = threadIdx.x * gridDim.x + blockIdx.x; sample < samples; sample += gridDim.x * blockDim.x)
		hot->sample[sample] = key_at(source, sample * stride + __umulhi(slot_hash(sample), stride));
	block_zero(claims, HOT_KEYS * sizeof(uint32_t) + table.bytes(slots));
	if (!is_last_block(control))
		return;

#pragma unroll
	for (int i = 0; i < PER_THREAD; i++) {
		uint32_t sample = threadIdx.x + i * BLOCK_THREADS;

		keys[i] = sample < samples ? __ldcg(&hot->sample[sample]) : 0;
		real |= uint32_t(sample < samples) << i;
	}
	table.template add_batch<Keys::MOSTLY_SEEN>(keys, real);
	__syncthreads();
	for (uint32_t slot = threadIdx.x; slot <= slots; slot += blockDim.x)
		if (table.counts[slot] >= HOT_KEY_SAMPLES) {
			atomicMax(&claims[HotKeys<Key>::slot_of(table.keys[slot])], table.counts[slot] << 16 | slot);
			any = true;
		}
	any = __syncthreads_or(any);
	for (uint32_t slot = threadIdx.x; slot < HOT_KEYS; slot += blockDim.x) {
		hot->keys[slot] = claims[slot] ? table.keys[claims[slot] & 0xFFFF] : 0;
		hot->counts[slot] = 0;
	}
	if (threadIdx.x == 0)
		hot->any = any;
}

template <typename Key>
Buffer<HotKeys<Key>> find_hot_keys(GpuWork &work)
{
	constexpr size_t CLAIM_BYTES = HOT_KEYS * sizeof(uint32_t);
	uint32_t slots = HashTable<Key>::slots_within(work.device.shared_bytes - CLAIM_BYTES, 2 * SAMPLE_ROWS);
	uint32_t samples = std::min(slots / 2, work.input_rows());
	Buffer<HotKeys<Key>> hot(work.device, 1);

	launch_resident<hot_keys_kernel<Key>>(work.device, samples / 128, BLOCK_THREADS,
	                                      CLAIM_BYTES + HashTable<Key>::bytes(slots), work.source, samples, slots,
	                                      hot.get(), work.workspace->control.get());
	return hot;
}

/* One partition's share of a tile. */
struct Share {
	uint32_t size;
	uint32_t offset; /* among the staged keys */
	uint32_t shift;  /* from there to the output */
};

/* A block's shared memory. It sorts a tile by partition there, so that it writes runs of neighbours. */
template <typename Key>
struct Stage {
	Key *hot_keys;
	uint32_t *hot_counts;
	Share *shares; /* with a spare for each lane, so that keys that are not staged need no branch */
	Key *keys;

	__device__ explicit Stage(uint32_t partitions)
	    : hot_keys(dynamic_shared<Key>()), hot_counts(reinterpret_cast<uint32_t *>(hot_keys + HOT_KEYS)),
	      shares(reinterpret_cast<Share *>(hot_counts + HOT_KEYS)),
	      keys(reinterpret_cast<Key *>(shares + partitions + WARP_THREADS))
	{
	}

	/* Partitions need no order here, so each warp claims room for its own, without a scan of the whole block. */
	__device__ void place(uint32_t partitions, uint32_t *staged) const
	{
		for (uint32_t partition = threadIdx.x; partition - lane_index() < partitions; partition += blockDim.x) {
			uint32_t size = partition < partitions ? shares[partition].size : 0;
			uint32_t end = inclusive_warp_sum(size);
			uint32_t base = lane_index() == WARP_THREADS - 1 ? atomicAdd(staged, end) : 0;

			base = __shfl_sync(WHOLE_WARP, base, WARP_THREADS - 1);
			if (partition < partitions)
				shares[partition].offset = base + end - size;
		}
	}

	/* It reads past the staged keys, but not past the tile. */
	template <typename Rule>
	__device__ void write(uint32_t staged, Rule rule, typename Rule::Item *out) const
	{
		for (uint32_t first = threadIdx.x; first < staged; first += WRITES_IN_FLIGHT * blockDim.x) {
			Key loaded[WRITES_IN_FLIGHT];
			uint32_t shifts[WRITES_IN_FLIGHT];

#pragma unroll
			for (int i = 0; i < WRITES_IN_FLIGHT; i++) {
				loaded[i] = keys[first + i * blockDim.x];
				shifts[i] = shares[rule.partition(loaded[i])].shift;
			}
#pragma unroll
			for (int i = 0; i < WRITES_IN_FLIGHT; i++)
				if (uint32_t index = first + i * blockDim.x; index < staged)
					out[shifts[i] + index] = rule.item(loaded[i]);
		}
	}
};

static size_t stage_bytes(size_t key_bytes, int threads, int bits)
{
	return HOT_KEYS * (key_bytes + sizeof(uint32_t)) + threads * KEYS_PER_THREAD<uint32_t> * sizeof(uint32_t) +
	       ((1 << bits) + WARP_THREADS) * sizeof(Share);
}

/* What does not fit its partition goes to `overflow_start`, where a tile's worth of room lies past all of them. */
template <typename Rule>
static __global__ void __launch_bounds__(BLOCK_THREADS)
    partition_kernel(const __grid_constant__ KeySource source, Rule rule, HotKeys<typename Rule::Key> *hot,
                     PartitionsView<typename Rule::Item> out, uint32_t overflow_start)
{
	using Key = typename Rule::Key;
	constexpr int ITEMS = KEYS_PER_THREAD<Key>;
	__shared__ uint32_t claimed; /* room among the staged keys, while it is being handed out */
	__shared__ uint32_t staged;
	uint32_t partitions = 1u << rule.bits;
	Stage<Key> stage(partitions);
	bool has_hot_keys = hot && hot->any;

	for (uint32_t slot = threadIdx.x; has_hot_keys && slot < HOT_KEYS; slot += blockDim.x) {
		stage.hot_keys[slot] = hot->keys[slot];
		stage.hot_counts[slot] = 0;
	}
	for (uint32_t partition = threadIdx.x; partition < partitions; partition += blockDim.x)
		stage.shares[partition].size = 0;
	if (threadIdx.x == 0)
		claimed = 0;
	__syncthreads();

	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		uint32_t first_partition = hot ? 0 : tile.slice << rule.bits;
		uint32_t spare = partitions + lane_index();
		Key keys[ITEMS];
		uint32_t places[ITEMS]; /* the partition, and in the high half the rank in it */

		load_keys(source, tile, keys);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			places[i] = tile.has(i) ? rule.partition(keys[i]) : spare;
		if (has_hot_keys)
#pragma unroll
			for (int i = 0; i < ITEMS; i++) {
				uint32_t slot = HotKeys<Key>::slot_of(keys[i]);

				if (tile.has(i) && stage.hot_keys[slot] == keys[i]) {
					atomicAdd(&stage.hot_counts[slot], 1);
					places[i] = spare;
				}
			}
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			places[i] = __byte_perm(places[i], atomicAdd(&stage.shares[places[i]].size, 1), 0x5410);
		__syncthreads();

		/* Claimed now and used two barriers later, which hides the round trip. */
		uint32_t first_claim = threadIdx.x < partitions ? atomicAdd(&out.sizes[first_partition + threadIdx.x],
		                                                            stage.shares[threadIdx.x].size)
		                                                : 0;

		stage.place(partitions, &claimed);
		__syncthreads();

/* Here and below, loads come before stores that they might alias, or each would wait for the one before. */
#pragma unroll
		for (uint32_t &place : places) {
			uint32_t offset = stage.shares[place & 0xFFFF].offset;

			place = (place & 0xFFFF) < partitions ? offset + (place >> 16) : NOT_STAGED;
		}
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (places[i] != NOT_STAGED)
				stage.keys[places[i]] = keys[i];
		for (uint32_t partition = threadIdx.x; partition < partitions; partition += blockDim.x) {
			uint32_t size = stage.shares[partition].size;
			uint32_t claim =
			    partition == threadIdx.x ? first_claim : atomicAdd(&out.sizes[first_partition + partition], size);
			bool fits = out.starts || claim + size <= out.room;

			stage.shares[partition].shift =
			    fits ? out.start(first_partition + partition) + claim - stage.shares[partition].offset
			         : overflow_start;
			stage.shares[partition].size = 0;
		}
		if (threadIdx.x == 0)
			staged = cuda::std::exchange(claimed, 0);
		__syncthreads();

		stage.write(staged, rule, out.items);
		return true;
	});

	for (uint32_t slot = threadIdx.x; has_hot_keys && slot < HOT_KEYS; slot += blockDim.x)
		if (stage.hot_counts[slot])
			atomicAdd(&hot->counts[slot], stage.hot_counts[slot]);
}

int most_partition_bits(const Device &device, size_t key_bytes)
{
	int bits = MOST_PARTITION_BITS;

	while (bits > 0 && stage_bytes(key_bytes, BLOCK_THREADS / 2, bits) > device.shared_bytes)
		bits--;
	return bits;
}

int dense_partition_bits(const Device &device, uint64_t max_key, uint64_t keys_per_partition)
{
	for (int bits = LEAST_PARTITION_BITS; bits <= most_partition_bits(device, sizeof(uint32_t)); bits++)
		if (max_key >> bits < keys_per_partition)
			return bits;
	return 0;
}

/* Sets the sizes that the partitions have, or would have had with enough room. */
template <typename Rule>
static void run_pass(GpuWork &work, Rule rule, HotKeys<typename Rule::Key> *hot, size_t items,
                     Partitions<typename Rule::Item> &out)
{
	using Key = typename Rule::Key;
	/* Two blocks to a multiprocessor hide each other's barriers, but many partitions need the larger tile. */
	bool large_tile = rule.bits > LEAST_PARTITION_BITS &&
	                  stage_bytes(sizeof(Key), BLOCK_THREADS, rule.bits) <= work.device.shared_bytes;
	int threads = large_tile ? BLOCK_THREADS : BLOCK_THREADS / 2;

	out.items = {};
	out.items = Buffer<typename Rule::Item>(work.device, items + threads * KEYS_PER_THREAD<Key>);
	out.sizes = Buffer<uint32_t>::zeroed(work.device, out.count());
	launch_resident<partition_kernel<Rule>>(work.device, work.input_blocks(), threads,
	                                        stage_bytes(sizeof(Key), threads, rule.bits), work.source, rule, hot,
	                                        out.view(), uint32_t(items));
	work.download(out.host_sizes.data(), out.sizes.get(), out.count() * sizeof(uint32_t));
}

template <typename Rule>
Partitions<typename Rule::Item> partition_keys(GpuWork &work, Rule rule, HotKeys<typename Rule::Key> *hot)
{
	size_t count = size_t(hot ? 1 : work.input->slices) << rule.bits;
	Partitions<typename Rule::Item> out;
	size_t items = 0;

	out.host_sizes.resize(count);
	out.room =
	    (uint32_t((hot ? FIRST_PASS_SLACK : SECOND_PASS_SLACK) * work.input_rows() / count) / ITEM_ALIGNMENT + 2) *
	    ITEM_ALIGNMENT;
	run_pass(work, rule, hot, count * out.room, out);
	if (*std::max_element(out.host_sizes.begin(), out.host_sizes.end()) <= out.room)
		return out;

	for (uint32_t size : out.host_sizes) {
		out.host_starts.push_back(items);
		items += divide_up(size, ITEM_ALIGNMENT) * ITEM_ALIGNMENT;
	}
	out.starts = Buffer<uint32_t>::copy_of(work.device, out.host_starts.data(), count);
	if (hot)
		CUDA(cudaMemsetAsync(hot->counts, 0, sizeof(hot->counts), STREAM));
	work.call->repartitions++;
	run_pass(work, rule, hot, items, out);
	return out;
}

template Buffer<HotKeys<uint32_t>> find_hot_keys(GpuWork &);
template Buffer<HotKeys<uint64_t>> find_hot_keys(GpuWork &);
template Partitions<uint16_t> partition_keys(GpuWork &, DenseRule<uint16_t>, HotKeys<uint32_t> *);
template Partitions<uint32_t> partition_keys(GpuWork &, DenseRule<uint32_t>, HotKeys<uint32_t> *);
template Partitions<uint32_t> partition_keys(GpuWork &, HashRule<uint32_t>, HotKeys<uint32_t> *);
template Partitions<uint64_t> partition_keys(GpuWork &, HashRule<uint64_t>, HotKeys<uint64_t> *);
