/*
 * Any states of any groups, in one scan of the rows. Each row has a "slot", which is its group's row in work.table.
 *
 * A block adds up in shared memory what it can, and merges that into the table at its end. If there is room for
 * every slot, all rows go there. Otherwise the first slots to come get the room. The frequent ones are among them,
 * whose atomics would queue up in global memory.
 */
#include "finish/group_table.cuh"
#include "scan/interpreter.cuh"

/* Global atomics and weights take more registers for each row. */
template <bool SLOTS_COMPETE, bool WEIGHTED>
constexpr int TOTALS_ITEMS = SLOTS_COMPETE || WEIGHTED ? 4 : 8;
/* Marks a row's place as a slot of the table, and not an entry in shared memory. */
constexpr uint32_t IN_TABLE = 1u << 31;

struct Totalling {
	Code code;
	const State *states;
	int state_count;
	int weights;
	GroupsView table;
	uint32_t entries; /* in shared memory, where cell c of entry e is at c * entries + e */
	uint32_t copies;  /* of each slot's entry, or the lanes of a warp would queue for one; 0 if slots compete */
};

/* 32-bit additions are native to shared memory, and wider ones are not. Most addends end in the first limb. */
__device__ static void add_limbs(uint64_t *cell, uint32_t stride, int64_t addend, int limbs)
{
	for (int limb = 0; limb < limbs && addend != 0; limb++) {
		uint32_t low = uint32_t(addend);
		uint32_t before = atomicAdd(reinterpret_cast<uint32_t *>(cell + limb / 2 * stride) + limb % 2, low);

		addend = (addend >> 32) + (before + low < low);
	}
}

__device__ static void raise(uint64_t *cell, uint64_t value)
{
	if (value > peek(cell))
		atomicMax(atomic_pointer(cell), value);
}

/* state_merge(), atomically. The second cell of a mode is left to mode_kernel(). */
__device__ static void merge_in_shared(int kind, uint64_t *cell, uint32_t stride, StateCells other, bool weighted)
{
	if (state_is_maximum(kind))
		raise(cell, other.first);
	else if (kind == STATE_SUM) {
		add_limbs(cell, stride, int64_t(other.first), 4);
		if (weighted)
			add_limbs(cell + stride, stride, int64_t(other.second + (other.first >> 63)), 2);
	} else if (weighted && kind != STATE_DISTINCT)
		add_limbs(cell, stride, int64_t(other.first), 2);
	else if (other.first)
		atomicAdd(reinterpret_cast<uint32_t *>(cell), 1);
}

__device__ static void merge_in_table(int kind, bool never_carries, uint64_t *cell, StateCells other)
{
	if (state_is_maximum(kind))
		raise(cell, other.first);
	else if (kind == STATE_SUM && !never_carries) {
		uint64_t high = other.second + (atomicAdd(atomic_pointer(cell), other.first) + other.first < other.first);

		if (high)
			atomicAdd(atomic_pointer(cell + 1), high);
	} else if (other.first)
		atomicAdd(atomic_pointer(cell), other.first);
}

/* The entry that a slot has or can take, of two neighbours; else the slot itself. A tag is a slot plus 1. */
__device__ static uint32_t claim_entry(uint32_t *tags, uint32_t entries, uint32_t slot)
{
	uint32_t entry = __umulhi(slot * 0x9E3779B1u, entries);

	for (int probe = 0; probe < 2 && entries > 0; probe++, entry ^= 1) {
		uint32_t tag = peek(&tags[entry]);

		if (tag == 0)
			tag = atomicCAS(&tags[entry], 0, slot + 1);
		if (tag == 0 || tag == slot + 1)
			return entry;
	}
	return slot | IN_TABLE;
}

template <int KIND, bool SLOTS_COMPETE, bool WEIGHTED, int ITEMS>
__device__ static void add_rows(const Totalling &totalling, const State &state, const TileValues<ITEMS> &arguments,
                                const uint32_t (&places)[ITEMS], const Tile<ITEMS> &tile, const Vector &weights)
{
	uint64_t *shared_cells = dynamic_shared<uint64_t>() + state.cell * totalling.entries;
	uint32_t counted = (KIND == STATE_NULLS ? arguments.nulls : ~arguments.nulls) & tile.item_bits();

#pragma unroll
	for (int i = 0; i < ITEMS; i++) {
		if (!((counted >> i) & 1))
			continue;
		StateCells row = state_of_row(KIND, state.flip, arguments.values[i], KIND == STATE_NULLS,
		                              WEIGHTED ? vector_get(&weights, tile.offset + i * WARP_THREADS) : 1);

		if (SLOTS_COMPETE && (places[i] & IN_TABLE))
			merge_in_table(KIND, state.never_carries, &totalling.table.cell(places[i] ^ IN_TABLE, state.cell), row);
		else
			merge_in_shared(KIND, shared_cells + places[i], totalling.entries, row, WEIGHTED);
	}
}

__device__ static void merge_entries(const Totalling &totalling, const uint32_t *tags)
{
	const uint64_t *shared = dynamic_shared<uint64_t>();
	uint32_t entries = totalling.entries;

	for (uint32_t index = threadIdx.x; index < entries * totalling.state_count; index += blockDim.x) {
		uint32_t entry = index % entries;
		State state = totalling.states[index / entries];
		const uint64_t *cell = shared + state.cell * entries + entry;

		if (shared[ROWS_CELL * entries + entry] != 0)
			merge_in_table(
			    state.kind, state.never_carries,
			    &totalling.table.cell(totalling.copies ? entry / totalling.copies : tags[entry] - 1, state.cell),
			    {cell[0], state.kind == STATE_SUM ? cell[entries] : 0});
	}
}

/* The rare weighted inputs get fewer threads, and so more registers. */
template <bool WEIGHTED>
constexpr int TOTALS_THREADS = WEIGHTED ? BLOCK_THREADS / 2 : INTERPRETER_THREADS;

template <bool SLOTS_COMPETE, bool WEIGHTED>
static __global__ void __launch_bounds__(TOTALS_THREADS<WEIGHTED>, 1)
    totals_kernel(const __grid_constant__ KeySource source, const __grid_constant__ Totalling totalling)
{
	constexpr int ITEMS = TOTALS_ITEMS<SLOTS_COMPETE, WEIGHTED>;
	uint32_t cells = totalling.entries * totalling.table.cell_count;
	uint32_t *tags = reinterpret_cast<uint32_t *>(dynamic_shared<uint64_t>() + cells);
	uint32_t copy = SLOTS_COMPETE ? 0 : lane_index() % totalling.copies;

	block_zero(dynamic_shared<char>(),
	           cells * sizeof(uint64_t) + (SLOTS_COMPETE ? totalling.entries * sizeof(uint32_t) : 0));
	__syncthreads();
	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		Vector weights = WEIGHTED ? source.input.vector(tile.slice, totalling.weights) : Vector{};
		TileValues<ITEMS> arguments(tile.item_bits());
		Expression evaluated = {0, 0};
		uint32_t places[ITEMS];

		load_keys(source, tile, places);
#pragma unroll
		for (int i = 0; i < ITEMS; i++)
			if (!SLOTS_COMPETE)
				places[i] = places[i] * totalling.copies + copy;
			else if (tile.has(i))
				places[i] = claim_entry(tags, totalling.entries, places[i]);
		for (int s = 0; s < totalling.state_count; s++) {
			State state = totalling.states[s];

			if (!same_expression(state.argument, evaluated)) {
				arguments.active = tile.item_bits();
				arguments.evaluate(source.input, tile, totalling.code, evaluated = state.argument);
			}
			if (state.kind == STATE_VALUES)
				add_rows<STATE_VALUES, SLOTS_COMPETE, WEIGHTED>(totalling, state, arguments, places, tile, weights);
			else if (state.kind == STATE_SUM)
				add_rows<STATE_SUM, SLOTS_COMPETE, WEIGHTED>(totalling, state, arguments, places, tile, weights);
			else if (state.kind == STATE_EXTREME)
				add_rows<STATE_EXTREME, SLOTS_COMPETE, WEIGHTED>(totalling, state, arguments, places, tile,
				                                                 weights);
			else if (state.kind == STATE_NULLS)
				add_rows<STATE_NULLS, SLOTS_COMPETE, WEIGHTED>(totalling, state, arguments, places, tile, weights);
			else if (state.kind == STATE_DISTINCT)
				add_rows<STATE_DISTINCT, SLOTS_COMPETE, WEIGHTED>(totalling, state, arguments, places, tile,
				                                                  weights);
			else if (WEIGHTED)
				add_rows<STATE_MODE, SLOTS_COMPETE, WEIGHTED>(totalling, state, arguments, places, tile, weights);
		}
		return true;
	});
	__syncthreads();
	merge_entries(totalling, tags);
}

/* No atomic spans the two cells of a mode. With the greatest weights known, this finds the best of their values. */
static __global__ void __launch_bounds__(BLOCK_THREADS / 2, 2)
    mode_kernel(const __grid_constant__ KeySource source, const __grid_constant__ Totalling totalling, State mode,
                uint8_t *marks)
{
	constexpr int ITEMS = TOTALS_ITEMS<true, true>;

	for_each_tile<ITEMS>(source.input, [&](const Tile<ITEMS> &tile) {
		Vector weights = source.input.vector(tile.slice, totalling.weights);
		TileValues<ITEMS> arguments(tile.item_bits());
		uint32_t slots[ITEMS];

		load_keys(source, tile, slots);
		arguments.evaluate(source.input, tile, totalling.code, mode.argument);
#pragma unroll
		for (int i = 0; i < ITEMS; i++) {
			if (!tile.has(i))
				continue;
			StateCells row = state_of_row(STATE_MODE, mode.flip, arguments.values[i], arguments.is_null(i),
			                              vector_get(&weights, tile.offset + i * WARP_THREADS));
			uint64_t *cells = &totalling.table.cell(slots[i], mode.cell);
			bool ties = row.first == __ldg(cells);

			if (ties)
				raise(cells + 1, row.second);
			if (marks)
				marks[tile.row + i * WARP_THREADS] = ties || arguments.is_null(i);
		}
		return true;
	});
}

template <bool WEIGHTED>
static void launch_totals(GpuWork &work, const Totalling &totalling, size_t shared_bytes)
{
	if (totalling.copies)
		launch_resident<totals_kernel<false, WEIGHTED>>(work.device, work.input_blocks(), TOTALS_THREADS<WEIGHTED>,
		                                                shared_bytes, work.source, totalling);
	else
		launch_resident<totals_kernel<true, WEIGHTED>>(work.device, work.input_blocks(), TOTALS_THREADS<WEIGHTED>,
		                                               shared_bytes, work.source, totalling);
}

void total_by_slot(GpuWork &work)
{
	const GroupRequest &request = work.request;
	const State &last = request.states[request.state_count - 1];
	Totalling totalling = {work.upload(request.code),
	                       work.upload(request.states, request.state_count),
	                       request.state_count,
	                       request.weights,
	                       work.table.view(),
	                       0,
	                       0};
	size_t entry_bytes = request.cells * sizeof(uint64_t);
	size_t room = work.device.shared_bytes / entry_bytes;
	uint32_t slots = work.table.rows;

	if (slots <= room) {
		totalling.copies = std::clamp<size_t>(std::min<size_t>(room, BLOCK_THREADS) / slots, 1, WARP_THREADS);
		totalling.entries = slots * totalling.copies;
	} else {
		entry_bytes += sizeof(uint32_t);
		totalling.entries = std::min<size_t>(work.device.shared_bytes / entry_bytes, MOST_COMPETED_ENTRIES) / 2 * 2;
	}
	(request.weights >= 0 ? launch_totals<true> : launch_totals<false>)(work, totalling,
	                                                                    padded(totalling.entries * entry_bytes));
	if (last.kind == STATE_MODE)
		launch_resident<mode_kernel>(work.device, work.input_blocks(), BLOCK_THREADS / 2, 0, work.source, totalling,
		                             last, request.mode_marks);
}

Attempt total_by_key(GpuWork &work)
{
	work.request.layout = work.layout;
	if (!keys_are_dense(&work.request, work.input_rows()))
		return Attempt::UNSUITED;
	start_dense_table(work, work.layout.max_key + 1, 0, work.request.cells);
	total_by_slot(work);
	return Attempt::COUNTED;
}
