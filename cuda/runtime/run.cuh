/* One call's state on the host: its input, its table of counts, and the workspace that its kernels report to. */
#pragma once

#include "program/totals.h"
#include "scan/input.cuh"

/* What a strategy has found out about keys without a group. */
struct Leader {
	uint64_t mode_key;
	uint32_t mode_count;
	uint32_t distinct;
	uint32_t rows;
	uint32_t null_rows;
};

/* In device memory. The kernels that use it leave the counters, and the table after it, zeroed for the next. */
struct alignas(sizeof(uint4)) Control {
	uint32_t blocks_done;
	uint32_t table_rows;
	uint32_t overflowed;
	uint32_t count_floor;
	Leader leaders[MAX_BLOCKS];

	/* Where blocks merge their shared tables; as large as shared memory. */
	template <typename T>
	__device__ T *merged_table()
	{
		return reinterpret_cast<T *>(this + 1);
	}
};

struct Outcome {
	Leader leader;
	uint32_t table_rows;
	uint32_t overflowed;
	uint32_t count_floor; /* no key with a lower count is among the top */
};

/* Pinned memory that kernels write straight into, so that a small answer needs no copy. */
struct HostPage {
	static constexpr size_t CELLS = 32768;

	Outcome outcome;
	int64_t cells[CELLS];
};

struct Workspace {
	explicit Workspace(const Device &device);

	std::unique_ptr<HostPage, cudaError_t (*)(void *)> host{nullptr, cudaFreeHost};
	std::unique_ptr<Control, cudaError_t (*)(void *)> control{nullptr, cudaFree};
};

struct TableView {
	uint64_t *keys;     /* word by word, `capacity` apart */
	uint64_t *measures; /* row by row */
	uint32_t capacity;
	int words;
	int measure_count;

	__device__ KeyRef key(uint32_t row) const { return {keys + row, capacity}; }
	__device__ uint64_t &word(uint32_t row, int index) const { return keys[size_t(index) * capacity + row]; }
	__device__ uint64_t &measure(uint32_t row, int index = 0) const
	{
		return measures[size_t(row) * measure_count + index];
	}
	__device__ Totals &totals(uint32_t row) const { return reinterpret_cast<Totals *>(measures)[row]; }
};

struct Table {
	Table() = default;
	Table(Device &device, uint32_t rows, int words, int measure_count)
	    : keys(device, size_t(rows) * words), measures(device, size_t(rows) * measure_count), capacity(rows),
	      rows(rows), words(words), measure_count(measure_count)
	{
	}

	TableView view() const { return {keys.get(), measures.get(), capacity, words, measure_count}; }

	Buffer<uint64_t> keys;
	Buffer<uint64_t> measures;
	uint32_t capacity = 0;
	uint32_t rows = 0;
	int words = 0;
	int measure_count = 0;
	bool sorted = false;
	bool filtered = false;
};

struct Run : EngineResult {
	Run(Device &device, EngineCall *call);
	~Run();

	/* The input must outlast its use. */
	void use_input(const Input &host);
	/* Waits for the stream; also where a cancellation takes effect. */
	void wait() const;
	/* Copies to the host, and waits. */
	void download(void *host, const void *device_memory, size_t bytes) const;

	const KeyLayout &layout() const { return source.layout; }
	uint32_t input_rows() const { return source.input.rows; }
	size_t input_blocks() const { return divide_up(input_rows(), LEAST_BLOCK_ROWS); }
	bool has_plain_keys() const { return layout().words == 1 && !input->weighted; }
	bool has_narrow_keys() const { return layout().word_bits[0] <= 32; }
	Outcome &outcome() const { return workspace->host->outcome; }

	Device &device;
	EngineCall *call;
	CountRequest request{};
	const Input *input = nullptr;
	KeySource source{};
	Table table;
	std::vector<int64_t> only_row; /* the result, when a strategy has finished it by itself */
	Buffer<uint2> stretch_ends;
	std::unique_ptr<Workspace> workspace;

private:
	Buffer<Vector> far_vectors;
	Buffer<uint32_t> far_starts;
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
