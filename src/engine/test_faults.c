/* The trigger of injected failures, which only a test build holds. */
#include "engine/test_faults.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool test_fault_is_due(const char *name)
{
#ifdef GPUCOUNT_TEST_HOOKS
	const char *prefix = getenv("GPUCOUNT_TEST_FAULT_FILE");
	char trigger[PATH_MAX];

	if (prefix) {
		snprintf(trigger, sizeof(trigger), "%s.%s", prefix, name);
		return unlink(trigger) == 0;
	}
#endif
	return false;
}
