/* The GPU engine's side of the engine interface. No exception passes it. */
#include <cstdio>

#include "engine/test_faults.h"
#include "strategies/strategies.cuh"

constexpr int LEAST_COMPUTE_CAPABILITY = 75;
constexpr int DEFAULT_MEMORY_PERCENT = 80;

template <typename Body>
static EngineStatus guarded(EngineCall *call, Body body)
{
	try {
		body();
		return ENGINE_OK;
	} catch (const Failure &failure) {
		if (failure.call)
			snprintf(call->error, sizeof(call->error), "%.*s: %s", int(strcspn(failure.call, "(")), failure.call,
			         cudaGetErrorString(failure.error));
		return failure.status;
	} catch (const std::bad_alloc &) {
		return ENGINE_OUT_OF_MEMORY;
	}
}

/* Each thread has to choose the device for itself. */
template <typename Body>
static EngineStatus on_device(Engine *engine, EngineCall *call, Body body)
{
	return guarded(call, [&] {
		CUDA(cudaSetDevice(static_cast<Device *>(engine)->ordinal));
		body(*static_cast<Device *>(engine));
	});
}

static EngineStatus gpu_allocate(Engine *engine, EngineCall *call, size_t bytes, void **memory)
{
	return on_device(engine, call, [&](Device &device) { *memory = device.allocate(bytes); });
}

static void gpu_release(Engine *engine, void *memory, size_t bytes)
{
	cudaSetDevice(static_cast<Device *>(engine)->ordinal);
	static_cast<Device *>(engine)->release(memory, bytes);
}

static EngineStatus gpu_pin(Engine *engine, EngineCall *call, void *host, size_t bytes)
{
	return on_device(engine, call, [&](Device &) {
		if (test_fault_is_due("pinning"))
			throw Failure{ENGINE_FAILED, "cudaHostRegister", cudaErrorNotSupported};
		CUDA(cudaHostRegister(host, bytes, cudaHostRegisterDefault));
	});
}

static EngineStatus gpu_upload(Engine *engine, EngineCall *call, void *memory, const void *host, size_t bytes)
{
	return on_device(engine, call, [&](Device &) {
		CUDA(cudaMemcpyAsync(memory, host, bytes, cudaMemcpyHostToDevice, STREAM));
		CUDA(cudaStreamSynchronize(STREAM));
	});
}

/* Runs the body on an input, and waits for its kernels. */
template <typename Body>
static EngineStatus work_on(Engine *engine, EngineCall *call, const Input &input, Body body)
{
	return on_device(engine, call, [&](Device &device) {
		GpuWork work(device, call);

		work.use_input(input);
		body(work);
		work.wait();
	});
}

static EngineStatus gpu_download(Engine *engine, EngineCall *call, void *host, const void *memory, size_t bytes)
{
	return on_device(engine, call, [&](Device &device) { GpuWork(device, call).download(host, memory, bytes); });
}

static EngineStatus gpu_concatenate(Engine *engine, EngineCall *call, const Input *input, const Vector *target)
{
	return work_on(engine, call, *input, [&](GpuWork &work) { concatenate_column(work, 0, *target); });
}

static EngineStatus gpu_measure(Engine *engine, EngineCall *call, const Input *input, ValueRange *ranges)
{
	return work_on(engine, call, *input, [&](GpuWork &work) { measure_slices(work, ranges); });
}

static EngineStatus gpu_select(Engine *engine, EngineCall *call, const Selection *selection, const Input *input,
                               SelectedRows *rows)
{
	return work_on(engine, call, *input, [&](GpuWork &work) { select_rows(work, *selection, *rows); });
}

static EngineStatus gpu_compute(Engine *engine, EngineCall *call, const Computation *computation,
                                const Input *input, const Vector *targets)
{
	return work_on(engine, call, *input, [&](GpuWork &work) { compute_columns(work, *computation, targets); });
}

/* For tests: ruins the context, as a faulty kernel would. */
static void fault_if_asked()
{
	if (test_fault_is_due("kernel")) {
		for_each_index(1, [] __device__(uint32_t) { __trap(); });
		CUDA(cudaStreamSynchronize(STREAM));
	}
}

static EngineStatus gpu_group(Engine *engine, EngineCall *call, const GroupRequest *request, const Input *input,
                              Groups *groups)
{
	return on_device(engine, call, [&](Device &device) {
		GpuWork work(device, call);

		fault_if_asked();
		work.request = *request;
		work.use_input(*input);
		work.use_keys(request->layout);
		group_from(work, STRATEGY_AUTO);
		*groups = hand_over_groups(work);
	});
}

static EngineStatus gpu_unpack(Engine *engine, EngineCall *call, const Unpacking *unpacking)
{
	return work_on(engine, call, Input{}, [&](GpuWork &work) { unpack_groups(work, *unpacking); });
}

static EngineStatus gpu_order(Engine *engine, EngineCall *call, const KeyLayout *key, const Input *input,
                              uint32_t rows, const Vector *targets)
{
	return work_on(engine, call, *input, [&](GpuWork &work) {
		work.layout = *key;
		order_rows(work, rows, targets);
	});
}

static EngineStatus gpu_spread(Engine *engine, EngineCall *call, const Spreading *spreading, SpreadOutcome *outcome)
{
	return work_on(engine, call, Input{}, [&](GpuWork &work) { spread_rows(work, *spreading, *outcome); });
}

static EngineStatus gpu_find_segment_bounds(Engine *engine, EngineCall *call, const Input *input,
                                            uint32_t *run_ends, uint32_t *segment_ends)
{
	return work_on(engine, call, *input, [&](GpuWork &work) { find_segment_bounds(work, run_ends, segment_ends); });
}

static void gpu_close(Engine *engine)
{
	cudaDeviceSynchronize();
	cudaMemPoolDestroy(static_cast<Device *>(engine)->pool);
	delete static_cast<Device *>(engine);
}

static const EngineOps gpu_ops = {"gpu",        gpu_allocate,    gpu_release, gpu_pin,    gpu_upload,
                                  gpu_download, gpu_concatenate, gpu_measure, gpu_select, gpu_compute,
                                  gpu_group,    gpu_unpack,      gpu_order,   gpu_spread, gpu_find_segment_bounds,
                                  gpu_close};

/* The pool keeps what is freed, so that no query pays for mapping device memory. */
static void create_pool(Device &device)
{
	cudaMemPoolProps properties = {};
	uint64_t keep_everything = UINT64_MAX;
	int has_pools;

	/* Some virtual GPUs have none. */
	CUDA(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device.ordinal));
	if (!has_pools || test_fault_is_due("pools"))
		throw Failure{ENGINE_FAILED, "a GPU with memory pools is needed", cudaErrorNotSupported};
	properties.allocType = cudaMemAllocationTypePinned;
	properties.location = {cudaMemLocationTypeDevice, device.ordinal};
	CUDA(cudaMemPoolCreate(&device.pool, &properties));
	CUDA(cudaMemPoolSetAttribute(device.pool, cudaMemPoolAttrReleaseThreshold, &keep_everything));
}

static void open_device(Device &device, const GpuOptions &options)
{
	cudaDeviceProp properties;
	size_t free_bytes;
	size_t total_bytes;

	device.ordinal = options.device;
	CUDA(cudaSetDevice(device.ordinal));
	CUDA(cudaGetDeviceProperties(&properties, device.ordinal));
	if (properties.major * 10 + properties.minor < LEAST_COMPUTE_CAPABILITY)
		throw Failure{ENGINE_FAILED, "compute capability 7.5 or later is needed", cudaErrorNotSupported};
	snprintf(device.device, sizeof(device.device), "%.100s", properties.name);
	device.multiprocessors = properties.multiProcessorCount;
	device.shared_bytes = std::min(properties.sharedMemPerBlockOptin,
	                               options.shared_memory_cap ? options.shared_memory_cap : SIZE_MAX) -
	                      STATIC_SHARED_BYTES;

	/* This fails now, and not in the first query, if the build has no code for this GPU. */
	for_each_index(1, [] __device__(uint32_t) {});
	device.idle_workspaces.push_back(std::make_unique<Workspace>(device));
	create_pool(device);
	CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
	device.default_memory_limit = free_bytes / 100 * DEFAULT_MEMORY_PERCENT;
}

Engine *gpu_engine_open(const EngineMemory *memory, const GpuOptions *options, EngineCall *call)
{
	Engine *engine = nullptr;

	/* Or the first query to use each kernel would wait for it to load. */
	setenv("CUDA_MODULE_LOADING", "EAGER", 0);
	guarded(call, [&] {
		auto device = std::make_unique<Device>();

		device->ops = &gpu_ops;
		device->memory = *memory;
		device->host = cpu_engine_open(memory, 1);
		if (!device->host)
			throw std::bad_alloc();
		device->host_engine = {device->host, device->host->ops->close};
		open_device(*device, *options);
		engine = device.release();
	});
	return engine;
}
