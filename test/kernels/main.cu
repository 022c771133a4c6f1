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

#include "engine/job.h"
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

struct Runs {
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

/* A program of one grouping. Column c is the expression {c, 1}. */
struct BenchProgram {
	std::vector<Instruction> instructions = {{OP_COLUMN, 0, 0, 0, 0, 0}, {OP_COLUMN, 0, 0, 1, 0, 0}};
	std::vector<int64_t> constants;
	std::vector<OrderedValue> keys;
	std::vector<Aggregate> aggregates;
	Expression filter = {0, 0};
	uint32_t kind = PROGRAM_FINAL;
};

/* A one-row answer is read within the time. A long one stays on the device, as the recipe's does. */
static Timing time_engine(const BenchProgram &parts, const std::vector<Vector> &columns, uint32_t rows)
{
	uint32_t keys = parts.keys.size(), aggregates = parts.aggregates.size();
	Grouping grouping = {{0, keys}, {0, aggregates}, {0, 0}, {0, 0}, UINT64_MAX, false, {0, 0}, 0};
	Program program = {};

	program.kind = parts.kind;
	program.columns = columns.size();
	program.filter = parts.filter;
	program.instruction_count = parts.instructions.size();
	program.constant_count = parts.constants.size();
	program.grouping_count = parts.kind == PROGRAM_FINAL;
	program.key_count = keys;
	program.aggregate_count = aggregates;
	program.instructions = parts.instructions.data();
	program.constants = parts.constants.data();
	program.groupings = &grouping;
	program.keys = parts.keys.data();
	program.aggregates = parts.aggregates.data();

	Timing timing = {};
	EngineJob job;
	auto evaluate = [&](bool read_all) {
		JobAnswer answer;
		size_t read;

		require(job_evaluate(&job, &timing.call, &program, &answer), timing.call);
		if (size_t found = answer.tables->rows; read_all || found == 1) {
			timing.cells.resize(found * row_cells(result_columns(&program, 0)));
			require(job_answer_read(&answer, &timing.call, 0, timing.cells.data(), found, &read), timing.call);
		}
		job_answer_release(&answer);
	};

	job_init(&job, engine, &program);
	require(job_add_slice(&job, columns.data(), rows), timing.call);
	timing.milliseconds = median_milliseconds([&] { evaluate(false); });
	evaluate(true);
	job_release(&job);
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

enum Summarizing {
	MODE,
	DISTINCT_COUNT,
	NONZERO_MODE
};

template <typename Value>
static void bench_summary(Shape shape, uint32_t rows, Summarizing summarizing)
{
	const char *prefixes[] = {"", "distinct count of ", "zeros ignored in "};
	std::string name = std::string(prefixes[summarizing]) + SHAPE_NAMES[shape];

	if (!is_chosen(name))
		return;
	Column<Value> column(rows, ShapeValues<Value>{shape, rows});
	BenchProgram program;
	ModeAnswer expected;

	program.aggregates = {{{0, 1}, AGGREGATE_MODE, false, {0, 0}}, {{0, 1}, AGGREGATE_MODE_COUNT, false, {0, 0}}};
	if (summarizing == DISTINCT_COUNT)
		program.aggregates = {{{0, 1}, AGGREGATE_DISTINCT, false, {0, 0}}};
	if (summarizing == NONZERO_MODE) {
		program.instructions[1] = {OP_TEST, false, true, 0, 0, 2};
		program.constants = {0, 1};
		program.filter = {0, 2};
	}
	double recipe =
	    time_mode_recipe(column.data, rows, summarizing == NONZERO_MODE, summarizing == DISTINCT_COUNT, &expected);
	Timing timing = time_engine(program, {column.vector}, rows);
	const int64_t *row = timing.cells.data();
	bool right = summarizing == DISTINCT_COUNT ? row[0] == expected.distinct
	                                           : row[0] == expected.mode && row[1] == expected.mode_count;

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
	Column<int32_t> arrays(rows, Runs{ARRAY_LENGTH});
	Column<int32_t> values(rows, ShapeValues<int32_t>{DENSE, rows});
	DeviceArray<uint32_t> pairs(rows);
	BenchProgram program;
	int pair_count;

	program.keys = {{{0, 1}, false, false}, {{1, 1}, false, false}};
	program.aggregates = {{{0, 0}, AGGREGATE_COUNT, false, {0, 0}}};
	double recipe = time_arrays_recipe(values.data, rows, ARRAY_LENGTH, ARRAY_VALUE_BITS, pairs.data, &pair_count);
	Timing timing = time_engine(program, {arrays.vector, values.vector}, rows);
	std::vector<uint32_t> packed;

	for (size_t cell = 0; cell < timing.cells.size(); cell += row_cells(3))
		packed.push_back(timing.cells[cell] << ARRAY_VALUE_BITS | timing.cells[cell + 1]);
	report(name, rows, 32, timing, time_plain_read(values.data, rows * sizeof(int32_t)), recipe,
	       packed == to_host(pairs, pair_count));
}

static void bench_bounds(const std::string &name, uint32_t rows)
{
	Column<int32_t> segments(rows, Runs{1000});
	Column<int32_t> values(rows, ShapeValues<int32_t>{SKEWED, rows});
	DeviceArray<uint32_t> run_ends(rows);
	DeviceArray<uint32_t> segment_ends(rows);
	double recipe = time_bounds_recipe(segments.data, values.data, rows, run_ends.data, segment_ends.data);
	BenchProgram program;

	program.kind = PROGRAM_SEGMENT_BOUNDS;
	Timing timing = time_engine(program, {segments.vector, values.vector}, rows);
	std::vector<uint32_t> expected[] = {to_host(run_ends, rows), to_host(segment_ends, rows)};
	bool right = timing.cells.size() == row_cells(2) * size_t(rows);

	for (size_t row = 0; right && row < rows; row++)
		right = timing.cells[row * row_cells(2)] == expected[0][row] &&
		        timing.cells[row * row_cells(2) + 1] == expected[1][row];
	report(name, rows, 32, timing, 2 * time_plain_read(values.data, rows * sizeof(int32_t)), recipe, right);
}

int main(int argc, char **argv)
{
	EngineMemory unbounded = {[](void *, size_t bytes) { return malloc(bytes); },
	                          [](void *, void *memory) { free(memory); }, [](void *, size_t) { return true; },
	                          [](void *, size_t) {}, nullptr};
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
