/* Loading the library: its settings and its hooks. */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "client/settings.h"
#include "client/shared_state.h"
#include "compat.h"
#include "planner/hooks.h"
#include "prewarm/leader.h"
#include "protocol/messages.h"

PG_MODULE_MAGIC;

/* docs/performance.md has the measurement. */
#define BREAK_EVEN_ROWS 10000

/*
 * Defining a setting applies the value that was given before the library loaded. If it loads in a parallel query,
 * PostgreSQL refuses that without this flag, and the value is lost.
 */
#define ANY_SETTING GUC_ALLOW_IN_PARALLEL
#define SESSION_SETTING (ANY_SETTING | GUC_EXPLAIN)

PGDLLEXPORT void _PG_init(void);

static const struct config_enum_entry engine_choices[] = {
    {"auto", ENGINE_CHOICE_AUTO, false},
    {"gpu", ENGINE_CHOICE_GPU, false},
    {"cpu", ENGINE_CHOICE_CPU, false},
    {NULL, 0, false},
};

static bool check_memory_limit(int *kilobytes, void **extra, GucSource source)
{
	GUC_check_errdetail("It must be 0, for the engine's default, or at least %d MB.", LEAST_MEMORY_LIMIT >> 20);
	return *kilobytes == 0 || *kilobytes >= LEAST_MEMORY_LIMIT >> 10;
}

static void define_switch(const char *name, const char *description, bool *setting)
{
	DefineCustomBoolVariable(name, description, NULL, setting, true, PGC_USERSET, SESSION_SETTING, NULL, NULL,
	                         NULL);
}

void _PG_init(void)
{
	define_switch("gpucount.enable", "Lets the planner use the GpuCount node.", &settings.enable);
	define_switch("gpucount.cache", "Uses and fills the column cache.", &settings.cache);
	define_switch("gpucount.fallback",
	              "Counts in the backend when there is no service, rather than raising an error.",
	              &settings.fallback);
	DefineCustomIntVariable(
	    "gpucount.min_rows", "Keeps smaller inputs in the backend, and smaller plain queries with PostgreSQL.",
	    "0 sends everything that is supported to the service, whatever it costs.", &settings.min_rows,
	    BREAK_EVEN_ROWS, 0, INT_MAX, PGC_USERSET, SESSION_SETTING, NULL, NULL, NULL);
	DefineCustomEnumVariable("gpucount.engine", "Chooses the engine of the service.",
	                         "A change restarts the service and empties the cache.", &settings.engine,
	                         ENGINE_CHOICE_AUTO, engine_choices, PGC_SIGHUP, ANY_SETTING, NULL, NULL, NULL);
	DefineCustomIntVariable("gpucount.device", "Chooses the GPU, by its CUDA number.",
	                        "A change restarts the service and empties the cache.", &settings.device, 0, 0, INT_MAX,
	                        PGC_SIGHUP, ANY_SETTING, NULL, NULL, NULL);
	DefineCustomIntVariable("gpucount.memory_limit", "Bounds what the engine holds, cache and work together.",
	                        "0 is 80% of the GPU's free memory, or 1 GB on the CPU.", &settings.memory_limit_kb, 0,
	                        0, INT_MAX, PGC_SIGHUP, ANY_SETTING | GUC_UNIT_KB, check_memory_limit, NULL, NULL);
	DefineCustomBoolVariable("gpucount.prewarm", "Loads the cached columns again after a restart.",
	                         "It needs the library in shared_preload_libraries.", &settings.prewarm, true,
	                         PGC_SIGHUP, ANY_SETTING, NULL, NULL, NULL);
#ifdef GPUCOUNT_TEST_HOOKS
	DefineCustomIntVariable("gpucount.test_pause_lock",
	                        "For tests: waits for advisory locks with this first key between the steps of a scan.",
	                        NULL, &settings.test_pause_lock, 0, 0, INT_MAX, PGC_SUSET,
	                        ANY_SETTING | GUC_NOT_IN_SAMPLE | GUC_NO_SHOW_ALL, NULL, NULL, NULL);
#endif
	MarkGUCPrefixReserved("gpucount");
	install_planner_hooks();
	settings.is_preloaded = process_shared_preload_libraries_in_progress && !IsBinaryUpgrade;
	if (settings.is_preloaded) {
		shared_state_request();
		prewarm_register_leader();
	}
}

/* The planner asks a transition function's support function for its cost, which loads this library in time. */
PG_FUNCTION_INFO_V1(gpucount_load_library);
Datum gpucount_load_library(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}
