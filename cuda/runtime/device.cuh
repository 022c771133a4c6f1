/* The GPU, its memory and kernel launches. Failures are thrown as Failure, and caught at the engine interface. */
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cuda_runtime.h>

#include "engine/engine.h"
#include "runtime/tuning.cuh"

struct Failure {
	EngineStatus status;
	const char *call = nullptr;
	cudaError_t error = cudaSuccess;
};

void check_cuda(cudaError_t error, const char *call);
#define CUDA(call) check_cuda(call, #call)

/* Each thread has its own stream, so jobs overlap and never wait for one another's work. */
#define STREAM cudaStreamPerThread

struct Workspace;

struct Device : Engine {
	int ordinal;
	int multiprocessors;
	size_t shared_bytes; /* dynamic shared memory that a block may use */
	cudaMemPool_t pool;
	std::unique_ptr<Engine, void (*)(Engine *)> host_engine{nullptr, nullptr};
	std::mutex lock;
	std::vector<std::unique_ptr<Workspace>> idle_workspaces;

	void *allocate(size_t bytes);
	void release(void *memory, size_t bytes) noexcept;
};

/* Device memory from the pool, within the budget. It is freed in stream order. */
template <typename T>
class Buffer
{
public:
	Buffer() = default;
	Buffer(Device &device, size_t count)
	    : device(&device), bytes(std::max<size_t>(count, 1) * sizeof(T)),
	      data(static_cast<T *>(device.allocate(bytes)))
	{
	}
	Buffer(Buffer &&other) noexcept { *this = std::move(other); }
	Buffer &operator=(Buffer &&other) noexcept
	{
		std::swap(device, other.device);
		std::swap(bytes, other.bytes);
		std::swap(data, other.data);
		return *this;
	}
	~Buffer()
	{
		if (data)
			device->release(data, bytes);
	}

	static Buffer zeroed(Device &device, size_t count)
	{
		Buffer buffer(device, count);

		CUDA(cudaMemsetAsync(buffer.data, 0, buffer.bytes, STREAM));
		return buffer;
	}

	static Buffer copy_of(Device &device, const T *host, size_t count)
	{
		Buffer buffer(device, count);

		if (count > 0)
			CUDA(cudaMemcpyAsync(buffer.data, host, count * sizeof(T), cudaMemcpyHostToDevice, STREAM));
		return buffer;
	}

	T *get() const { return data; }
	/* The caller releases it, through the engine interface. */
	Allocation detach() { return {std::exchange(data, nullptr), bytes}; }

private:
	Device *device = nullptr;
	size_t bytes = 0;
	T *data = nullptr;
};

template <typename T>
__host__ __device__ constexpr T divide_up(T amount, T divisor)
{
	return (amount + divisor - 1) / divisor;
}

/* Lets a kernel use all the shared memory that the device has. */
void allow_all_shared_memory(const Device &device, const void *kernel);

/* Launches at most as many blocks as run at once; the kernel spreads its work over however many there are. */
template <auto Kernel, typename... Arguments>
void launch_resident(const Device &device, size_t most_blocks, int threads, size_t shared_bytes,
                     const Arguments &...arguments)
{
	static std::once_flag configured;
	int per_multiprocessor = 1;

	std::call_once(configured, allow_all_shared_memory, std::cref(device), reinterpret_cast<const void *>(Kernel));
	if (most_blocks > size_t(device.multiprocessors))
		CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, Kernel, threads, shared_bytes));
	size_t blocks = std::clamp<size_t>(
	    most_blocks, 1, std::min(MAX_BLOCKS, std::max(per_multiprocessor, 1) * device.multiprocessors));

	Kernel<<<blocks, threads, shared_bytes, STREAM>>>(arguments...);
	CUDA(cudaGetLastError());
}

template <typename Body>
__global__ void index_kernel(uint32_t count, const __grid_constant__ Body body)
{
	uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;

	if (index < count)
		body(index);
}

/* Runs a device lambda for each index below count. */
template <typename Body>
void for_each_index(uint32_t count, Body body)
{
	if (count == 0)
		return;
	index_kernel<<<divide_up(count, 256u), 256, 0, STREAM>>>(count, body);
	CUDA(cudaGetLastError());
}

/* Calls a CUB algorithm twice: to size its temporary storage, and to work. */
template <typename Algorithm>
void run_cub(Device &device, Algorithm algorithm)
{
	size_t bytes = 0;

	CUDA(algorithm(nullptr, bytes));
	Buffer<char> storage(device, bytes);
	CUDA(algorithm(storage.get(), bytes));
}

template <typename T>
__device__ T *dynamic_shared()
{
	extern __shared__ uint4 shared_words[];

	return reinterpret_cast<T *>(shared_words);
}

/* `memory` is aligned to 16 bytes, and so is the end of the space that it lies in. */
__device__ inline void block_zero(void *memory, size_t bytes)
{
	for (uint32_t i = threadIdx.x; i < divide_up<uint32_t>(bytes, sizeof(uint4)); i += blockDim.x)
		static_cast<uint4 *>(memory)[i] = make_uint4(0, 0, 0, 0);
}

/* Moves what other blocks have merged into shared memory, and leaves zeros. Aligned as for block_zero(). */
__device__ inline void block_take(void *shared, void *merged, size_t bytes)
{
#pragma unroll 8
	for (uint32_t i = threadIdx.x; i < divide_up<uint32_t>(bytes, sizeof(uint4)); i += blockDim.x)
		static_cast<uint4 *>(shared)[i] = __ldcg(static_cast<uint4 *>(merged) + i);
	block_zero(merged, bytes);
	__syncthreads();
}

__host__ __device__ constexpr size_t padded(size_t bytes)
{
	return divide_up(bytes, sizeof(uint4)) * sizeof(uint4);
}

__device__ inline uint32_t lane_index()
{
	return threadIdx.x % WARP_THREADS;
}

__device__ inline uint32_t lanes_below(unsigned ballot)
{
	return __popc(ballot & ((1u << lane_index()) - 1));
}

/* Over a whole warp, CUB's scans and reductions only shuffle, so their storage is never touched. */
__device__ inline uint32_t inclusive_warp_sum(uint32_t value)
{
	cub::WarpScan<uint32_t>::TempStorage unused;

	cub::WarpScan<uint32_t>(unused).InclusiveSum(value, value);
	return value;
}

/* Only lane 0 gets the result. */
template <typename T, typename Merge>
__device__ T warp_reduce(T item, Merge merge)
{
	typename cub::WarpReduce<T>::TempStorage unused;

	return cub::WarpReduce<T>(unused).Reduce(item, merge);
}

/* Reads what other threads are changing with atomics. */
template <typename T>
__device__ T peek(const T *word)
{
	return *static_cast<const volatile T *>(word);
}

/* Whether this call set it. Looking first spares the atomics, which queue up on a frequent key. */
__device__ inline bool set_bit(uint32_t *bitmap, uint32_t index)
{
	uint32_t bit = 1u << index % 32;

	return !(peek(&bitmap[index / 32]) & bit) && !(atomicOr(&bitmap[index / 32], bit) & bit);
}

/* CUDA's 64-bit atomics are declared for long long, which is not the type of uint64_t. */
__device__ inline unsigned long long *atomic_pointer(uint64_t *word)
{
	return reinterpret_cast<unsigned long long *>(word);
}

__device__ inline long long *atomic_pointer(int64_t *word)
{
	return reinterpret_cast<long long *>(word);
}

__device__ inline uint32_t *atomic_pointer(uint32_t *word)
{
	return word;
}
