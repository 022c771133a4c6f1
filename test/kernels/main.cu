/*
 * Times the GPU engine, strategy choice and finisher included, on device-resident input, beside a plain read of
 * that input and the usual recipe. Every answer is checked against the recipe's.
 *
 * Usage: kernel_bench [ROWS...]     the default is 2^20, 100 million and a billion
 * With ONLY=text in the environment, it runs the cases whose names contain the text.
 */
#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>
#include <vector>

#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/tabulate.h>

#include "engine/engine.h"
#include "shapes.cuh"

constexpr int ARRAY_COUNT = 2000;
constexpr int ARRAY_LENGTH = 256;
constexpr int ARRAY_VALUE_BITS = 20;
constexpr int MOST_BOUNDS_ROWS = 100000000;

static Engine *engine;
static bool all_right = true;

double median_milliseconds(const std::function<void()> &body)
{
	std::vector<double> times;
	double total = 0;

	body();
	while (times.size() < 3 || (total < 30 && times.size() < 201)) {
		auto start = std::chrono::steady_clock::now();

		body();
		times.push_back(
		    std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
		total += times.back();
	}
	std::sort(times.begin(), times.end());
	return times[times.size() / 2];
}

/* At its full width, though a cached column is as narrow as its range allows. Its range is known, as there. */
template <typename Value>
struct Column : DeviceArray<Value> {
	template <typename Generator>
	Column(uint32_t rows, Generator generator) : DeviceArray<Value>(rows)
	{
		Value extremes[2];

		thrust::tabulate(thrust::device, this->data, this->data + rows, generator);
		auto found = thrust::minmax_element(thrust::device, this->data, this->data + rows);

		CHECK(cudaMemcpy(&extremes[0], found.first, sizeof(Value), cudaMemcpyDeviceToHost));
		CHECK(cudaMemcpy(&extremes[1], found.second, sizeof(Value), cudaMemcpyDeviceToHost));
		vector = {this->data, nullptr, 0, {extremes[0], extremes[1], 0}, sizeof(Value)};
	}

	Vector vector;
};

template <typename Value>
struct ShapeValues {
	Shape shape;
	uint32_t rows;

	__device__ Value operator()(uint64_t row) const { return Value(value_at(shape, row, rows, 8 * sizeof(Value))); }
};

struct Stretches {
	uint32_t length;

	__device__ int32_t operator()(uint64_t row) const { return row / length; }
};

struct Timing {
	double milliseconds;
	EngineCall call;
	std::vector<int64_t> cells;
};

static void require(EngineStatus status, const EngineCall &call)
{
	if (status != ENGINE_OK) {
		fprintf(stderr, "the engine failed with status %d: %s\n", status, call.error);
		exit(1);
	}
}

/* A one-row answer is read within the time. A long one stays on the device, as the recipe's does. */
static Timing time_engine(const CountRequest &request, const std::vector<Vector> &columns, uint32_t rows)
{
	Input input = {columns.data(), &rows, 1, int(columns.size()), false};
	Timing timing = {};
	auto count = [&](bool read_all) {
		EngineResult *result;

		require(engine->ops->count(engine, &timing.call, &request, &input, &result), timing.call);
		if (result->rows > 0 && (read_all || result->rows == 1)) {
			timing.cells.resize(result->rows * result_cells(&request));
			require(engine->ops->read(engine, &timing.call, result, 0, result->rows, timing.cells.data()),
			        timing.call);
		}
		engine->ops->release_result(engine, result);
	};

	timing.milliseconds = median_milliseconds([&] { count(false); });
	count(true);
	return timing;
}

static bool is_chosen(const std::string &name)
{
	return !getenv("ONLY") || name.find(getenv("ONLY")) != std::string::npos;
}

static void report(const std::string &name, uint32_t rows, size_t bits, const Timing &timing, double read,
                   double recipe, bool right)
{
	std::string strategies;

	for (int strategy = 0; strategy < STRATEGY_COUNT; strategy++)
		if (timing.call.strategies & STRATEGY_BIT(strategy))
			strategies += strategy_name(Strategy(strategy));
	printf("| %s | %u | %zu | %s%s | %.3f | %.3f | %.3f | %.2fx |%s\n", name.c_str(), rows, bits,
	       strategies.c_str(), timing.call.repartitions ? ", twice" : "", read, recipe, timing.milliseconds,
	       recipe / timing.milliseconds, right ? "" : " WRONG ANSWER");
	all_right &= right;
}

enum Question {
	MODE,
	DISTINCT_COUNT,
	NONZERO_MODE
};

template <typename Value>
static void bench_summary(Shape shape, uint32_t rows, Question question)
{
	const char *prefixes[] = {"", "distinct count of ", "zeros ignored in "};
	std::string name = std::string(prefixes[question]) + SHAPE_NAMES[shape];

	if (!is_chosen(name))
		return;
	Column<Value> column(rows, ShapeValues<Value>{shape, rows});
	CountRequest request = request_for(FINISH_SUMMARY, 1);
	ModeAnswer expected;

	request.wanted = MEASURE_BIT(question == DISTINCT_COUNT ? MEASURE_DISTINCT : MEASURE_MODE_COUNT);
	request.filter.active = request.filter.has_ignore = question == NONZERO_MODE;
	double recipe =
	    time_mode_recipe(column.data, rows, question == NONZERO_MODE, question == DISTINCT_COUNT, &expected);
	Timing timing = time_engine(request, {column.vector}, rows);
	const int64_t *row = timing.cells.data();
	bool right = question == DISTINCT_COUNT
	                 ? result_measure(&request, row, MEASURE_DISTINCT) == expected.distinct
	                 : result_value(row, 0) == expected.mode &&
	                       result_measure(&request, row, MEASURE_MODE_COUNT) == expected.mode_count;

	report(name, rows, 8 * sizeof(Value), timing, time_plain_read(column.data, rows * sizeof(Value)), recipe,
	       right);
}

template <typename Value>
static void bench_shapes(uint32_t rows)
{
	for (int shape = 0; shape < SHAPE_COUNT; shape++)
		bench_summary<Value>(Shape(shape), rows, MODE);
	bench_summary<Value>(DENSE, rows, DISTINCT_COUNT);
	bench_summary<Value>(SKEWED, rows, NONZERO_MODE);
}

static std::vector<uint32_t> to_host(const DeviceArray<uint32_t> &array, size_t count)
{
	std::vector<uint32_t> host(count);

	CHECK(cudaMemcpy(host.data(), array.data, count * sizeof(uint32_t), cudaMemcpyDeviceToHost));
	return host;
}

static void bench_arrays(const std::string &name)
{
	uint32_t rows = ARRAY_COUNT * ARRAY_LENGTH;
	Column<int32_t> arrays(rows, Stretches{ARRAY_LENGTH});
	Column<int32_t> values(rows, ShapeValues<int32_t>{DENSE, rows});
	DeviceArray<uint32_t> pairs(rows);
	CountRequest request = request_for(FINISH_TUPLES, 2);
	int pair_count;
	double recipe = time_arrays_recipe(values.data, rows, ARRAY_LENGTH, ARRAY_VALUE_BITS, pairs.data, &pair_count);
	Timing timing = time_engine(request, {arrays.vector, values.vector}, rows);
	std::vector<uint32_t> packed;

	for (size_t cell = 0; cell < timing.cells.size(); cell += result_cells(&request))
		packed.push_back(result_value(&timing.cells[cell], 0) << ARRAY_VALUE_BITS |
		                 result_value(&timing.cells[cell], 1));
	report(name, rows, 32, timing, time_plain_read(values.data, rows * sizeof(int32_t)), recipe,
	       packed == to_host(pairs, pair_count));
}

static void bench_bounds(const std::string &name, uint32_t rows)
{
	Column<int32_t> segments(rows, Stretches{1000});
	Column<int32_t> values(rows, ShapeValues<int32_t>{SKEWED, rows});
	DeviceArray<uint32_t> run_ends(rows);
	DeviceArray<uint32_t> segment_ends(rows);
	double recipe = time_bounds_recipe(segments.data, values.data, rows, run_ends.data, segment_ends.data);
	Timing timing = time_engine(request_for(FINISH_STRETCH_ENDS, 2), {segments.vector, values.vector}, rows);
	std::vector<uint32_t> expected[] = {to_host(run_ends, rows), to_host(segment_ends, rows)};
	bool right = timing.cells.size() == 2 * size_t(rows);

	for (size_t cell = 0; right && cell < timing.cells.size(); cell++)
		right = timing.cells[cell] == expected[cell % 2][cell / 2];
	report(name, rows, 32, timing, 2 * time_plain_read(values.data, rows * sizeof(int32_t)), recipe, right);
}

int main(int argc, char **argv)
{
	EngineMemory unbounded = {nullptr, nullptr, [](void *, size_t) { return true; }, [](void *, size_t) {},
	                          nullptr};
	std::vector<uint32_t> sizes = {1 << 20, 100000000, 1000000000};
	std::string arrays = "distinct values of each of 2,000 arrays of 256";
	std::string bounds = "segment bounds";
	GpuOptions options = {};
	EngineCall call = {};

	if (argc > 1)
		sizes.clear();
	for (int i = 1; i < argc; i++)
		sizes.push_back(std::clamp<uint64_t>(strtoull(argv[i], nullptr, 10), 1000, ENGINE_MAX_ROWS));
	engine = gpu_engine_open(&unbounded, &options, &call);
	require(engine ? ENGINE_OK : ENGINE_FAILED, call);
	setvbuf(stdout, nullptr, _IOLBF, 0);
	printf("%s; median milliseconds; the mode, unless said otherwise\n\n", engine->device);
	printf("| Data | Rows | Bits | Strategy | Plain read | Recipe | gpucount | Speed-up "
	       "|\n|---|--:|--:|---|--:|--:|--:|--:|\n");
	if (is_chosen(arrays))
		bench_arrays(arrays);
	for (uint32_t rows : sizes) {
		bench_shapes<int32_t>(rows);
		bench_shapes<int64_t>(rows);
		if (is_chosen(bounds) && rows <= MOST_BOUNDS_ROWS)
			bench_bounds(bounds, rows);
	}
	engine->ops->close(engine);
	return all_right ? 0 : 1;
}
