#include "runtime/run.cuh"

void check_cuda(cudaError_t error, const char *call)
{
	if (error == cudaSuccess)
		return;
	/* Or the next launch would report it again. */
	cudaGetLastError();
	throw Failure{error == cudaErrorMemoryAllocation ? ENGINE_OUT_OF_MEMORY : ENGINE_FAILED, call, error};
}

void *Device::allocate(size_t bytes)
{
	void *allocated;

	if (!memory.reserve(memory.context, bytes))
		throw Failure{ENGINE_OUT_OF_MEMORY};
	cudaError_t error = cudaMallocFromPoolAsync(&allocated, bytes, pool, STREAM);
	if (error != cudaSuccess)
		memory.unreserve(memory.context, bytes);
	check_cuda(error, "cudaMallocFromPoolAsync");
	return allocated;
}

/* It can fail only after an error that the next call reports too. */
void Device::release(void *allocated, size_t bytes) noexcept
{
	cudaFreeAsync(allocated, STREAM);
	memory.unreserve(memory.context, bytes);
}

void allow_all_shared_memory(const Device &device, const void *kernel)
{
	int most;

	CUDA(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device.ordinal));
	CUDA(
	    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most - int(STATIC_SHARED_BYTES)));
}

Workspace::Workspace(const Device &device)
{
	size_t bytes = sizeof(Control) + device.shared_bytes;
	void *memory;

	CUDA(cudaHostAlloc(&memory, sizeof(HostPage), cudaHostAllocMapped));
	host.reset(static_cast<HostPage *>(memory));
	CUDA(cudaMalloc(&memory, bytes));
	control.reset(static_cast<Control *>(memory));
	CUDA(cudaMemsetAsync(memory, 0, bytes, STREAM));
	CUDA(cudaStreamSynchronize(STREAM));
}

Run::Run(Device &device, EngineCall *call) : EngineResult{0}, device(device), call(call)
{
	{
		std::lock_guard<std::mutex> guard(device.lock);

		if (!device.idle_workspaces.empty()) {
			workspace = std::move(device.idle_workspaces.back());
			device.idle_workspaces.pop_back();
		}
	}
	if (!workspace)
		workspace = std::make_unique<Workspace>(device);
}

Run::~Run()
{
	std::lock_guard<std::mutex> guard(device.lock);

	/* A run that failed may have left kernels using the workspace. */
	if (std::uncaught_exceptions() > 0)
		cudaStreamSynchronize(STREAM);
	device.idle_workspaces.push_back(std::move(workspace));
}

void Run::wait() const
{
	CUDA(cudaStreamSynchronize(STREAM));
	if (call_is_cancelled(call))
		throw Failure{ENGINE_CANCELLED};
}

void Run::download(void *host, const void *device_memory, size_t bytes) const
{
	int64_t *pinned = workspace->host->cells;

	for (size_t done = 0; done < bytes; done += sizeof(HostPage::cells)) {
		size_t piece = std::min(bytes - done, sizeof(HostPage::cells));

		CUDA(cudaMemcpyAsync(pinned, static_cast<const char *>(device_memory) + done, piece, cudaMemcpyDeviceToHost,
		                     STREAM));
		wait();
		memcpy(static_cast<char *>(host) + done, pinned, piece);
	}
}

void Run::use_input(const Input &host)
{
	std::vector<uint32_t> starts(host.slices + 1);
	size_t vectors = host.slices * host.columns;

	for (size_t slice = 0; slice < host.slices; slice++)
		starts[slice + 1] = starts[slice] + host.slice_rows[slice];
	input = &host;
	source.input.rows = starts.back();
	source.input.slices = host.slices;
	source.input.columns = host.columns;
	if (vectors <= DeviceInput::NEAR_VECTORS) {
		std::copy_n(host.vectors, vectors, source.input.near_vectors);
		std::copy(starts.begin(), starts.end(), source.input.near_starts);
		far_vectors = {};
		far_starts = {};
	} else {
		far_vectors = Buffer<Vector>::copy_of(device, host.vectors, vectors);
		far_starts = Buffer<uint32_t>::copy_of(device, starts.data(), starts.size());
	}
	source.input.far_vectors = far_vectors.get();
	source.input.far_starts = far_starts.get();
}
