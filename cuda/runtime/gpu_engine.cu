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

static EngineStatus gpu_concatenate(Engine *engine, EngineCall *call, const Input *input, const Vector *target)
{
	return on_device(engine, call, [&](Device &device) {
		Run run(device, call);

		run.use_input(*input);
		concatenate_column(run, 0, *target);
		run.wait();
	});
}

static EngineStatus gpu_measure(Engine *engine, EngineCall *call, const Input *input, ValueRange *ranges)
{
	return on_device(engine, call, [&](Device &device) {
		Run run(device, call);

		run.use_input(*input);
		measure_slices(run, ranges);
	});
}

static EngineStatus gpu_select(Engine *engine, EngineCall *call, const Selection *selection, const Input *input,
                               const Vector *targets, uint32_t *rows)
{
	return on_device(engine, call, [&](Device &device) {
		Run run(device, call);

		run.use_input(*input);
		*rows = select_rows(run, *selection, targets);
	});
}

static uint64_t count_and_finish(Run &run)
{
	if (run.request.finisher == FINISH_STRETCH_ENDS) {
		find_stretch_ends(run);
		run.wait();
		return run.input_rows();
	}
	run.source.layout = key_layout_for(&run.request, run.input);
	count_from(run, STRATEGY_AUTO);
	if (!run.only_row.empty())
		return 1;
	finish_table(run);
	run.wait();
	return run.table.rows;
}

/* For tests: ruins the context, as a faulty kernel would. */
static void fault_if_asked()
{
	if (test_fault_is_due("kernel")) {
		for_each_index(1, [] __device__(uint32_t) { __trap(); });
		CUDA(cudaStreamSynchronize(STREAM));
	}
}

static EngineStatus gpu_count(Engine *engine, EngineCall *call, const CountRequest *request, const Input *input,
                              EngineResult **result)
{
	return on_device(engine, call, [&](Device &device) {
		auto run = std::make_unique<Run>(device, call);

		fault_if_asked();
		run->request = *request;
		run->use_input(*input);
		if (run->input_rows() > 0)
			run->rows = std::min(count_and_finish(*run), request->limit);
		*result = run.release();
	});
}

static EngineStatus gpu_read(Engine *engine, EngineCall *call, const EngineResult *result, uint64_t first,
                             size_t rows, int64_t *cells)
{
	return on_device(engine, call,
	                 [&](Device &) { read_rows(*static_cast<const Run *>(result), first, rows, cells); });
}

static void gpu_release_result(Engine *engine, EngineResult *result)
{
	cudaSetDevice(static_cast<Device *>(engine)->ordinal);
	delete static_cast<Run *>(result);
}

static void gpu_close(Engine *engine)
{
	cudaDeviceSynchronize();
	cudaMemPoolDestroy(static_cast<Device *>(engine)->pool);
	delete static_cast<Device *>(engine);
}

static const EngineOps gpu_ops = {"gpu",      gpu_allocate,    gpu_release,        gpu_pin,
                                  gpu_upload, gpu_concatenate, gpu_measure,        gpu_select,
                                  gpu_count,  gpu_read,        gpu_release_result, gpu_close};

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
		open_device(*device, *options);
		engine = device.release();
	});
	return engine;
}
