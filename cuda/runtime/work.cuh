/* One call's state on the host: its input, its table of groups, and the workspace that its kernels report to. */
#pragma once

#include <optional>

#include "scan/input.cuh"

/* What a strategy has found out about the values of its only key column. */
struct ValueSummary {
	uint64_t mode_key;
	uint32_t mode_count;
	uint32_t distinct;
	uint32_t null_rows;
};

/* In device memory. The kernels that use it leave the counters, and the table after it, zeroed for the next. */
struct alignas(sizeof(uint4)) Control {
	uint32_t blocks_done;
	uint32_t table_rows;
	uint32_t overflowed;
	uint32_t count_floor;
	ValueSummary summaries[MAX_BLOCKS];

	/* Where blocks merge their shared tables; as large as shared memory. */
	template <typename T>
	__device__ T *merged_table()
	{
		return reinterpret_cast<T *>(this + 1);
	}
};

struct Outcome {
	ValueSummary summary;
	uint32_t table_rows;
	uint32_t overflowed;
	uint32_t count_floor; /* no key with a lower count is among the top */
};

/* Pinned memory that kernels write straight into, so that a small answer needs no copy. */
struct HostPage {
	static constexpr size_t CELLS = 32768;

	Outcome outcome;
	uint64_t cells[CELLS];
};

struct Workspace {
	explicit Workspace(const Device &device);

	std::unique_ptr<HostPage, cudaError_t (*)(void *)> host{nullptr, cudaFreeHost};
	std::unique_ptr<Control, cudaError_t (*)(void *)> control{nullptr, cudaFree};
};

/* A GroupTable, as kernels take it. */
struct GroupsView {
	uint64_t *keys;  /* word by word, `capacity` apart */
	uint64_t *cells; /* row by row */
	uint32_t capacity;
	int words;
	int cell_count;

	__device__ KeyRef key(uint32_t row) const { return {keys + row, capacity}; }
	__device__ uint64_t &word(uint32_t row, int index) const { return keys[size_t(index) * capacity + row]; }
	__device__ uint64_t &cell(uint32_t row, int index = ROWS_CELL) const
	{
		return cells[size_t(row) * cell_count + index];
	}
};

/* The Groups that a strategy is making. */
struct GroupTable {
	GroupTable() = default;
	GroupTable(Device &device, uint32_t rows, int words, int cell_count)
	    : keys(device, size_t(rows) * words), cells(device, size_t(rows) * cell_count), capacity(rows), rows(rows),
	      words(words), cell_count(cell_count)
	{
	}

	GroupsView view() const { return {keys.get(), cells.get(), capacity, words, cell_count}; }

	Buffer<uint64_t> keys;
	Buffer<uint64_t> cells;
	uint32_t capacity = 0;
	uint32_t rows = 0;
	int words = 0;
	int cell_count = 0;
	bool sorted = false;
	bool summarized = false;
	bool lacks_ignored = false;
	bool has_empty_rows = false; /* for keys that no row has */
};

/* An input with one more column: a 32-bit number for each row, NULL where column `nulls_of` is, unless that is -1.
 */
struct WiderInput {
	WiderInput(const Input &original, uint32_t *numbers, int nulls_of);

	std::vector<Vector> vectors;
	Input input;
};

struct GpuWork {
	GpuWork(Device &device, EngineCall *call);
	~GpuWork();

	/* The input must outlast its use. */
	void use_input(const Input &host);
	/* Has `source` give one word of these keys. */
	void use_keys(const KeyLayout &keys, int word = 0);
	/* Has it give a column as it is stored. */
	void use_column_as_keys(int column);
	/* A copy on the device that lasts as long as the work. */
	template <typename T>
	const T *upload(const T *host, size_t count)
	{
		return count ? reinterpret_cast<const T *>(
		                   uploads
		                       .emplace_back(Buffer<char>::copy_of(device, reinterpret_cast<const char *>(host),
		                                                           count * sizeof(T)))
		                       .get())
		             : nullptr;
	}
	Code upload(const Code &code);
	/* Waits for the stream; also where a cancellation takes effect. */
	void wait() const;
	/* Copies to the host, and waits. */
	void download(void *host, const void *device_memory, size_t bytes) const;

	uint32_t input_rows() const { return source.input.rows; }
	/* A block takes its slices one after the other, however short they are. */
	size_t input_blocks() const
	{
		return std::max(divide_up(input_rows(), LEAST_BLOCK_ROWS), source.input.slices / 2);
	}
	bool only_counts() const { return request.cells == 1 && request.weights < 0 && layout.words == 1; }
	bool has_narrow_keys() const { return key_word_bits(&layout, 0) <= 32; }
	Outcome &outcome() const { return workspace->host->outcome; }

	Device &device;
	EngineCall *call;
	GroupRequest request{};
	const Input *input = nullptr;
	KeyLayout layout{};
	KeySource source{};
	GroupTable table;
	std::optional<ValueSummary> only_summary; /* the result, when a strategy has finished it by itself */
	std::unique_ptr<Workspace> workspace;

private:
	std::vector<Buffer<char>> uploads;
};

/* True in the one block that gets here last, which then sees all that the others wrote before. */
__device__ inline bool is_last_block(Control *control)
{
	__threadfence();
	__syncthreads();
	/* The counter wraps to 0 at the last block. */
	bool last =
	    __syncthreads_or(threadIdx.x == 0 && atomicInc(&control->blocks_done, gridDim.x - 1) == gridDim.x - 1);

	if (last)
		__threadfence();
	return last;
}
