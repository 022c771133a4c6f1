/* The host's side of device.cuh and work.cuh. */
#include "runtime/work.cuh"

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

GpuWork::GpuWork(Device &device, EngineCall *call) : device(device), call(call)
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

GpuWork::~GpuWork()
{
	std::lock_guard<std::mutex> guard(device.lock);

	/* Work that failed may have left kernels using the workspace. */
	if (std::uncaught_exceptions() > 0)
		cudaStreamSynchronize(STREAM);
	device.idle_workspaces.push_back(std::move(workspace));
}

void GpuWork::wait() const
{
	CUDA(cudaStreamSynchronize(STREAM));
	if (call_is_cancelled(call))
		throw Failure{ENGINE_CANCELLED};
}

void GpuWork::download(void *host, const void *device_memory, size_t bytes) const
{
	uint64_t *pinned = workspace->host->cells;

	for (size_t done = 0; done < bytes; done += sizeof(HostPage::cells)) {
		size_t piece = std::min(bytes - done, sizeof(HostPage::cells));

		CUDA(cudaMemcpyAsync(pinned, static_cast<const char *>(device_memory) + done, piece, cudaMemcpyDeviceToHost,
		                     STREAM));
		wait();
		memcpy(static_cast<char *>(host) + done, pinned, piece);
	}
}

void GpuWork::use_input(const Input &host)
{
	std::vector<uint32_t> starts(host.slices + 1);
	size_t vectors = host.slices * host.columns;

	for (size_t slice = 0; slice < host.slices; slice++)
		starts[slice + 1] = starts[slice] + host.slice_rows[slice];
	input = &host;
	source.input.rows = starts.back();
	source.input.slices = host.slices;
	source.input.columns = host.columns;
	if (std::max(vectors, host.slices) <= DeviceInput::NEAR_VECTORS) {
		std::copy_n(host.vectors, vectors, source.input.near_vectors);
		std::copy(starts.begin(), starts.end(), source.input.near_starts);
		source.input.far_vectors = nullptr;
		source.input.far_starts = nullptr;
		return;
	}
	/* In one copy, since each takes as long as a small kernel. */
	std::vector<char> both(vectors * sizeof(Vector) + starts.size() * sizeof(uint32_t));

	std::copy_n(host.vectors, vectors, reinterpret_cast<Vector *>(both.data()));
	memcpy(both.data() + vectors * sizeof(Vector), starts.data(), starts.size() * sizeof(uint32_t));
	source.input.far_vectors = reinterpret_cast<const Vector *>(upload(both.data(), both.size()));
	source.input.far_starts = reinterpret_cast<const uint32_t *>(source.input.far_vectors + vectors);
}

void GpuWork::use_keys(const KeyLayout &keys, int word)
{
	layout = keys;
	source.term_count = 0;
	for (const KeyField *field = keys.fields; field < keys.fields + keys.columns; field++) {
		if (!field_has_bits_in(field, word))
			continue;
		KeyTerm &term = source.terms[source.term_count++];
		int8_t sign = field->code_word != word || !field->code_mask ? 0 : field->key.descending ? -1 : 1;

		term = {0,
		        field->key.column,
		        sign,
		        field->code_shift,
		        field_encode(field, word, 0, true) != 0,
		        field->flag_shift};
		term.bias = field_encode(field, word, field->origin, false) - uint64_t(field->origin) * term.factor();
	}
}

void GpuWork::use_column_as_keys(int column)
{
	source.term_count = 1;
	source.terms[0] = {0, uint32_t(column), 1, 0, 0, 0};
}

WiderInput::WiderInput(const Input &original, uint32_t *numbers, int nulls_of) : input(original)
{
	for (size_t slice = 0; slice < original.slices; numbers += original.slice_rows[slice++]) {
		vectors.insert(vectors.end(), input_vector(&original, slice, 0), input_vector(&original, slice + 1, 0));
		vectors.push_back({numbers,
		                   nulls_of < 0 ? nullptr : input_vector(&original, slice, nulls_of)->nulls,
		                   0,
		                   {},
		                   sizeof(uint32_t)});
	}
	input.vectors = vectors.data();
	input.columns++;
}

Code GpuWork::upload(const Code &code)
{
	return {upload(code.instructions, code.instruction_count),
	        upload(code.constants, code.constant_count),
	        code.instruction_count,
	        code.constant_count,
	        upload(code.maps, code.map_count),
	        code.map_count};
}
