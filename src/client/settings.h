/* The gpucount.* settings, as the code below the SQL functions reads them. */
#ifndef GPUCOUNT_CLIENT_SETTINGS_H
#define GPUCOUNT_CLIENT_SETTINGS_H

typedef enum EngineChoice {
	ENGINE_CHOICE_AUTO,
	ENGINE_CHOICE_GPU,
	ENGINE_CHOICE_CPU
} EngineChoice;

typedef struct Settings {
	bool enable;
	bool cache;
	bool fallback;
	bool prewarm;
	bool is_preloaded; /* by shared_preload_libraries */
	int min_rows;
	int engine;
	int device;
	int memory_limit_kb; /* 0: the engine's default */
	int test_pause_lock;
} Settings;

extern Settings settings;

/* temp_file_limit, in bytes. */
uint64 temporary_file_limit(void);

#endif
