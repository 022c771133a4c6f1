/*
 * Tests the engines without PostgreSQL.
 *
 * Usage: engine_test [--require-gpu] [--quick | --quickest]
 * --require-gpu tests only the GPU engine, and fails without one. --quick is small enough for the sanitizers.
 * --quickest, for racecheck, also leaves out the limits, which run the same kernels many times.
 */
#include <stdio.h>
#include <string.h>

#include "harness.h"

/* What a block can have on compute capability 7.5, the least that is supported. */
#define LEAST_SHARED_MEMORY (64 << 10)

static bool quickest;

static void test_engine(Engine *opened, const char *variant)
{
	engine = opened;
	on_gpu = strcmp(engine->ops->name, "gpu") == 0;
	printf("testing the %s engine on %s%s\n", engine->ops->name, engine->device, variant);
	test_strategies();
	puts("the strategies are done");
	test_random_programs();
	puts("the random programs are done");
	test_random_steps();
	test_random_spreads();
	puts("the random steps are done");
	if (!quickest)
		test_limits();
	engine->ops->close(engine);
}

int main(int argc, char **argv)
{
	bool require_gpu = false;
	EngineCall call = {0};
	Engine *gpu;

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "--require-gpu") == 0)
			require_gpu = true;
		else if (strcmp(argv[i], "--quick") == 0)
			quick = true;
		else if (strcmp(argv[i], "--quickest") == 0)
			quick = quickest = true;
		else {
			fprintf(stderr, "usage: engine_test [--require-gpu] [--quick | --quickest]\n");
			return 2;
		}

	if (!require_gpu)
		test_engine(cpu_engine_open(&test_memory, 3), "");
	gpu = gpu_engine_open(&test_memory, &(GpuOptions){0}, &call);
	if (!gpu) {
		printf("%s the GPU engine's tests: %s\n", require_gpu ? "FAILED to start" : "SKIPPED", call.error);
		return print_verdict(1) || require_gpu;
	}
	if (quick)
		gpu->ops->close(gpu);
	else
		test_engine(gpu, "");
	test_engine(gpu_engine_open(&test_memory, &(GpuOptions){.shared_memory_cap = LEAST_SHARED_MEMORY}, &call),
	            ", with 64 kB of shared memory");
	return print_verdict(0);
}
